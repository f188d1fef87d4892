"""Whatever a caller holds, in the few shapes that the compiled part takes."""

import io
import os
import sys
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Data: TypeAlias = Any
"""A path, a pandas or Polars frame, a NumPy array, a SciPy sparse matrix, or a list of texts or pictures."""

_LISTS = (list, tuple, set, frozenset, np.ndarray)
_PICTURE_ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff")


@dataclass
class Source:
    kind: str
    contents: Any
    labels: tuple[str, Any] | None = None
    weights: Any = None
    groups: list[str] | None = None


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_instance(value: object, module: str, name: str) -> bool:
    """Whether a value is of an optional package's class, without importing that package."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_sparse(value: object) -> bool:
    return is_instance(value, "scipy.sparse", "sparray") or is_instance(value, "scipy.sparse", "spmatrix")


def text(value: Any) -> str:
    """A cell or a label as text. A gap is empty, and 1.0 is "1"."""
    if isinstance(value, str):
        return str(value) if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, _LISTS):
        return " ".join(map(text, value))
    if pd.isna(value) is True:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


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


def _holds_lists(column: pd.Series) -> bool:
    return column.dtype.kind == "O" and isinstance(next(iter(column.dropna()), None), _LISTS)


def _columns(name: str, column: pd.Series) -> list[tuple[str, Any]]:
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind in "iu" and not column.hasnans and (column.empty or column.max() < 2**63):
        return [(name, np.ascontiguousarray(column, np.int64))]
    if column.dtype.kind == "f":
        return [(name, np.ascontiguousarray(column.to_numpy(float, na_value=np.nan)))]
    if _holds_lists(column) and all(np.asarray(cell).dtype.kind in "iuf" for cell in column.dropna()[:100]):
        items = pd.DataFrame([cell if isinstance(cell, _LISTS) else [] for cell in column], dtype=float)
        return [part for place in items for part in _columns(f"{name}.{place + 1}", items[place])]
    return [(name, list(map(text, column.to_numpy(object))))]


def _frame(frame: pd.DataFrame) -> Source:
    if frame.shape[1] == 0:
        raise ValueError("the table has no columns")
    return Source("columns", [part for name, column in frame.items() for part in _columns(text(name), column)])


def _picture(picture: Any) -> Any:
    """A path, or the bytes of a file, so that every picture goes through the one decoder."""
    if is_path(picture) or isinstance(picture, bytes):
        return picture
    from PIL import Image, ImageOps

    if isinstance(picture, np.ndarray):
        picture = Image.fromarray(picture[..., 0] if picture.shape[2:] == (1,) else picture)
    # A picture that has been opened and not yet loaded is still just its file.
    if getattr(picture, "tile", None) and getattr(picture, "filename", "") and picture.tell() == 0:
        with open(picture.filename, "rb") as file:
            return file.read()
    picture, saved = ImageOps.exif_transpose(picture), io.BytesIO()
    if picture.mode == "I":
        picture = picture.convert("I;16")
    elif picture.mode not in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B"):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.save(saved, "PNG", compress_level=1)
    return saved.getvalue()


def _list(items: list[Any], takes_pictures: bool) -> Source:
    first = next((item for item in items if item is not None), "")
    if isinstance(first, dict):
        return _frame(pd.json_normalize(items))
    if isinstance(first, os.PathLike) and not os.fspath(first).lower().endswith(_PICTURE_ENDINGS):
        return Source("paths", items)
    is_file = isinstance(first, str) and first.lower().endswith(_PICTURE_ENDINGS) and os.path.isfile(first)
    is_picture = isinstance(first, bytes | os.PathLike) or is_instance(first, "PIL.Image", "Image")
    if isinstance(first, np.ndarray) and first.ndim > 1 and first.dtype.str[1:] not in ("u1", "u2", "b1"):
        # What is black and white in such arrays shows only in all of them together.
        if any(np.shape(item) != first.shape for item in items):
            raise ValueError(f"pictures of {first.dtype} must all have one shape; otherwise give them as uint8")
        return rows(np.stack(items))
    if is_file or is_picture or takes_pictures or np.ndim(first) > 1:
        return Source("pictures", [b"" if item is None else _picture(item) for item in items])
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
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        return Source("arrow", data)
    if isinstance(data, dict):
        has_columns = all(isinstance(cell, (*_LISTS, pd.Series, range)) for cell in data.values())
        return _frame(pd.DataFrame(data) if has_columns else pd.json_normalize(data))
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


def _labels(labels: Any) -> tuple[str, Any]:
    if isinstance(labels, pd.DataFrame) and labels.shape[1] > 1:
        if not labels.isin([0, 1]).all(axis=None):
            raise ValueError("several columns of labels must hold only 0 and 1; for one label per row, give one column")
        names = np.array([text(name) for name in labels.columns])
        return "several", [names[row].tolist() for row in labels.to_numpy(bool)]
    if is_sparse(labels) or len(getattr(labels, "shape", ())) == 2:
        matrix = labels.toarray() if is_sparse(labels) else np.asarray(labels)
        return ("matrix", _array(matrix)) if matrix.shape[1] > 1 else _labels(matrix[:, 0])
    items = labels.to_list() if hasattr(labels, "to_list") else list(labels)
    if any(isinstance(item, _LISTS) for item in items):
        return "several", [list(map(text, item)) if isinstance(item, _LISTS) else [text(item)] for item in items]
    return "one", list(map(text, items))


def _check_order(data: Data, values: Any, what: str) -> None:
    """The same index in another order could be meant by position or by index."""
    indexes = [part.index for part in (data, values) if isinstance(part, pd.DataFrame | pd.Series)]
    if len(indexes) == 2 and not indexes[0].equals(indexes[1]) and set(indexes[0]) == set(indexes[1]):
        raise ValueError(
            f"the index of {what} has the rows of the data in another order; "
            "use .loc[data.index] to match them by index, or .to_numpy() to match them by position"
        )


def declared_categories(data: Data) -> list[str]:
    """The columns whose type says that they are categories, although they look like numbers."""

    def is_coded(kind: Any) -> bool:
        is_unordered = (
            isinstance(kind, pd.CategoricalDtype) and not kind.ordered and kind.categories.dtype.kind not in "mM"
        )
        return is_unordered and bool(pd.to_numeric(kind.categories.astype(str), "coerce").notna().all())

    return (
        [text(name) for name, kind in data.dtypes.items() if is_coded(kind)] if isinstance(data, pd.DataFrame) else []
    )


def source(data: Data, labels: Any, options: dict[str, Any], takes_pictures: bool = False) -> Source:
    """The rows with what is known of them. Weights and groups that are not names of columns leave `options`."""
    target = options.get("target")
    if isinstance(data, pd.DataFrame) and isinstance(target, str) and target in data and _holds_lists(data[target]):
        separator = options.setdefault("label_separator", "|")
        joined = [separator.join(map(text, cell)) if isinstance(cell, _LISTS) else cell for cell in data[target]]
        data = data.assign(**{target: joined})
    found = rows(data, takes_pictures)
    apart = {key: options.pop(key) for key in ("weight", "group") if not isinstance(options.get(key), str | int | None)}
    for what, values in (apart | {"the labels": labels}).items():
        _check_order(data, values, what)
    if found.kind == "paths" and (apart or not (labels is None or is_path(labels))):
        raise TypeError("data in a file takes its labels, weights and groups from its columns, or labels from a file")
    if found.kind != "paths" and is_path(labels):
        raise TypeError(f"labels must be one for each row; to name a column, pass target={labels!r}")
    if labels is not None and target is not None:
        raise TypeError("give labels or target, not both")
    found.labels = None if labels is None else ("file", labels) if is_path(labels) else _labels(labels)
    found.weights = np.ascontiguousarray(apart["weight"], float) if "weight" in apart else None
    found.groups = list(map(text, apart["group"])) if "group" in apart else None
    return found
