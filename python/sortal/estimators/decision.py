"""Sortal's calibration and decision rules around any classifier."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from .. import _native, _options
from .._cells import text
from .._results import prediction_frame, warn
from . import base
from .base import Array, Matrix


def _pairwise(estimator: Any) -> list[str]:
    """The parameters, at any depth, that make it give a margin for each pair of classes."""
    parameters = (estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator).get_params()
    return [name for name, value in parameters.items() if name.endswith("decision_function_shape") and value == "ovo"]


def _scores(estimator: Any, X: Matrix) -> Array:
    """Margins where there are any, since probabilities may be saturated."""
    if hasattr(estimator, "decision_function"):
        margins = np.asarray(estimator.decision_function(X), float)
        return np.column_stack([np.zeros(len(margins)), margins]) if margins.ndim == 1 else margins
    if hasattr(estimator, "predict_joint_log_proba"):
        return np.maximum(np.asarray(estimator.predict_log_proba(X), float), -1e6)
    # Shares of votes are often exactly 0, which does not mean never.
    return np.log(np.asarray(estimator.predict_proba(X), float) + 1e-3 / len(estimator.classes_))


def _take(X: Matrix, places: Array) -> Matrix:
    """Some rows, in the kind of container that they came in."""
    if hasattr(X, "iloc") or type(X).__module__.startswith("pyarrow"):
        return X.take(places)
    return X[places] if hasattr(X, "shape") else [X[at] for at in places]


def _fitted(estimator: Any, X: Matrix, y: Array, weights: Any) -> Any:
    return clone(estimator).fit(X, y, **({} if weights is None else {"sample_weight": weights}))


def fit_decider(
    estimator: Any,
    X: Matrix,
    y: Array,
    sample_weight: Any,
    cv: Any,
    options: dict[str, Any],
    scores: Callable[[Any, Matrix], Array] = _scores,
    groups: Any = None,
) -> _native.Decider:
    """Calibrates on scores of rows that their classifier never saw."""
    classes, labels, sizes = np.unique(y, return_inverse=True, return_counts=True)
    weights = base.row_weights(sample_weight, y)
    base.require_two_classes(labels, weights)
    if isinstance(cv, int) and groups is None:
        # A class's only row is never held out.
        free = np.flatnonzero(sizes[labels] > 1)
        folds = StratifiedKFold(max(2, min(cv, sizes[sizes > 1].min(initial=cv)))).split(free, labels[free])
        splits = [(np.setdiff1d(np.arange(len(y)), free[held]), free[held]) for _, held in folds]
    else:
        splitter = StratifiedGroupKFold(cv) if isinstance(cv, int) else check_cv(cv, y, classifier=True)
        splits = list(splitter.split(X, y, groups))
    parts = []
    for kept, held in splits:
        fit = _fitted(estimator, _take(X, kept), y[kept], None if sample_weight is None else weights[kept])
        known = scores(fit, _take(X, held))
        parts.append(np.repeat(known.min(axis=1, keepdims=True) - 5, len(classes), axis=1))
        parts[-1][:, np.searchsorted(classes, fit.classes_)] = known
    held, names = np.concatenate([held for _, held in splits]), _names(classes)
    settings = _options.encoded(options, names)
    return _native.Decider.fit(names, np.concatenate(parts), labels[held].astype(np.uint32), weights[held], settings)


def _names(classes: Sequence[Any] | Array) -> list[str]:
    return [text(label) for label in classes]


class DecisionClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Gives any scikit-learn classifier calibrated probabilities, and decisions of least expected cost.

    `costs` is a matrix with the true class in rows, in the order of `classes_`; or a frame, a dict or a CSV file that
    names the classes. The other parameters are Sortal's decision options. Their promises are estimates, from `cv`.
    """

    def __init__(
        self,
        estimator: Any,
        costs: Any = None,
        *,
        cv: Any = 5,
        calibration: str = "auto",
        abstain_cost: float | None = None,
        max_error: float | None = None,
        positive: Any = None,
        threshold: float | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
        coverage: float | None = None,
        priors: Any = None,
    ) -> None:
        self.estimator, self.costs, self.cv, self.calibration = estimator, costs, cv, calibration
        self.abstain_cost, self.max_error, self.positive, self.threshold = abstain_cost, max_error, positive, threshold
        self.min_recall, self.min_precision, self.coverage, self.priors = min_recall, min_precision, coverage, priors

    def fit(self, X: Matrix, y: Any, groups: Any = None) -> Self:
        """Fits the classifier on all rows, and the rest on its cross-validated scores. `groups` stay in one fold."""
        if y is None:
            raise ValueError("DecisionClassifier requires y to be passed, but the target y is None")
        X, y = indexable(X, column_or_1d(y, warn=True))
        estimator = clone(self.estimator)
        if pairwise := _pairwise(estimator):
            if isinstance(estimator, FrozenEstimator):
                raise ValueError("The frozen classifier must have decision_function_shape='ovr'.")
            estimator.set_params(**dict.fromkeys(pairwise, "ovr"))
        self.estimator_ = _fitted(estimator, X, y, None)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if not np.array_equal(known := getattr(self.estimator_, "classes_", self.classes_), self.classes_):
            raise ValueError(f"The classifier has the classes {known}, so y needs rows of each, and of no other.")
        options = {name: value for name, value in self.get_params(deep=False).items() if value is not None}
        del options["estimator"], options["cv"]
        self._decider = fit_decider(estimator, X, y, None, self.cv, options, groups=groups)
        warn(self._decider.notices())
        for name in ["n_features_in_", "feature_names_in_"]:
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        return self

    def _predict(self, X: Matrix, costs: Any = None) -> dict[str, Any]:
        check_is_fitted(self)
        decider = self._decider
        if costs is not None:
            decider = decider.with_costs(_options.to_json(_options.costs(costs, _names(self.classes_))))
        columns = decider.predict(_scores(self.estimator_, X))
        return columns | {"label": self.classes_[pd.Index(_names(self.classes_)).get_indexer(columns["label"])]}

    def predict_proba(self, X: Matrix) -> Array:
        """Calibrated probabilities, in the order of `classes_`."""
        return np.asarray(self._predict(X)["probabilities"])

    def decide(self, X: Matrix, costs: Any = None) -> Array:
        """The decision for each row, by the classifier's own rules or by other `costs`."""
        return np.asarray(self._predict(X, costs)["label"])

    def predict(self, X: Matrix) -> Array:
        """The same as `decide`, so that a search scores the decisions that will be made."""
        return self.decide(X)

    def decisions(self, X: Matrix) -> pd.DataFrame:
        """The decisions with their confidence, their status (`ok` or `unsure`), the probabilities and any sets."""
        frame = prediction_frame(self._predict(X), _names(self.classes_), pd.Index([""])).drop(
            columns=["id", "novelty"]
        )
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame | pd.Series) else frame

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags
