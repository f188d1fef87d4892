"""JSON Lines, Parquet, workbooks, LIBSVM and text files give what the same rows give as CSV."""

import io
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from conftest import PENGUINS, blobs, notice, probabilities, save, value
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression

QUICK = ["--model", "logistic", "--set", "C=1"]
TABLE = pd.read_csv(PENGUINS)


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def records(table):
    return table.to_dict("records")


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def workbook(table, change=lambda book: None, **options):
    book = openpyxl.load_workbook(io.BytesIO(written(lambda to: table.to_excel(to, **{"index": False} | options))))
    change(book)
    return written(book.save)


def with_notes(book):
    book.active["A1"], book.active["Z9"] = "Field season", "check this one"
    notes = book.create_sheet("Notes", 0)
    notes.append(["column", "meaning"])
    notes.append(["species", "what to predict"])


def with_numbers_as_text(book):
    for cell in book.active["C"][1::2]:
        cell.value = cell.value and f" {cell.value} ".replace(".", ",")


def with_summary(book):
    book.active["J1"], book.active["J2"], book.active["J3"] = "Summary", 344, "birds"


def with_two_header_rows(book):
    book.active["A1"], book.active["B1"], book.active["C1"], book.active["F1"] = "species", "Place", "Size", "Bird"
    book.active.merge_cells("A1:A2")


def with_merged_labels(book):
    book.active.merge_cells("A2:A40")


def forms(table):
    """Each form's name, and a function that gives its bytes."""
    filled = [{key: cell for key, cell in row.items() if pd.notna(cell)} for row in records(table)]
    parquet = {
        f"Parquet, {codec}": lambda codec=codec: table.to_parquet(compression=codec, row_group_size=100)
        for codec in [None, "snappy", "gzip", "brotli", "zstd", "lz4"]
    }
    words = table.select_dtypes(exclude="number").columns
    return parquet | {
        "CSV": lambda: table.to_csv(index=False).encode(),
        "CSV, German": lambda: table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").encode(
            "utf-8-sig"
        ),
        "CSV, title and index": lambda: b"Export of today\n\n" + table.to_csv(na_rep="#N/A").encode(),
        "TSV": lambda: table.to_csv(index=False, sep="\t").encode(),
        "TSV, UTF-16": lambda: table.to_csv(index=False, sep="\t").encode("utf-16"),
        "JSON Lines": lambda: table.to_json(orient="records", lines=True).encode(),
        "JSON Lines with NaN": lambda: lines(records(table)),
        "JSON Lines, UTF-16": lambda: lines(records(table)).decode().replace("\n", "\r\n\r\n").encode("utf-16"),
        "JSON Lines without gaps": lambda: lines(records(table)[:1] + filled[1:]),
        "JSON Lines of strings": lambda: lines(records(table.astype(str))),
        "JSON array": lambda: table.to_json(orient="records", indent=2).encode(),
        "Parquet, categories": lambda: table.astype(dict.fromkeys(words, "category")).to_parquet(),
        "Parquet, index": lambda: table.set_axis([f"r{at % 9}" for at in range(len(table))]).to_parquet(),
        "xlsx": lambda: workbook(table),
        "xlsx, index": lambda: workbook(table, index=True),
        "xlsx, title and notes": lambda: workbook(table, with_notes, startrow=3, startcol=2),
    }


FORMS = forms(TABLE) | {
    "xlsx, numbers as text": lambda: workbook(TABLE, with_numbers_as_text),
    "xlsx, summary beside": lambda: workbook(TABLE, with_summary),
    "xlsx, two header rows": lambda: workbook(TABLE, with_two_header_rows, startrow=1),
    "JSON, keys in two cases": lambda: lines(records(TABLE[:99]) + records(TABLE[99:].rename(columns=str.title))),
    "JSON, wrapped": lambda: lines([{"data": records(TABLE)}]),
    "JSON, as jq prints it": lambda: "\n".join(json.dumps(row, indent=2) for row in records(TABLE)).encode(),
    "xlsx, merged labels": lambda: workbook(TABLE, with_merged_labels),
}


