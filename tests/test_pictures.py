"""Folders of pictures, and the one decoder."""

import io
import os
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from conftest import notice, picture_folder, save, value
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
    assert (result["rows"]["train"], result["rows"]["test"], result["rows"]["skipped"]) == (40, 0, 2)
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
    fine = np.arange(256, dtype=np.uint16).reshape(16, 16) * 201
    Image.fromarray(fine).save("fine.png")
    np.testing.assert_allclose(pixels(sortal, "fine.png")[0], fine.ravel() / 65535, atol=1e-6)


def test_twelve_bits_in_sixteen_are_rescaled_as_the_model_remembers(sortal):
    for path in picture_folder("bytes").rglob("*.png"):
        twin = Path("twelve", *path.parts[1:])
        twin.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((np.asarray(Image.open(path)) / 255 * 4095).round().astype(np.uint16)).save(twin)
    np.testing.assert_allclose(pixels(sortal, "twelve"), pixels(sortal, "bytes"), atol=2e-4)
    sortal("train", "twelve", *PIXELS, "--set", "C=0.1", "--calibration", "none")
    # Alone, this dark picture would pass for one of ten bits.
    dark = np.asarray(Image.open("bytes/across/00.png")) // 5
    Image.fromarray(dark).save("dark.png")
    Image.fromarray((dark / 255 * 4095).round().astype(np.uint16)).save("dark12.png")
    assert sortal.predict("dark12.png").p_across[0] == pytest.approx(sortal.predict("dark.png").p_across[0], abs=1e-3)
    Image.fromarray(dark.astype(np.uint16) * 900).save("full.png")
    assert "at most 4095" in sortal("predict", "model.sortal", "full.png", status=1).stderr


def test_a_wide_picture_keeps_its_edges(sortal):
    picture = Image.new("L", (640, 100))
    picture.paste(255, (0, 0, 40, 100))
    picture.save("wide.png")
    assert pixels(sortal, "wide.png")[0].reshape(32, 32)[:, 0].min() > 0.9


def test_every_encoding_gives_the_same_answer(sortal):
    sortal("train", picture_folder("data"), *PIXELS, "--test-size", 0.2)
    picture = Image.open("data/upright/00.png")
    Image.fromarray(np.asarray(picture).astype(np.uint16) * 257).save("sixteen.png")
    picture.save("picture.gif")
    picture.convert("RGBA").save("picture.webp", lossless=True)
    picture.convert("CMYK").save("picture.tif")
    picture.convert("P").save("picture.txt", "BMP")
    others = ["sixteen.png", "picture.gif", "picture.webp", "picture.tif", "picture.txt", "-"]
    p = sortal.predict("data/upright/00.png", *others, stdin=Path("picture.gif").read_bytes()).p_across
    np.testing.assert_allclose(p, p[0], rtol=1e-3)


def test_nested_folders_links_loops_and_odd_names(sortal):
    folder = picture_folder("data/train", names=[os.fsdecode(b"caf\xe8"), os.fsdecode(b"caf\xe9")])
    first, second = sorted(folder.iterdir())
    picture_folder("data/test", per_class=3, seed=1, names=[first.name, second.name])
    (first / "deep/deeper").mkdir(parents=True)
    (first / "00.png").rename(first / "deep/deeper" / os.fsdecode(b"\xff.json"))
    (second / "00.png").rename("outside.png")
    (second / "link.png").symlink_to(Path("outside.png").absolute())
    for name, target in [("loop", "."), ("up", ".."), ("above the test part", "../.."), ("twice", "deep")]:
        (first / name).symlink_to(target)
    (first / "photo.jpg").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(99))
    result = sortal.json("train", "data", *PIXELS)
    assert result["classes"] == ["caf\\xE8", "caf\\xE9"]
    assert (result["rows"]["train"], result["rows"]["test"], result["rows"]["skipped"]) == (40, 6, 1)
    assert "photo.jpg (Sortal cannot read HEIC" in notice(result, "unreadable")


