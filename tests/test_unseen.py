"""Figures that come from the data that a model was trained on."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sortal as package
from conftest import CLOTHES, PENGUINS, blobs, notice, save, value


@pytest.mark.parametrize("data", [[CLOTHES, "--features", "pixels"], [PENGUINS, "--target", "species"]])
def test_unseen_rows_give_the_figures_of_training(sortal, data):
    trained = sortal.json("train", *data, "--model", "knn")
    rows = trained["rows"]
    for command in [["evaluate"], ["stress", "--only", "noise"]]:
        warning = notice(sortal.json(*command, "model.sortal", data[0]), "trained-on")
        assert f"trained on {rows['train']} of the {rows['train'] + rows['test']}" in warning and "--unseen" in warning
    evaluated, stressed = (sortal.json(name, "model.sortal", data[0], "--unseen") for name in ["evaluate", "stress"])
    assert notice(evaluated, "trained-on") == notice(stressed, "trained-on") == ""
    in_python = package.load("model.sortal").evaluate(data[0], unseen=True)
    for figure in ["accuracy", "log_loss"]:
        found = [value(evaluated, figure), stressed["clean"][figure], getattr(in_python, figure).value]
        assert found == pytest.approx([value(trained, figure)] * 3)


def test_other_rows_on_the_same_lines_are_not_taken_for_training_rows(sortal):
    rng = np.random.default_rng(0)
    # Nearly every row of one such table equals the row on the same line of another.
    rare = [
        pd.DataFrame({"x": np.where(rng.random(400) < 0.02, "a", "b"), "y": rng.integers(2, size=400)}) for _ in "12"
    ]
    for training, test in [(blobs(400)[:200], blobs(400)[200:]), rare]:
        sortal("train", save(training), "--target", "y", "--model", "logistic")
        for options in [[], ["--unseen"]]:
            result = sortal.json("evaluate", "model.sortal", save(test, "test.csv"), *options)
            assert notice(result, "trained-on") == "" and result["rows"]["test"] == len(test)
            assert bool(notice(result, "none-left-out")) == bool(options)


def test_the_training_part_of_a_split_folder_is_recognised_on_its_own(sortal):
    for part, first in [("Train", 0), ("test", 20)]:
        for name in ["coat", "sneaker"]:
            Path("split", part, name).mkdir(parents=True)
            for path in sorted((CLOTHES / name).iterdir())[first : first + 20]:
                shutil.copy(path, Path("split", part, name))
    sortal("train", "split", "--features", "pixels", "--model", "logistic")
    assert "40 of the 40" in notice(sortal.json("evaluate", "model.sortal", "split/Train"), "trained-on")
    assert notice(sortal.json("evaluate", "model.sortal", "split/test"), "trained-on") == ""


def test_unseen_is_refused_where_it_cannot_be_kept(sortal):
    for rows, options, message in [
        (100, ["--no-examples"], "does not remember"),
        (130_000, [], "does not remember"),
        (100, ["--test-size", 0], "trained on every row"),
    ]:
        table = blobs(rows)
        table = table.assign(y=table["y"].astype(object).where(table.index != 7))
        sortal("train", save(table), "--target", "y", "--model", "lda", *options)
        assert message in sortal.fails("evaluate", "model.sortal", "train.csv", "--unseen")


@pytest.mark.parametrize(("each", "copies"), [(2, 1), (3, 1), (2, 3)])
def test_a_few_rows_of_distinct_classes_are_told_apart_when_cross_validated(sortal, each, copies):
    for name in ["coat", "sneaker"]:
        Path("few", name).mkdir(parents=True)
        for path in sorted((CLOTHES / name).iterdir())[:each]:
            for copy in range(copies):
                shutil.copy(path, Path("few", name, f"{copy}-{path.name}"))
    result = sortal.json("train", "few", "--features", "hog", "--model", "logistic")
    assert value(result, "accuracy") == 1 and value(result, "log_loss") < np.log(2)


def test_training_rows_are_known_in_any_order_and_under_any_name(sortal):
    table = blobs(13_000)
    trained = sortal.json("train", save(table), "--target", "y", "--model", "lda")
    other = save(table.sort_values("x1")[table.columns[::-1]], "sorted.csv")
    assert "10,400 of the 13,000" in notice(sortal.json("evaluate", "model.sortal", other), "trained-on")
    assert sortal.json("evaluate", "model.sortal", other, "--unseen")["confusion"] == trained["confusion"]

    sortal("train", CLOTHES, "--features", "hog", "--model", "logistic")
    for at, path in enumerate(CLOTHES.glob("*/*.png")):
        Path("renamed", path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, Path("renamed", path.parent.name, f"copy{at}.png"))
    assert "240 of the 300" in notice(sortal.json("evaluate", "model.sortal", "renamed"), "trained-on")