def assert_same_result(sortal, contents, target, expected):
    Path("other").write_bytes(contents)
    sortal("train", "other", "--target", target, *QUICK, "-o", "other.sortal")
    assert sortal("predict", "other.sortal", "train.csv").stdout == expected
    assert sortal("predict", "model.sortal", "-", stdin=contents).stdout == expected


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_result_of_csv(sortal, form):
    sortal("train", save(TABLE), "--target", "species", *QUICK)
    assert_same_result(sortal, FORMS[form](), "species", sortal("predict", "model.sortal", "train.csv").stdout)


@pytest.mark.parametrize(("name", "target"), [("titanic", "survived"), ("bank", "y"), ("sms-spam", "label")])
def test_public_tables_in_every_format(sortal, public_data, name, target):
    (path,) = (public_data / name).iterdir()
    options = {"bank": {"sep": ";"}, "sms-spam": {"sep": "\t", "names": ["label", "text"], "quoting": 3}}
    table = pd.read_csv(path, **options.get(name, {}))
    sortal("train", save(table), "--target", target, *QUICK)
    expected = sortal("predict", "model.sortal", "train.csv").stdout
    for form, contents in forms(table).items():
        print(form)
        if not form.startswith("Parquet,") or form == "Parquet, snappy":
            assert_same_result(sortal, contents(), target, expected)


def test_a_sheet_must_be_named_when_two_could_be_the_table(sortal):
    with pd.ExcelWriter("book.xlsx") as book:
        blobs(80).to_excel(book, sheet_name="Old", index=False)
        blobs(30, seed=1).to_excel(book, sheet_name="New", index=False)
    assert '"Old" and "New" could each' in sortal.fails("train", "book.xlsx", "--target", "y")
    assert 'the sheets are "Old" and "New"' in sortal.fails("train", "book.xlsx", "--sheet", "Other")
    options = ["--target", "y", "--sheet", "old", "--test", "book.xlsx", "--test-sheet", "New"]
    rows = sortal.json("train", "book.xlsx", *options, *QUICK)["rows"]
    assert (rows["train"], rows["test"]) == (80, 30)


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_nested_values_unfold_and_lists_of_labels_are_several_labels(sortal, kind):
    flat = blobs(120, columns=3, gap=4).round(2).set_axis(["at.x", "v.1", "v.2", "y"], axis=1)
    flat["y"] = flat.y + np.where(flat["v.2"] > 0, "|high", "")
    rows = [
        {"id": 2**62 + at, "at": {"x": x}, "v": [first, second], "y": y.split("|")}
        for at, (x, first, second, y) in enumerate(flat.to_numpy())
    ]
    Path("jsonl").write_bytes(lines(rows))
    pq.write_table(pa.Table.from_pylist(rows), "parquet")
    sortal("train", save(flat), "--target", "y", "--label-separator", "|", *QUICK, "-o", "flat.sortal")
    assert sortal.json("train", kind, "--target", "y", *QUICK)["classes"] == ["c0", "c1", "high"]
    predictions = sortal.predict(kind, "--id", "id")
    assert list(predictions.id) == [str(row["id"]) for row in rows]
    np.testing.assert_array_equal(probabilities(predictions), probabilities(sortal.predict(kind, model="flat.sortal")))


def test_a_row_whose_nested_values_are_empty_has_gaps(sortal):
    Path("rows").write_bytes(lines({"at": {"x": at % 7}, "v": [at % 2, 1], "y": at % 2} for at in range(40)))
    sortal("train", "rows", "--target", "y", *QUICK)
    assert sortal.predict("-", stdin=b'{"at": null, "v": []}').p_0[0] == pytest.approx(0.5, abs=0.1)


def test_a_formula_without_a_result_is_an_error(sortal):
    Path("book.xlsx").write_bytes(workbook(TABLE, lambda book: book.active.cell(5, 3, "=1+1")))
    assert "row 5: a formula here was saved without" in sortal.fails("train", "book.xlsx", "--target", "species")


