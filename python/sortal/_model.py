"""The whole job: each function and method does what the command of its name does."""

import json
import os
from contextlib import suppress
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import _labels, _native
from . import _options as takes
from ._inputs import Data, Source, rows, source
from ._options import checked, encoded
from ._results import Audit, Evaluation, Explanations, Shift, Stress, facts_html, facts_text, prediction_frame, warn


class Model:
    """A trained model, from `train` or `load`. It never changes, and can be pickled."""

    def __init__(
        self, native: _native.Model, outcome: _native.Outcome | None = None, classes: pd.Index | None = None
    ) -> None:
        self._native, outcome = native, outcome or native.stored_outcome()
        self._classes = _labels.restored(native.classes(), native.label_type()) if classes is None else classes
        self._doubted_index: pd.Index | None = None
        self.classes = self._classes.to_list()
        """The labels, in the order of the probabilities."""
        self.evaluation = Evaluation(outcome, self._classes) if outcome else None
        """Its figures on rows that it never saw; None once its decision rules have been changed."""
        self.policy_change: dict[str, Any] | None = None
        """For a model from `with_policy`, the effect on held-out rows: `before` and `after`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._native, None, self._classes), {"_doubted_index": self._doubted_index}

    def _know_rows(self, data: Data) -> None:
        """Keeps the index of the doubtful rows of the data that it was checked on, which no model file holds."""
        positions = [suspect["position"] for suspect in self.inspect(details=False)["suspects"]]
        has_index = isinstance(data, pd.DataFrame | pd.Series)
        self._doubted_index = data.index[positions] if has_index else pd.Index(positions, int)

    @property
    def doubtful_labels(self) -> pd.DataFrame:
        """Up to 100 training rows whose label may be wrong, the least believable first.

        The columns are `label`, `suggested`, and the `probability` of the label. The index is that of the training
        data in memory, or else each row's place in its file.
        """
        rows = pd.DataFrame(
            self.inspect(details=False)["suspects"], columns=["place", "label", "suggested", "probability"]
        )
        for name in ("label", "suggested"):
            rows[name] = _labels.column(rows[name].to_list(), self._native.classes(), self._classes)
        rows = rows.set_index("place")
        return rows if self._doubted_index is None else rows.set_axis(self._doubted_index)

    @property
    def importances(self) -> pd.DataFrame:
        """By column, the greatest first: how far shuffling it moves the probabilities, and its `share` of all."""
        described = self.inspect(details=False)
        moves = dict(described["importances"] or (described["insight"] or {}).get("reliance", []))
        columns = self._native.columns()
        if len(columns) > 1 and not moves:
            raise AttributeError("importances are measured for up to 1,000 columns")
        importance = pd.Series(moves or dict.fromkeys(columns, np.nan), dtype=float).rename_axis("column")
        share = importance / (importance.sum() or 1) if moves else importance.fillna(1)
        return pd.DataFrame({"importance": importance, "share": share})

    def _as_table(self, data: Data) -> Data:
        """A series is one row, unless it can be the model's only column."""
        if not isinstance(data, pd.Series) or self._native.takes_pictures():
            return data
        first, *others = self._native.columns()
        is_row = data.index.dtype.kind == "O" and first in data.index
        return pd.DataFrame([data]).infer_objects() if is_row or others else data

    def _by_position(self, data: Data) -> Data:
        """pandas numbers nameless columns from 0, and Sortal from 1."""
        if isinstance(data, np.ndarray) and data.ndim == 2 and "0" in self._native.columns():
            return pd.DataFrame(data)
        is_nameless = isinstance(data, pd.DataFrame) and data.columns.equals(pd.RangeIndex(data.shape[1]))
        return data.to_numpy() if is_nameless and self._native.is_headerless() else data

    def _source(self, data: Data, labels: Any, options: dict[str, Any]) -> Source:
        data = self._by_position(self._as_table(data))
        if labels is None and isinstance(data, pd.DataFrame) and "target" not in options:
            targets = self.inspect(details=False)["targets"]
            options |= {"target": targets[0]} if len(targets) == 1 and targets[0] in data else {}
        return source(data, labels, options, self._native.takes_pictures())

    def predict(self, data: Data, **options: Unpack[takes.Predicting]) -> pd.DataFrame:
        """One row for each input, in order: id, label, confidence, status, novelty and `p_<class>`.

        Labels have the type that they had in training. A pandas frame or series keeps its index. One row may be a
        series or a dict.
        """
        data = self._as_table(data)
        inputs = rows(self._by_position(data), self._native.takes_pictures())
        columns, notices = self._native.predict(inputs, encoded(checked(options, takes.Predicting)))
        warn(notices)
        frame = prediction_frame(columns, self._native.classes(), self._classes)
        return frame.set_axis(data.index) if isinstance(data, pd.DataFrame | pd.Series) else frame

    def evaluate(self, data: Data, labels: Any = None, **options: Unpack[takes.Scoring]) -> Evaluation:
        """Scores the model on labelled data."""
        given = checked(options, takes.Scoring)
        outcome = self._native.evaluate(self._source(data, labels, given), encoded(given))
        warn(outcome.notices())
        return Evaluation(outcome, self._classes)

    def shift(self, data: Data, labels: Any = None, **options: Unpack[takes.Labelled]) -> Shift:
        """Says whether and how new data has moved from the training data. Labels are optional."""
        given = checked(options, takes.Labelled)
        if "weight" in given:
            raise TypeError("shift counts rows, and does not weigh them; leave out weight")
        document, facts, page, notices = self._native.shift(self._source(data, labels, given), encoded(given))
        warn(notices)
        return Shift(document, facts, page)

    def stress(self, data: Data, labels: Any = None, **options: Unpack[takes.Stressing]) -> Stress:
        """Scores the model on damaged and on attacked copies of labelled data."""
        given = checked(options, takes.Stressing)
        document, facts, page, notices = self._native.stress(self._source(data, labels, given), encoded(given))
        warn(notices)
        return Stress(document, facts, page)

    def explain(
        self, data: Data, *, training: Data = None, training_labels: Any = None, **options: Unpack[takes.Explaining]
    ) -> Explanations:
        """Says why each input gets its label. With the `training` data, its page shows the nearest examples."""
        inputs = rows(self._by_position(self._as_table(data)), self._native.takes_pictures())
        examples = None if training is None else self._source(training, training_labels, {})
        document, facts, page, notices = self._native.explain(
            inputs, examples, encoded(checked(options, takes.Explaining))
        )
        warn(notices)
        return Explanations(document, facts, page)

    def serve(self, **options: Unpack[takes.Serving]) -> None:
        """Answers predictions over HTTP, with a page to try the model on, until Ctrl-C."""
        _serve(self._native, checked(options, takes.Serving))

    def with_policy(self, **options: Unpack[takes.Policy]) -> "Model":
        """The same model under other decision rules. Those not given are kept, unless `reset` is set."""
        native, change, notices = self._native.with_policy(
            encoded(checked(options, takes.Policy), self._native.classes())
        )
        warn(notices)
        model = Model(native, None, self._classes)
        model.policy_change, model._doubted_index = json.loads(change), self._doubted_index
        return model

    def inspect(self, details: bool = True) -> dict[str, Any]:
        """What the model is, and what it holds of its training data. `details` adds its coefficients and the like."""
        return dict(json.loads(self._native.describe(details)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file, whole or not at all."""
        self._native.save(path)

    def report(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Writes the HTML report of its training to `path`; without one, returns it."""
        if self.evaluation is None:
            raise ValueError("this model has no figures under its decision rules; use evaluate(data).report(path)")
        return self.evaluation.report(path)

    def __repr__(self) -> str:
        return facts_text(self._native.facts()) + (f"\n{self.evaluation!r}" if self.evaluation else "")

    def _repr_html_(self) -> str:
        return facts_html(self._native.facts()) + (self.evaluation._repr_html_() if self.evaluation else "")


def train(
    data: Data,
    labels: Any = None,
    *,
    test: Data = None,
    test_labels: Any = None,
    validation: Data = None,
    validation_labels: Any = None,
    **options: Unpack[takes.Training],
) -> Model:
    """Fits, calibrates and tests a model. No file of it is written until `save` or `report`.

    A table names its labels with `target=`, a folder by its subfolders; anything else comes with `labels`.
    `test` takes the place of a share of the rows, and `validation` that of cross-validation.
    """
    given = checked(options, takes.Training)
    training = source(data, labels, given)
    others = [
        None if part is None else source(part, own, {"target": given.get("target")} if own is None else {})
        for part, own in [(validation, validation_labels), (test, test_labels)]
    ]
    native, outcome = _native.train((training, *others), encoded(given))
    warn(outcome.notices())
    is_named = labels is None and isinstance(data, pd.DataFrame) and isinstance(given.get("target"), str)
    classes = _labels.restored(native.classes(), native.label_type(), data.get(given["target"]) if is_named else labels)
    model, checked_on = Model(native, outcome, classes), others[0] or training
    if checked_on.kind != "paths":
        model._know_rows(data if validation is None else validation)
    return model


def _serve(model: _native.Model | None, given: dict[str, Any]) -> None:
    with suppress(KeyboardInterrupt):
        _native.serve(model, encoded(given), lambda url: print(f"Open {url} and stop with Ctrl-C", flush=True))


def playground(**options: Unpack[takes.Listening]) -> None:
    """Serves a page that shows how classifiers and thresholds behave, until Ctrl-C."""
    _serve(None, checked(options, takes.Listening))


def load(path: str | os.PathLike[str]) -> Model:
    """Reads a model file, from Python or from the command. Nothing in it is run."""
    return Model(_native.Model.load(path))


def embed(data: Data, **options: Unpack[takes.Embedding]) -> NDArray[np.float32]:
    """One feature vector for each input; for a folder, in sorted path order. An unreadable input's is NaN."""
    vectors, _, _, notices = _native.embed(rows(data), encoded(checked(options, takes.Embedding)))
    warn(notices)
    return vectors


def audit(scores: Data, labels: Any = None, **options: Unpack[takes.Auditing]) -> Audit:
    """Evaluates and recalibrates another tool's scores: a table with a column `p_<class>` or `logit_<class>` each."""
    given = checked(options, takes.Auditing)
    inputs = source(scores, labels, given)
    outcome = _native.audit(inputs, encoded(given))
    warn(outcome.notices())
    return Audit(outcome, inputs.label_type or "text")
