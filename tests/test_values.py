"""What a cell means, and what is said when a model can make nothing of it."""

import csv
import json
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt
from conftest import blobs, notice, probabilities, save, value
from sklearn.datasets import dump_svmlight_file
from test_doors import post

QUICK = ["--target", "y", "--model", "logistic", "--set", "C=1"]
TABLE = blobs(200, gap=2.5).round(2)
IS_ONE = (TABLE.y == "c1").to_numpy()
RANDOM = np.random.default_rng(1)
HINT = IS_ONE ^ (RANDOM.random(200) < 0.1)


def kinds(result):
    return {column["name"]: column["kind"] for column in result["model"]["columns"]}


def same_model(sortal, clean, other, *options):
    """Trains on both, and returns the second result."""
    expected, found = (sortal.json("train", name, *QUICK, *options) for name in (clean, other))
    assert found["rows"]["train"] == expected["rows"]["train"] and len(found["classes"]) == len(expected["classes"])
    assert value(found, "log_loss") == pytest.approx(value(expected, "log_loss"), abs=1e-7)
    return found


def mixed(*spellings):
    """Each row's label in one of several spellings."""
    return [spellings[at % len(spellings)][int(one)] for at, one in enumerate(IS_ONE)]


@pytest.mark.parametrize(
    "spellings, classes",
    [
        ([("0", "1"), ("0.0", "1.0"), ("0.00", "+1")], ["0", "1"]),
        ([("FALSE", "true"), ("False", "TRUE"), ("0", "True"), ("false", "1")], ["False", "True"]),
    ],
)
def test_spellings_of_a_label_are_one_class(sortal, spellings, classes):
    found = same_model(sortal, save(TABLE), save(TABLE.assign(y=mixed(*spellings)), "mixed.csv"))
    assert found["classes"] == classes
    scored = sortal.json("evaluate", "model.sortal", save(TABLE.assign(y=mixed(("0", "1.0"), ("0.0", "1")))))
    assert scored["rows"]["skipped"] == 0 and value(scored, "accuracy") > 0.9


def test_zeros_and_letter_case_still_tell_labels_apart(sortal):
    result = sortal.json("train", save(TABLE.assign(y=mixed(("01", "a"), ("1", "A")))), *QUICK)
    assert result["classes"] == ["01", "1", "A", "a"]


@pytest.mark.parametrize("trained", [("False", "True"), ("0", "1"), ("no", "yes"), ("f", "t")])
def test_a_flag_may_change_its_spelling(sortal, trained):
    def flagged(spelling):
        return save(TABLE.assign(member=np.array(spelling)[HINT.astype(int)]))

    sortal("train", flagged(trained), *QUICK)
    expected = probabilities(sortal.predict("train.csv"))
    assert not np.allclose(probabilities(sortal.predict(flagged(trained[::-1]))), expected, atol=0.05)
    for spelling in [("FALSE", "TRUE"), ("0", "1"), ("0.0", "1.0"), ("No", "Yes")]:
        np.testing.assert_array_equal(probabilities(sortal.predict(flagged(spelling))), expected)


def test_true_is_no_amount_and_f_is_no_flag(sortal):
    sortal("train", save(TABLE.assign(sex=HINT.astype(int))), *QUICK)
    rows = TABLE[:3].assign(sex=["1", "F", "0"], x0=["0", "0", "true"])
    assert list(sortal.predict(save(rows), status=1).status == "unreadable") == [False, True, True]


@pytest.mark.parametrize("trained, later", [("{:05}", "{}"), ("{}", "{:05}"), ("{:05}", "{}.0")])
def test_codes_may_lose_or_gain_their_zeros(sortal, trained, later):
    codes = 1000 + 7 * RANDOM.integers(0, 4, 200) + 100 * HINT
    sortal("train", save(TABLE.assign(zip=[*map(trained.format, codes)])), *QUICK, "--categories", "zip")
    expected = probabilities(sortal.predict("train.csv"))
    np.testing.assert_array_equal(
        probabilities(sortal.predict(save(TABLE.assign(zip=[*map(later.format, codes)])))), expected
    )


