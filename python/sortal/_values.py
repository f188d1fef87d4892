"""The types of keyword options that need converting. Each is annotated with its conversion to JSON's types."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np

from ._cells import text


def names(value: Any) -> list[str]:
    return value.split(",") if isinstance(value, str) else [text(name) for name in np.atleast_1d(value)]


def shares(value: Any) -> list[tuple[str, float]]:
    return [(text(name), share) for name, share in dict(value).items()]


Name = Annotated[Any, text]
"""A column or a class, which need not be called by a string."""
Names = Annotated[str | Sequence[str], names]
Numbers = Annotated[float | Sequence[float], np.atleast_1d]
Settings = Mapping[str, Any]
Shares = Annotated[Mapping[Any, float], shares]