def test_durations_are_seconds_in_every_format(sortal):
    table = blobs(60, columns=2).assign(x0=lambda rows: (100 * rows.x0 + 500).round())
    sortal("train", save(table), "--target", "y", *QUICK)
    timed = table.assign(x0=pd.to_timedelta(table.x0, unit="s"))
    book = openpyxl.Workbook()
    for row in [list(timed), *timed.itertuples(index=False)]:
        book.active.append(row)
    for contents in [timed.to_parquet(), written(book.save)]:
        np.testing.assert_allclose(
            sortal.predict("-", stdin=contents).p_c0, sortal.predict("train.csv").p_c0, atol=1e-6
        )


def test_parquet_of_every_type(sortal):
    table = blobs(60, columns=2).round(2)
    columns = {
        "x0": [Decimal(f"{x:.2f}") for x in table.x0],
        "x1": pa.array(table.x1, pa.float32()),
        "blob": [b"\xff\x00"] * 60,
        "map": pa.array([[("a", 1)]] * 60, pa.map_(pa.string(), pa.int8())),
        "nothing": pa.nulls(60),
        "y": pa.array(table.y.str.encode("ascii"), pa.binary()),
    }
    pq.write_table(pa.table(columns), "types.parquet")
    result = sortal.json("train", "types.parquet", "--target", "y", *QUICK)
    assert '"blob" and "map"' in notice(result, "unused-columns")
    np.testing.assert_allclose(sortal.predict("types.parquet").p_c0, sortal.predict(save(table)).p_c0, atol=1e-6)


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "svm"])
def test_batches_join_up(sortal, kind):
    many = blobs(20_000, columns=2).round(3).set_axis(["0", "1", "y"], axis=1)
    many.to_json("jsonl", orient="records", lines=True)
    many.to_parquet("parquet")
    dump_svmlight_file(many[["0", "1"]].to_numpy().copy(), many.y == "c1", "svm")
    sortal("train", save(many), "--target", "y", *QUICK)
    assert sortal("predict", "model.sortal", kind).stdout == sortal("predict", "model.sortal", "train.csv").stdout


def test_a_damaged_line_of_json_spoils_only_its_row(sortal):
    sortal("train", save(blobs(60, columns=2)), "--target", "y", *QUICK)
    text = b'{"x0": 1, "x1": 1}\n{"x0": 1,\n{"x0": "NaN \\" NaN", "x1": NaN}\n{"x1": 1}\n'
    done = sortal("predict", "model.sortal", "-", "--json", stdin=text, status=1)
    assert [row["status"] == "unreadable" for row in json.loads(done.stdout)] == [False, True, True, False]
    assert "line 2: this is not valid JSON" in done.stderr and '"NaN " NaN" in column "x0"' in done.stderr
    assert 'no column "x1"' in sortal.fails("predict", "model.sortal", "-", stdin=b'{"x0": 1, "xl": 1}')


def test_narrow_libsvm_is_a_table(sortal):
    table = blobs(100).round(0).set_axis([*"1234", "y"], axis=1).replace({"c0": "-1", "c1": "+1"})
    dump_svmlight_file(
        table[[*"1234"]].to_numpy().copy(), table.y.astype(int), "rows", zero_based=False, comment="Rows"
    )
    Path("rows").write_text(Path("rows").read_text().replace("\n1 ", "\n+1 ", 9))
    sortal("train", save(table), "--target", "y", *QUICK, "-o", "table.sortal")
    assert sortal.json("train", "rows", *QUICK)["classes"] == ["-1", "+1"]
    assert sortal("predict", "model.sortal", "rows").stdout == sortal("predict", "table.sortal", "train.csv").stdout
    sparse, spelled_out = probabilities(sortal.predict("-", stdin=b"2:1 99:5\n0 1:0 2:1 3:0 4:0 # same\n"))
    assert list(sparse) == list(spelled_out)


