"""`sortal.ray` against one machine. `test_ray.py` runs this file inside a network namespace."""

import os
import re
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import ray
import sortal as package
from conftest import blobs, picture_folder, probabilities, stripes
from sortal.ray import training

from benchmark.cluster import two_nodes
from benchmark.harness import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::sortal.Notice")


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with two_nodes():
        assert len(ray.nodes()) == 2
        yield


def table(rows, seed):
    """With gaps, and with a rare category that a small sample misses."""
    random, table = np.random.default_rng(seed), blobs(rows, (0.6, 0.3, 0.1), seed=seed)
    kinds = np.where(random.random(rows) < 0.003, "rare", random.choice(["a", "b"], rows))
    return table.assign(
        x3=table.x3.where(random.random(rows) > 0.1) * 50 + 900, kind=kinds, w=random.integers(1, 4, rows)
    )


TRAINING, VALIDATION, TEST = table(6000, 0).sort_values("y"), table(100, 1), table(100, 2)


def dataset(frame, blocks=1):
    return ray.data.from_pandas(
        [frame[len(frame) * at // blocks : len(frame) * (at + 1) // blocks] for at in range(blocks)]
    )


def assert_matches_one_machine(blocks=4, **options):
    options |= {"target": "y", "weight": "w", "calibration": "temperature"}
    parts = {"validation": dataset(VALIDATION), "test": dataset(TEST)}
    spread = package.ray.train(dataset(TRAINING, blocks), sample_size=300, **parts, **options)
    local = package.train(TRAINING, validation=VALIDATION, test=TEST, **options)
    np.testing.assert_allclose(
        probabilities(spread.predict(TRAINING)), probabilities(local.predict(TRAINING)), atol=1e-4
    )
    assert spread.evaluation["rows"] == local.evaluation["rows"]
    assert spread.evaluation["baseline"]["log_loss"] == pytest.approx(local.evaluation["baseline"]["log_loss"])


@pytest.mark.parametrize(
    "options",
    [
        {"model": "logistic", "set": {"C": 0.1}},
        {"model": "logistic", "set": {"C": 0.01, "l1_ratio": 1}, "class_weight": "balanced"},
        {"model": "lda", "set": {"shrinkage": 0.01}, "blocks": 20},
        {"model": "qda", "set": {"shrinkage": 0.1}},
        {"model": "naive-bayes", "set": {"alpha": 1, "var_smoothing": 1e-9}},
        {"model": "multinomial-nb", "set": {"alpha": 1}},
    ],
    ids=lambda options: options["model"],
)
def test_training_matches_one_machine(options):
    assert_matches_one_machine(**options)


def test_also_when_a_worker_is_killed_midway(monkeypatch, tmp_path):
    answer = training._answer

    def answer_or_die(question, encoded):
        with open(tmp_path / "calls", "a") as calls:
            calls.write(".")
            is_doomed = calls.tell() == 10
        if is_doomed:
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return answer(question, encoded)

    monkeypatch.setattr(training, "_answer", answer_or_die)
    assert_matches_one_machine(model="logistic", set={"C": 0.1})
    assert (tmp_path / "killed").exists()


def test_held_out_rows_are_set_aside_with_their_copies(sortal):
    rows = blobs(1500, columns=30, gap=0)
    model = package.ray.train(dataset(pd.concat([rows] * 3), 3), target="y", model="qda")
    counts = model.evaluation["rows"]
    assert counts["train"] + counts["validation"] + counts["test"] == 4500 and counts["test"] % 3 == 0
    assert 300 < counts["test"] < 600 and model.evaluation.accuracy.low < 0.5
    model.save("model.sortal")
    assert len(sortal.predict("-", stdin=rows.to_csv(index=False).encode())) == 1500
    with pytest.raises(ValueError, match="only logistic, lda, qda"):
        package.ray.train(dataset(rows), target="y", model="forest")


def test_texts(tmp_path):
    from test_text_encoders import small_encoder

    weights = small_encoder("bert", tmp_path / "weights")
    # Alone, some of these blocks would pass for numbers, categories or paths.
    texts = ["1", "2", "red", "red", "a.png", "b.png", None, "", "a cheap red car", "a fast blue boat"]
    listed = dataset(pd.DataFrame({"at": range(10), "text": texts}), 5)
    embedded = package.ray.embed(listed, texts="text", features=weights, keep="at", batch_size=2).sort("at")
    expected = package.embed([text or "" for text in texts], features=weights)
    assert len(np.unique(expected, axis=0)) == 8
    np.testing.assert_array_equal([row["vector"] for row in embedded.take_all()], expected)


def test_pictures(tmp_path):
    from test_backbones import small_network

    small_network("resnet").save_pretrained(tmp_path / "weights")
    paths = sorted(picture_folder(tmp_path / "data", per_class=60).rglob("*.png"))
    listed = dataset(pd.DataFrame({"path": map(str, paths), "y": [path.parent.name for path in paths]}), 3)
    embedded = package.ray.embed(listed, "path", features=str(tmp_path / "weights"), keep="path").sort("path")
    expected = package.embed(paths, features=str(tmp_path / "weights"))
    np.testing.assert_array_equal([row["vector"] for row in embedded.take_all()], expected)
    model = package.ray.train(listed, pictures="path", target="y", features="pixels")
    arrays = ray.data.read_images(str(tmp_path / "data"), include_paths=True)
    predicted = package.ray.predict(model, arrays, pictures="image", keep=["path"]).to_pandas().sort_values("path")
    np.testing.assert_allclose(probabilities(predicted).astype(float), probabilities(model.predict(paths)))
    assert model.evaluation.accuracy.value == 1


def test_tensors_keep_their_shape_and_floats_their_range():
    random, labels = np.random.default_rng(0), np.arange(40) % 2
    pictures = np.array([np.stack([stripes(label, random)] * 3, axis=-1) for label in labels])
    model = package.train(pictures, labels, features="pixels", model="logistic")
    # The first batches are too dark to show that white is 255.
    floats = pictures * np.where(np.arange(40) < 20, 0.05, 1).astype(np.float32)[:, None, None, None]
    for given in (pictures, floats):
        table = pa.table({"row": np.arange(40), "image": pa.FixedShapeTensorArray.from_numpy_ndarray(given)})
        predicted = package.ray.predict(model, ray.data.from_arrow(table), pictures="image", keep="row", batch_size=10)
        predicted, expected = predicted.to_pandas().sort_values("row"), model.predict(given)
        np.testing.assert_allclose(probabilities(predicted).astype(float), probabilities(expected), atol=1e-6)
        assert list(predicted.label) == list(expected.label)


def test_the_docs_example(sortal):
    blobs(3000).rename(columns={"y": "repaid"}).reset_index(names="loan").to_parquet("loans.parquet")
    code = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/ray.md").read_text(), re.DOTALL | re.MULTILINE)[-1]
    exec(code.replace("s3://bucket/", f"{Path.cwd()}/"))
    predicted = pd.read_parquet("decisions").sort_values("loan")
    np.testing.assert_allclose(probabilities(predicted), probabilities(sortal.predict("loans.parquet")), rtol=1e-6)
