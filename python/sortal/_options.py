"""The keyword options. Each is the command's option of that name, which `docs/commands.md` describes."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, Literal, TypedDict

import numpy as np
import pandas as pd

from ._inputs import is_path, text


class General(TypedDict, total=False):
    seed: int
    threads: int | None
    quiet: bool
    no_cache: bool


class Reading(General, total=False):
    no_header: bool
    decimal: Literal["point", "comma"]
    dates: Literal["day-first", "month-first", "year-first"]
    encoding: str
    sheet: str


class Predicting(Reading, total=False):
    id: str | None


class Explaining(Predicting, total=False):
    limit: int


class Listening(TypedDict, total=False):
    port: int
    host: str
    allow_host: str | Sequence[str]


class Serving(Listening, total=False):
    max_body: int
    max_queue: int


class Labelled(Reading, total=False):
    target: str | Sequence[str]
    label_separator: str
    weight: Any
    """A column's name, or one weight for each row."""
    group: Any
    """A column's name, or one group for each row."""


class Scoring(Labelled, total=False):
    unseen: bool


class Stressing(Scoring, total=False):
    only: str | Sequence[str]
    epsilon: float | Sequence[float]
    norm: Literal["linf", "l2"]
    limit: int


class Featured(TypedDict, total=False):
    features: str | Sequence[str]
    ignore: str | Sequence[str]
    keep: str | Sequence[str]
    categories: str | Sequence[str]
    device: Literal["cpu", "gpu"]


class Deciding(TypedDict, total=False):
    costs: Any
    """A CSV file, a frame with the true class in rows, `{truth: {decision: cost}}` or `{(truth, decision): cost}`."""
    abstain_cost: float
    max_error: float
    positive: Any
    threshold: float
    min_recall: float
    min_precision: float
    coverage: float
    priors: Mapping[Any, float]


class Policy(Deciding, total=False):
    unfamiliar_rate: float
    reset: bool


class Embedding(Reading, Featured, total=False):
    target: str


class Auditing(Labelled, Deciding, total=False):
    id: str
    calibration: str


class Training(Labelled, Featured, Deciding, total=False):
    test_size: float
    test_sheet: str
    no_examples: bool
    model: str
    set: Mapping[str, Any]
    multiclass: Literal["native", "ovr", "ovo"]
    class_weight: Literal["balanced"]
    loss: Literal["focal"]
    pca: int
    whiten: bool
    lda: int
    time_limit: float
    augment: str | Sequence[str]
    epochs: int
    adversarial: float
    checkpoint: str | os.PathLike[str]
    calibration: str
    unfamiliar_rate: float


def checked(options: Mapping[str, Any], kind: Any) -> dict[str, Any]:
    """A copy without the options that are None. One that `kind` lacks is an error."""
    for name in options.keys() - kind.__annotations__.keys():
        close = get_close_matches(name, kind.__annotations__, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"the options are {', '.join(kind.__annotations__)}"
        raise TypeError(f"there is no option {name!r}; {hint}")
    return {name: value for name, value in options.items() if value is not None}


def costs(given: Any, classes: Sequence[str] | None = None) -> Any:
    """A right decision costs 0 unless it is given. A bare matrix needs the `classes` in its order."""
    if is_path(given):
        return given
    if isinstance(given, pd.DataFrame):
        given = given.to_dict("index")
    if not isinstance(given, Mapping):
        if classes is None:
            raise TypeError("costs need the names of their classes: give a frame, a dict or a CSV file")
        return {"classes": list(classes), "values": np.asarray(given, float).tolist()}
    if all(isinstance(row, Mapping) for row in given.values()):
        given = {(truth, decision): cost for truth, row in given.items() for decision, cost in row.items()}
    cells = {(text(truth), text(decision)): float(cost) for (truth, decision), cost in given.items()}
    names = sorted({name for pair in cells for name in pair})
    values = [[cells.get((truth, name), 0 if truth == name else np.nan) for name in names] for truth in names]
    for truth, decision in np.argwhere(~np.isfinite(values)):
        raise ValueError(f"there is no cost for deciding {names[decision]!r} when the truth is {names[truth]!r}")
    return {"classes": names, "values": values}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    # JSON has no infinity.
    if isinstance(value, float) and np.isinf(value):
        return float(np.sign(value)) * 1e300
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def to_json(value: Any) -> str:
    return json.dumps(_plain(value), allow_nan=False)


def encoded(options: Mapping[str, Any], classes: Sequence[str] | None = None) -> str:
    def names(value: Any) -> list[str]:
        return value.split(",") if isinstance(value, str) else [text(name) for name in np.atleast_1d(value)]

    converters: dict[str, Callable[[Any], Any]] = {
        "features": names,
        "augment": names,
        "only": names,
        "epsilon": np.atleast_1d,
        "ignore": names,
        "keep": names,
        "target": lambda value: ",".join(names(value)),
        "categories": names,
        "positive": text,
        "weight": text,
        "group": text,
        "id": text,
        "costs": lambda value: costs(value, classes),
        "priors": lambda shares: [(text(name), share) for name, share in dict(shares).items()],
    }
    return to_json({name: converters[name](value) if name in converters else value for name, value in options.items()})
