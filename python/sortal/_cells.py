"""Single values that a caller holds: what they are, and their text or their picture."""

import io
import os
import sys
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

LISTS = (list, tuple, set, frozenset, np.ndarray)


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
    if isinstance(value, LISTS):
        return " ".join(map(text, value))
    if pd.isna(value) is True:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, timedelta):
        return str(pd.Timedelta(value))
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def channels_last(array: Any) -> Any:
    """PyTorch puts a picture's channels first."""
    is_first = array.ndim == 3 and array.shape[0] in (1, 3) and array.shape[2] not in (1, 3, 4)
    return np.moveaxis(array, 0, 2) if is_first else array


def picture_file(picture: Any) -> Any:
    """A path, or the bytes of a file, so that every picture goes through the one decoder."""
    if is_path(picture) or isinstance(picture, bytes):
        return picture
    from PIL import Image, ImageOps

    if not isinstance(picture, Image.Image):
        picture = channels_last(np.asarray(picture))
        picture = Image.fromarray(picture[..., 0] if picture.shape[2:] == (1,) else picture)
    # A picture that has been opened and not yet loaded is still just its file.
    if getattr(picture, "tile", None) and getattr(picture, "filename", "") and picture.tell() == 0:
        with open(picture.filename, "rb") as file:
            return file.read()
    picture, saved = ImageOps.exif_transpose(picture), io.BytesIO()
    # PNG holds neither fractions nor negative values.
    if picture.mode == "F" or (picture.mode == "I" and not all(0 <= end < 2**16 for end in picture.getextrema())):
        picture.save(saved, "TIFF")
        return saved.getvalue()
    if picture.mode == "I":
        picture = picture.convert("I;16")
    elif picture.mode not in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B"):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.save(saved, "PNG", compress_level=1)
    return saved.getvalue()
