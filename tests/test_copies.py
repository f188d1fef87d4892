"""Copies and near copies stay on one side and count once; rows that are alike by nature do not."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import CLOTHES, blobs, notice, picture_folder, save, value
from PIL import Image, ImageEnhance, ImageOps
from scipy.ndimage import gaussian_filter

from benchmark import dependence


def found(result, kind="duplicates"):
    number = re.search(r"[\d,]+", notice(result, kind))
    return int(number[0].replace(",", "")) if number else 0


def train(sortal, table, *options):
    return sortal.json("train", save(table), "--target", "y", "--model", "knn", *options)


def test_few_rows_repeated_often_count_once(sortal):
    random = np.random.default_rng(0)
    result = train(sortal, blobs(30, columns=5, gap=0).loc[random.integers(30, size=600)])
    accuracy = result["metrics"]["accuracy"]
    assert found(result) == 570 and not notice(result, "leak")
    assert accuracy["low"] < 0.5 and accuracy["high"] - accuracy["low"] > 0.3


@pytest.mark.parametrize("times", [4, 20])
def test_one_class_of_a_narrow_table_is_oversampled(sortal, times):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {name: random.integers(values, size=630) for name, values in {"a": 50, "b": 4, "c": 3, "d": 6}.items()}
    )
    result = train(
        sortal,
        pd.concat(
            [table[:600].assign(y="no"), table[600:].assign(y="yes").sample(30 * times, replace=True, random_state=0)]
        ),
    )
    assert found(result) >= 30 * (times - 1) and result["metrics"]["balanced_accuracy"]["low"] < 0.5


@pytest.mark.parametrize("rows", [70, 600])
def test_columns_that_follow_from_others_are_no_sign_of_interpolation(sortal, rows):
    for seed in range(8):
        table = blobs(rows, columns=2, seed=seed)
        for more in [
            {"sum": table.x0 + table.x1},
            {"x1": 2 * table.x0, "square": table.x0**2},
            {"x1": -table.x0, "twice": 2 * table.x0},
        ]:
            assert not notice(train(sortal, table.assign(**more), "--test-size", 0.2), "interpolated")


def test_interpolated_rows_are_left_out_also_of_a_given_test(sortal):
    table, _ = dependence.interpolated(np.random.default_rng(0), 0)
    result = train(sortal, table)
    assert 350 <= found(result, "interpolated") == result["rows"]["skipped"] <= 360
    assert train(sortal, table.round(2))["metrics"]["balanced_accuracy"]["low"] < 0.5
    given = train(sortal, table[:600], "--test", save(table[600:], "test.csv"))
    assert 350 <= given["rows"]["skipped"] <= 360 and given["metrics"]["balanced_accuracy"]["low"] < 0.5


def test_edited_texts_are_reported_across_a_given_split(sortal):
    table, fresh = dependence.reposts(np.random.default_rng(0), 0)
    test = pd.concat([fresh[:100], table[:9].assign(text="Fwd: " + table.text[:9].str.upper() + " #news")])
    result = train(sortal, table, "--test", save(test, "test.csv"))
    assert found(result) == pytest.approx(len(table) - 150, abs=5) and found(result, "overlap") == 9


def test_texts_from_one_template_are_not_copies(sortal):
    random = np.random.default_rng(0)
    footer = "This message and any attachments are meant only for the person to whom they are addressed."
    words = random.choice([f"word{at}" for at in range(400)], size=(400, 4))
    texts = [f"Dear team, my {a} and {b} stopped at the {c} {d}. {footer}" for a, b, c, d in words]
    assert found(train(sortal, pd.DataFrame({"text": texts, "y": np.arange(400) % 2}))) == 0


def landscape(random):
    """Colour at several scales, as in a photo."""
    waves = sum(blur * gaussian_filter(random.normal(size=(96, 120, 3)), (blur, blur, 0.8)) for blur in [2, 5, 12])
    return Image.fromarray(np.clip(128 + 45 * waves / waves.std(), 0, 255).astype(np.uint8))


CHANGES = {
    "mirrored": ImageOps.mirror,
    "quarter turn": lambda picture: picture.rotate(90, expand=True),
    "tilted": lambda picture: picture.rotate(13, Image.BILINEAR),
    "cropped": lambda picture: picture.crop((20, 2, 116, 80)),
    "recoloured": lambda picture: ImageEnhance.Brightness(ImageEnhance.Color(picture).enhance(0.2)).enhance(1.25),
    "small and mirrored": lambda picture: ImageOps.flip(picture.crop((6, 8, 112, 92)).resize((60, 48))),
}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_pictures_are_copies(sortal, change):
    random = np.random.default_rng(0)
    for at in range(60):
        folder = Path("photos", "ab"[at % 2])
        folder.mkdir(parents=True, exist_ok=True)
        (picture := landscape(random)).save(folder / f"{at}.png")
        CHANGES[change](picture).save(folder / f"other-{at}.jpg", quality=60)
    result = sortal.json("train", "photos", "--features", "color", "--model", "knn")
    assert 57 <= found(result) <= 60 and result["metrics"]["accuracy"]["low"] < 0.55


def test_an_export_names_the_copies_of_a_picture(sortal):
    random = np.random.default_rng(0)
    for at in range(24):
        Path("photos", "ab"[at % 2]).mkdir(parents=True, exist_ok=True)
        landscape(random).save(Path("photos", "ab"[at % 2], f"{at % 8}_jpg.rf.{at:032x}.jpg"))
    assert found(sortal.json("train", "photos", "--features", "color", "--model", "lda")) == 16


def test_aligned_pictures_that_look_alike_are_not_copies(sortal):
    for folder in [CLOTHES, picture_folder("bars", per_class=80)]:
        result = sortal.json("train", folder, "--features", "pixels", "--model", "logistic")
        assert found(result) == 0 and value(result, "accuracy") > 0.7


def test_a_few_changed_pictures_are_reported_across_a_given_split(sortal):
    random = np.random.default_rng(0)
    for at in range(100):
        folder = Path("photos", "train" if at < 70 else "test", "ab"[at % 2])
        folder.mkdir(parents=True, exist_ok=True)
        (picture := landscape(random)).save(folder / f"{at}.png")
        if at in [70, 71, 72]:
            change = CHANGES[["mirrored", "cropped", "recoloured"][at - 70]]
            change(picture).save(Path("photos", "train", folder.name, f"{at}.jpg"))
    assert found(sortal.json("train", "photos", "--features", "color", "--model", "lda"), "overlap") == 3
