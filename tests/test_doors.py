"""The same rows give the same model, and the same answers, in every form that they can arrive in."""

import json
import urllib.request
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sortal as package
import xlwt
from conftest import probabilities
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from openpyxl import Workbook

pytestmark = pytest.mark.filterwarnings("ignore::sortal.Notice")
SETTINGS = {"model": "logistic", "set": {"C": 1}, "split": "random", "categories": ["code"]}
OPTIONS = ["--target", "y", "--model", "logistic", "--set", "C=1", "--split", "random", "--categories", "code"]


def frame(seed, rows=150):
    """A column of every type, each with missing values and a say in the label."""
    random = np.random.default_rng(seed)
    signal = random.normal(size=rows)

    def level(count):
        return np.clip((signal + random.normal(size=rows) + 3) / 6 * count, 0, count - 1).astype(int)

    table = pd.DataFrame(
        {
            "real": (signal + random.normal(size=rows)).round(4) + 0.00005,
            "single": (level(40) / 10).astype(np.float32),
            "whole": pd.array(level(9) - 4, "Int64"),
            "flag": pd.array(level(2) == 1, "boolean"),
            "word": np.array(["red", "green", "blue", 'é, "x"'])[level(4)],
            "code": [f"{code:05}" for code in level(6) * 1111 + 7],
            "long": pd.array(level(5) + 7_300_000_000_000_000_001, "Int64"),
            "money": [Decimal(int(cents)) / 100 for cents in level(5000)],
            "day": (pd.Timestamp("1962-01-01") + pd.to_timedelta(level(7000), "D")).date,
            "moment": pd.Timestamp("2024-03-05") + pd.to_timedelta(level(10**7) * 250, "ms"),
            "wait": pd.to_timedelta(level(400_000) * 500, "ms"),
            "note": [
                f"the {'late lost cold' if low else 'fine warm quick'} parcel {at}" for at, low in enumerate(level(2))
            ],
        }
    )
    for name in table:
        table[name] = table[name].mask(random.random(rows) < 0.04)
    return table.assign(y=(signal > 0).astype(int))


def cells(table):
    """Rows of Python's own values. A spreadsheet holds long codes only as text, and f32 as it is shown."""
    shown = table.assign(long=table.long.astype("string"), single=table.single.astype(str).astype(float))
    plain = {pd.Timestamp: pd.Timestamp.to_pydatetime, pd.Timedelta: pd.Timedelta.to_pytimedelta, Decimal: float}
    rows = shown.astype(object).to_numpy()
    return [
        list(table),
        *([None if pd.isna(it) else plain.get(type(it), lambda it: it)(it) for it in row] for row in rows),
    ]


def xlsx(table, name):
    book = Workbook()
    for row in cells(table):
        book.active.append(row)
    book.save(name)


def xls(table, name):
    book = xlwt.Workbook()
    sheet = book.add_sheet("rows")
    formats = {"date": "yyyy-mm-dd", "datetime": "yyyy-mm-dd hh:mm:ss.000", "timedelta": "[h]:mm:ss.000"}
    styles = {kind: xlwt.easyxf(num_format_str=text) for kind, text in formats.items()}
    for down, row in enumerate(cells(table)):
        for across, cell in enumerate(row):
            kind = type(cell).__name__
            # xlwt drops fractions of a second, so it is given days.
            value = cell - pd.Timestamp("1899-12-30").to_pydatetime() if kind == "datetime" else cell
            value = value.total_seconds() / 86400 if kind in ("datetime", "timedelta") else value
            sheet.write(down, across, value, styles.get(kind, xlwt.Style.default_style))
    book.save(name)


def ods(table, name):
    def cell(value):
        match type(value).__name__:
            case "NoneType":
                return TableCell()
            case "str":
                return TableCell(valuetype="string", stringvalue=value)
            case "bool":
                return TableCell(valuetype="boolean", booleanvalue=value)
            case "date" | "datetime":
                return TableCell(valuetype="date", datevalue=value.isoformat())
            case "timedelta":
                return TableCell(valuetype="time", timevalue=f"PT{value.total_seconds()}S")
        return TableCell(valuetype="float", value=value)

    book, sheet = OpenDocumentSpreadsheet(), Table(name="rows")
    for values in cells(table):
        sheet.addElement(row := TableRow())
        for value in values:
            row.addElement(cell(value))
    book.spreadsheet.addElement(sheet)
    book.save(name)


