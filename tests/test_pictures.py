"""Folders of pictures, and the one decoder."""

import io
import os
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pillow_heif
import pytest
import tifffile
from conftest import notice, picture_folder, probabilities, save, stripes, value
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
    for name in ["across/._00.png", "across/Thumbs.db", "LICENSE.txt", "across/broken.png", "upright/new.avif"]:
        (folder / name).write_bytes(b"not a picture")
    result = sortal.json("train", folder, *PIXELS)
    assert result["classes"] == ["across", "upright"] and value(result, "accuracy") == 1
    assert (result["rows"]["train"], result["rows"]["test"], result["rows"]["skipped"]) == (40, 0, 2)
    assert "across/broken.png" in notice(result, "unreadable") and "AVIF" in notice(result, "unreadable")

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


@pytest.mark.parametrize("settings", [{}, {"progressive": True}, {"subsampling": 0}, {"mode": "L"}, {"mode": "CMYK"}])
def test_a_large_jpeg_read_at_a_reduced_scale_gives_the_whole_pictures_pixels(sortal, settings):
    settings = dict(settings)
    picture = colours().resize((3003, 2701), Image.Resampling.BICUBIC).convert(settings.pop("mode", "RGB"))
    picture.save("large.jpg", exif=oriented(6), **settings)
    ImageOps.exif_transpose(Image.open("large.jpg")).convert("RGB").save("whole.bmp")
    reduced, whole = (pixels(sortal, name)[0] for name in ["large.jpg", "whole.bmp"])
    assert np.abs(reduced - whole).mean() < 0.01


