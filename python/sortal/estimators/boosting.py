"""Gradient boosting."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn import ensemble
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import train_test_split
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import _native
from .._cells import is_instance
from .._options import to_json
from . import base, parameters
from .base import Array, Examples, Matrix

_SETTINGS = "learning_rate max_iter max_leaf_nodes max_depth min_samples_leaf l2_regularization max_features max_bins"


# Not a subclass of its namesake, whose trees other parts of scikit-learn would reach into.
class HistGradientBoostingClassifier(ClassifierMixin, BaseEstimator):
    """scikit-learn's histogram gradient boosting, with gaps, categories and early stopping."""

    _parameter_constraints = ensemble.HistGradientBoostingClassifier._parameter_constraints

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        class_weight: Any = None,
    ) -> None:
        self.loss, self.learning_rate, self.max_iter, self.max_leaf_nodes = (
            loss,
            learning_rate,
            max_iter,
            max_leaf_nodes,
        )
        self.max_depth, self.min_samples_leaf, self.l2_regularization = max_depth, min_samples_leaf, l2_regularization
        self.max_features, self.max_bins, self.categorical_features = max_features, max_bins, categorical_features
        self.monotonic_cst, self.interaction_cst, self.warm_start = monotonic_cst, interaction_cst, warm_start
        self.early_stopping, self.scoring, self.validation_fraction = early_stopping, scoring, validation_fraction
        self.n_iter_no_change, self.tol, self.verbose = n_iter_no_change, tol, verbose
        self.random_state, self.class_weight = random_state, class_weight

    def _find_categories(self, X: Matrix) -> None:
        wanted, places = self.categorical_features, list[int]()
        if isinstance(wanted, str):
            kinds = X.dtypes if hasattr(X, "columns") else []
            places = [at for at, kind in enumerate(kinds) if str(kind).lower().startswith(("categor", "enum"))]
        elif wanted is not None and len(wanted := np.asarray(wanted)):
            by_name = wanted.dtype.kind in "UO"
            places = (
                [list(X.columns).index(name) for name in wanted]
                if by_name
                else np.arange(np.shape(X)[1])[wanted].tolist()
            )
        frame = self._frame(X) if places else None
        self._categories = {
            at: pd.Index(frame.iloc[:, at].dropna().unique().tolist()) for at in places if frame is not None
        }
        if any(len(names) > self.max_bins for names in self._categories.values()):
            raise ValueError(f"A categorical feature is expected to have a cardinality <= {self.max_bins}.")

    def _frame(self, X: Matrix) -> pd.DataFrame:
        return pd.DataFrame(X.to_dict(as_series=False) if is_instance(X, "polars", "DataFrame") else X)

    def _numbered(self, X: Matrix) -> Matrix:
        """Categories as their numbers; one that training never saw is a gap."""
        if not self._categories:
            return X
        frame = self._frame(X).copy()
        for at, names in self._categories.items():
            codes = names.get_indexer(frame.iloc[:, at].astype(object))
            frame.isetitem(at, np.where(codes < 0, np.nan, codes))
        return frame

    def _rows(self, X: Matrix) -> Matrix:
        check_is_fitted(self)
        if self._categories:
            validate_data(self, X, reset=False, skip_check_array=True)
        return base.new_input(self, self._numbered(X), sparse=False, finite=False)

    def fit(
        self,
        X: Matrix,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Matrix = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Adds trees until `max_iter`, or until the loss of the validation rows stops falling."""
        parameters.check(self)
        parameters.refuse_unless(
            self, loss=["log_loss"], monotonic_cst=[None], interaction_cst=[None], warm_start=[False]
        )
        if X_val is None and y_val is not None:
            raise ValueError("y_val is provided, but X_val was not provided.")
        self._find_categories(X)
        X, labels, weights = base.fit_input(
            self, self._numbered(X), y, sample_weight, sparse=False, ensure_all_finite=False
        )
        base.require_two_classes(labels, weights)
        levels = [max(len(self._categories[at]), 1) if at in self._categories else 0 for at in range(X.shape[1])]
        self.is_categorical_ = np.array(levels) > 0 if self._categories else None
        sample = np.ma.masked_invalid(X[:: len(X) // 500 + 1])
        middle, spread = sample.mean(axis=0).filled(0), sample.std(axis=0).filled(0)
        # f32 would lose the differences within a column that lies far from 0.
        is_far = (np.abs(middle) > 1000 * spread) & (spread > 0) & (np.array(levels) == 0)
        self._origin = np.where(is_far, middle, 0) if is_far.any() else None
        stops_by_default = len(X) > 10_000 or X_val is not None
        self.do_early_stopping_ = stops_by_default if self.early_stopping == "auto" else self.early_stopping
        by_class = compute_sample_weight(self.class_weight, self.classes_[labels])[
            np.unique(labels, return_index=True)[1]
        ]

        def examples(X: Matrix, labels: Array, weights: Array) -> Examples:
            return Examples(
                base.from_origin(X, self._origin), labels, weights * by_class[labels], len(self.classes_), levels
            )

        training, seed = examples(X, labels, weights), base.seed(self)
        settings = to_json({name: getattr(self, name) for name in _SETTINGS.split()} | {"counts_rows": True})
        losses = np.empty((0, 2))
        if not self.do_early_stopping_:
            if X_val is not None:
                raise ValueError("X_val and y_val are passed to fit while at the same time early_stopping is False.")
            self._model = _native.fit("boosting", training, settings, seed)
        else:
            parameters.refuse_unless(self, scoring=["loss"])
            watched = training
            if X_val is not None:
                if not np.isin(y_val, self.classes_).all():
                    raise ValueError("y_val must be given with X_val, and hold only the classes of y.")
                rows = self._rows(X_val)
                watched = examples(
                    rows, np.searchsorted(self.classes_, y_val), base.row_weights(sample_weight_val, rows)
                )
            elif self.validation_fraction is not None:
                parts = train_test_split(
                    X, labels, weights, test_size=self.validation_fraction, stratify=labels, random_state=seed
                )
                training, watched = examples(*parts[0::2]), examples(*parts[1::2])
            self._model, history = _native.boost(training, watched, settings, self.n_iter_no_change, self.tol, seed)
            losses = np.array(history)
        self.train_score_, self.validation_score_ = -losses.T
        self.n_iter_ = len(losses) - 1 if self.do_early_stopping_ else self.max_iter
        self.n_trees_per_iteration_ = 1 if len(self.classes_) == 2 else len(self.classes_)
        totals = np.bincount(training.labels, training.weights, len(self.classes_))
        self._start = np.log(np.maximum(totals / totals.sum(), 1e-300))
        return self

    def _scores(self, X: Matrix) -> Array:
        rows = base.from_origin(self._rows(X), self._origin)
        return self._model.scores(rows)

    def _staged_scores(self, X: Matrix) -> Iterator[Array]:
        rows = base.from_origin(self._rows(X), self._origin)
        scores, step = self._start, self.n_trees_per_iteration_
        for first in range(0, self.n_iter_ * step, step):
            scores = scores + self._model.part(first, first + step).scores(rows)
            yield scores

    def _margins(self, scores: Array) -> Array:
        return np.asarray(scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores - self._start.mean())

    def decision_function(self, X: Matrix) -> Array:
        """The raw scores."""
        return self._margins(self._scores(X))

    def predict_proba(self, X: Matrix) -> Array:
        """Each class's probability."""
        return np.asarray(softmax(self._scores(X), axis=1))

    def predict(self, X: Matrix) -> Array:
        """The likeliest class."""
        likeliest = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def staged_decision_function(self, X: Matrix) -> Iterator[Array]:
        """`decision_function` after each round."""
        return map(self._margins, self._staged_scores(X))

    def staged_predict_proba(self, X: Matrix) -> Iterator[Array]:
        """`predict_proba` after each round."""
        return (softmax(scores, axis=1) for scores in self._staged_scores(X))

    def staged_predict(self, X: Matrix) -> Iterator[Array]:
        """`predict` after each round."""
        return (self.classes_[scores.argmax(axis=1)] for scores in self._staged_scores(X))

    def get_metadata_routing(self) -> Any:
        """From scikit-learn 1.10, weights and validation rows are routed here without being requested."""
        requests = super().get_metadata_routing()
        if hasattr(requests.fit, "add_auto_request"):
            requests.fit.add_auto_request("sample_weight", "X_val", "y_val", "sample_weight_val")
            requests.score.add_auto_request("sample_weight")
        return requests

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
