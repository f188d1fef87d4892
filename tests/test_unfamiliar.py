"""Inputs that are plainly wrong are unfamiliar, with the reason."""

import numpy as np
import pandas as pd
import pytest
import sortal as package
from conftest import picture_folder, save
from PIL import Image
from test_copies import landscape


def loans(rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 12))).add_prefix("x")
    table["income"], table["kind"] = random.normal(50_000, 12_000, rows).round(), random.choice(["own", "rent"], rows)
    return table.assign(y=random.logistic(size=rows) < (table.income - 50_000) / 4000 + 2 * (table.kind == "own"))


@pytest.mark.parametrize("model", ["logistic", "boosting"])
def test_an_absurd_or_missing_value_in_a_column_that_matters(sortal, model):
    sortal("train", save(loans(2000)), "--target", "y", "--model", model)
    fresh = loans(3000, seed=1)
    assert (sortal.predict(save(fresh, "new.csv")).status == "unfamiliar").mean() < 0.02
    fresh = fresh[:50]
    for changed, reason in [
        (fresh.assign(income=fresh.income / 1000), '"income" is far below'),
        (fresh.assign(income=fresh.income * 100), '"income" is far above'),
        (fresh.assign(income=None), '"income" is missing'),
        (fresh.assign(kind=None), '"kind" is missing'),
        (fresh.assign(**dict.fromkeys(fresh.columns[:-1])), "the row is empty"),
    ]:
        rows = sortal.json("predict", "model.sortal", save(changed, "new.csv"))
        assert all(row["status"] == "unfamiliar" and row["novelty"] > 1 and reason in row["reason"] for row in rows)
        assert f'50 inputs unfamiliar, first "1": {reason}' in sortal("predict", "model.sortal", "new.csv").stderr
    with pytest.warns(package.Notice, match='"income" is missing'):
        package.load("model.sortal").predict(fresh.assign(income=np.nan))
    # The model hardly uses this one.
    assert (sortal.predict(save(fresh.assign(x3=None), "new.csv")).status == "ok").mean() > 0.9


def test_what_training_had_is_no_reason(sortal):
    def table(seed):
        rows = loans(2000, seed)
        return rows.assign(income=rows.income.mask(rows.index % 20 == 0).mask(rows.index % 20 == 1, 0))

    sortal("train", save(table(0)), "--target", "y", "--model", "boosting")
    assert sum("reason" in row for row in sortal.json("predict", "model.sortal", save(table(1), "new.csv"))) <= 4


def test_a_picture_of_nothing(sortal, tmp_path):
    random = np.random.default_rng(0)
    for at in range(24):
        (tmp_path / "photos" / "ab"[at % 2]).mkdir(parents=True, exist_ok=True)
        landscape(random).save(tmp_path / "photos" / "ab"[at % 2] / f"{at}.jpg")
    pictures = {
        "black.jpg": np.zeros((80, 80, 3)),
        "white.png": np.full((80, 80), 255),
        "noise.jpg": random.uniform(0, 255, (80, 90, 3)),
    }
    for name, pixels in pictures.items():
        Image.fromarray(pixels.astype(np.uint8)).save(name)
    sortal("train", "photos", "--features", "hog", "--model", "logistic")
    reasons = [row["reason"] for row in sortal.json("predict", "model.sortal", *pictures)]
    assert reasons == ["the picture is blank"] * 2 + ["the picture is only noise"]

    sortal("train", picture_folder("bars"), "--features", "pixels", "--model", "logistic")
    assert not any("reason" in row for row in sortal.json("predict", "model.sortal", picture_folder("new", seed=1)))