def oriented(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_wherever_a_format_keeps_it(sortal, orientation):
    picture, exif = colours().crop((0, 0, 24, 16)), oriented(orientation)
    assert exif.startswith(b"Exif\0\0")
    Path("turned").mkdir()
    picture.save("turned/early.png", exif=exif)
    picture.save("turned/bare.webp", exif=exif, lossless=True)
    picture.save("turned/bytes.tif", exif=exif)
    tags = [(0x0112, "H", 1, orientation)]
    tifffile.imwrite("turned/floats.tif", np.asarray(picture, "f4"), photometric="rgb", extratags=tags)

    picture.save("plain.png")
    png, chunk = Path("plain.png").read_bytes(), b"eXIf" + exif[6:]
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    Path("turned/late.png").write_bytes(png[:-12] + chunk + png[-12:])

    webp = Path("turned/bare.webp").read_bytes()
    webp = webp[8 : webp.rindex(b"EXIF") + 4] + struct.pack("<I", len(exif)) + exif
    Path("turned/prefixed.webp").write_bytes(b"RIFF" + struct.pack("<I", len(webp)) + webp)

    upright = np.ravel(ImageOps.exif_transpose(Image.open("turned/late.png"))) / 255
    np.testing.assert_allclose(pixels(sortal, "turned"), [upright] * 6, atol=1e-6)


def on_white(picture):
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")).convert("RGB")


HEIC = {
    "4:2:0": {},
    "4:2:2": {"chroma": 422},
    "4:4:4": {"chroma": 444},
    "odd size": {"size": (45, 31)},
    "grey": {"mode": "L"},
    "alpha": {"mode": "RGBA"},
    "premultiplied alpha": {"mode": "RGBa"},
    "ten bits": {"mode": "RGB;16"},
    "limited BT.709": {"matrix_coefficients": 1, "full_range_flag": 0},
    "colours in the stream": {"save_nclx_profile": False},
    "grid": {"size": (200, 150), "tile_size": 64},
    "turned grid": {"size": (200, 150), "tile_size": 64, "exif": oriented(6)},
    "thumbnail": {"thumbnails": [32]},
    **{f"orientation {code}": {"exif": oriented(code)} for code in range(2, 9)},
}


@pytest.mark.parametrize("case", HEIC)
def test_heic_is_read_as_libheif_reads_it(sortal, case):
    options = dict(HEIC[case])
    mode, size = options.pop("mode", "RGB"), options.pop("size", (64, 48))
    # Strong colours show a wrong matrix. They change slowly, and all fine detail is in the brightness.
    corners = Image.fromarray(np.uint8([[[220, 40, 40], [200, 160, 40]], [[150, 40, 200], [60, 160, 160]]]))
    detail = np.random.default_rng(0).integers(-20, 20, size=(*size[::-1], 1))
    picture = Image.fromarray((corners.resize(size, Image.Resampling.BILINEAR) + detail).astype(np.uint8))
    if mode in ["RGBA", "RGBa"]:
        picture.putalpha(Image.linear_gradient("L").resize(size))
    values = np.asarray(picture, "<u2") * 257 if mode == "RGB;16" else picture.convert(mode)
    pillow_heif.from_bytes(mode, size, values.tobytes()).save("photo.heic", quality=90, **options)
    # libheif applies the container's rotation and mirroring, which the EXIF orientation repeats.
    decoded = pillow_heif.open_heif("photo.heic")
    assert decoded.info["bit_depth"] == (10 if mode == "RGB;16" else 8)
    expected = on_white(Image.frombytes(decoded.mode, decoded.size, decoded.data, "raw", decoded.mode, decoded.stride))
    expected = expected if max(size) <= 64 else expected.resize((32, 32))
    differences = np.abs(
        255 * pixels(sortal, "photo.heic")[0] - np.ravel(expected.convert("L") if mode == "L" else expected)
    )
    # libheif repeats subsampled colour, where Sortal interpolates it.
    mean, most = (0.1, 1.01) if case in ["4:4:4", "grey"] else (2.5, 16)
    assert differences.mean() < mean and differences.max() < most


def test_a_cut_or_huge_heic_is_unreadable(sortal):
    Path("photos").mkdir()
    pillow_heif.from_pillow(colours(64)).save("photos/whole.hif")
    whole = Path("photos/whole.hif").read_bytes()
    Path("photos/cut.heic").write_bytes(whole[:-100])
    size = b"ispe" + struct.pack(">III", 0, 64, 64)
    Path("photos/huge.heic").write_bytes(whole.replace(size, size[:8] + struct.pack(">II", 20_000, 20_000)))
    printed = sortal("embed", "photos", "--features", "pixels", "-o", "out.npy", status=1).stderr
    assert "cannot be decoded" in printed and "20000×20000" in printed
    assert list(np.isnan(np.load("out.npy")).all(axis=1)) == [True, True, False]


def test_damage_to_heic_and_float_tiff_is_no_panic(sortal):
    pillow_heif.from_pillow(colours(130)).save("grid.heic", tile_size=64)
    tifffile.imwrite("floats.tif", np.asarray(colours(4), "f4"), photometric="rgb")
    Path("damaged").mkdir()
    random = np.random.default_rng(0)
    for name in ["grid.heic", "floats.tif"]:
        for at in range(200):
            damaged = np.fromfile(name, np.uint8)
            damaged[random.integers(len(damaged), size=2)] = random.integers(256, size=2)
            damaged.tofile(f"damaged/{at}.{name}")
    done = sortal("embed", "damaged", "--features", "color", "-o", "out.npy", status=1)
    assert len(np.load("out.npy")) == 400 and "panicked" not in done.stderr


@pytest.mark.parametrize(
    ("dtype", "factor", "offset", "black", "white"),
    [
        ("f4", 1 / 255, 0, 0, 1),
        ("f4", 1, 0, 0, 255),
        ("f2", 1, 0, 0, 255),
        (">f8", 0.02, -1.5, -2, 4),
        ("i1", 0.5, -60, -64, 128),
        ("i2", 16, -1000, -1024, 4096),
        ("i4", 1000, 0, 0, 2**18),
        ("u4", 1000, 0, 0, 2**18),
    ],
)
@pytest.mark.parametrize("layout", ["grey", "contig", "separate"])
def test_float_signed_and_wide_tiff_is_ranged(sortal, layout, dtype, factor, offset, black, white):
    values = (np.random.default_rng(0).integers(256, size=(20, 24, 3)) * factor + offset).astype(dtype)
    if layout == "grey":
        values = values[..., 0]
        tifffile.imwrite("picture.tif", values, compression="zlib")
    elif layout == "contig":
        tifffile.imwrite("picture.tif", values, photometric="rgb", tile=(16, 16), bigtiff=True)
    else:
        tifffile.imwrite("picture.tif", np.moveaxis(values, 2, 0), photometric="rgb", planarconfig=layout)
    expected = (values.astype(float).ravel() - black) / (white - black)
    np.testing.assert_allclose(pixels(sortal, "picture.tif")[0], expected, atol=1e-6)


@pytest.mark.parametrize(("ending", "factor", "offset"), [("tif", 1, 0), ("png", 16, -1000), ("tif", 1e-4, -0.01)])
def test_float_tiff_equals_an_array_and_the_model_keeps_its_range(sortal, ending, factor, offset):
    random, labels = np.random.default_rng(0), np.repeat([0, 1], 20)
    values = (np.stack([stripes(label, random) for label in labels]).astype(float) * factor + offset).astype("f4")
    for at, (label, picture) in enumerate(zip(labels, values, strict=True)):
        Path(f"data/{label}").mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(f"data/{label}/{at:02}.{ending}", picture)
    np.save("x.npy", values)
    np.save("y.npy", labels)
    np.testing.assert_array_equal(pixels(sortal, "data"), pixels(sortal, "x.npy"))
    fixed = [*PIXELS, "--set", "C=0.01", "--calibration", "none"]
    sortal("train", "data", *fixed)
    sortal("train", "x.npy", "--labels", "y.npy", *fixed, "-o", "array.sortal")
    # Alone, this dark picture would get a narrower range.
    dark = np.abs(values[0]) / 20
    tifffile.imwrite("dark.tif", dark)
    np.save("both.npy", np.stack([dark, values[1]]))
    expected = probabilities(sortal.predict("both.npy", model="array.sortal"))
    for model in ["model.sortal", "array.sortal"]:
        together = sortal.predict("dark.tif", f"data/0/01.{ending}", model=model)
        np.testing.assert_allclose(probabilities(together), expected, atol=1e-4)
        for alone in [
            sortal.predict("dark.tif", model=model),
            sortal.predict("-", model=model, stdin=Path("dark.tif").read_bytes()),
        ]:
            assert alone.p_0[0] == together.p_0[0]

    tifffile.imwrite("bright.tif", values[0] * 100)
    tifffile.imwrite("holed.tif", np.where(np.eye(16), np.nan, values[0]))
    done = sortal("predict", "model.sortal", "bright.tif", "dark.tif", "holed.tif", status=1)
    assert list(pd.read_csv(io.StringIO(done.stdout)).status == "unreadable") == [True, False, True]
    assert "the values reach" in done.stderr and "not finite" in done.stderr
    np.save("bright.npy", values * 100)
    assert "the values reach" in sortal.fails("predict", "model.sortal", "bright.npy")


def test_a_model_of_bytes_ranges_each_float_tiff_by_itself(sortal):
    sortal("train", picture_folder("data"), *PIXELS, "--set", "C=0.01", "--calibration", "none")
    values = np.asarray(Image.open("data/across/00.png"), "f4")
    Image.fromarray(values).save("large.tif")
    Image.fromarray(values / 255).save("small.tif")
    p = sortal.predict("data/across/00.png", "large.tif", "small.tif").p_across
    np.testing.assert_allclose(p, p[0], atol=1e-5)


def test_floats_and_twelve_bits_in_one_folder_each_keep_their_scale(sortal):
    Path("mixed").mkdir()
    values = np.arange(256).reshape(16, 16) / 255
    tifffile.imwrite("mixed/floats.tif", values * 255)
    tifffile.imwrite("mixed/twelve.tif", (values * 4095).round().astype("u2"), bigtiff=True)
    np.testing.assert_allclose(pixels(sortal, "mixed"), [values.ravel()] * 2, atol=2e-4)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1)])
