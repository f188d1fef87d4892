"""The benchmark's targets for quality that are quick to check. Long runs, speed and memory stay in the benchmark."""

import pytest
from conftest import value

from benchmark import decisions, quality

PARTS = [quality.designed, decisions.promises, decisions.shift]


@pytest.mark.parametrize("part", PARTS)
def test_targets_hold(public_data, tmp_path, part):
    figures = [figure for figure in part(public_data, tmp_path) if not figure.depends_on_machine]
    assert figures and [str(figure) for figure in figures if not figure.holds] == []


@pytest.mark.parametrize(
    ("name", "target", "accuracy", "log_loss"),
    # `churn` needs more than a linear model, so it also shows whether the choice of model works.
    [("tables/churn", "target", 0.945, 0.16), ("banking77", "category", 0.94, 0.25)],
)
def test_the_defaults_keep_their_accuracy(sortal, public_data, name, target, accuracy, log_loss):
    folder = public_data / name
    result = sortal.json("train", folder / "train.csv", "--test", folder / "test.csv", "--target", target)
    assert value(result, "accuracy") >= accuracy and value(result, "log_loss") <= log_loss
