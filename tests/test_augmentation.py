"""Variants of training pictures help where they should, and leak nowhere."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import save, value
from PIL import Image
from test_backbones import small_network


def wedges(folder, is_mirrored, seed):
    """A bright patch in the upper or the lower half. Unless mirrored, the upper is left and the lower right."""
    random = np.random.default_rng(seed)
    for at in range(60):
        pixels, place = random.integers(60, size=(16, 16), dtype=np.uint8), slice(8 * (at % 2), 8 * (at % 2) + 8)
        pixels[place, place] += 190
        pixels[:, place] += 5
        Path(folder, str(at % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[:, ::-1] if is_mirrored else pixels).save(Path(folder, str(at % 2), f"{at}.png"))


@pytest.mark.parametrize("options", ["--features pixels --model svm", "--features hog --model logistic", "--model cnn"])
def test_flips_teach_mirrored_pictures(sortal, options):
    wedges("data/train", False, 0)
    wedges("data/test", True, 1)
    plain, augmented = (sortal.json("train", "data", *options.split(), *more) for more in [[], ["--augment", "Flip"]])
    assert value(augmented, "accuracy") == 1 and value(augmented, "log_loss") < value(plain, "log_loss")
    assert augmented["rows"] == plain["rows"] and augmented["model"]["augment"] == ["flip"]


@pytest.mark.parametrize("options", ["--features pixels --model knn", "--features weights,sift-words --model svm"])
def test_variants_stay_with_their_source(sortal, options):
    """With random labels, a variant on the other side of a fold would give its source's label away."""
    random = np.random.default_rng(0)
    small_network("vit").save_pretrained("weights")
    for at in range(80):
        Image.fromarray(random.integers(256, size=(12, 12, 3), dtype=np.uint8)).save(f"{at}.png")
    table = {"size": random.normal(size=80), "picture": [f"{at}.png" for at in range(80)], "y": np.arange(80) % 2}
    options = ["--target", "y", *options.split(), "--augment", "noise,brightness,colour", "--test-size", 0]
    result = sortal.json("train", save(pd.DataFrame(table)), *options, "--time-limit", 100)
    assert result["rows"]["train"] == 80 and value(result, "accuracy") < 0.7
    assert result["model"]["leaderboard"][0]["accuracy"] < 0.7


def test_nothing_is_augmented_unasked(sortal):
    """Here the label is the side that the patch is on, which a flip would undo."""
    wedges("mirrored", True, 0)
    wedges("plain", False, 1)
    Path("sides").mkdir()
    Path("plain/0").rename("sides/left")
    Path("mirrored/0").rename("sides/right")
    result = sortal.json("train", "sides", "--model", "cnn")
    assert value(result, "accuracy") == 1 and result["model"]["augment"] == []
