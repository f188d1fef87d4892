"""Nearest neighbours."""

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import neighbors
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import _native
from .._options import to_json
from . import base, parameters
from .base import Array, Examples, Matrix

_METRICS = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean"}


class KNeighborsClassifier(neighbors.KNeighborsClassifier):
    """scikit-learn's nearest neighbours, by Euclidean, Manhattan or cosine distance. Every `algorithm` is exact."""

    def fit(self, X: Matrix, y: Any) -> Self:
        """Keeps the rows."""
        parameters.check(self)
        parameters.refuse_unless(
            self, metric=["minkowski", "euclidean", "manhattan", "cosine", *_METRICS], metric_params=[None]
        )
        parameters.refuse_unless(self, **({"p": [1, 2]} if self.metric == "minkowski" else {}))
        self.outputs_2d_ = np.asarray(y).shape[1:] not in [(), (1,)] or issparse(y)
        if self.outputs_2d_:
            X, y = validate_data(self, X, y, accept_sparse="csr", dtype=base.FLOATS, multi_output=True)
            check_classification_targets(y)
            self._outputs = [np.unique(column, return_inverse=True) for column in y.T]
            self.classes_: Any = [classes for classes, _ in self._outputs]
        else:
            X, labels, _ = base.fit_input(self, X, y)
            self._outputs = [(self.classes_, labels)]
        metric = ("manhattan" if self.p == 1 else "euclidean") if self.metric == "minkowski" else self.metric
        self.effective_metric_, self.effective_metric_params_ = metric, dict[str, Any]()
        self._origin, self._fit_X, self.n_samples_fit_ = (
            None if metric == "cosine" else base.far_origin(X),
            X,
            X.shape[0],
        )
        examples = Examples(base.from_origin(X, self._origin), np.zeros(X.shape[0]), np.ones(X.shape[0]), 1)
        self._model = _native.fit("knn", examples, to_json({"metric": _METRICS.get(metric, metric)}), 0)
        return self

    def kneighbors(self, X: Matrix = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Each row's nearest training rows; without X, each training row's nearest others."""
        check_is_fitted(self)
        count, is_own = self.n_neighbors if n_neighbors is None else n_neighbors, X is None
        if not 0 < count <= self.n_samples_fit_ - is_own:
            raise ValueError(f"n_neighbors must lie from 1 to n_samples = {self.n_samples_fit_ - is_own}, not {count}")
        rows = base.from_origin(self._fit_X if is_own else base.new_input(self, X), self._origin)
        pairs = self._model.neighbours(rows, count + is_own).reshape(-1, count + is_own, 2)
        if is_own:
            # Among equal rows a row need not come first, or at all.
            itself = pairs[..., 1] == np.arange(len(pairs))[:, None]
            pairs = pairs[np.arange(count + 1) != itself.argmax(axis=1)[:, None]].reshape(-1, count, 2)
        indices = pairs[..., 1].astype(np.intp)
        return (pairs[..., 0].copy(), indices) if return_distance else indices

    def _shares(self, X: Matrix) -> list[Array]:
        distances, indices = self.kneighbors(X)
        if callable(self.weights):
            weights = self.weights(distances)
        elif self.weights == "distance":
            is_exact = distances == 0
            weights = np.where(is_exact.any(axis=1, keepdims=True), is_exact, 1 / np.where(is_exact, 1, distances))
        else:
            weights = np.ones_like(distances)
        votes = [np.zeros((len(indices), len(classes))) for classes, _ in self._outputs]
        for tally, (_, labels) in zip(votes, self._outputs, strict=True):
            places = np.arange(len(indices))[:, None] * tally.shape[1] + labels[indices]
            tally += np.bincount(places.ravel(), np.ravel(weights), tally.size).reshape(tally.shape)
        return [tally / tally.sum(axis=1, keepdims=True) for tally in votes]

    def predict_proba(self, X: Matrix) -> Any:
        """Each class's share of the votes."""
        shares = self._shares(X)
        return shares if self.outputs_2d_ else shares[0]

    def predict(self, X: Matrix) -> Array:
        """The class with most votes."""
        shares = self._shares(X)
        winners = [classes[own.argmax(axis=1)] for (classes, _), own in zip(self._outputs, shares, strict=True)]
        return np.asarray(np.column_stack(winners) if self.outputs_2d_ else winners[0])
