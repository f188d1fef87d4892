"""The pages of `train`, `evaluate`, `audit` and `shift`, in a real browser."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import CLOTHES, HOSTILE, blobs, picture_folder, probabilities, save, value
from sklearn.calibration import calibration_curve


def traces(page, chart):
    return page.evaluate("id => document.getElementById(id).data", chart)


def shown(page, name):
    return page.locator(f"[data-shows={name}]").first.inner_text()


def test_it_shows_the_figures_and_the_pictures(sortal, show):
    result = sortal.json("train", CLOTHES, "--features", "pixels", "--model", "logistic")
    page = show("model.html")
    assert f"{value(result, 'accuracy'):.1%}" in page.inner_text(".verdict")
    counts = [count for row in result["confusion"] for count in row]
    assert page.locator("#confusion .matrix tbody td").all_inner_texts() == [str(count) for count in counts]
    assert page.locator("#roc .scatterlayer .trace").count() == 7
    assert len(traces(page, "reliability")[-2]["x"]) == len(result["reliability"]["bins"])
    widths = page.eval_on_selector_all("#mistakes img", "images => images.map(image => image.naturalWidth)")
    assert widths == [28] * min(12, round(60 * (1 - value(result, "accuracy")))) != []
    assert page.locator("#relies .pixels").count() == 6 and page.locator("#relies .heat").count() == 6
    assert [len(trace["x"]) for trace in traces(page, "map")] == [40] * 6
    assert not page.locator("#threshold").count()

    filled = [(place, count) for place, count in enumerate(counts) if count]
    page.locator("#confusion .matrix button").first.focus()
    for place, count in filled:
        page.keyboard.press("Enter")
        truth, decision = (result["classes"][at] for at in divmod(place, 6))
        assert page.locator("dialog[open] article b").all_inner_texts() == [truth, decision] * min(count, 6)
        assert page.locator("dialog[open] img").count() == min(count, 6)
        page.keyboard.press("Escape")
        page.keyboard.press("ArrowRight")


def test_the_slider_shows_what_its_command_does(sortal, show):
    table = blobs(700, (0.7, 0.3)).replace({"c1": "-" + HOSTILE})
    costs = pd.DataFrame([[0, 1], [4, 0]], *[["c0", "-" + HOSTILE]] * 2).reset_index(names="truth")
    options = ["--target", "y", "--model", "logistic", "--costs", save(costs, "costs.csv"), "-o", "my model.sortal"]
    result = sortal.json("train", save(table), *options)
    page = show("my model.html")
    assert shown(page, "threshold") == "0.2"
    slider = page.locator("#threshold input")
    for move in [lambda: None, lambda: slider.press("ArrowRight"), lambda: slider.fill("70")]:
        move()
        after = json.loads(sortal(*shlex.split(page.inner_text("#threshold pre"))[1:], "--json").stdout)["after"]
        for name in ["recall", "precision", "accuracy"]:
            assert shown(page, name) == f"{after[name]['value']:.1%}"
        hits, misses, alarms, left = (int(shown(page, name)) for name in ["hits", "misses", "alarms", "left"])
        assert hits + misses + alarms + left == result["rows"]["train"]
        assert shown(page, "cost") == f"{after['cost']:.3f}" == f"{(4 * misses + alarms) / 560:.3f}"
        assert shown(page, "f1") == f"{2 * hits / (2 * hits + misses + alarms):.3f}"
        assert shown(page, "specificity") == f"{left / (left + alarms):.1%}"
    assert shown(page, "threshold") == "0.68"
    page.click("#threshold-reset")
    assert shown(page, "threshold") == "0.2"

    steps = page.text_content("#steps")
    sortal("evaluate", "my model.sortal", save(table[:50], "other.csv"), "--report", "other.html")
    assert show("other.html").text_content("#steps") == steps


def test_labels_and_cells_show_as_written(sortal, show):
    table = blobs(200, (0.7, 0.3)).rename(columns={"x1": HOSTILE})
    sortal("train", save(table.assign(y=table.y.replace("c1", HOSTILE), note="<img src=x>")), "--target", "y")
    sortal("evaluate", "model.sortal", "train.csv", "--report", "again.html")
    page = show("again.html")
    assert HOSTILE in page.inner_text("#classes") and "<img src=x>" in page.inner_text("#mistakes")
    assert page.locator("#roc .legendtext").first.text_content().startswith(HOSTILE)
    assert HOSTILE in page.locator("#map .legendtext").all_text_contents()
    assert HOSTILE in page.locator("#reliance .ytick text").all_text_contents()
    page.locator("#confusion .matrix button").first.click()
    assert HOSTILE in page.inner_text("dialog") and str(Path.cwd()) not in page.content()
    page.click("dialog button")
    assert page.locator("dialog").is_hidden()

    ink = "getComputedStyle(document.querySelector('#roc .legendtext')).fill"
    assert page.evaluate(ink) == "rgb(28, 32, 38)"
    page.emulate_media(color_scheme="dark")
    page.wait_for_function(f"() => {ink} === 'rgb(230, 233, 237)'")


def test_reliability_and_the_error_among_the_surest_match_a_recount(sortal, show):
    rows = blobs(3000).assign(twin=lambda rows: rows.x0 * 2, triplet=lambda rows: rows.x0 * 3)
    options = [save(rows[:2000]), "--test", save(rows[2000:], "test.csv"), "--target", "y", "--model", "gaussian-nb"]
    options += ["--set", "var_floor=1e-6", "--set", "var_smoothing=0"]
    sortal("train", *options, "--calibration", "none", "-o", "raw.sortal")
    sortal("train", *options, "--calibration", "platt")
    page = show("model.html")
    for trace, model in zip(traces(page, "reliability"), ["raw.sortal", "model.sortal"], strict=False):
        predicted = sortal.predict("test.csv", model=model)
        is_right = predicted.label == rows.y[2000:].to_numpy()
        accuracy, confidence = calibration_curve(is_right, probabilities(predicted).max(axis=1), n_bins=15)
        np.testing.assert_allclose([trace["x"], trace["y"]], [confidence, accuracy], atol=1e-6)
    curve = traces(page, "answered")[0]
    surest = is_right[predicted.confidence.sort_values(ascending=False).index].to_numpy()
    np.testing.assert_allclose(
        curve["y"], [1 - surest[: round(1000 * share)].mean() for share in curve["x"]], atol=1e-9
    )


def test_the_curves_and_the_reliance_tell_the_truth(sortal, show):
    def insight(table, *options):
        return sortal.json("train", save(table), "--target", "y", *options)["model"]["insight"]

    plenty = insight(blobs(4000, gap=3), "--model", "logistic")
    assert not plenty["curves"]["learning"]["wants_more_rows"]
    names, moves = zip(*plenty["reliance"], strict=True)
    assert set(names[:2]) == {"x0", "x1"} and moves[2] < moves[1] / 10
    scarce = insight(blobs(900, columns=150, gap=3), "--model", "logistic")
    assert scarce["curves"]["learning"]["wants_more_rows"]
    page = show("model.html")
    assert "More rows would probably help" in page.inner_text("#summary")
    held_out, training = (np.array(trace["y"]) for trace in traces(page, "regularisation"))
    assert (np.diff(training) < 0).all() and training[-1] < held_out[-1] / 2
    assert traces(page, "learning")[0]["y"] == [point["held_out"] for point in scarce["curves"]["learning"]["losses"]]


@pytest.mark.parametrize(
    "model",
    ["perceptron", "linear-svm", "svm", "lda", "qda", "mixture", "naive-bayes", "knn", "tree", "forest", "boosting"],
)
def test_every_model_has_both_curves(sortal, model):
    curves = sortal.json("train", save(blobs(250)), "--target", "y", "--model", model)["model"]["insight"]["curves"]
    assert len({point["training"] for point in curves["regularisation"]["losses"]}) >= 2
    assert len(curves["learning"]["losses"]) >= 3


def test_many_classes_of_long_texts_stay_small_and_usable(sortal, show):
    random = np.random.default_rng(0)
    labels = random.integers(100, size=5000)
    texts = [
        f"word{label} " * (at % 3 == 0) + "<'&> " * 50 + f"w{random.integers(2000)}" for at, label in enumerate(labels)
    ]
    table = pd.DataFrame({"a": texts, "b": texts, "y": [f"{label:02} <{'long ' * 30}>" for label in labels]})
    sortal("train", save(table), "--target", "y", "--model", "multinomial-nb", "--test-size", 0.6)
    assert Path("model.html").stat().st_size < 8e6
    page = show("model.html")
    assert page.locator("#relies tr").nth(7).locator(".word").first.inner_text() == "word7"
    page.select_option("#marked", index=7)
    every, marked = traces(page, "map")
    assert marked["x"] == [x for x, label in zip(every["x"], every["customdata"], strict=True) if label == 7] != []
    page.locator(".mix-ups button").first.click()
    assert page.locator("dialog[open] b").all_inner_texts()[:2] == page.locator(".mix-ups b").all_inner_texts()[:2]


def test_several_labels_have_four_cells_each(sortal, show):
    table = blobs(300).assign(p=lambda rows: (rows.y == "c0") * 1, q=lambda rows: (rows.x2 > 0.5) * 1).drop(columns="y")
    result = sortal.json("train", save(table), "--target", "p,q", "--model", "logistic")
    page = show("model.html")
    expected = [str(count) for (tn, fp), (fn, tp) in result["confusion"] for count in [tp, fn, fp, tn]]
    assert page.locator("#confusion tbody td").all_inner_texts() == expected


def test_audit_shows_reliability_before_and_after(sortal, show):
    rows = blobs(800)
    scores = pd.DataFrame({"y": rows.y, "logit_c1": 6 * (rows.x1 - rows.x0)})
    result = sortal.json("audit", save(scores), "--target", "y", "--report", "audit.html")
    page = show("audit.html")
    for trace, key in zip(traces(page, "reliability"), ["reliability", "recalibrated_reliability"], strict=False):
        assert trace["x"] == [bin["confidence"] for bin in result[key]["bins"]]
    assert not page.locator("#threshold").count()


def test_shift_shows_what_moved(sortal, show):
    rows = blobs(3000, gap=3).assign(kind=["plain", HOSTILE] * 1500)
    sortal("train", save(rows[:2000]), "--target", "y", "--model", "logistic")
    new = rows[2000:]
    sortal(
        "shift",
        "model.sortal",
        Path(save(new.assign(kind=HOSTILE, x3=new.x3 * 2), "new.csv")).resolve(),
        "--report",
        "a.html",
        status=1,
    )
    page = show("a.html")
    assert str(Path.cwd()) not in page.content()
    assert "has moved" in page.inner_text(".verdict") and page.locator("#unfamiliar article").count() == 12
    assert page.locator("#change-0 .ytick text").all_text_contents() == ["plain", HOSTILE.lower()]
    expected, now = (trace["x"] for trace in traces(page, "change-0"))
    assert now == pytest.approx([0, 1]) and expected == pytest.approx([0.5, 0.5], abs=0.05)

    sortal(
        "shift",
        "model.sortal",
        save(new[(new.y == "c0") | (new.index % 5 == 0)], "new.csv"),
        "--report",
        "b.html",
        status=1,
    )
    sortal(*shlex.split(show("b.html").inner_text("pre"))[1:])
    assert sortal.json("inspect", "adjusted.sortal")["model"]["policy"]["priors"][0] == pytest.approx(5 / 6, abs=0.04)


def test_no_page_of_pictures_names_a_folder_of_this_machine(sortal, show):
    data = picture_folder("data", per_class=60).resolve()
    (data / "upright/00.png").rename(data / "across/wrong.png")
    sortal(
        "train", data, "--features", "pixels", "--model", "logistic", "--test-size", 0, "-o", data.parent / "m.sortal"
    )
    assert show("m.html").locator("#suspects article:has(img) small").all_inner_texts() == ["across/wrong.png"]
    sortal("shift", data.parent / "m.sortal", CLOTHES / "coat", "--report", "shift.html", status=1)
    assert show("shift.html").locator("#unfamiliar img").count() == 12
    for page in ["m.html", "shift.html"]:
        assert str(CLOTHES) not in Path(page).read_text() and str(data.parent) not in Path(page).read_text()
