"""What a model and its report hold of people."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import blobs, notice, save, value


def made_up_words(count, seed=0):
    random = np.random.default_rng(seed)
    return [
        "".join(random.choice(["ba", "ke", "lo", "mi", "nu", "ra", "so", "tu", "vi", "ze"], 5)) for _ in range(count)
    ]


def saved():
    return (Path("model.sortal").read_bytes() + Path("model.html").read_bytes()).lower()


@pytest.mark.parametrize("headers", [["name", "email", "phone"], ["a", "b", "c"]])
def test_names_addresses_and_telephone_numbers_are_left_out(sortal, headers):
    first, last = made_up_words(300), made_up_words(300, seed=1)
    people = [
        [f"{a.title()} {b.title()}", f"{a}.{b}@example.org", f"+44 7700 9{at * 7919 % 100_000:05}"]
        for at, (a, b) in enumerate(zip(first, last, strict=True))
    ]
    result = sortal.json("train", save(blobs(300).join(pd.DataFrame(people, columns=headers))), "--target", "y")
    assert '"{}", "{}" and "{}"'.format(*headers) in notice(result, "identifier")
    held = saved()
    assert not any(word.encode() in held for word in [*last, "example.org", "+44 7700"])


def test_names_are_used_if_they_are_all_there_is(sortal):
    table = pd.DataFrame(
        {
            "name": [
                f"{word.title()} {word.title()}{['ov', 'sson'][at % 2]}" for at, word in enumerate(made_up_words(300))
            ]
        }
    )
    result = sortal.json("train", save(table.assign(y=table.index % 2)), "--target", "y", "--model", "logistic")
    assert value(result, "accuracy") > 0.95


@pytest.mark.parametrize("options", [[], ["--model", "tree"], ["--features", "target-encoding"], ["--group", "g"]])
def test_what_few_share_still_counts_but_cannot_be_read(sortal, options):
    table = blobs(400, gap=0).assign(g=np.arange(400) // 8, town="capital")
    table["note"] = [
        f"the {a} was common {b}" for a, b in zip(made_up_words(400), made_up_words(400, seed=1), strict=True)
    ]
    rows = 8 if "--group" in options else 4
    table.loc[: rows - 1, "town"] = "Tinyhamlet"
    table.loc[: rows - 1, "note"] += " hushword"
    table["x0"] = table.x0.astype(object).mask(table.index == 9, "straysecret")
    sortal("train", save(table), "--target", "y", *options)
    held = Path("model.sortal").read_bytes().lower()
    assert b"capital" in held and b"common" in held
    assert not any(word in held for word in [b"tinyhamlet", b"hushword", b"straysecret"])
    assert "unreadable" not in set(sortal.predict("train.csv").status)


def test_a_concealed_word_predicts_as_before(sortal):
    words = made_up_words(40)
    table = pd.DataFrame(
        {"text": [f"about the {word} again {at}" for at in range(3) for word in words], "y": [0, 1] * 60}
    )
    sortal(
        "train", save(table), "--target", "y", "--model", "multinomial-nb", "--calibration", "none", "--test-size", 0
    )
    new = pd.DataFrame({"text": words})
    assert list(sortal.predict(save(new, "new.csv")).label) == ["0", "1"] * 20
    assert words[0].encode() not in Path("model.sortal").read_bytes()


def test_a_model_that_holds_rows_says_so_and_can_be_avoided(sortal):
    table = blobs(400, gap=0)
    table = save(table.assign(y=table.x0**2 + table.x1**2 + table.x2**2 < 2.4))
    assert "Holds     the features of training rows themselves" in sortal("train", table, "--target", "y").stdout
    result = sortal.json("train", table, "--target", "y", "--no-examples")
    assert not result["model"]["holds_rows"] and not {"svm", "knn"} & {
        it["model"] for it in result["model"]["leaderboard"]
    }


def test_the_names_of_things_and_the_subjects_of_letters_stay(sortal):
    words = made_up_words(300)
    texts = {
        "name": [f"Blue {word} shirt for men" for word in words],
        "subject": [f"About {word.title()}" for word in words],
    }
    result = sortal.json("train", save(blobs(300).assign(**texts)), "--target", "y", "--model", "logistic")
    assert not notice(result, "identifier")
