"""Tables as people save them."""

import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import PENGUINS, blobs, notice, probabilities, save, value

QUICK = ["--model", "logistic", "--set", "C=1"]
CLEAN = PENGUINS.read_text()
TABLE = pd.read_csv(PENGUINS)


def written(**options):
    return TABLE.to_csv(**{"index": False} | options)


FORMS = {
    "tabs": written(sep="\t").encode(),
    "bars": written(sep="|").encode(),
    "semicolons and decimal commas": written(sep=";", decimal=",").encode(),
    "quoted decimal commas": written(decimal=",").encode(),
    "thousands": TABLE.assign(body_mass_g=TABLE.body_mass_g.map("{:,.0f}".format)).to_csv(index=False).encode(),
    "all quoted": written(quoting=csv.QUOTE_ALL).encode(),
    "index column": written(index=True).encode(),
    "declared separator": ("sep=;\r\n" + written(sep=";")).encode(),
    "byte order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac lines": CLEAN.replace("\n", "\r").encode(),
    "UTF-16": written(sep="\t").encode("utf-16"),
    "joined": (
        CLEAN[: CLEAN.index("Gentoo")]
        + "\ufeff"
        + CLEAN[: CLEAN.index("\n") + 1].upper()
        + CLEAN[CLEAN.index("Gentoo") :]
    ).encode(),
    "one unit": CLEAN.replace("\n", "\n,,,,,g,,\n", 1).encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "index of pandas, twice": written(index=True).replace(",", "Unnamed: 0,", 1).encode(),
    "spreadsheet errors": CLEAN.replace(",NA,NA,NA,NA,", ",#DIV/0!,#VALUE!,-,NULL,").encode(),
    "title": ("Penguins, measured\nExported today,,,,,,,\n\n" + CLEAN).encode(),
    "units": CLEAN.replace("\n", "\n-,-,mm,mm,mm,g,-,-\n", 1).encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,,\n", 5).encode(),
    "trailing separators": CLEAN.replace("\n", ",,\n").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "other gaps": CLEAN.replace("NA", "#N/A", 7).replace("NA", "?").encode(),
    "capital header": (CLEAN[: CLEAN.index("\n")].upper() + CLEAN[CLEAN.index("\n") :]).encode(),
    "capital categories": CLEAN.replace("female", "Female", 40).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_files_result(sortal, form):
    Path("other.csv").write_bytes(FORMS[form])
    sortal("train", PENGUINS, "--target", "species", *QUICK)
    sortal("train", "other.csv", "--target", "species", *QUICK, "-o", "other.sortal")
    expected = sortal("predict", "model.sortal", PENGUINS).stdout
    assert sortal("predict", "other.sortal", PENGUINS).stdout == expected
    assert sortal("predict", "model.sortal", "-", stdin=FORMS[form]).stdout == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "is empty"),
        (b"x,y\n", "no rows"),
        (b"x,z\n1,a\n", 'no column "y"\n  help: the columns are "x" and "z"'),
        (b"x,y\n1,a\n2,b,3\n", "bad.csv, line 3: this row has 3 cells"),
        (b"x,y\r\n1,a\r\n\r\n2\r\n", "bad.csv, line 4: this row has 1 cell"),
        (b"x,y\n1,a\n2,caf\xe9\n", "line 3: this line is not UTF-8"),
        (b"x,y\n1,a\ny,x\nb,2\n", "line 3: the header comes again"),
        (b"x,x,y\n1,2,a\n", 'line 1: two columns are called "x"'),
        (b"x,y\n1,a\n2,a\n", 'every label is "a"'),
        (b"x,y\n1,a\n2,b\n", "too few rows"),
        (b"y\na\nb\n", "no column to learn from"),
        (b'x,y\n"1,234",a\n"2,500",b\n', 'line 2: "1,234" in column "x" can be read'),
        (b"x,y\n" + b"".join(b"%d,%d.5\n" % (at % 7, at) for at in range(50)), "like a measurement"),
        (bytes(range(256)), "neither UTF-8 text"),
        (b"PK\x03\x04rest", "workbook is damaged"),
        (b"PAR1\x15rest", "Parquet file is damaged"),
        (b"\xd0\xcf\x11\xe0rest", "the workbook is damaged"),
        (b"<html><table>", "web page"),
        (b"SQLite format 3\x00", "cannot read SQLITE files"),
        ("x,y\n1,a\n".encode("utf-16-le"), "--encoding utf-16le"),
        (b'{"x": 1, "y": "a"}\n{"x": 1, "y"\n', "line 2: this is not valid JSON"),
        (b'{"x": 1, "y": "a"}\n[1]\n', "line 2: this is not a JSON object"),
        (b"x,y\n" + b"".join(b'%d,"%d,5"\n' % (at % 7, at // 2) for at in range(90)), "like a measurement"),
        (b"x,y\n1,NA\n" + b"".join(b"%d,%d\n" % (at % 7, at // 3 * 25) for at in range(200)), "like a measurement"),
        (b"x,y\n" + b"".join(b"%d,user%d\n" % (at % 7, at) for at in range(50)), "or an identifier"),
    ],
)
def test_a_bad_table_gets_place_and_remedy(sortal, text, message):
    Path("bad.csv").write_bytes(text)
    printed = sortal.fails("train", "bad.csv", "--target", "y")
    assert message in printed and "bad.csv" in printed and "help:" in printed


def test_a_first_row_with_words_for_numbers_is_no_row_of_units(sortal):
    sortal("train", PENGUINS, "--target", "species", *QUICK)
    text = CLEAN.replace("\n", "\nAdelie,Torgersen,long,deep,,,male,\n", 1)
    assert len(sortal.predict("-", stdin=text.encode(), status=1)) == 345


def test_a_legacy_encoding_is_settled_by_an_option(sortal):
    text = CLEAN.replace("Adelie", "Adélie").replace("island", "île")
    Path("clean.csv").write_text(text, encoding="utf-8")
    Path("old.csv").write_text(text, encoding="cp1252")
    assert "--encoding windows-1252" in sortal.fails("train", "old.csv", "--target", "species")
    assert "is not an encoding" in sortal.fails("train", "old.csv", "--encoding", "runes")
    sortal("train", "old.csv", "--target", "species", "--encoding", "latin-1", *QUICK)
    expected = sortal("predict", "model.sortal", "clean.csv").stdout
    assert (
        "Adélie" in expected and sortal("predict", "model.sortal", "old.csv", "--encoding", "cp1252").stdout == expected
    )


def test_the_training_tables_decimal_mark_settles_a_single_row(sortal):
    Path("train.csv").write_bytes(FORMS["thousands"].replace(b"nan", b""))
    sortal(
        "train", "train.csv", "--target", "species", "--ignore", "bill_length_mm,bill_depth_mm", "--decimal", "point"
    )
    header = b"island;flipper_length_mm;body_mass_g;sex;year\n"
    plain, grouped, other = [header + b"Dream;190;%s;male;2008\n" % mass for mass in [b"3750", b"3,750", b"3.750"]]
    assert (
        sortal("predict", "model.sortal", "-", stdin=grouped).stdout
        == sortal("predict", "model.sortal", "-", stdin=plain).stdout
    )
    assert "--decimal" in sortal.fails("predict", "model.sortal", "-", stdin=other)


def test_categories_match_in_any_case_form_or_spelling_of_a_number(sortal):
    table = pd.DataFrame({"Größe": ["café", "2", "1.5", "3+"] * 25, "y": list("abcd") * 25})
    sortal("train", save(table), "--target", "y", *QUICK)
    for new in ["GRÖßE\nCAFE\u0301\n2.0\n1.5\n", "gro\u0308ße;z\nCafé;\n2,0;\n1,5;\n"]:
        predictions = sortal.predict("-", stdin=new.encode())
        assert list(predictions.label) == list("abc") and predictions.confidence.min() > 0.8


def test_labels_that_differ_in_case_are_classes_with_a_notice(sortal):
    result = sortal.json("train", save(blobs(60).replace({"c0": "a", "c1": "A"})), "--target", "y", *QUICK)
    assert result["classes"] == ["A", "a"] and "letter case" in notice(result, "label-case")


def test_a_missing_target_lists_the_columns(sortal):
    assert '--target; the columns are "species", "island"' in sortal.fails("train", PENGUINS)


def test_labels_are_text(sortal):
    labels = ["None", "NA", "01", "1", ""] * 12
    table = pd.DataFrame({"x": [labels.index(label) + at / 100 for at, label in enumerate(labels)], "y": labels})
    result = sortal.json("train", save(table), "--target", "y", *QUICK)
    assert result["classes"] == ["01", "1", "NA", "None"] and result["rows"]["skipped"] == 12


def test_columns_bind_by_name(sortal):
    sortal("train", PENGUINS, "--target", "species", *QUICK)
    shuffled = TABLE.iloc[:, :0:-1].assign(tag=[f"bird {at}" for at in range(len(TABLE))])
    predictions = sortal.predict(save(shuffled, "new.csv"), "--id", "tag")
    assert list(predictions.id) == list(shuffled.tag)
    np.testing.assert_array_equal(probabilities(predictions), probabilities(sortal.predict(PENGUINS)))
    assert 'no column "island"' in sortal.fails("predict", "model.sortal", save(TABLE.drop(columns="island")))


def test_an_unseen_category_is_no_evidence(sortal):
    sortal("train", save(pd.DataFrame({"kind": ["cat", "dog"] * 50, "y": ["a", "b"] * 50})), "--target", "y", *QUICK)
    p = sortal.predict("-", stdin=b"kind\nfox\nCAT\n").p_a
    assert p[0] == pytest.approx(0.5, abs=0.02) and p[1] > 0.95


def test_a_damaged_cell_spoils_only_its_row(sortal):
    sortal("train", save(blobs(100, columns=2)), "--target", "y", *QUICK)
    done = sortal("predict", "model.sortal", "-", stdin=b"x0,x1\n1,2\noops,2\n1,2,3\n1,\xff\n1,2\n", status=1)
    rows = list(csv.reader(io.StringIO(done.stdout)))
    assert rows[0] == ["id", "label", "confidence", "status", "novelty", "p_c0", "p_c1"]
    assert [row[3] for row in rows[1:]] == ["ok", "unreadable", "unreadable", "unreadable", "ok"]
    assert rows[2] == ["2", "", "", "unreadable", "", "", ""] and rows[1][1:] == rows[5][1:]
    assert 'line 3: "oops" in column "x0" is not a number' in done.stderr


def test_stray_words_among_numbers_are_named_gaps(sortal):
    table = blobs(100).astype({"x0": object})
    table.loc[4, "x0"] = "unknown"
    result = sortal.json("train", save(table), "--target", "y", *QUICK)
    assert '"unknown" on line 6' in notice(result, "stray-cells")
    assert (
        result["model"]["columns"][0] == {"name": "x0", "kind": "number", "gaps": ["unknown"]}
        and result["rows"]["skipped"] == 0
    )


def test_a_word_for_gaps_is_remembered(sortal):
    table = blobs(200)
    sortal("train", save(table.assign(x0=table.x0.where(table.index % 3 > 0))), "--target", "y", *QUICK)
    expected = sortal("predict", "model.sortal", "train.csv").stdout
    sortal("train", save(table.assign(x0=table.x0.where(table.index % 3 > 0, "refused"))), "--target", "y", *QUICK)
    assert sortal("predict", "model.sortal", "train.csv").stdout == expected


def test_text_without_a_header_and_with_stray_quotes(sortal):
    lines = [f'spam\t"win a prize, number {at}\nham\tsee you at {at}, ok"\n' for at in range(30)]
    Path("messages").write_text("".join(lines))
    result = sortal.json("train", "messages", "--no-header", "--target", 1, *QUICK)
    assert result["rows"]["train"] + result["rows"]["test"] == 60 and value(result, "accuracy") == 1
    assert len(sortal.predict("messages")) == 60
    assert list(sortal.predict("-", stdin=b"win a prize, now\n").label) == ["spam"]
    assert value(sortal.json("evaluate", "model.sortal", "messages"), "accuracy") == 1


def test_words_of_one_letter_count(sortal):
    rows = [(f"this pill has vitamin {letter} in it, batch {at}", letter) for letter in "ac" for at in range(15)]
    sortal("train", save(pd.DataFrame(rows, columns=["text", "y"])), "--target", "y", "--features", "counts", *QUICK)
    assert list(sortal.predict("-", stdin=b"text\nvitamin c\nvitamin a\n").label) == ["c", "a"]


def test_text_in_any_script(sortal):
    topics = {"food": ["我喜欢吃米饭", "मुझे खाना पसंद है"], "rain": ["今天下大雨了", "आज बारिश हो रही है"]}
    rows = [(f"{text} {at}", topic) for topic, texts in topics.items() for text in texts for at in range(10)]
    sortal("train", save(pd.DataFrame(rows, columns=["text", "y"])), "--target", "y", *QUICK)
    assert list(sortal.predict("-", stdin="text\n吃米饭\nबारिश\n".encode()).label) == ["food", "rain"]


def test_prediction_streams_and_no_row_depends_on_its_neighbours(sortal):
    sortal("train", save(blobs(200)), "--target", "y")
    many = blobs(30_000, seed=1)
    predictions = sortal.predict(save(many, "many.csv"))
    assert list(predictions.id) == [str(at + 1) for at in range(30_000)]
    alone = sortal.predict(save(many[-1:], "one.csv"))
    np.testing.assert_array_equal(probabilities(alone), probabilities(predictions[-1:]))
