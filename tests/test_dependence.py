"""Subjects and orders in time are found by default, and ordinary data is left alone."""

import numpy as np
import pandas as pd
import pytest
from conftest import blobs, notice, picture_folder, save, value
from sklearn.datasets import make_classification

from benchmark import dependence


def draw(kind, signal=0, seed=0):
    return dependence.KINDS[kind](np.random.default_rng(seed), signal)


def train(sortal, table, *options):
    return sortal.json("train", save(table), "--target", "y", *options)


def split(result):
    return result["split"]["kind"], result["split"]["column"]


def columns(result):
    return [column["name"] for column in result["model"]["columns"]]


@pytest.mark.parametrize("kind", dependence.KINDS)
def test_the_interval_holds_the_accuracy_on_fresh_rows_where_a_random_split_does_not(sortal, kind):
    training, fresh = draw(kind)
    said = train(sortal, training)["metrics"]["accuracy"]
    found = value(sortal.json("evaluate", "model.sortal", save(fresh, "fresh.csv")), "accuracy")
    assert said["low"] < found < said["high"] and abs(said["value"] - found) < 0.15
    if kind in ["subjects", "habits", "spells"]:
        assert value(train(sortal, training, "--split", "random"), "accuracy") > found + 0.1


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda who: who, []),
        (lambda who: who, ["--ignore", "who"]),
        (lambda who: who.str[1:].astype(int) * 7919 % 10007, []),
        (lambda who: who.str[1:].astype(int), ["--ignore", "who"]),
        (lambda who: who + "@example.org", []),
    ],
)
def test_subjects_are_found_however_they_are_named(sortal, change, options):
    table, _ = draw("subjects")
    result = train(sortal, table.assign(who=change(table.who)), "--model", "knn", *options)
    assert split(result) == ("grouped", "who") and "who" not in columns(result)
    assert result["metrics"]["accuracy"]["low"] < 0.5


def test_subjects_whose_numbers_were_given_out_class_by_class(sortal):
    table, _ = draw("subjects")
    result = train(sortal, table.assign(who=pd.factorize(table.y + table.who, sort=True)[0]), "--model", "tree")
    assert split(result) == ("grouped", "who") and value(result, "accuracy") < 0.7


def test_subjects_that_only_their_name_gives_away(sortal):
    table, _ = draw("subjects")
    noise = blobs(len(table), gap=0).assign(who=table.who, y=table.y)
    assert split(train(sortal, noise, "--model", "logistic")) == ("grouped", "who")


