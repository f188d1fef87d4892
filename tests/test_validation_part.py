"""Data that comes with a validation part: its rows are never read from the training part."""

from pathlib import Path

import pytest
from conftest import picture_folder


@pytest.mark.parametrize("validation_per_class", [15, 60])
def test_the_curves_are_scored_on_the_validation_pictures(sortal, validation_per_class):
    for seed, (part, per_class) in enumerate([("train", 40), ("val", validation_per_class), ("test", 10)]):
        picture_folder(Path("data", part), per_class, seed)
    result = sortal.json("train", "data", "--features", "pixels", "--model", "logistic")
    curves = result["model"]["insight"]["curves"]
    # The bars are plain to see, and guessing loses ln 2.
    assert curves["learning"]["losses"][-1]["held_out"] < 0.1
    assert min(point["held_out"] for point in curves["regularisation"]["losses"]) < 0.1
