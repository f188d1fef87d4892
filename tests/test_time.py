"""Rows in the order of `--time`."""

import numpy as np
import pandas as pd
import pytest
import sortal as package
from conftest import blobs, notice, save, value


def runs(rows=1500, seed=0):
    """Labels are coin tosses that last for 30 rows, during which the inputs hardly move."""
    random = np.random.default_rng(seed)
    run = np.arange(rows) // 30
    x = random.normal(size=(run.max() + 1, 4))[run] + 0.05 * random.normal(size=(rows, 4))
    table = pd.DataFrame(x).add_prefix("x").assign(y=random.integers(2, size=run.max() + 1)[run], at=np.arange(rows))
    return table.sample(frac=1, random_state=seed)


@pytest.mark.parametrize("test_size", [0.2, 0])
def test_labels_that_come_in_runs_are_not_foretold(sortal, test_size):
    arguments = ["train", save(runs()), "--target", "y", "--model", "knn", "--test-size", test_size]
    assert value(sortal.json(*arguments, "--ignore", "at"), "accuracy") < 0.75
    result = sortal.json(*arguments, "--time", "at")
    assert result["split"]["kind"] == "temporal" and result["split"]["column"] == "at"
    assert value(result, "accuracy") < 0.75 and ("earliest" in notice(result, "rows-not-scored")) == (test_size == 0)
    # Calibration saw forward folds too, so the model does not claim to know.
    assert sortal.predict(save(runs(seed=1), "later.csv")).confidence.mean() < 0.7


def test_the_test_rows_are_the_latest_however_times_are_written(sortal):
    table = blobs(500)
    days = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(np.random.default_rng(0).permutation(500), "D"))
    latest = table[days >= days.sort_values().iloc[400]]
    earlier = save(table.assign(at=days.rank()).drop(latest.index), "earlier.csv")
    sortal("train", earlier, "--target", "y", "--time", "at", "--model", "lda", "--test-size", 0)
    expected = sortal.json("evaluate", "model.sortal", save(latest, "new.csv"))["confusion"]
    for times in [days, days.dt.strftime("%d/%m/%Y"), days.dt.strftime("%b %d, %Y"), days.rank()]:
        for path in [save(table.assign(at=times)), "train.parquet"]:
            table.assign(at=times).to_parquet("train.parquet")
            result = sortal.json("train", path, "--target", "y", "--time", "at", "--model", "lda")
            assert [column["name"] for column in result["model"]["columns"]] == ["x0", "x1", "x2", "x3"]
            assert result["rows"]["fitted"] == 500 and result["confusion"] == expected


@pytest.mark.parametrize("model", ["auto", "mlp"])
def test_no_guarantee_is_claimed(sortal, model):
    arguments = ["train", save(blobs(3000).assign(at=range(3000))), "--target", "y", "--model", model]
    footings = [
        sortal.json(*arguments, "--coverage", 0.9, option, "at")["decisions"]["promises"][0]["footing"]
        for option in ["--ignore", "--time"]
    ]
    assert footings == ["guaranteed", "estimated"]


def test_what_cannot_be_split_by_time_is_refused(sortal):
    table = blobs(200).assign(at=range(200), who=np.arange(200) % 20)

    def message(table, *more):
        return sortal.fails("train", save(table), "--target", "y", "--time", "at", *more)

    assert "line 9" in message(table.assign(at=table["at"].mask(table.index == 7)))
    assert "one moment" in message(table.assign(at=5))
    assert '"late"' in message(table.assign(y=table.y.mask(table.index > 190, "late")), "--test-size", 0.2)
    assert "--group" in message(table, "--group", "who")


def test_your_own_test_rows_should_be_later(sortal):
    table = blobs(300).assign(at=range(300))
    early, late = save(table[:200], "early.csv"), save(table[200:], "late.csv")
    options = ["--target", "y", "--time", "at", "--model", "lda"]
    assert "overlap" not in [it["kind"] for it in sortal.json("train", early, "--test", late, *options)["notices"]]
    assert "200 test rows" in notice(sortal.json("train", late, "--test", early, *options), "overlap")


@pytest.mark.parametrize("test_size", [0.2, 0])
@pytest.mark.filterwarnings("ignore::sortal.Notice")
def test_a_validation_part_is_ordered_too(test_size):
    table = blobs(900).assign(at=range(900))
    model = package.train(
        table[:500], validation=table[500:], target="y", time="at", keep="at", model="logistic", test_size=test_size
    )
    assert abs(value(model.evaluation, "accuracy") - (model.predict(table).label == table.y).mean()) < 0.08


@pytest.mark.parametrize("model", ["auto", "mlp"])
def test_the_saved_model_has_learned_from_the_latest_rows(sortal, model):
    table = blobs(1000, gap=3).assign(at=range(1000))
    # Only the test rows have this corner.
    table.loc[900:, ["x2", "y"]] = [8, "c0"]
    table.loc[900:, "x1"] += 3
    result = sortal.json("train", save(table), "--target", "y", "--time", "at", "--model", model, "--test-size", 0.2)
    assert result["is_refitted"] and value(result, "accuracy") < 0.8
    if model == "auto":
        assert (sortal.predict(save(table[900:], "corner.csv")).label == "c0").mean() > 0.9
    assert result["rows"]["fitted"] > 0.7 * 1000