def test_a_table_of_paths_stands_for_its_pictures(sortal):
    paths = sorted(picture_folder("set/data").rglob("*.png"))
    table = pd.DataFrame({"file": [f"data\\{path.parent.name}\\{path.name}" for path in paths]})
    save(table.assign(id=range(40), y=[path.parent.name for path in paths]), "set/list.csv")
    sortal("train", "set/data", *PIXELS)
    sortal("train", "set/list.csv", "--target", "y", *PIXELS, "-o", "listed.sortal")
    expected = list(sortal.predict("set/data").p_across)
    for data in ["set/data", "set/list.csv"]:
        assert list(sortal.predict(data, model="listed.sortal").p_across) == expected
    assert "may be an input" in sortal.fails("predict", "listed.sortal", "set/list.csv", "-o", paths[0])
    shutil.copy("set/list.csv", "moved.csv")
    assert "relative to the table" in sortal.fails("train", "moved.csv", "--target", "y")


@pytest.mark.parametrize("signature", [b"P6\1", b"\0\0\1\0"], ids=["pnm", "ico"])
def test_a_model_whose_first_bytes_spell_a_picture_is_still_a_model(sortal, signature):
    training = ["train", picture_folder("data"), *PIXELS]
    sortal(*training)
    saved = Path("model.sortal").read_bytes()
    end, start = 8 + int.from_bytes(saved[:8], "little"), signature.ljust(8, b"\0")
    # The format lets spaces follow the header.
    header = saved[8:end].ljust(length := int.from_bytes(start, "little"))
    assert len(header) == length
    Path("model.sortal").write_bytes(start + header + saved[end:])
    assert "picture" not in sortal.fails("train", "model.sortal", "-o", "other.sortal")
    sortal(*training)
    assert Path("model.sortal").read_bytes() == saved


def test_pictures_and_columns_are_used_together(sortal, tmp_path):
    paths = sorted(picture_folder(tmp_path / "data", per_class=60).rglob("*.png"))
    table = pd.DataFrame({"file": paths, "site": ["north", "south"] * 60})
    table["y"] = [f"{path.parent.name} {site}" for path, site in zip(paths, table.site, strict=True)]
    table.loc[::10, "y"] = "upright north"
    paths[1].write_bytes(b"damaged")
    result = sortal.json("train", save(table), "--target", "y", *PIXELS)
    assert value(result, "accuracy") > 0.85 and "line 3 (01.png" in notice(result, "unreadable")
    assert list(sortal.predict("train.csv", status=1).status[:3] == "unreadable") == [False, True, False]
    sortal("evaluate", "model.sortal", "train.csv", "--report", "model.html")
    assert "data:image" in Path("model.html").read_text().replace("&#x2f;", "/")
    assert not any(tmp_path.name.encode() in Path(name).read_bytes() for name in ["model.sortal", "model.html"])


def test_transparency_hides_its_colours(sortal):
    picture = colours()
    picture.putalpha(0)
    picture.save("clear.png")
    Image.new("RGB", (8, 8), (9, 99, 9)).save("keyed.png", transparency=(9, 99, 9))
    assert (pixels(sortal, "clear.png") == 1).all() and (pixels(sortal, "keyed.png") == 1).all()


def test_premultiplied_alpha_is_applied_once(sortal):
    tifffile.imwrite("picture.tif", np.full((8, 8, 4), (100, 50, 0, 100), np.uint8), extrasamples=["assocalpha"])
    np.testing.assert_allclose(pixels(sortal, "picture.tif")[0, :3] * 255, [255, 205, 155], atol=0.01)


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


def test_every_odd_encoding_is_read_as_pillow_reads_it(sortal, public_data):
    folder = public_data / "odd-images"
    sortal("embed", folder, "--features", "pixels", "-o", "odd.parquet")
    vectors = pd.read_parquet("odd.parquet").set_index("id")
    assert len(vectors) == 190 and np.isfinite(vectors).all(axis=None)
    for path, vector in vectors.iterrows():
        picture = ImageOps.exif_transpose(Image.open(path))
        # Pillow misses the transparent colour unless it has eight bits, and clips sixteen.
        if Path(path).name in ["tbbn0g04.png", "tbwn0g16.png"]:
            assert vector.iloc[0] == 1
            continue
        if picture.mode == "I;16":
            picture = Image.fromarray((np.asarray(picture) / 257).round().astype(np.uint8))
        opaque = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
        assert np.abs(vector - np.ravel(opaque.convert("RGB").resize((32, 32))) / 255).mean() < 0.01, path
