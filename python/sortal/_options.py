"""Which keyword options each function takes. `docs/commands.md` describes them under the command's names."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, is_typeddict

import numpy as np
import pandas as pd

from . import _keywords as group
from ._cells import is_path, text
from ._values import names


class Reading(group.General, group.Format):
    pass


class Predicting(Reading, group.Naming):
    pass


class Explaining(Predicting, group.Explaining):
    pass


Listening = group.Address


class Serving(group.Address, group.Limits):
    pass


class Labelled(Reading, group.Target, group.Roles):
    """`weight`, `group` and `time` name a column, or have a value for each row."""


class Scoring(Labelled, group.Scoring):
    pass


class Stressing(Scoring, group.Ordeal):
    pass


class Deciding(group.Decisions, total=False):
    costs: Any
    """A CSV file, a frame with the true class in rows, `{truth: {decision: cost}}` or `{(truth, decision): cost}`."""


class Policy(Deciding, group.Revising):
    pass


class Embedding(Reading, group.Target, group.Features, group.Columns, group.Hardware):
    pass


class Auditing(Labelled, Deciding, group.Naming, group.Calibrating):
    pass


class Training(Labelled, Deciding, group.Order, group.Columns, group.Hardware, group.Training, total=False):
    test_sheet: str
    checkpoint: str | os.PathLike[str]


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    name: annotation.__metadata__[0]
    for kind in filter(is_typeddict, vars(group).values())
    for name, annotation in kind.__annotations__.items()
    if hasattr(annotation, "__metadata__")
}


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
    converters = _CONVERTERS | {
        "target": lambda value: ",".join(names(value)),
        "costs": lambda value: costs(value, classes),
    }
    return to_json({name: converters[name](value) if name in converters else value for name, value in options.items()})
