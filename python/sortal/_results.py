"""Figures and predictions, as objects that show well in a terminal and in a notebook."""

import html
import json
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import pandas as pd

from . import _labels, _native


class Notice(UserWarning):
    """Something to know about the data or the result, which did not stop the job."""

    kind = ""
    """A stable word for programs, such as `duplicates`."""


def warn(notices: Iterable[tuple[str, str]]) -> None:
    """Warns of each, at the line of the caller's own code."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("sortal."):
        level, frame = level + 1, frame.f_back
    for kind, message in notices:
        notice = Notice(_printable(message))
        notice.kind = kind
        warnings.warn(notice, stacklevel=level)


def _printable(text: str) -> str:
    return "".join(sign if sign.isprintable() else repr(sign)[1:-1] for sign in text)


def facts_text(facts: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"{topic:10}{_printable(text)}" for topic, text in facts)


def facts_html(facts: Iterable[tuple[str, str]]) -> str:
    row = '<tr><th style="text-align:left">{}</th><td style="text-align:left">{}</td></tr>'
    rows = "".join(row.format(html.escape(topic), html.escape(text)) for topic, text in facts)
    # These classes keep a notebook from reading dollar signs as formulas.
    return f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'


def prediction_frame(columns: dict[str, Any], classes: Sequence[str], typed: pd.Index) -> pd.DataFrame:
    warn(columns.pop("notices"))
    if problems := columns.pop("problems"):
        more = f" ({len(problems) - 5} more)" if len(problems) > 5 else ""
        warn([("unreadable", f"Some inputs could not be read: {'. '.join(problems[:5])}{more}.")])
    columns["label"] = _labels.column(columns["label"], classes, typed)
    probabilities, sets = columns.pop("probabilities"), columns.pop("set", None)
    frame = pd.DataFrame(columns | {f"p_{name}": values for name, values in zip(classes, probabilities.T, strict=True)})
    return frame if sets is None else frame.assign(set=sets)


class Estimate(float):
    """A figure with its 95% interval. It compares and computes as its value, which is NaN where it is not defined."""

    low: float
    high: float

    def __new__(cls, value: float, low: float, high: float) -> Self:
        self = super().__new__(cls, value)
        self.low, self.high = low, high
        return self

    @property
    def value(self) -> float:
        return float(self)

    def __iter__(self) -> Iterator[float]:
        return iter((self.value, self.low, self.high))

    def __reduce__(self) -> tuple[Any, ...]:
        return Estimate, tuple(self)

    def __repr__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def _estimate(figure: Mapping[str, float | None]) -> Estimate:
    parts = (figure[part] for part in ("value", "low", "high"))
    return Estimate(*(float("nan") if part is None else part for part in parts))


class _Document(Mapping[str, Any]):
    """A result that is also the mapping which the command prints with `--json`."""

    _document: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self._document[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._document)

    def __len__(self) -> int:
        return len(self._document)

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return dict(self._document)


class Evaluation(_Document):
    """How good a model is. Each metric is an attribute, as in `evaluation.accuracy.value`."""

    def __init__(self, outcome: _native.Outcome, classes: pd.Index | str) -> None:
        """`classes` are in their own type, or name that type."""
        shown = json.loads(outcome.to_json())
        self._outcome: _native.Outcome | None = outcome
        self._document, self._sentences = shown["document"], shown["sentences"]
        self._classes = _labels.restored(self["classes"], classes) if isinstance(classes, str) else classes
        names = {"value": "Model", "range": "Likely range", "baseline": "Guessing"}
        self._figures = (
            pd.DataFrame(shown["figures"]).set_index("name")[list(names)].rename(columns=names).rename_axis(None)
        )
        if shown["recalibrated"]:
            self._figures = self._figures.rename(columns={"Model": "As given"})
            self._figures.insert(2, "Recalibrated", [figure["value"] for figure in shown["recalibrated"]])

    def __getattr__(self, name: str) -> Estimate:
        if name.startswith("_") or name not in self["metrics"]:
            raise AttributeError(f"there is no metric {name!r}")
        return _estimate(self["metrics"][name])

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_outcome": None}

    @property
    def metrics(self) -> dict[str, Estimate]:
        """Every metric by name."""
        return {name: _estimate(figure) for name, figure in self["metrics"].items() if figure}

    @property
    def robustness(self) -> dict[str, float] | None:
        """After adversarial training, the accuracy with and without the attack."""
        return self.get("robustness")

    @property
    def per_class(self) -> pd.DataFrame:
        """Precision, recall, specificity, F1 and support of each class."""
        values = {
            label: {name: figure if name == "support" else _estimate(figure).value for name, figure in figures.items()}
            for label, figures in self["per_class"].items()
        }
        return pd.DataFrame.from_dict(values, "index").rename(dict(zip(self["classes"], self._classes, strict=True)))

    @property
    def confusion(self) -> pd.DataFrame:
        """Rows by true class and decision; with several labels, the four counts of each."""
        counts, classes = self["confusion"], self._classes
        if isinstance(counts[0][0], list):
            return pd.DataFrame([no + yes for no, yes in counts], classes, ["tn", "fp", "fn", "tp"])
        return pd.DataFrame(counts, pd.Index(classes, name="truth"), pd.Index(classes, name="decision"))

    def report(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Writes the HTML report to `path`; without one, returns it."""
        if self._outcome is None:
            raise ValueError("a pickled evaluation has only its figures; evaluate again for a report")
        return self._outcome.page().write(path)

    def _facts(self) -> list[tuple[str, str]]:
        watch = [("" if place else "Watch", notice["message"]) for place, notice in enumerate(self["notices"])]
        return [("Result", " ".join(self._sentences)), *watch]

    def __repr__(self) -> str:
        return f"{facts_text(self._facts())}\n\n{self._figures.to_string()}"

    def _repr_html_(self) -> str:
        return facts_html(self._facts()) + str(self._figures.to_html())