@pytest.mark.parametrize("first", [7_300_000_000_000_000_000, 89_441_000_000_000_000_000])
def test_long_ids_never_pass_through_a_float(sortal, first):
    codes = [first + 2 * at % 10 + int(one) for at, one in enumerate(IS_ONE)]
    rows = pd.DataFrame({"shop": pd.Series(codes, dtype=object), "x": TABLE.x3, "y": TABLE.y})
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows.to_dict("records"))))
    shops = pa.array(map(Decimal, codes), pa.decimal128(38, 0))
    pq.write_table(pa.table({"shop": shops, "x": rows.x, "y": rows.y}), "rows.parquet")
    for name in [save(rows), "rows.jsonl", "rows.parquet"]:
        result = sortal.json("train", name, *QUICK, "--split", "random")
        assert kinds(result)["shop"] == "category" and value(result, "accuracy") == 1
        assert list(sortal.predict(name, "--id", "shop").id) == list(map(str, codes))


def test_trees_tell_huge_numbers_apart(sortal):
    rows = pd.DataFrame({"mass": 10 ** (20 + IS_ONE + RANDOM.random(200) * 0.9), "y": TABLE.y})
    assert value(sortal.json("train", save(rows), "--target", "y", "--model", "tree"), "accuracy") > 0.95


def test_points_between_thousands_are_asked_about(sortal):
    rents = np.where(IS_ONE, 1000, 200) + RANDOM.integers(1, 790, 200)
    TABLE.assign(rent=[f"{rent:,}".replace(",", ".") for rent in rents])[["rent", "y"]].to_csv(
        "rent.tsv", sep="\t", index=False
    )
    assert "--decimal" in sortal.fails("train", "rent.tsv", *QUICK)
    same_model(sortal, save(TABLE.assign(rent=rents)[["rent", "y"]]), "rent.tsv", "--decimal", "comma")
    # Fractions with three digits, beside a 0 and a code for a missing value, are not in doubt.
    sortal(
        "train",
        save(pd.DataFrame({"x": ["0", "999", *(f"{rent / 1000 + 1:.3f}" for rent in rents[2:])], "y": TABLE.y})),
        *QUICK,
    )


@pytest.mark.parametrize("spelling", ["{} mm", "{}°C", "{} kg/m2"])
def test_amounts_in_one_unit_are_numbers(sortal, spelling):
    found = same_model(sortal, save(TABLE), save(TABLE.assign(x0=TABLE.x0.map(spelling.format)), "units.csv"))
    assert kinds(found)["x0"] == "number"
    done = sortal(
        "predict",
        "model.sortal",
        save(TABLE[[*TABLE]].iloc[[0, 0, 0]].assign(x0=[spelling.format(1.5), "1.5", "1.5 cm"])),
        status=1,
    )
    first, second, third = (line.split(",", 1)[1] for line in done.stdout.splitlines()[1:])
    assert first == second and "unreadable" in third and spelling[2:].strip() in done.stderr


def test_amounts_in_several_units_are_named(sortal):
    lengths = [f"{length} {'mm' if at % 2 else 'cm'}" for at, length in enumerate(TABLE.x0)]
    assert '"cm" and "mm"' in notice(sortal.json("train", save(TABLE.assign(x0=lengths)), *QUICK), "mixed-units")


@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda span: span.isoformat(),
        lambda span: str(span.to_pytimedelta()),
        lambda span: "{}:{:02}:{:02}".format(span.days * 24 + span.seconds // 3600, *span.components[2:4]),
        lambda span: "{}d {}h {}m {}s".format(*span.components),
    ],
)
def test_durations_are_seconds(sortal, spell):
    seconds = ((TABLE.x0 + 4) * 20_000).round()
    spans = TABLE.assign(x0=[spell(pd.Timedelta(seconds=it)) for it in seconds])
    same_model(sortal, save(TABLE.assign(x0=seconds)), save(spans, "spans.csv"))


