"""Folders of pictures, and the one decoder."""

import io
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import notice, picture_folder, value
from PIL import Image, ImageOps

PIXELS = ["--features", "pixels", "--model", "logistic"]


def pixels(sortal, path):
    sortal("embed", path, "--features", "pixels", "-o", "pixels.npy")
    return np.load("pixels.npy")


def colours(side=24):
    coarse = np.random.default_rng(0).integers(256, size=(4, 4, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((side, side))


def test_clutter_is_passed_over_and_damage_is_named(sortal):
    folder = picture_folder("data")
    picture_folder(folder / ".ipynb_checkpoints", per_class=1)
    (folder / "__MACOSX").mkdir()
    for name in ["across/._00.png", "across/Thumbs.db", "LICENSE.txt", "across/broken.png", "upright/new.heic"]:
        (folder / name).write_bytes(b"not a picture")
    result = sortal.json("train", folder, *PIXELS)
    assert result["classes"] == ["across", "upright"] and value(result, "accuracy") == 1
    assert (result["rows"]["train"], result["rows"]["test"], result["rows"]["skipped"]) == (32, 8, 2)
    assert "across/broken.png" in notice(result, "unreadable") and "HEIC" in notice(result, "unreadable")

    paths = [folder / "upright/03.png", folder / "across/broken.png", folder / "across/01.png"]
    predictions = sortal.predict(*paths, status=1)
    assert list(predictions.id) == [str(path) for path in paths]
    assert list(predictions.label.fillna("")) == ["upright", "", "across"] and predictions.status[1] == "unreadable"
    assert len(sortal.predict(folder, status=1)) == 42


@pytest.mark.parametrize(
    ("parts", "rows"), [(["test"], (40, 0, 10)), (["val"], (40, 0, 10)), (["Valid", "test"], (40, 10, 12))]
)
def test_a_given_split_is_honoured(sortal, parts, rows):
    picture_folder("data/train")
    for at, part in enumerate(parts):
        picture_folder(f"data/{part}", per_class=5 + at, seed=1 + at)
    result = sortal.json("train", "data", *PIXELS)
    assert tuple(result["rows"][part] for part in ["train", "validation", "test"]) == rows
    assert result["model"]["leaderboard"][0]["rows"] == (rows[1] or 40)
    assert sortal.json("evaluate", "model.sortal", "data")["metrics"] == result["metrics"]


def test_a_class_may_be_called_train(sortal):
    assert sortal.json("train", picture_folder("data", names=["car", "train"]), *PIXELS)["classes"] == ["car", "train"]


def test_classes_match_by_name(sortal):
    picture_folder("data/train")
    picture_folder("data/test", per_class=5, seed=1, names=["blob", "upright"])
    result = sortal.json("train", "data", *PIXELS)
    assert result["confusion"] == [[0, 0], [0, 5]] and result["metrics"]["roc_auc"]["value"] is None
    assert '"blob"' in notice(result, "unknown-classes") and '"across"' in notice(result, "missing-classes")
    assert sortal.json("inspect", "model.sortal")["metrics"] == result["metrics"]


def test_rescaled_copies_stay_on_one_side(sortal):
    random = np.random.default_rng(0)
    for at in range(100):
        picture = Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8)).resize((160, 160))
        Path(f"data/{at % 2}").mkdir(parents=True, exist_ok=True)
        picture.save(f"data/{at % 2}/{at}.png")
        picture.resize((100, 100)).save(f"data/{at % 2}/{at}.jpg", quality=85)
    result = sortal.json("train", "data", *PIXELS)
    assert "100 pictures" in notice(result, "duplicates") and result["metrics"]["accuracy"]["low"] < 0.5


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(sortal, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    colours().crop((0, 0, 24, 16)).save("turned.jpg", exif=exif, quality=98, subsampling=0)
    upright = np.asarray(ImageOps.exif_transpose(Image.open("turned.jpg"))) / 255
    np.testing.assert_allclose(pixels(sortal, "turned.jpg")[0], upright.ravel(), atol=0.02)


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "WEBP", "CMYK"])
def test_formats_are_told_by_content(sortal, kind):
    if kind == "CMYK":
        colours().convert("CMYK").save("picture.png", "JPEG", quality=99)
    else:
        colours().save("picture.png", kind, lossless=True)
    np.testing.assert_allclose(pixels(sortal, "picture.png")[0], np.ravel(colours()) / 255, atol=0.02)


def test_sixteen_bits_keep_their_precision(sortal):
    fine = np.arange(256, dtype=np.uint16).reshape(16, 16) * 13
    Image.fromarray(fine).save("fine.png")
    np.testing.assert_allclose(pixels(sortal, "fine.png")[0], fine.ravel() / 65535, atol=1e-6)


def test_transparency_hides_its_colours(sortal):
    picture = colours()
    picture.putalpha(0)
    picture.save("clear.png")
    Image.new("RGB", (8, 8), (9, 99, 9)).save("keyed.png", transparency=(9, 99, 9))
    assert (pixels(sortal, "clear.png") == 1).all() and (pixels(sortal, "keyed.png") == 1).all()


def test_a_cut_or_huge_picture_is_unreadable_and_keeps_its_row(sortal):
    folder = picture_folder("data", per_class=1)
    jpeg, png = io.BytesIO(), bytearray((folder / "across/00.png").read_bytes())
    colours(200).save(jpeg, "JPEG")
    (folder / "across/cut.jpg").write_bytes(jpeg.getvalue()[:-900])
    png[16:24] = struct.pack(">II", 20_000, 20_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (folder / "across/huge.png").write_bytes(png)
    printed = sortal("embed", folder, "--features", "pixels", "-o", "out.npy", status=1).stderr
    assert "cut short" in printed and "20000×20000" in printed
    assert list(np.isnan(np.load("out.npy")).all(axis=1)) == [False, True, True, False]


def test_parquet_holds_the_same_vectors_with_their_paths(sortal):
    folder = picture_folder("data", per_class=150)
    sortal("embed", folder, "--features", "pixels", "-o", "out.parquet")
    table = pd.read_parquet("out.parquet").set_index("id")
    assert list(table.index) == [str(path) for path in sorted(folder.rglob("*.png"))]
    np.testing.assert_array_equal(table, pixels(sortal, folder))


def test_folders_that_cannot_be_learned_from(sortal):
    folder = picture_folder("data")
    assert "one subfolder per class" in sortal.fails("train", folder / "across")
    assert "--target names a column" in sortal.fails("train", folder, "--target", "y")
    assert "no such file" in sortal.fails("train", "nowhere")
    shutil.rmtree(folder / "upright")
    assert 'every label is "across"' in sortal.fails("train", folder)


def test_every_odd_encoding_is_read(sortal, public_data):
    vectors = pixels(sortal, public_data / "odd-images")
    assert len(vectors) == 190 and np.isfinite(vectors).all()
