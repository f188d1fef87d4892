"""Work that treats each row on its own."""

import os
import pickle
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import ray
from ray.data import Dataset

from .. import _native
from .._model import Model, load
from .._options import encoded
from .._results import prediction_frame
from . import blocks


@lru_cache(maxsize=1)
def _model(stored: Any) -> Model:
    """Each worker unpacks a model once."""
    model: Model = pickle.loads(ray.get(stored))
    return model


def predict(
    model: Model | str | os.PathLike[str],
    dataset: Dataset,
    *,
    pictures: str | None = None,
    keep: Sequence[str] = (),
    **ray_options: Any,
) -> Dataset:
    """A data set of the columns in `keep`, then label, confidence, status, novelty and `p_<class>`.

    `pictures` names a column of paths, bytes of files or arrays, for a model of pictures. Ray may reorder blocks, so
    keep a column that names the rows. Other options go to `Dataset.map_batches`.
    """
    stored = ray.put(pickle.dumps(model if isinstance(model, Model) else load(model)))
    kept = [keep] if isinstance(keep, str) else list(keep)
    ends = blocks.extremes(dataset, pictures)

    def sortal_predict(block: pa.Table) -> pa.Table:
        own = _model(stored)
        columns, _ = own._native.predict(blocks.inputs(block, pictures, ends), encoded({"quiet": True}))
        result = block.select(kept)
        predictions = prediction_frame(columns, own._native.classes(), own._classes)[: len(block)]
        for name, column in predictions.drop(columns="id").items():
            kind = (
                pa.array(own._classes.to_numpy()).type
                if name == "label"
                else pa.string()
                if name in ("status", "set")
                else pa.float64()
            )
            result = result.append_column(
                f"predicted_{name}" if name in kept else name, pa.array(column, kind, from_pandas=True)
            )
        return result

    return dataset.map_batches(
        sortal_predict, batch_format="pyarrow", **{"batch_size": 8192 if pictures is None else 64} | ray_options
    )


def embed(
    dataset: Dataset,
    pictures: str | None = None,
    *,
    texts: str | None = None,
    features: str | None = None,
    dtype: Literal["f32", "int8"] = "f32",
    keep: Sequence[str] = (),
    **ray_options: Any,
) -> Dataset:
    """A data set of the columns in `keep`, and a column `vector` that describes each picture or text with a network.

    `pictures` names a column of paths, bytes of files or arrays, or `texts` one of strings. `features` is by default
    `dinov2-small` or `minilm`. An unreadable picture's vector is NaN.
    """
    if (pictures is None) == (texts is None):
        raise ValueError("name one column, either as pictures or as texts")
    features = features or ("dinov2-small" if texts is None else "minilm")
    kept = [keep] if isinstance(keep, str) else list(keep)
    if set(features.split(",")) & {"pixels", "hog", "edges", "color", "lbp", "sift-words", "tfidf", "counts"}:
        raise ValueError(
            f"the features {features} adapt to each batch, so their vectors would not match; name a network"
        )

    ends = blocks.extremes(dataset, pictures)

    def sortal_embed(block: pa.Table) -> pa.Table:
        inputs = blocks.inputs(block, pictures, ends) if texts is None else blocks.texts(block, texts)
        vectors, *_ = _native.embed(inputs, encoded({"features": features, "dtype": dtype, "quiet": True}))
        column = pa.FixedSizeListArray.from_arrays(np.ravel(vectors[: len(block)]), vectors.shape[1])
        return block.select(kept).append_column("vector", column)

    return dataset.map_batches(sortal_embed, batch_format="pyarrow", **{"batch_size": 256} | ray_options)
