"""Columns of dates."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import notice, save, value

QUICK = ["--target", "y", "--model", "logistic", "--set", "C=1"]


def visits(rows=300, seed=0, start="2022-01-01", days=730, unit="D"):
    random = np.random.default_rng(seed)
    steps = random.integers(days * {"D": 1, "min": 1440}[unit], size=rows)
    when = pd.Series(pd.Timestamp(start) + pd.to_timedelta(steps, unit=unit))
    y = np.where(when.dt.weekday >= 5, "weekend", "work")
    return pd.DataFrame({"when": when.where(when.index != 7), "x": random.normal(size=rows).round(2), "y": y})


def spelled(table, spelling, name="other.csv"):
    return save(table.assign(when=table.when.dt.strftime(spelling)), name)


def assert_same_result(sortal, table, other):
    sortal("train", save(table), *QUICK)
    sortal("train", other, *QUICK, "-o", "other.sortal")
    expected = sortal("predict", "model.sortal", "train.csv").stdout
    assert sortal("predict", "other.sortal", "train.csv").stdout == expected
    assert sortal("predict", "model.sortal", other).stdout == expected


DAYS = "%d/%m/%Y|%m/%d/%Y|%-m/%-d/%y|%d.%m.%Y|%d.%m.%y|%d-%m-%Y|%Y/%m/%d|%Y%m%d|%d-%b-%y|%B %-d, %Y|%a, %-d %b %Y"
TIMES = "%Y-%m-%dT%H:%M:%SZ|%Y-%m-%d %H:%M:%S.%f+00:00|%m/%d/%Y %-I:%M %p|%d.%m.%Y %H:%M"


@pytest.mark.parametrize("spelling", [*DAYS.split("|"), *TIMES.split("|")])
def test_every_spelling_gives_the_same_model(sortal, spelling):
    table = visits(unit="min" if ":" in spelling else "D")
    assert_same_result(sortal, table, spelled(table, spelling))


@pytest.mark.parametrize("unit", ["D", "min"])
def test_formats_that_have_dates_of_their_own(sortal, unit):
    table = visits(unit=unit)
    table.to_excel("dates.xlsx", index=False)
    table.to_json("dates.jsonl", orient="records", lines=True, date_format="iso")
    table.astype({"when": "datetime64[ns]"}).to_parquet("dates.parquet")
    zoned = table.assign(when=table.when.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata"))
    zoned.to_parquet("zoned.parquet")
    millis = (table.when - pd.Timestamp(0)) / pd.Timedelta(milliseconds=1)
    table.assign(when=millis).to_json("millis.jsonl", orient="records", lines=True)
    for other in [
        "millis.jsonl",
        "dates.xlsx",
        "dates.jsonl",
        "dates.parquet",
        "zoned.parquet",
        save(zoned, "zoned.csv"),
    ]:
        assert_same_result(sortal, table, other)


@pytest.mark.parametrize("model", ["logistic", "tree"])
@pytest.mark.parametrize(
    "rule",
    [
        lambda at: at.weekday >= 5,
        lambda at: at.month.isin([11, 12, 1, 2]),
        lambda at: at.hour > 15,
        lambda at: at.year > 2022,
    ],
    ids=["weekend", "winter", "evening", "later"],
)
def test_the_calendar_is_learned(sortal, model, rule):
    table = visits(800, unit="min")
    result = sortal.json("train", save(table.assign(y=rule(table.when.dt))), "--target", "y", "--model", model)
    assert value(result, "accuracy") > 0.96 and result["model"]["columns"][0]["kind"] == "date"


@pytest.mark.parametrize("ignored", [[], ["--ignore", "x"]])
def test_later_dates_are_neither_unfamiliar_nor_a_shift(sortal, ignored):
    sortal("train", save(visits(600, days=40)), *QUICK, *ignored)
    later = visits(seed=1, start="2025-06-01", days=40).dropna()
    predictions = sortal.predict(save(later, "later.csv"))
    assert (predictions.status == "ok").mean() > 0.95 and list(predictions.label) == list(later.y)
    assert not sortal.json("shift", "model.sortal", "later.csv")["shifted"]


def test_an_open_order_is_asked_for_and_then_remembered(sortal):
    table = visits(900)
    table = table[table.when.dt.day <= 12]
    message = sortal.fails("train", spelled(table, "%d/%m/%Y"), *QUICK)
    assert "day or with the month first" in message and "--dates day-first" in message and "other.csv, line" in message
    sortal("train", "other.csv", *QUICK, "--dates", "day-first")
    saturday = [b"2023-03-04", b"04/03/2023", b"03/04/2023,0\n03/31/2023"]
    for cells in saturday:
        assert sortal.predict("-", stdin=b"when,x\n" + cells + b",0\n").label[0] == "weekend"
    assert sortal.predict("-", "--dates", "month-first", stdin=b"when,x\n03/04/2023,0\n").label[0] == "weekend"


def test_a_short_year_that_comes_first_is_asked_for_and_then_remembered(sortal):
    assert "--dates year-first" in sortal.fails("train", spelled(visits(), "%y-%m-%d"), *QUICK)
    sortal("train", "other.csv", *QUICK, "--dates", "year-first")
    assert (
        sortal("predict", "model.sortal", "other.csv").stdout
        == sortal("predict", "model.sortal", save(visits())).stdout
    )
    assert sortal.predict("-", stdin=b"when,x\n23-03-05,0\n").label[0] == "weekend"


def test_a_guess_that_later_rows_prove_wrong_is_an_error(sortal):
    sortal("train", spelled(visits(), "%d/%m/%Y"), *QUICK)
    Path("new.csv").write_text("when,x\n" + "03/04/2023,0\n" * 8192 + "03/31/2023,0\n")
    assert "--dates" in sortal.fails("predict", "model.sortal", "new.csv", "-o", "out.csv")
    assert not Path("out.csv").exists()


def test_a_stray_is_named_and_a_column_keeps_its_type(sortal):
    table = visits().astype({"when": str})
    table.loc[3, "when"] = "unknown"
    assert '"unknown" on line 5' in notice(sortal.json("train", save(table), *QUICK), "stray-cells")
    done = sortal("predict", "model.sortal", "-", stdin=b"when,x\nunknown,1\n45000,1\n", status=1)
    assert done.stdout.count("unreadable") == 1 and '"45000" in column "when" is not a date' in done.stderr
