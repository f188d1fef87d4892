"""Whatever a caller holds, in the few shapes that the compiled part takes."""

import os
import sys
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from . import _frames, _labels
from ._cells import LISTS, channels_last, is_instance, is_path, is_sparse, picture_file, text

Data: TypeAlias = Any
"""A path, a pandas or Polars frame, a NumPy array, a SciPy sparse matrix, or a list of texts or pictures."""

_PICTURE_ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".heic", ".heif", ".hif")


@dataclass
class Source:
    kind: str
    contents: Any
    labels: tuple[str, Any] | None = None
    weights: Any = None
    groups: list[str] | None = None
    times: Any = None
    label_type: str | None = None


def sparse_parts(matrix: Any, dtype: type[np.floating[Any]]) -> tuple[Any, Any, Any, int]:
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    parts = [(rows.data, dtype), (rows.indices, np.int64), (rows.indptr, np.int64)]
    values, columns, starts = (np.require(part, kind, ["C", "A"]) for part, kind in parts)
    return values, columns, starts, rows.shape[1]


def _array(array: Any) -> tuple[Any, str, tuple[int, ...]]:
    if np.ma.isMaskedArray(array):
        array = np.ma.filled(array.astype(float), np.nan)
    array = np.ascontiguousarray(array)
    return array.reshape(-1).view(np.uint8), array.dtype.str, array.shape


def _frame(frame: pd.DataFrame) -> Source:
    return Source("columns", _frames.columns(frame))


def needs_range(picture: Any) -> bool:
    """Whether black and white show only in all such arrays together, since no picture file is like them."""
    array = channels_last(np.asarray(picture))
    return array.dtype.str[1:] not in ("u1", "u2", "b1") or (array.itemsize == 2 and array.shape[2:] == (3,))


def _list(items: list[Any], takes_pictures: bool) -> Source:
    first = next((item for item in items if item is not None), "")
    if _frames.is_record(first):
        return _frame(_frames.of_records(items))
    if isinstance(first, os.PathLike) and not os.fspath(first).lower().endswith(_PICTURE_ENDINGS):
        return Source("paths", items)
    is_file = isinstance(first, str) and first.lower().endswith(_PICTURE_ENDINGS) and os.path.isfile(first)
    is_picture = isinstance(first, bytes | os.PathLike) or is_instance(first, "PIL.Image", "Image")
    if not is_picture and not isinstance(first, str) and np.ndim(first) > 1 and needs_range(first):
        if any(np.shape(item) != np.shape(first) for item in items):
            kind = np.asarray(first).dtype
            raise ValueError(f"pictures of {kind} must all have one shape; otherwise give them as uint8")
        return rows(np.stack(items))
    if is_file or is_picture or takes_pictures or np.ndim(first) > 1:
        return Source("pictures", [b"" if item is None else picture_file(item) for item in items])
    if any(isinstance(item, str) for item in items) or not items:
        return Source("texts", list(map(text, items)))
    return rows(np.asarray(pd.DataFrame(items)))


def rows(data: Data, takes_pictures: bool = False) -> Source:
    if is_path(data):
        return Source("paths", [data])
    if isinstance(data, pd.DataFrame):
        return _frame(data)
    if is_sparse(data):
        return Source("sparse", sparse_parts(data, np.float64))
    if is_instance(data, "PIL.Image", "Image") or isinstance(data, bytes):
        return _list([data], takes_pictures)
    if is_instance(data, "polars", "LazyFrame"):
        data = data.collect()
    if is_instance(data, "polars", "DataFrame"):
        # Polars exports these two types in forms that Arrow does not have.
        polars = sys.modules["polars"]
        data = data.cast({polars.Null: polars.String, polars.Int128: polars.String})
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        return Source("arrow", data)
    if isinstance(data, dict):
        has_columns = all(isinstance(cell, (*LISTS, pd.Series, range)) for cell in data.values())
        return _frame(pd.DataFrame(data)) if has_columns else _list([data], takes_pictures)
    if isinstance(data, list | tuple):
        return _list(list(data), takes_pictures)
    if not hasattr(data, "__array__"):
        raise TypeError(f"cannot read a {type(data).__name__}; give a path, a frame, an array or a list")
    array = np.asanyarray(data)
    if array.dtype.names:
        return _frame(pd.DataFrame(array))
    if array.dtype.kind in "biuf":
        return Source("array", _array(array))
    if array.ndim == 2:
        return _frame(pd.DataFrame(array, columns=range(1, array.shape[1] + 1)).infer_objects())
    return _list(array.tolist(), takes_pictures)