@pytest.mark.parametrize("mode", ["LA", "RGBA"])
@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_tiff_with_alpha_is_put_on_white(sortal, dtype, white, mode, planes):
    picture = colours()
    picture.putalpha(Image.linear_gradient("L").resize(picture.size))
    picture = picture.convert(mode)
    values = (np.asarray(picture, float) * white / 255).astype(dtype)
    kind = {"photometric": "rgb" if mode == "RGBA" else "minisblack", "extrasamples": ["unassalpha"]}
    tifffile.imwrite(
        "picture.tif", values if planes == "contig" else np.moveaxis(values, 2, 0), planarconfig=planes, **kind
    )
    expected = np.ravel(on_white(picture).convert(mode[:-1])) / 255
    np.testing.assert_allclose(pixels(sortal, "picture.tif")[0], expected, atol=1 / 255)


@pytest.mark.parametrize("order", "<>")
def test_bigtiff_and_what_is_no_page(sortal, order):
    values = np.asarray(colours())
    with tifffile.TiffWriter("picture", bigtiff=True, byteorder=order) as tiff:
        tiff.write(values, subifds=1)
        tiff.write(values[::2, ::2], subfiletype=1)
        tiff.write(values[::4, ::4], subfiletype=1)
        tiff.write(np.ones((24, 24), bool), subfiletype=4, photometric="mask")
    np.testing.assert_allclose(pixels(sortal, "picture")[0], values.ravel() / 255, atol=1e-6)


def test_a_tiff_that_cannot_be_read_gives_the_cause(sortal):
    sortal("train", picture_folder("data"), *PIXELS)
    values = np.asarray(colours())
    tifffile.imwrite("stack.tif", np.stack([values] * 5))
    tifffile.imwrite("floats.tif", np.zeros((2, 16, 16), "f4"))
    tifffile.imwrite("volume.tif", np.zeros((6, 16, 16), "u1"), volumetric=True, tile=(6, 16, 16))
    colours().save("sizes.tif", append_images=[colours(12), colours(6)])
    colours().convert("P").save("palette.tif")
    colours().convert("YCbCr").save("video.tif")
    tifffile.imwrite("bands.tif", np.zeros((16, 16, 5), "f4"), photometric="minisblack", planarconfig="contig")
    with tifffile.TiffWriter("preview.tif") as tiff:
        tiff.write(values[::2, ::2], subfiletype=1)
        tiff.write(values)
    causes = {
        "stack": "has 5 pages",
        "floats": "has 2 pages",
        "volume": "has 6 pages",
        "sizes": "has 3 pages",
        "palette": "with a palette",
        "video": "YCbCr",
        "bands": "5 channels",
        "preview": "thumbnail comes before",
    }
    for name, cause in causes.items():
        assert cause in sortal("predict", "model.sortal", f"{name}.tif", status=1).stderr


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
    (first / "photo.jpg").write_bytes(b"\0\0\0\x18ftypavif\0\0\0\0mif1avif" + bytes(99))
    result = sortal.json("train", "data", *PIXELS)
    assert result["classes"] == ["caf\\xE8", "caf\\xE9"]
    assert (result["rows"]["train"], result["rows"]["test"], result["rows"]["skipped"]) == (40, 6, 1)
    assert "photo.jpg (Sortal cannot read AVIF" in notice(result, "unreadable")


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
