"""What all estimators do before and after the compiled part."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, check_non_negative, validate_data

from .._inputs import sparse_parts
from . import parameters

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any
"""Anything that scikit-learn takes as `X`."""

FLOATS = [np.float64, np.float32]
# The checks that a plain, finite array of several rows meets.
_MET = {"ensure_all_finite", "ensure_min_samples"}


def native(X: Matrix) -> Any:
    """A dense matrix of f32 or f64 in row-major order is passed as it is."""
    return sparse_parts(X, np.float32) if issparse(X) else np.require(X, requirements=["C", "A"])


@dataclass
class Examples:
    x: Any
    labels: Array
    weights: Array
    classes: int
    levels: Sequence[int] = ()

    def __post_init__(self) -> None:
        self.labels, self.weights = (
            np.require(self.labels, np.uint32, ["C", "A"]),
            np.require(self.weights, float, ["C", "A"]),
        )


def is_plain(X: Matrix) -> bool:
    """Whether it is an array that scikit-learn's checks, which take longer than small work, would leave as it is."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype in FLOATS and X.size > 0


def is_finite(values: Array) -> bool:
    """Huge values may also fail it, which only sends them to scikit-learn's checks."""
    with np.errstate(all="ignore"):
        return bool(np.isfinite(values.sum()))


def is_as_fitted(estimator: Any, X: Matrix) -> bool:
    """Whether it is a plain array of the width that the estimator was fitted on, also without names."""
    known = estimator.__dict__
    return is_plain(X) and X.shape[1] == known.get("n_features_in_") and "feature_names_in_" not in known


class LinearScores:
    """A value that is not finite spoils its row's scores, so those are checked, and the rows are read only once."""

    def decision_function(self: Any, X: Matrix) -> Array:
        """Each row's score of each class; of two classes, the second's."""
        if is_as_fitted(self, X) and type(self.__dict__.get("coef_")) is np.ndarray:
            with np.errstate(all="ignore"):
                scores: Array = X @ self.coef_.T + self.intercept_
            if is_finite(scores):
                return scores.ravel() if scores.shape[1] == 1 else scores
        return np.asarray(super().decision_function(X))  # type: ignore[misc]


def fit_input(
    estimator: Any, X: Matrix, y: Any, sample_weight: Any = None, sparse: bool = True, **checks: Any
) -> tuple[Matrix, Array, Array]:
    """Checks the parameters and the data and sets `classes_`. Returns X, each row's class number, and its weight."""
    parameters.check(estimator)
    has_plain_labels = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iub"
    if is_plain(X) and has_plain_labels and len(X) == len(y) > 1 and not checks.keys() - _MET and is_finite(X):
        estimator.n_features_in_ = X.shape[1]
        estimator.__dict__.pop("feature_names_in_", None)
        estimator.classes_, labels = np.unique(y, return_inverse=True)
        # scikit-learn warns of labels that are mostly different.
        if 2 * len(estimator.classes_) <= len(y):
            return X, labels, row_weights(sample_weight, X)
    X, y = validate_data(estimator, X, y, accept_sparse=sparse and "csr", dtype=FLOATS, **checks)
    check_classification_targets(y)
    estimator.classes_, labels = np.unique(y, return_inverse=True)
    return X, labels, row_weights(sample_weight, X)


def row_weights(sample_weight: Any, X: Matrix) -> Array:
    rows = X.shape[0]
    if sample_weight is None:
        return np.ones(rows)
    if isinstance(sample_weight, Number):
        sample_weight = np.full(rows, sample_weight)
    weights: Array = check_array(sample_weight, ensure_2d=False, dtype=float, order="C", input_name="sample_weight")
    if weights.ndim != 1:
        raise ValueError(f"Sample weights must be 1D array or scalar, got {weights.ndim}D array.")
    if len(weights) != rows:
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(rows,)}!")
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    check_non_negative(weights, "`sample_weight`")
    return weights


def new_input(estimator: Any, X: Matrix, sparse: bool = True, finite: bool = True) -> Matrix:
    if is_as_fitted(estimator, X) and "classes_" in estimator.__dict__ and (not finite or is_finite(X)):
        return X
    check_is_fitted(estimator)
    return validate_data(
        estimator, X, reset=False, accept_sparse=sparse and "csr", dtype=FLOATS, ensure_all_finite=finite
    )


def batch_input(
    estimator: Any, X: Matrix, y: Any, classes: Any, sample_weight: Any, sparse: bool = True
) -> tuple[Matrix, Array, Array]:
    """`fit_input` for `partial_fit`."""
    is_first = not hasattr(estimator, "classes_")
    if is_first and classes is None:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    known = np.unique(classes) if is_first else estimator.classes_
    if classes is not None and not np.array_equal(np.unique(classes), known):
        raise ValueError(f"`classes={classes!r}` is not the same as on last call to partial_fit, was: {known!r}")
    parameters.check(estimator)
    X, y = validate_data(estimator, X, y, reset=is_first, accept_sparse=sparse and "csr", dtype=FLOATS)
    check_classification_targets(y)
    if not np.isin(y, known).all():
        raise ValueError(f"The labels {np.setdiff1d(y, known)} in y do not exist in the initial classes {known}")
    estimator.classes_ = known
    return X, np.searchsorted(known, y), row_weights(sample_weight, X)


def require_two_classes(labels: Array, weights: Array) -> None:
    if np.count_nonzero(np.bincount(labels, weights)) < 2:
        raise ValueError("The data has only one class with weight, and a classifier needs at least 2 classes.")


def class_weights(estimator: Any, labels: Array, weights: Array | None = None) -> Array:
    classes = estimator.classes_
    return np.asarray(
        compute_class_weight(estimator.class_weight, classes=classes, y=classes[labels], sample_weight=weights)
    )


def seed(estimator: Any) -> int:
    # Seeding NumPy's generator takes longer than growing a small tree.
    if type(estimator.random_state) is int:
        return int(estimator.random_state)
    return int(check_random_state(estimator.random_state).randint(2**31))


def warn_unless(converged: bool, estimator: Any) -> None:
    if not converged:
        message = f"{type(estimator).__name__} failed to converge. Increase max_iter, or scale the data."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def far_origin(X: Matrix) -> Array | None:
    """A point to measure from, if the rows lie so far from 0 that f32 would lose their differences."""
    if issparse(X):
        return None
    sample = np.asarray(X[:: len(X) // max(30, min(500, 50_000 // X.shape[1])) + 1], float)
    mean, spread = sample.mean(axis=0), sample.std(axis=0)
    is_far = np.any((np.abs(mean) > 1000 * spread) & (spread > 0)) or mean @ mean > 100 * (spread @ spread)
    return mean if is_far else None


def from_origin(X: Matrix, origin: Array | None) -> Any:
    return native(X if origin is None else (X.toarray() if issparse(X) else X) - origin)
