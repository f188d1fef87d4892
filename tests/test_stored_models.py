"""Model files that were saved earlier must keep opening, and damaged ones must not."""

import json
import re
import struct
from pathlib import Path

import numpy as np
import pytest
import xxhash
from conftest import PENGUINS, blobs, save
from safetensors import safe_open
from safetensors.numpy import save_file
from stored.make import CASES, HERE, new_rows


@pytest.mark.parametrize("name", CASES)
def test_a_stored_model_predicts_as_it_did(sortal, name):
    model, expected = HERE / f"{name}.sortal", json.loads((HERE / f"{name}.json").read_text())
    for row, before in zip(sortal.json("predict", model, new_rows(name), cwd=HERE), expected, strict=True):
        # Another processor sums in another order.
        for key in ["probabilities", "confidence", "novelty"]:
            assert row.pop(key) == pytest.approx(before.pop(key), rel=1e-3, abs=1e-5)
        # The blends were trained on other colours.
        assert list(row.pop("unseen", {})) == ["colour"] * ("blend" in name)
        assert row == before
    assert sortal.json("inspect", model)["model"]["training_data"]
    assert sortal.json("explain", model, new_rows(name), "--limit", 1, cwd=HERE)[0]["reasons"]
    sortal("policy", model, "--unfamiliar-rate", 0.2, "-o", "again.sortal")
    assert sortal.json("shift", "again.sortal", HERE / new_rows(name), status=(0, 1))["covariate"]["p_value"] >= 0


def test_every_kind_of_model_is_stored(sortal):
    offered = re.search(
        r"--model .*?possible values: auto, (.*?)\]", " ".join(sortal("train", "--help").stdout.split())
    )[1]
    assert set(offered.split(", ")) <= set(CASES) and "boosting" in offered
    assert len(sortal.json("inspect", HERE / "blend.sortal")["model"]["members"]) > 1


def rewritten(change):
    """A stored model with another manifest, and the checksum that the docs describe."""
    with safe_open(HERE / "logistic.sortal", "numpy") as file:
        names = sorted(set(file.keys()) - {"checksum"})
        manifest, tensors = change(file.metadata()["sortal"]), {name: file.get_tensor(name) for name in names}
        heads = [f"{name} {file.get_slice(name).get_dtype()} {list(tensors[name].shape)}" for name in names]
    parts = [head.encode() + tensor.tobytes() for head, tensor in zip(heads, tensors.values(), strict=True)]
    tensors["checksum"] = np.frombuffer(xxhash.xxh3_128_digest(manifest.encode() + b"".join(parts)), np.uint8)
    save_file(tensors, "other.sortal", {"sortal": manifest})
    return "other.sortal"


def test_the_format_is_as_documented_and_a_newer_one_is_refused(sortal):
    assert "zebra" in sortal("inspect", rewritten(lambda text: text.replace('["a",', '["zebra",', 1))).stdout
    message = sortal.fails("inspect", rewritten(lambda _: '{"format": 99, "model": "anything"}'))
    assert "newer format 99" in message and "upgrade Sortal" in message
    assert "manifest is not valid" in sortal.fails("inspect", rewritten(lambda _: '{"format":1,"model":' + "[" * 10**5))


def header(path):
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["sortal"]), set(file.keys())


def test_format_3_has_three_sections_and_names_each_tensor_by_its_place(sortal):
    sortal("train", PENGUINS, "--target", "species", "--model", "logistic")
    manifest, names = header("model.sortal")
    assert list(manifest) == ["format", "predictor", "monitoring", "report"] and manifest["format"] == 3
    for name in names - {"checksum"}:
        value = manifest
        for key in name.split("."):
            value = value[int(key) if isinstance(value, list) else key]
        assert value == name
    assert "predictor.ensemble.members.0.models.0.heads.classifiers.0.model.linear.weights" in names


def test_the_header_does_not_grow_with_the_categories(sortal):
    def header_length(categories):
        table = blobs(6000).assign(code=[f"code{at % categories}x" for at in range(6000)])
        sortal("train", save(table), "--target", "y", "--model", "tree", "--categories", "code")
        return struct.unpack("<Q", Path("model.sortal").read_bytes()[:8])[0]

    assert header_length(2000) < header_length(30) + 500


@pytest.mark.parametrize("name", ["every-column", "mlp", "pictures-and-columns"])
def test_an_older_model_is_saved_again_in_the_newest_format(sortal, name):
    older, rows = HERE / f"{name}.sortal", HERE / "new.csv"
    sortal("policy", older, "-o", "again.sortal")
    assert header(older)[0]["format"] < header("again.sortal")[0]["format"] == 3
    assert sortal.json("predict", "again.sortal", rows) == sortal.json("predict", older, rows)


def test_a_flipped_bit_or_a_cut_is_refused(sortal):
    whole, random = (HERE / "every-column.sortal").read_bytes(), np.random.default_rng(0)
    header_end = 8 + struct.unpack("<Q", whole[:8])[0]
    for place in [*range(10), *range(header_end - 9, header_end + 2), *random.integers(len(whole), size=60)]:
        flipped = bytearray(whole)
        flipped[place] ^= 1 << random.integers(8)
        for contents in [flipped, whole[:place]]:
            Path("bad.sortal").write_bytes(contents)
            assert re.search("damaged|cut short", sortal.fails("predict", "bad.sortal", HERE / "new.csv"))
