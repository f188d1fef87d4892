"""Labels are text inside Sortal. A model remembers the type that they had, and they come back in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ._cells import text
from ._frames import holds_lists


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


def restored(names: Sequence[str], kind: str, given: Any = None) -> pd.Index:
    """The classes of these names. Types that no model file knows, such as dates, are found among the `given` labels."""
    if kind == "boolean":
        return pd.Index([name.lower() in ("true", "1") for name in names])
    if kind != "text":
        return pd.Index(list(map(int, names))) if kind == "integer" else pd.Index(list(map(float, names)), kind)
    has_values = isinstance(given, pd.Series | np.ndarray) and given.ndim == 1 and not holds_lists(pd.Series(given))
    distinct = pd.Series(given).dropna().drop_duplicates() if has_values else []
    known = {text(label): label for label in distinct if not isinstance(label, str)}
    return pd.Index([known[name] for name in names] if known.keys() >= set(names) else names)


def column(labels: Sequence[str | None], names: Sequence[str], classes: pd.Index) -> Any:
    """A row that could not be read has no label, which takes pandas' own integers or booleans."""
    if classes.inferred_type == "string":
        return labels
    codes = pd.Index(names).get_indexer(labels)
    if (codes >= 0).all():
        return classes.take(codes).array
    return pd.array(classes.to_numpy() if classes.dtype.kind in "iub" else classes).take(codes, allow_fill=True)
