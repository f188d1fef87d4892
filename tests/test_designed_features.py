"""Designed picture features against scikit-image and closed forms."""

import numpy as np
import pytest
from conftest import CLOTHES, blobs, save, value
from skimage.feature import hog


def describe(sortal, pictures, features):
    np.save("pictures.npy", np.asarray(pictures, np.uint8))
    sortal("embed", "pictures.npy", "--features", features, "-o", "out.npy")
    return np.load("out.npy")


@pytest.mark.parametrize(("shape", "cell"), [((28, 28), 4), ((30, 17), 4), ((64, 48), 8)])
def test_hog(sortal, shape, cell):
    pictures = np.random.default_rng(0).integers(256, size=(3, *shape))
    pictures[0, :9] = 0
    expected = [hog(picture / 255, 9, (cell, cell), (2, 2)) for picture in pictures]
    np.testing.assert_allclose(describe(sortal, pictures, "hog"), expected, atol=1e-4)


def test_edges_of_a_ramp_point_one_way(sortal):
    ramp = np.tile(np.arange(16) * 10, (16, 1))
    across, down = describe(sortal, [ramp, ramp.T], "edges")[:, :8]
    np.testing.assert_allclose([across, down], np.eye(8)[[0, 4]], atol=1e-3)


def test_colours_are_counted_wherever_they_are(sortal):
    picture = np.zeros((8, 8, 3))
    picture[:2] = [255, 0, 0]
    shares, turned = describe(sortal, [picture, picture.swapaxes(0, 1)], "color") ** 2
    assert (shares[0], shares[5 * 36]) == pytest.approx((0.75, 0.25)) and (shares == turned).all()


def test_binary_patterns_ignore_lighting(sortal):
    picture = np.random.default_rng(0).integers(100, size=(20, 20))
    dark, bright, flat = describe(sortal, [picture, 2 * picture + 40, 0 * picture], "lbp")
    assert (dark == bright).all() and list(np.flatnonzero(flat)) == [57, 59 + 57, 118 + 57]


@pytest.mark.parametrize("features", ["sift-words", "hog,edges,lbp,color,pixels"])
def test_they_tell_clothes_apart(sortal, features):
    result = sortal.json("train", CLOTHES, "--features", features, "--model", "logistic")
    assert value(result, "accuracy") > 0.7
    assert [item["features"] for item in result["model"]["separation"]] == features.split(",")
    assert value(sortal.json("evaluate", "model.sortal", CLOTHES), "accuracy") > 0.8


def test_separation_is_scatter_between_over_scatter_within(sortal):
    table = blobs(500, (0.5, 0.3, 0.2))
    result = sortal.json("train", save(table), "--test", "train.csv", "--target", "y", "--model", "lda")
    x = table.drop(columns="y").pipe(lambda x: (x - x.mean()) / x.std(ddof=0))
    means = x.groupby(table.y).transform("mean")
    (found,) = result["model"]["separation"]
    assert found["ratio"] == pytest.approx((means**2).sum().sum() / ((x - means) ** 2).sum().sum(), 1e-5)