def test_the_figure_for_known_subjects_stands_beside_the_cautious_one(sortal):
    table, _ = draw("subjects", signal=1.5)
    seen, later = table[: len(table) * 3 // 4], table[len(table) * 3 // 4 :]
    result = train(sortal, seen, "--model", "knn", "--set", "n_neighbors=3")
    known = result["known_subjects"]
    found = value(sortal.json("evaluate", "model.sortal", save(later, "later.csv")), "accuracy")
    assert value(result, "accuracy") < known["value"] and known["low"] < found < known["high"]
    printed = sortal("inspect", "model.sortal").stdout
    assert 'with each "who" on one side' in printed and "for new subjects" in printed


def test_subjects_across_a_given_split_are_reported(sortal):
    table, _ = draw("subjects")
    result = train(sortal, table[:500], "--test", save(table[500:], "test.csv"), "--model", "lda")
    assert split(result) == ("grouped", "who") and notice(result, "groups-overlap")


def test_the_subjects_of_listed_pictures_are_found(sortal):
    paths = sorted(picture_folder("pictures", per_class=60).rglob("*.png"))
    table = pd.DataFrame({"path": paths, "patient": np.arange(120) // 4, "y": [path.parent.name for path in paths]})
    result = train(sortal, table, "--ignore", "patient", "--features", "pixels", "--model", "logistic")
    assert split(result) == ("grouped", "patient")


@pytest.mark.parametrize(
    ("change", "options", "column"),
    [
        (lambda table: table, [], "at"),
        (lambda table: table, ["--ignore", "at"], "at"),
        (lambda table: table[::-1], [], "at"),
        (lambda table: table.sample(frac=1, random_state=0), [], "at"),
        (
            lambda table: table.assign(at=1_600_000_000 + 3607 * np.arange(1200)).sample(frac=1, random_state=0),
            [],
            "at",
        ),
        (lambda table: table.drop(columns="at"), [], None),
        (lambda table: table.drop(columns="at").assign(step=range(1200)).sample(frac=1, random_state=0), [], "step"),
        (lambda table: table.drop(columns="at").assign(no=range(1200)).sample(frac=1, random_state=0), [], "no"),
    ],
)
def test_an_order_in_time_is_found_however_it_is_given(sortal, change, options, column):
    result = train(sortal, change(draw("spells")[0]), "--model", "knn", *options)
    assert split(result) == ("temporal", column) and value(result, "accuracy") < 0.7
    assert result["rows"]["fitted"] == 1200 and not notice(result, "leak")


def test_drift_is_found_and_nothing_is_guaranteed(sortal):
    table, fresh = draw("drift", signal=1)
    table = table.assign(counter=np.arange(1500) // 2 + 0.5, batch=[f"b{at // 100}" for at in range(1500)])
    options = ["--model", "logistic", "--min-recall", 0.8, "--positive", "b"]
    for given in [[], ["--test", save(fresh.assign(counter=2000.5, batch="new"), "test.csv")]]:
        result = train(sortal, table, *options, *given)
        assert split(result) == ("temporal", "at") and not {"counter", "batch"} & set(columns(result))
        assert result["decisions"]["promises"][0]["footing"] == "estimated"
        assert ("is_refitted" in result) == (not given)
    assert "one step earlier" in sortal("train", "train.csv", "--target", "y", *options).stdout


def test_a_clock_keeps_only_the_cycles_that_matter(sortal):
    random = np.random.default_rng(0)
    at = dependence.hours(4000)
    is_night = (at.hour < 8) ^ (random.random(4000) < 0.1)
    result = train(sortal, blobs(4000, gap=0).assign(at=at, y=is_night), "--model", "tree")
    assert split(result) == ("temporal", "at") and value(result, "accuracy") > 0.87
    assert result["model"]["members"][0]["features"] == 4 + 1


def ordinary_tables():
    random = np.random.default_rng(0)
    table = blobs(1500, (0.5, 0.3, 0.2))
    days = random.integers(0, 20_000, 1500)
    born = pd.Timestamp("1950-01-01") + pd.to_timedelta(days, "D")
    is_old = random.logistic(size=1500) < (10_000 - days) / 2500
    by_age = table.assign(y=is_old, income=days / 1000 + random.normal(size=1500))
    town = random.integers(40, size=1500)
    by_town = random.logistic(size=1500) < 1.5 * random.normal(size=40)[town] + table.x0
    yield "sorted by label", table.sort_values("y").assign(id=range(1500))
    yield "sorted by label in halves", pd.concat([table[:900].sort_values("y"), table[900:].sort_values("y")])
    x, y = make_classification(1500, 8, flip_y=0.02, shuffle=False, random_state=0)
    yield "sorted by cluster, with wrong labels", pd.DataFrame(x).add_prefix("x").assign(y=y)
    yield "sorted by a feature", table.sort_values("x0")
    yield "sorted by town and label", table.assign(town=town % 8).sort_values(["town", "y"])
    yield "a date of birth", by_age.assign(d=born)
    yield "sorted by date of birth", by_age.assign(date_of_birth=born).sort_values("date_of_birth")
    yield "a date that says nothing", table.assign(at=dependence.hours(1500))
    yield "a date of joining", by_age.assign(joined=pd.Timestamp("2018-01-01") + pd.to_timedelta(days // 10, "D"))
    yield "an age", by_age.assign(age=days // 365)
    yield "a category", table.assign(town=[f"t{at}" for at in town], y=by_town)
    yield (
        "school subjects",
        table.assign(subject=[f"s{at % 8}" for at in town], y=(town % 2 == 0) ^ (random.random(1500) < 0.2)),
    )
    yield "sorted by a category", table.assign(town=[f"t{at}" for at in town], y=by_town).sort_values("town")
    yield "a category that decides", table.assign(shop_id=[f"s{at}" for at in town], y=town % 2)
    narrow = pd.DataFrame({"town": [f"t{at}" for at in town], "land": town // 8, "size": random.integers(3, size=1500)})
    yield "a narrow table", narrow.assign(y=(town + narrow["size"]) % 2)


@pytest.mark.parametrize(("name", "table"), [pytest.param(*case, id=case[0]) for case in ordinary_tables()])
def test_ordinary_rows_are_split_at_random(sortal, name, table):
    result = train(sortal, table, "--model", "logistic")
    assert split(result) == ("stratified", None) and result["rows"]["test"] == pytest.approx(300, abs=2)
    assert not notice(result, "duplicates") and not notice(result, "interpolated")


def test_a_named_time_cannot_be_split_at_random(sortal):
    table = save(blobs(100).assign(at=range(100)))
    assert "--split random" in sortal.fails("train", table, "--target", "y", "--time", "at", "--split", "random")


def test_copies_that_are_spread_over_all_times_are_kept_together(sortal):
    table, _ = draw("jittered")
    is_late = np.arange(800) >= 400
    table = table.assign(at=dependence.hours(800), extra=np.where(table.y == "a", 1, -1) * np.where(is_late, 0.3, 0))
    result = train(sortal, table.assign(extra=(table.extra > 0) & (table.x0 > 1)), "--model", "knn")
    assert split(result) == ("stratified", None) and value(result, "accuracy") < 0.75


@pytest.mark.parametrize("ends", [[100, 200, 300, 400], [220, 280, 340, 400], [60, 120, 200, 260, 330, 400]])
def test_a_log_of_a_few_long_states_is_split_by_time_despite_a_stray_label(sortal, ends):
    state = np.searchsorted(ends, np.arange(400), side="right")
    table = blobs(400, gap=0).assign(at=dependence.hours(400), y=np.array(["on", "off"])[state % 2])
    table.loc[1, "y"] = "On."
    assert split(train(sortal, table)) == ("temporal", "at")
