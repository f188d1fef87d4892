"""Seeded damage to files of every format gives a result or a message, never a panic."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from conftest import picture_folder, save
from PIL import Image
from test_formats import QUICK, TABLE, forms, written

SMALL = TABLE[::12].assign(day=[f"{at + 1}/02/2024" for at in range(29)])
SIGNS = list(b'",;:\t\n\r\x00\xff-e9 {}[]<>/')


def damaged(contents, random):
    contents = bytearray(contents)
    for place in random.integers(len(contents), size=random.integers(1, 5)):
        contents[place] = random.choice(SIGNS) if random.random() < 0.5 else random.integers(256)
    return contents if random.random() < 0.9 else contents[: random.integers(len(contents))]


def damaged_inside(book, random):
    """An archive's checksums would stop all damage before it reached the sheet's reader."""
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(book)) as parts, zipfile.ZipFile(packed, "w") as archive:
        for name in parts.namelist():
            archive.writestr(name, damaged(parts.read(name), random) if "sheet1" in name else parts.read(name))
    return packed.getvalue()


@pytest.mark.parametrize("form", ["CSV", "CSV, German", "JSON Lines", "Parquet, None", "Parquet, snappy", "xlsx"])
def test_tables(sortal, form):
    random, whole = np.random.default_rng(0), forms(SMALL)[form]()
    sortal("train", save(SMALL), "--target", "species", *QUICK)
    for at in range(60):
        Path("damaged").write_bytes((damaged_inside if form == "xlsx" and at % 4 else damaged)(whole, random))
        done = sortal("predict", "model.sortal", "damaged", status=(0, 1, 2))
        assert "panicked" not in done.stderr and (done.returncode < 2 or "help:" in done.stderr), done.stderr
        if at % 3 == 0:
            sortal("train", "damaged", "--target", "species", "-o", "damaged.sortal", *QUICK, status=(0, 2))


def test_pictures(sortal):
    random, picture = np.random.default_rng(0), Image.open(picture_folder("data") / "across/00.png").convert("RGB")
    sortal("train", "data", "--features", "pixels", *QUICK)
    Path("damaged").mkdir()
    for kind in ["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP"]:
        whole = written(lambda to, kind=kind: picture.save(to, kind))
        for at in range(80):
            Path(f"damaged/{at}.{kind}").write_bytes(damaged(whole, random))
    done = sortal("predict", "model.sortal", "damaged", status=1)
    assert len(done.stdout.splitlines()) == 481 and "panicked" not in done.stderr
