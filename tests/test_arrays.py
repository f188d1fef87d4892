"""`.npy` and IDX files."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
from conftest import blobs, probabilities, save, stripes, value

QUICK = ["--model", "logistic", "--set", "C=1"]
LABELS = np.arange(60) % 2
RANDOM = np.random.default_rng(0)
GREY = np.stack([stripes(label, RANDOM) for label in LABELS])


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape) + array.astype("u1").tobytes()


@pytest.mark.parametrize("convert", [np.ascontiguousarray, np.asfortranarray, lambda x: x.astype(">f8")])
@pytest.mark.parametrize("label_type", ["U", "S"])
def test_a_matrix_is_a_table(sortal, convert, label_type):
    table = blobs(100)
    sortal("train", save(table), "--target", "y", *QUICK)
    np.save("x.npy", convert(table.drop(columns="y").to_numpy()))
    np.save("y.npy", np.array(list(table.y), dtype=label_type))
    sortal("train", "x.npy", "--labels", "y.npy", *QUICK, "-o", "array.sortal")
    assert sortal("predict", "array.sortal", "x.npy").stdout == sortal("predict", "model.sortal", "train.csv").stdout
    np.save("wide.npy", np.ones((3, 5)))
    assert "there are 5 columns" in sortal.fails("predict", "array.sortal", "wide.npy")


@pytest.mark.parametrize("dtype", ["i1", ">i2", "i8", "u4", "f2", "f4", "?"])
def test_every_type_of_number(sortal, dtype):
    x = np.array([[0, 1], [1, 1], [0, 0], [1 if dtype in "u4?" else -3, 0]]).astype(dtype)
    np.save("x.npy", x)
    sortal("embed", "x.npy", "-o", "scaled.npy")
    x = x.astype(float)
    np.testing.assert_allclose(np.load("scaled.npy"), (x - x.mean(axis=0)) / x.std(axis=0), atol=1e-6)


@pytest.mark.parametrize(
    "pictures",
    [
        GREY[..., None],
        GREY / 255,
        GREY.astype("f4"),
        np.stack([GREY] * 3, 3),
        np.stack([GREY] * 3, 1),
        np.asfortranarray(GREY),
    ],
)
def test_every_layout_of_pictures_equals_idx(sortal, pictures):
    Path("images.gz").write_bytes(gzip.compress(idx(GREY)))
    Path("labels").write_bytes(idx(LABELS))
    result = sortal.json("train", "images.gz", "--labels", "labels", "--features", "pixels", *QUICK)
    assert result["classes"] == ["0", "1"] and value(result, "accuracy") == 1
    np.save("pictures.npy", pictures)
    np.testing.assert_allclose(*(probabilities(sortal.predict(name)) for name in ["images.gz", "pictures.npy"]), 1e-4)


def test_the_training_arrays_range_is_kept(sortal):
    np.save("x.npy", GREY.astype("u2") * 16)
    Path("y.txt").write_text("label\n" + "\n".join(map(str, LABELS)))
    sortal("train", "x.npy", "--labels", "y.txt", "--features", "pixels", *QUICK)
    np.save("dark.npy", GREY[:1].astype("u2"))
    np.save("both.npy", np.stack([GREY[0], GREY[1].astype("u2") * 16]))
    assert sortal.predict("dark.npy").p_0[0] == sortal.predict("both.npy").p_0[0]


def test_bad_arrays_are_explained(sortal):
    np.save("x.npy", GREY)
    np.save("few.npy", LABELS[:9])
    np.save("objects.npy", LABELS.astype(object))
    Path("cut").write_bytes(idx(GREY)[:-1])
    Path("vast").write_bytes(bytes([0, 0, 8, 3]) + b"\xff" * 12)
    Path("vast.gz").write_bytes(gzip.compress(Path("vast").read_bytes()))
    for arguments, message in [
        (["x.npy"], "--labels"),
        (["x.npy", "--labels", "few.npy"], "few.npy: there are 9 labels for 60 rows"),
        (["x.npy", "--labels", "objects.npy"], "astype(str)"),
        (["cut"], "too short"),
        (["vast"], "too short"),
        (["vast.gz"], "16 GiB"),
    ]:
        assert message in sortal.fails("train", *arguments)
