"""Few rows and rare classes."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import CLOTHES, blobs, notice, probabilities, save, value

from benchmark import coverage, dependence


def test_every_metric_is_covered_on_few_rows(tmp_path):
    draws = (
        dependence.independent(np.random.default_rng(seed), seed % 4, 12 + seed, 2 + seed % 3 // 2)
        for seed in range(40)
    )
    runs = pd.DataFrame([coverage.holds(tmp_path, tables) for tables in draws])
    assert runs.mean().min() >= 0.9


@pytest.mark.parametrize("gap", [0, 30])
def test_no_interval_has_zero_width(sortal, gap):
    for options in [[], ["--test-size", 0.2]]:
        result = sortal.json("train", save(blobs(12, gap=gap)), "--target", "y", *options)
        assert all(figure["high"] - figure["low"] > 0.05 for figure in result["metrics"].values())


def test_probabilities_on_a_few_rows_of_noise_stay_near_the_class_shares(sortal):
    fresh, gaps = save(blobs(300, gap=0, seed=99), "fresh.csv"), []
    for seed in range(20):
        table = blobs(20, gap=0, seed=seed)
        sortal("train", save(table), "--target", "y")
        gaps.append(np.abs(probabilities(sortal.predict(fresh))[:, 0] - (table.y == "c0").mean()).mean())
    assert np.mean(gaps) < 0.1 and max(gaps) < 0.3


def test_few_pictures_are_cross_validated_and_all_trained_on(sortal):
    for folder in filter(Path.is_dir, CLOTHES.iterdir()):
        Path("few", folder.name).mkdir(parents=True)
        for path in sorted(folder.iterdir())[:5]:
            shutil.copy(path, Path("few", folder.name))
    result = sortal.json("train", "few", "--features", "hog")
    assert result["basis"] == "cross-validated" and result["rows"]["fitted"] == 30
    said = result["metrics"]["balanced_accuracy"]
    assert (
        said["low"]
        < value(sortal.json("evaluate", "model.sortal", CLOTHES, "--unseen"), "balanced_accuracy")
        < said["high"]
    )


@pytest.mark.parametrize("seed", [0, 1])
def test_every_row_of_a_very_rare_class_is_held_out(sortal, seed):
    table = blobs(30_000, gap=0).assign(y=np.arange(30_000) % 750 == 0).sample(frac=1, random_state=0)
    table.loc[table.y, ["x0", "x1"]] += 2.8
    result = sortal.json("train", save(table), "--target", "y", "--model", "logistic", "--seed", seed)
    assert result["per_class"]["True"]["support"] == 40 and value(result, "roc_auc") > 0.99
    assert not notice(result, "no-signal") and not notice(result, "wrong-labels")


def test_a_model_that_ranks_well_has_a_signal_although_it_never_finds_the_rare_class(sortal):
    result = sortal.json("train", save(blobs(6000, (0.97, 0.03), gap=0.6)), "--target", "y", "--model", "logistic")
    assert notice(result, "never-found") and not notice(result, "no-signal") and not notice(result, "wrong-labels")


def test_wrong_labels_are_named_with_both_labels(sortal):
    table = blobs(2000, (0.8, 0.2), gap=3.5)
    flipped = table.index[table.y == "c0"][:15]
    table.loc[flipped, "y"] = "c1"
    result = sortal.json("train", save(table), "--target", "y", "--model", "logistic", "--test-size", 0)
    lines = {int(suspect["place"].split()[-1]) - 2 for suspect in result["model"]["suspects"]}
    assert len(lines & set(flipped)) >= 10 and len(lines - set(flipped)) <= 2
    assert 'labelled "c1", looks like "c0"' in notice(result, "wrong-labels")


@pytest.mark.parametrize("rows", [30, 400])
def test_a_perfect_leak_in_a_column_of_numbers_is_found(sortal, rows):
    table = blobs(rows, gap=0)
    price = np.random.default_rng(1).uniform(5, 90, rows).round(2)
    for leak in [
        np.where(table.y == "c0", price, np.nan),
        np.where(table.y == "c0", price, 0),
        price + 90 * (table.y == "c0"),
    ]:
        result = sortal.json("train", save(table.assign(price=leak)), "--target", "y", "--model", "lda")
        assert 'away: "price".' in notice(result, "leak")


def test_the_rows_that_a_hurried_model_holds_are_counted(sortal):
    result = sortal.json("train", save(blobs(40_000)), "--target", "y", "--model", "knn", "--time-limit", 0.001)
    fitted = result["rows"]["fitted"]
    assert fitted < result["rows"]["train"] and f"all {fitted:,} training rows" in " ".join(
        result["model"]["training_data"]
    )
    assert f"was fitted on {fitted:,}" in sortal("inspect", "model.sortal").stdout