class Audit(Evaluation):
    """The figures of another tool's scores as given, and after calibration."""

    def __init__(self, outcome: _native.Outcome, label_type: str) -> None:
        super().__init__(outcome, label_type)
        self.predictions = prediction_frame(outcome.predictions(), self["classes"], self._classes)
        """Each labelled row's recalibrated prediction."""

    @property
    def recalibrated(self) -> dict[str, Estimate]:
        """Every metric after a calibration that never saw the row it is applied to."""
        return {name: _estimate(figure) for name, figure in self["recalibrated"].items() if figure}


class _Reported:
    """A result in sentences, with a page."""

    def __init__(self, document: str, facts: list[tuple[str, str]], page: _native.Page) -> None:
        self._document, self._facts, self._page = json.loads(document), facts, page

    def report(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Writes the HTML page to `path`; without one, returns it."""
        return self._page.write(path)

    def __repr__(self) -> str:
        return facts_text(self._facts)

    def _repr_html_(self) -> str:
        return facts_html(self._facts)


class Explanations(_Reported, Sequence[Any]):
    """For each input, the dict that `sortal explain --json` prints. It displays the first five."""

    def __getitem__(self, index: int | slice) -> Any:
        return self._document[index]

    def __len__(self) -> int:
        return len(self._document)

    @property
    def contributions(self) -> pd.DataFrame:
        """One row for each input and each of its cells or words."""
        return pd.DataFrame(
            {"id": row["id"]} | {key: reason[key] for key in ["class", "against", "method"]} | part
            for row in self
            for reason in row["reasons"]
            for part in reason["contributions"]
        )


class Shift(_Reported, _Document):
    """Whether new data has moved from the training data, and how."""

    def __init__(self, document: str, facts: list[tuple[str, str]], page: _native.Page) -> None:
        super().__init__(document, facts, page)
        self.shifted: bool = self["shifted"]
        self.covariate: dict[str, Any] = self["covariate"]
        self.label: dict[str, Any] = self["label"]
        self.concept: dict[str, Any] | None = self["concept"]
        self.estimated_accuracy = self["estimated_accuracy"] and _estimate(self["estimated_accuracy"])

    def __bool__(self) -> bool:
        return self.shifted


class Stress(_Reported, _Document):
    """How a model holds up when its inputs are damaged or tampered with."""

    def __init__(self, document: str, facts: list[tuple[str, str]], page: _native.Page) -> None:
        super().__init__(document, facts, page)
        self.clean: dict[str, float] = self["clean"]
        self.tests = pd.DataFrame(self["tests"])
        """One row for each test and strength."""
        self.not_run: dict[str, str] = {attack["name"]: attack["reason"] for attack in self["not_run"]}