def as_json(table, dates="iso"):
    def plain(value):
        if hasattr(value, "isoformat") and dates == "epoch":
            return pd.Timestamp(value).value // 10**6
        return value.isoformat() if hasattr(value, "isoformat") else pd.Timedelta(value).isoformat()

    names, *rows = cells(table)
    rows = [dict(zip(names, row, strict=True)) for row in rows]
    return json.dumps([row | {"long": row["long"] and int(row["long"])} for row in rows], default=plain)


def as_database(table):
    """Flags as 1 and 0, codes without their zeros, and labels as floats."""
    return table.assign(flag=table.flag.astype("Int8"), code=table.code.astype(float), y=table.y.astype(float))


def german(table, name):
    table = table.assign(flag=table.flag.map({True: "WAHR", False: "FALSCH"}), money=table.money.astype(float))
    table.assign(day=pd.to_datetime(table.day).dt.strftime("%d.%m.%Y")).to_csv(name, sep=";", decimal=",", index=False)


FILES = {
    "pandas.csv": lambda table, name: table.to_csv(name, index=False),
    "database.tsv": lambda table, name: as_database(table).to_csv(name, sep="\t", na_rep="\\N", index=False),
    "german.csv": german,
    "rows.xlsx": xlsx,
    "rows.xls": xls,
    "rows.ods": ods,
    "iso.json": lambda table, name: Path(name).write_text(as_json(table)),
    "epoch.json": lambda table, name: Path(name).write_text(as_json(table, "epoch")),
    "pandas.parquet": lambda table, name: (
        table.rename_axis("row").set_axis(table.index[::-1].rename("row")).to_parquet(name)
    ),
    "spark.parquet": lambda table, name: pq.write_table(
        pa.Table.from_pandas(table), name, use_deprecated_int96_timestamps=True, store_schema=True
    ),
    "polars.parquet": lambda table, name: pl.from_pandas(table).write_parquet(name),
}
FRAMES = {
    "pandas": lambda table: table,
    "pandas on Arrow": lambda table: pa.Table.from_pandas(table).to_pandas(types_mapper=pd.ArrowDtype),
    "categorical": lambda table: table.astype({"word": "category", "code": "category", "flag": "category"}),
    "objects": lambda table: table.astype(object),
    "records": lambda table: table.to_dict("records"),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
}


def post(server, body, kind):
    request = urllib.request.Request(f"{server.url}predict", body, {"Content-Type": kind})
    return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))


@pytest.mark.parametrize("seed", range(3))
def test_every_door_gives_the_same_probabilities(sortal, start, seed):
    training, later = frame(seed), frame(seed + 100, 40)
    model = package.train(training, target="y", **SETTINGS)
    model.save("reference.sortal")
    kinds = {column["name"]: column["kind"] for column in model.inspect()["columns"]}
    assert " ".join(kinds.values()) == (
        "number number number number category category category number date date number text"
    )
    answers = model.predict(later)
    assert (answers.status != "unreadable").all()

    def check(found, door):
        np.testing.assert_allclose(found, probabilities(answers), atol=1e-4, err_msg=door)

    for name, write in FILES.items():
        write(training, name)
        write(later, f"later-{name}")
        sortal("train", name, *OPTIONS)
        check(probabilities(package.load("model.sortal").predict(later)), f"trained on {name}")
        check(probabilities(sortal.predict(f"later-{name}", model="reference.sortal")), f"predicted on {name}")
    for name, convert in FRAMES.items():
        check(
            probabilities(package.train(convert(training), target="y", **SETTINGS).predict(later)), f"trained on {name}"
        )
        check(probabilities(model.predict(convert(later))), f"predicted on {name}")

    server = start("serve", "reference.sortal")
    for name in ["pandas.csv", "database.tsv", "german.csv", "iso.json", "epoch.json"]:
        rows = post(server, Path(f"later-{name}").read_bytes(), "application/json" if "json" in name else "text/csv")
        check([list(row["probabilities"].values()) for row in rows], f"posted {name}")
    # One row alone shows nothing of how its columns are spelled.
    for dates in ["iso", "epoch"]:
        rows = [
            post(server, as_json(later[at : at + 1], dates).encode(), "application/json") for at in range(len(later))
        ]
        check([list(row["probabilities"].values()) for [row] in rows], f"posted one by one, {dates}")
    check(np.vstack([probabilities(model.predict(row)) for _, row in later.iterrows()]), "series")
    check(np.vstack([probabilities(model.predict(row)) for row in later.to_dict("records")]), "dicts")
