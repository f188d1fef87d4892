"""The cache of pretrained networks' vectors."""

import os
import stat
from pathlib import Path

import numpy as np
import pytest
import xxhash
from conftest import picture_folder
from PIL import Image
from test_backbones import small_network


def entries():
    return sorted(path for path in Path(os.environ["SORTAL_CACHE"]).rglob("*") if path.is_file())


@pytest.fixture
def embed(sortal):
    small_network("vit").save_pretrained("weights")
    picture_folder("pictures", 5)

    def run(*options, **settings):
        sortal("embed", "pictures", "--features", "weights", "-o", "out.npy", *options, **settings)
        return np.load("out.npy")

    return run


def forge():
    """Doubles every kept vector, so that a hit can be told from a computation."""
    for path in entries():
        doubled = (2 * np.frombuffer(path.read_bytes()[:-8], np.float32)).tobytes()
        path.write_bytes(doubled + xxhash.xxh3_64_intdigest(doubled, int(path.name, 16) % 2**64).to_bytes(8, "little"))


def test_it_goes_by_content_and_weights(embed):
    fresh = embed("--no-cache")
    assert entries() == []
    assert (embed() == fresh).all() and (embed() == fresh).all() and len(entries()) == 10
    forge()
    Path("pictures/across/00.png").rename("pictures/across/00-renamed.png")
    Image.open("pictures/across/01.png").rotate(180).save("pictures/across/01.png")
    assert list(np.linalg.norm(embed(), axis=1).round(3)) == [2, 1] + [2] * 8
    assert (embed("--no-cache")[2:] == fresh[2:]).all()
    network = small_network("vit")
    network.layernorm.bias.data += 0.01
    network.save_pretrained("weights")
    np.testing.assert_allclose(np.linalg.norm(embed(), axis=1), 1, atol=1e-5)


def test_training_and_predicting_share_it(sortal, embed):
    options = ["train", "pictures", "--features", "weights", "--model", "logistic", "--dtype", "f32"]
    sortal(*options, "--no-cache", "-o", "fresh.sortal")
    fresh = sortal.predict("pictures", "--no-cache", model="fresh.sortal")
    assert entries() == []
    sortal.predict("pictures", model="fresh.sortal")
    assert len(entries()) == 10
    embed()
    sortal(*options)
    assert len(entries()) == 10 and Path("model.sortal").read_bytes() == Path("fresh.sortal").read_bytes()
    assert sortal.predict("pictures").equals(fresh)


def test_it_is_private_bounded_and_never_in_the_way(embed):
    fresh = embed()
    assert stat.S_IMODE(entries()[0].parents[1].stat().st_mode) == 0o700
    for at, path in enumerate(entries()):
        path.write_bytes(path.read_bytes()[:at] if at % 2 else b"\x01" + path.read_bytes()[:-1])
    assert (embed() == fresh).all()
    Path("file").touch()
    assert (embed(env={"SORTAL_CACHE": "file/cache"}) == fresh).all()
    picture_folder("pictures/more", 200, seed=1)
    embed(env={"SORTAL_CACHE_MB": "1"})
    assert 150 < len(entries()) <= 2**20 / 4096