def test_fractions_of_a_second_are_kept(sortal):
    hundredths = RANDOM.integers(0, 45, 200) + 50 * IS_ONE
    book = openpyxl.Workbook()
    for row in [("lap", "y"), *zip((time(0, 0, 10, it * 10_000) for it in hundredths), TABLE.y, strict=True)]:
        book.active.append(row)
    book.save("laps.xlsx")
    stopwatch = save(pd.DataFrame({"lap": [f"0:10.{it:02}" for it in hundredths], "y": TABLE.y}))
    assert value(same_model(sortal, stopwatch, "laps.xlsx"), "accuracy") > 0.95


def test_sparks_timestamps_reach_the_year_9999(sortal):
    ends = [datetime(9999, 12, 31) if hint else datetime(2020, 1, 1 + at % 28) for at, hint in enumerate(HINT)]
    table = pa.table({"until": pa.array(ends, pa.timestamp("us")), "x": TABLE.x0, "y": TABLE.y})
    pq.write_table(table, "plain.parquet")
    pq.write_table(table, "spark.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    same_model(sortal, "plain.parquet", "spark.parquet")
    assert sortal.predict("spark.parquet", "--id", "until").id.max().startswith("9999-12-31")


def test_round_amounts_are_no_dates(sortal):
    result = sortal.json("train", save(TABLE.assign(worth=RANDOM.integers(90_000, 900_000, 200) * 10**6)), *QUICK)
    assert kinds(result)["worth"] == "number"


GAPS = np.arange(200) % 9 == 4


@pytest.mark.parametrize("mark, labels", [("\\N", TABLE.y), ("#N/A", TABLE.y), ("NA", IS_ONE), ("?", IS_ONE * 1)])
def test_other_tools_marks_are_missing_labels(sortal, mark, labels):
    marked = save(TABLE.assign(y=np.where(GAPS, mark, labels.astype(str))), "marked.csv")
    found = same_model(sortal, save(TABLE.assign(y=TABLE.y.mask(GAPS))), marked)
    assert found["rows"]["skipped"] == GAPS.sum()


def test_r_tells_a_missing_label_from_the_word_by_quotes(sortal):
    def write(na):
        rows = [
            f'"{at}",{x},{na if gap else json.dumps(y)}'
            for at, (x, y, gap) in enumerate(zip(TABLE.x0, TABLE.y, GAPS, strict=True))
        ]
        Path("r.csv").write_text("\n".join(['"","x","y"', *rows]))
        return sortal.json("train", "r.csv", *QUICK)

    assert write("NA")["classes"] == ["c0", "c1"]
    word = write('"NA"')
    assert word["classes"] == ["NA", "c0", "c1"] and "--classes c0,c1" in notice(word, "doubtful-class")


SHOPS = TABLE.assign(region=np.array(["north", "south"])[np.arange(200) // 100], y=IS_ONE * 1, x0=TABLE.x0 + 9)[
    ["region", "x0", "x1", "y"]
]


def totalled(rows, word):
    return pd.DataFrame([{"region": word, **rows[["x0", "x1", "y"]].sum().round(2)}])


@pytest.mark.parametrize(
    "parts",
    [
        [SHOPS, totalled(SHOPS, "Total")],
        [SHOPS, totalled(SHOPS, "")],
        [totalled(SHOPS, "GESAMT:"), SHOPS],
        [
            SHOPS[:100],
            totalled(SHOPS[:100], "north Total"),
            SHOPS[100:],
            totalled(SHOPS[100:], "south Total"),
            totalled(SHOPS, "Grand Total"),
        ],
    ],
)
def test_totals_are_left_out(sortal, parts):
    pd.concat(parts).to_excel("totals.xlsx", index=False)
    for name in [save(pd.concat(parts), "totals.csv"), "totals.xlsx"]:
        assert name in notice(same_model(sortal, save(SHOPS), name), "totals-row")
        assert len(sortal.predict(name)) == 200


def test_a_total_below_many_batches_is_left_out_and_a_brand_called_total_is_not(sortal):
    brands = SHOPS.assign(region=np.array(["Shell", "Esso", "Total", "Aral"])[::-1][(np.arange(200) + 2) % 4])
    assert brands.region.iloc[-1] == "Total"
    result = sortal.json("train", save(brands), *QUICK)
    assert not notice(result, "totals-row") and len(sortal.predict(save(brands[-4:]))) == 4
    many = pd.concat([SHOPS] * 50)
    assert len(sortal.predict(save(pd.concat([many, totalled(many, "Total")])))) == len(many)


def formulas(results, has_totals=False):
    with xlsxwriter.Workbook("formulas.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, list(SHOPS))
        for at, row in enumerate(SHOPS.itertuples(index=False), 1):
            sheet.write_row(at, 0, row)
            if not has_totals:
                sheet.write_formula(at, 1, f"={row.x0}*1", None, row.x0 if results else 0)
        if has_totals:
            sheet.write_row(201, 0, ["Total", "=SUM(B2:B201)", "", "=SUM(D2:D201)"])
    return "formulas.xlsx"


def test_formulas_that_were_never_calculated_are_refused(sortal):
    same_model(sortal, save(SHOPS), formulas(results=True))
    same_model(sortal, save(SHOPS), formulas(results=False, has_totals=True))
    assert "row 2: a formula here was saved without its result" in sortal.fails(
        "predict", "model.sortal", formulas(False)
    )


@pytest.mark.parametrize(
    "legends",
    [
        ["float64,float64,float64,float64,object"],
        ["<dbl>,<dbl>,<dbl>,<dbl>,<chr>"],
        ["--,--,--,--,-----"],
        ["continuous,continuous,continuous,continuous,discrete", ",,,,class"],
        ["How old is your oldest child?,How many rooms are there?,Rate us,Rate them,Would you buy from us again?"],
    ],
)
def test_rows_that_describe_the_columns_are_no_classes(sortal, legends):
    header, *rows = TABLE.to_csv(index=False).splitlines()
    Path("described.csv").write_text("\n".join([header, *legends, *rows]))
    assert f"Line {1 + len(legends)}" in notice(same_model(sortal, save(TABLE), "described.csv"), "units-row")


@pytest.mark.parametrize("model", ["logistic", "boosting"])
def test_unseen_categories_are_named(sortal, start, model):
    islands = TABLE.assign(island=np.where(HINT, "Dream", "Biscoe"))
    sortal("train", save(islands), "--target", "y", "--model", model)
    assert sortal("predict", "model.sortal", "train.csv").stderr == ""
    typos = islands[:20].assign(island=["Dreem", "DREAM", *islands.island[2:20]])
    assert (
        'In 1 of 20 rows, column "island"' in (said := sortal("predict", "model.sortal", save(typos)).stderr)
        and '"Dreem"' in said
    )
    assert '"Dreem"' in notice(sortal.json("evaluate", "model.sortal", "train.csv"), "unseen-categories")
    rows = post(start("serve", "model.sortal"), typos.to_json(orient="records").encode(), "application/json")
    assert [row.get("unseen") for row in rows] == [{"island": "Dreem"}, *[None] * 19]


def test_a_column_is_named_when_most_of_it_is_new_or_missing(sortal):
    towns = [f"town{at % 20 if at < 190 else at}" for at in range(200)]
    table = TABLE.assign(town=towns, x2=TABLE.x2.mask(np.arange(200) % 3 > 0), x3=TABLE.x3.mask(GAPS))
    sortal("train", save(table), *QUICK, "--split", "random")

    def said(rows):
        return sortal("predict", "model.sortal", save(rows)).stderr

    assert said(table) == ""
    assert '"town"' in said(table.assign(town=table.town.str.replace("town", "Stadt")))
    assert 'In 200 of 200 rows, column "x3" is missing' in said(table.assign(x3=np.nan))


def test_libsvm_indices_from_another_base(sortal):
    x, y = TABLE.drop(columns="y").to_numpy(), IS_ONE * 1
    dump_svmlight_file(x, y, "one.svm", zero_based=False)
    dump_svmlight_file(x, y, "zero.svm")
    sortal("train", "one.svm", *QUICK[2:])
    assert "zero_based=False" in sortal.fails("predict", "model.sortal", "zero.svm")


def test_a_backslash_may_escape_a_quote_or_be_text(sortal):
    notes = [
        f'a {"fine, warm" if hint else "late, cold"} "box {at}" from C:\\in\\'
        if at % 2
        else f'say "{at}"\nthen go, {hint}'
        for at, hint in enumerate(HINT)
    ]
    table = TABLE.assign(note=notes)
    table.to_csv("spark.csv", index=False, doublequote=False, escapechar="\\", quoting=csv.QUOTE_NONNUMERIC)
    for name in [save(table), "spark.csv"]:
        sortal("train", name, *QUICK)
        assert [row["id"] for row in sortal.json("predict", "model.sortal", name, "--id", "note")] == notes


def test_a_model_remembers_that_a_column_holds_durations(sortal):
    days = ((TABLE.x0 + 4) * 9).round()
    table = TABLE.assign(x0=pd.to_timedelta(days, "D"))
    table[100:].to_parquet("b.parquet", index=False)
    expected = value(sortal.json("train", save(TABLE.assign(x0=days * 86400)), *QUICK), "log_loss")
    assert value(sortal.json("train", save(table[:100], "a.csv"), "b.parquet", *QUICK), "log_loss") == expected
    assert sortal("predict", "model.sortal", "b.parquet").stderr == ""
    answers = [
        sortal("predict", "model.sortal", save(TABLE[:1].assign(x0=cell))) for cell in ["45m", "0:45:00", "2700"]
    ]
    assert len({done.stdout for done in answers}) == 1
    assert ["bare number" in done.stderr for done in answers] == [False, False, True]


@pytest.mark.parametrize(
    "name, cells, kind",
    [
        ("network", ["2G", "3G", "4G", "5G"], "category"),
        ("spin", ["1/2", "3/2", "5/2", "7/2"], "category"),
        ("power", ["5 mW", "5 MW", "7 mW", "7 MW"], "category"),
        ("stamp", [1_700_000_000 * 10**9 + day * 86_400 * 10**9 for day in range(20)], "number"),
        ("shop", [*range(7_300_000_000_000_000_001, 7_300_000_000_000_000_007), 55, 66], "category"),
        ("bytes", RANDOM.integers(10**12, 2 * 10**12, 100), "number"),
        ("cell_size", RANDOM.random(200) + 3, "number"),
    ],
)
def test_a_column_is_not_taken_for_what_it_resembles(sortal, name, cells, kind):
    table = TABLE.assign(**{name: np.resize(np.array(cells, object), 200)})
    assert kinds(sortal.json("train", save(table), *QUICK, "--split", "random"))[name] == kind


def test_a_long_code_that_has_been_a_float_is_unreadable(sortal):
    table = TABLE.assign(shop=1_234_567_890_123_456_000 + np.arange(200) % 4)
    sortal("train", save(table), *QUICK)
    table.astype({"shop": float}).to_parquet("floats.parquet")
    assert "has lost its last digits" in sortal("predict", "model.sortal", "floats.parquet", status=1).stderr


@pytest.mark.parametrize("first, last", [("Total", "Total"), ("", "200")])
def test_totals_with_a_word_or_a_count_for_a_label(sortal, first, last):
    rows = SHOPS.assign(y=TABLE.y)
    same_model(sortal, save(rows), save(pd.concat([rows, totalled(SHOPS, first).assign(y=last)]), "totals.csv"))


def test_formulas_in_an_old_workbook_need_results_too(sortal):
    book = xlwt.Workbook()
    sheet = book.add_sheet("rows")
    for down, row in enumerate(
        [("x", "y"), *((xlwt.Formula(f"{x}+0"), y) for x, y in zip(SHOPS.x0, TABLE.y, strict=True))]
    ):
        for across, cell in enumerate(row):
            sheet.write(down, across, cell)
    book.save("rows.xls")
    assert "without its result" in sortal.fails("train", "rows.xls", *QUICK)
