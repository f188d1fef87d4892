"""The columns of a pandas frame, in the types that the same frame has in a Parquet file."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ._cells import LISTS, is_instance, picture_file, text

Columns: TypeAlias = list[tuple[str, Any]]


def _first(column: pd.Series) -> Any:
    """The first filled cell of a column of Python objects."""
    return next(iter(column.dropna()), None) if column.dtype.kind == "O" else None


def holds_lists(column: pd.Series) -> bool:
    return isinstance(_first(column), LISTS)


def is_record(value: Any) -> bool:
    """A row whose cells have names: a dict, a named tuple, or a series."""
    return (
        isinstance(value, dict)
        or hasattr(value, "_asdict")
        or (isinstance(value, pd.Series) and value.index.dtype.kind == "O")
    )


def _fields(record: Any) -> dict[Any, Any]:
    return dict(record._asdict() if hasattr(record, "_asdict") else record) if is_record(record) else {}


def of_records(records: Iterable[Any]) -> pd.DataFrame:
    """Of Python's own objects, since pandas would make floats of long whole numbers beside a missing one."""
    return pd.DataFrame([_fields(record) for record in records], dtype=object)


def _picture_cell(cell: Any) -> tuple[bytes | None, str | None]:
    if isinstance(cell, dict):
        return cell["bytes"], cell["path"]
    return None if pd.isna(cell) is True else picture_file(cell), None


def _categories(name: str, column: pd.Series) -> Columns:
    """Ordered numbers stay numbers, as dates and booleans stay what they are."""
    names = column.cat.categories
    if names.dtype.kind in "bmM" or (column.cat.ordered and names.dtype.kind in "iuf"):
        return _columns(name, column.astype(object).infer_objects())
    return [(name, (np.ascontiguousarray(column.cat.codes, np.int64), list(map(text, names.to_numpy()))))]


def _columns(name: str, column: pd.Series) -> Columns:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _categories(name, column)
    if column.dtype == object and pd.api.types.infer_dtype(column) in ("floating", "mixed-integer-float"):
        column = column.where(column.notna(), np.nan).astype(float)
    if column.dtype.kind == "m":
        return [(name, (np.ascontiguousarray(column.dt.total_seconds().to_numpy(float, na_value=np.nan)),))]
    if column.dtype.kind in "iu" and not column.hasnans and (column.empty or column.max() < 2**63):
        return [(name, np.ascontiguousarray(column, np.int64))]
    if column.dtype.kind == "f":
        return [(name, np.ascontiguousarray(column.to_numpy(float, na_value=np.nan)))]
    first = _first(column)
    is_file = isinstance(first, bytes) and min(first[:64], default=9) < 9
    if (
        is_file
        or is_instance(first, "PIL.Image", "Image")
        or (isinstance(first, dict) and first.keys() == {"bytes", "path"})
    ):
        return [(name, list(map(_picture_cell, column)))]
    if isinstance(first, dict):
        inner = of_records(column)
        return [part for key, own in inner.items() for part in _columns(f"{name}.{text(key)}", own)]
    if isinstance(first, LISTS) and all(np.asarray(cell).dtype.kind in "iuf" for cell in column.dropna()[:100]):
        items = pd.DataFrame([cell if isinstance(cell, LISTS) else [] for cell in column], dtype=float)
        if items.shape[1]:
            return [part for place in items for part in _columns(f"{name}.{place + 1}", items[place])]
    return [(name, list(map(text, column.to_numpy(object))))]


def columns(frame: pd.DataFrame) -> tuple[Columns, list[str]]:
    """Also the names of those that are its index, which is no feature but may be a time, a group or an id."""
    if frame.shape[1] == 0:
        raise ValueError("the table has no columns")
    levels = [name for name in dict.fromkeys(frame.index.names) if name is not None and name not in frame.columns]
    index = [(name, pd.Series(frame.index.get_level_values(name))) for name in levels]
    found = [part for name, column in [*frame.items(), *index] for part in _columns(text(name), column)]
    return found, list(map(text, levels))