def _given_labels(labels: Any) -> tuple[str, Any]:
    if isinstance(labels, pd.DataFrame) and labels.shape[1] > 1:
        if not labels.isin([0, 1]).all(axis=None):
            raise ValueError("several columns of labels must hold only 0 and 1; for one label per row, give one column")
        names = np.array([text(name) for name in labels.columns])
        return "several", [names[row].tolist() for row in labels.to_numpy(bool)]
    if is_sparse(labels) or len(getattr(labels, "shape", ())) == 2:
        matrix = labels.toarray() if is_sparse(labels) else np.asarray(labels)
        return ("matrix", _array(matrix)) if matrix.shape[1] > 1 else _given_labels(matrix[:, 0])
    items = _labels.plain(labels)
    if any(isinstance(item, LISTS) for item in items):
        return "several", [list(map(text, item)) if isinstance(item, LISTS) else [text(item)] for item in items]
    return "one", list(map(text, items))


def _check_order(data: Data, values: Any, what: str) -> None:
    """The same index in another order could be meant by position or by index."""
    indexes = [part.index for part in (data, values) if isinstance(part, pd.DataFrame | pd.Series)]
    if len(indexes) == 2 and not indexes[0].equals(indexes[1]) and set(indexes[0]) == set(indexes[1]):
        raise ValueError(
            f"the index of {what} has the rows of the data in another order; "
            "use .loc[data.index] to match them by index, or .to_numpy() to match them by position"
        )


def _times(times: Any) -> Any:
    moments = pd.Series(times if isinstance(times, pd.Series | pd.Index) else np.asarray(times))
    if moments.dtype.kind not in "iuf":
        moments = pd.to_datetime(moments, format="ISO8601", utc=True)
        moments = (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return np.ascontiguousarray(moments, float)


def _named_column(frame: pd.DataFrame, name: Any) -> Any:
    """In any letter case, as the compiled part finds it."""
    found = [own for own in frame.columns if text(own).strip().lower() == text(name).lower()]
    exact = [own for own in found if text(own) == text(name)]
    return next(iter(exact or found), None)


def source(data: Data, labels: Any, options: dict[str, Any], takes_pictures: bool = False) -> Source:
    """The rows with what is known of them. Weights, groups and times that are not names of columns leave `options`."""
    target = options.get("target")
    if isinstance(data, list | tuple) and data and _frames.is_record(data[0]):
        data = _frames.of_records(data)
    column = _named_column(data, target) if isinstance(data, pd.DataFrame) and target is not None else None
    if column is not None and data[column].ndim == 1 and _frames.holds_lists(data[column]):
        separator = options.setdefault("label_separator", "|")
        data = data.copy(deep=False)
        data[column] = [separator.join(map(text, cell)) if isinstance(cell, LISTS) else cell for cell in data[column]]
    are_files = target is not None and isinstance(data, list | tuple) and all(map(is_path, data))
    found = Source("paths", list(data)) if are_files else rows(data, takes_pictures)
    roles = ("weight", "group", "time")
    apart = {key: options.pop(key) for key in roles if not isinstance(options.get(key), str | int | None)}
    for what, values in (apart | {"the labels": labels}).items():
        _check_order(data, values, what)
    if found.kind == "paths" and (apart or not (labels is None or is_path(labels))):
        raise TypeError("data in a file takes its labels, weights and groups from its columns, or labels from a file")
    if found.kind != "paths" and is_path(labels):
        raise TypeError(f"labels must be one for each row; to name a column, pass target={labels!r}")
    if labels is not None and target is not None and found.kind != "paths":
        raise TypeError("give labels or target, not both")
    if is_path(labels):
        found.labels = ("file", labels)
    elif labels is not None:
        labels = labels if hasattr(labels, "__len__") or is_sparse(labels) else list(labels)
        found.labels = _given_labels(labels)
        found.label_type = _labels.type_of(labels) if found.labels[0] == "one" and not is_sparse(labels) else None
    elif column is not None:
        found.label_type = _labels.type_of(data[column])
    found.weights = np.ascontiguousarray(apart["weight"], float) if "weight" in apart else None
    found.groups = list(map(text, _labels.plain(apart["group"]))) if "group" in apart else None
    found.times = _times(apart["time"]) if "time" in apart else None
    return found