def test_wide_libsvm_stays_sparse_and_agrees_with_scikit_learn(sortal):
    random = np.random.default_rng(0)
    x = scipy.sparse.random(600, 3000, density=0.005, format="csr", rng=random)
    y = x @ random.normal(size=3000) > 0
    spread = scipy.sparse.csr_matrix((x.data, x.indices * 600_000, x.indptr), shape=(600, 2 * 10**9))
    dump_svmlight_file(spread[:500], y[:500], "train.svm")
    dump_svmlight_file(spread[500:], y[500:], "test.svm")
    sortal("train", "train.svm", "--test", "test.svm", *QUICK, "--calibration", "none")
    expected = LogisticRegression(tol=1e-8).fit(x[:500], y[:500]).predict_proba(x[500:])
    np.testing.assert_allclose(probabilities(sortal.predict("test.svm")), expected, atol=2e-3)
    for model in ["auto", "svm", "knn", "naive-bayes", "tree", "lda"]:
        assert sortal.json("train", "train.svm", "--model", model)["rows"]["test"] == 100


def test_libsvm_with_several_labels_and_with_mistakes(sortal):
    Path("rows").write_text("".join(f"1,2 1:{at}\n2 2:{at}\n 3:{at}\n" for at in range(1, 20)))
    assert sortal.json("train", "rows", *QUICK)["model"]["multi_label"]
    for line, message in [
        ("1 2:x", '"2:x" is not'),
        ("1 2:1 2:3", "index 2 occurs twice"),
        ("1 9999999999:1", "below"),
    ]:
        printed = sortal.fails("train", "-", stdin=f"1 1:1\n{line}\n".encode())
        assert "line 2" in printed and message in printed


def text_folder(folder, encoding="utf-8", start=0):
    rows = []
    for label, words in [("food", "crème brûlée, with tea"), ("rain", 'clouds;\n"heavy" rain')]:
        Path(folder, label).mkdir(parents=True)
        for at in range(start, start + 20):
            Path(folder, label, f"{at:02}.txt").write_text(f"{words} on day {at}\n", encoding=encoding)
            rows.append((f"{words} on day {at}", label))
    return pd.DataFrame(rows, columns=["text", "y"])


def test_a_folder_of_texts_is_a_column_of_text(sortal):
    sortal("train", save(text_folder("data")), "--target", "y", *QUICK, "-o", "table.sortal")
    Path("data/food/z.txt").write_bytes(b"\0\1")
    result = sortal.json("train", "data", *QUICK)
    assert "food/z.txt" in notice(result, "unreadable") and result["rows"]["skipped"] == 1
    assert "also an input" in sortal.fails("predict", "model.sortal", "data", "-o", "data/food/z.txt")
    Path("data/food/z.txt").unlink()
    expected = probabilities(sortal.predict("train.csv", model="table.sortal"))
    for model, data in [("model.sortal", "data"), ("model.sortal", "train.csv"), ("table.sortal", "data")]:
        np.testing.assert_array_equal(probabilities(sortal.predict(data, model=model)), expected)
    singles = sortal.predict("data/rain/00.txt", "-", stdin=Path("data/food/00.txt").read_bytes())
    assert list(singles.id) == ["data/rain/00.txt", "-"]
    np.testing.assert_array_equal(probabilities(singles), expected[[20, 0]])
    for text, rows in [(b"Tea, text, or rain", 1), (b"[NOTE] rain", 1), (b"Title\nid,text\n1,tea\n2,rain\n", 2)]:
        assert len(sortal.predict("-", stdin=text)) == rows
    assert value(sortal.json("evaluate", "model.sortal", "data"), "accuracy") == 1


def test_split_folders_of_texts_in_a_legacy_encoding(sortal):
    text_folder("data/train", "cp1252")
    text_folder("data/test", "utf-16", start=50)
    assert "00.txt: this file is not UTF-8" in sortal.fails("train", "data")
    result = sortal.json("train", "data", "--encoding", "windows-1252", *QUICK)
    assert (result["rows"]["train"], result["rows"]["test"], value(result, "accuracy")) == (40, 40, 1)


def test_an_array_on_standard_input(sortal):
    table = blobs(60)
    np.save("x.npy", table.drop(columns="y").to_numpy())
    np.save("y.npy", table.y.to_numpy(str))
    sortal("train", "-", "--labels", "y.npy", *QUICK, stdin=Path("x.npy").read_bytes())
    assert (sortal.predict("x.npy").label == table.y).mean() > 0.7
