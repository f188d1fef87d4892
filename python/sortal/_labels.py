"""Labels are text inside Sortal. A model remembers the type that they had, and they come back in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

_NULLABLE = {"boolean": "boolean", "integer": "Int64"}


def type_of(labels: Any) -> str | None:
    """None for text, and for anything that only text can hold."""
    if getattr(labels, "ndim", 1) == 2:
        return type_of(np.asarray(labels)[:, 0]) if labels.shape[1] == 1 else None
    if isinstance(getattr(labels, "dtype", None), pd.CategoricalDtype):
        labels = labels.dtype.categories
    if str(getattr(labels, "dtype", "")).lower() in ("float32", "float[pyarrow]"):
        return "float32"
    is_typed = isinstance(labels, pd.Series | pd.Index | np.ndarray)
    kind = pd.api.types.infer_dtype(labels if is_typed else plain(labels))
    return {"boolean": kind, "integer": kind, "floating": "float64", "mixed-integer-float": "float64"}.get(kind)


def plain(labels: Any) -> list[Any]:
    """Python's own values, out of a series, an array or a tensor."""
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(labels, method):
            return list(getattr(labels, method)())
    return list(labels)


def values(names: Sequence[str], kind: str) -> list[Any]:
    if kind == "boolean":
        return [name.lower() in ("true", "1") for name in names]
    return list(map({"text": str, "integer": int}.get(kind, float), names))


def column(names: Sequence[str | None], classes: Sequence[str], kind: str) -> Any:
    """A row that could not be read has no label, which takes pandas' own integers or booleans."""
    if kind == "text":
        return names
    codes = pd.Index(classes).get_indexer(names)
    typed = np.array(values(classes, kind), kind if kind.startswith("float") else None)
    return (
        typed[codes] if (codes >= 0).all() else pd.array(typed, _NULLABLE.get(kind, kind)).take(codes, allow_fill=True)
    )
