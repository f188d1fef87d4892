"""Linear and quadratic discriminant analysis."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.stats import multivariate_normal
from sklearn import discriminant_analysis
from sklearn.covariance import ledoit_wolf, shrunk_covariance
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import _native
from .._options import to_json
from . import base
from .base import Array, Examples, Matrix


@dataclass
class _Moments:
    priors: Array
    means: Array
    covariances: Array
    rounding: float


def _covariance(X: Array, shrinkage: Any, other: Any) -> Array:
    """By the estimator `other`, or else by Ledoit and Wolf's rule on standardised columns, as in scikit-learn."""
    if other is None:
        scaler = StandardScaler()
        shrunk, _ = ledoit_wolf(scaler.fit_transform(X))
        return np.asarray(scaler.scale_[:, None] * shrunk * scaler.scale_)
    if shrinkage:
        raise ValueError("covariance_estimator and shrinkage parameters are not None. Only one of the two can be set.")
    other.fit(X)
    if not hasattr(other, "covariance_"):
        raise ValueError(f"{type(other).__name__} does not have a covariance_ attribute")
    return np.asarray(other.covariance_)


def _moments(estimator: Any, X: Matrix, labels: Array, is_pooled: bool) -> _Moments:
    """Sets `priors_` and `means_`. The covariances are shrunk as the estimator asks."""
    classes, shrinkage, other = len(estimator.classes_), estimator.shrinkage, estimator.covariance_estimator
    if estimator.solver == "svd" and (shrinkage is not None or other is not None):
        raise NotImplementedError("shrinkage and covariance_estimator are not supported with the 'svd' solver.")
    priors = np.bincount(labels) if estimator.priors is None else np.asarray(estimator.priors, float)
    if len(priors) != classes or (priors < 0).any():
        raise ValueError("priors must be non-negative, and one for each class")
    examples = Examples(base.native(X), labels, np.ones(len(labels)), classes)
    means, covariances, rounding = _native.class_moments(examples, is_pooled)
    covariances = covariances.reshape(-1, X.shape[1], X.shape[1])
    if shrinkage == "auto" or other is not None:
        covariances = np.stack([_covariance(X[labels == label], shrinkage, other) for label in range(classes)])
    elif shrinkage is not None:
        covariances = shrunk_covariance(covariances, shrinkage)
    estimator.priors_, estimator.means_ = priors / priors.sum(), means.reshape(classes, -1)
    return _Moments(estimator.priors_, estimator.means_, covariances, rounding)


class LinearDiscriminantAnalysis(base.LinearScores, discriminant_analysis.LinearDiscriminantAnalysis):
    """scikit-learn's linear discriminant analysis. A direction of `transform` may have the other sign."""

    def fit(self, X: Matrix, y: Any) -> Self:
        """Finds the class means and the covariance that they share."""
        given = X
        X, labels, weights = base.fit_input(self, X, y, sparse=False, ensure_min_samples=2)
        base.require_two_classes(labels, weights)
        if self.solver == "svd" and X.shape[1] > max(X.shape[0], 300):
            # A thin SVD of the rows costs far less than their covariance would.
            super().fit(given, y)
            return self
        most = min(len(self.classes_) - 1, X.shape[1])
        if (self.n_components or 0) > most:
            raise ValueError("n_components cannot be larger than min(n_features, n_classes - 1).")
        self._n_features_out = self.n_components or most
        moments = _moments(self, X, labels, is_pooled=self.priors is None)
        by_priors = (
            moments.covariances[0]
            if len(moments.covariances) == 1
            else np.tensordot(self.priors_, moments.covariances, 1)
        )
        # The svd solver weighs each class's covariance by its rows, whatever its prior.
        is_by_rows = self.solver == "svd" and len(moments.covariances) > 1
        within = np.tensordot(np.bincount(labels) / len(labels), moments.covariances, 1) if is_by_rows else by_priors
        moments.covariances, centre = within[None], self.priors_ @ self.means_
        (weights, at_centre), (directions, spreads) = _native.discriminants(moments, centre.tolist(), self.tol)
        coef = weights.reshape(-1, X.shape[1])
        with np.errstate(divide="ignore"):
            intercept = at_centre + np.log(self.priors_) - coef @ centre
        if self.solver != "svd":
            # These solvers measure from 0, which adds the same function to every class.
            middle = _Moments(np.ones(1), centre[None], within[None], moments.rounding)
            (common, constant), _ = _native.discriminants(middle, [0.0] * X.shape[1], self.tol)
            coef, intercept = coef + common, intercept + constant
        if len(self.classes_) == 2:
            coef, intercept = coef[1:] - coef[:1], intercept[1:] - intercept[:1]
        self.coef_, self.intercept_ = coef.astype(X.dtype), intercept.astype(X.dtype)
        if self.store_covariance or self.solver != "svd":
            self.covariance_ = by_priors
        if self.solver != "lsqr":
            self.xbar_, self.scalings_ = centre.astype(X.dtype), directions.reshape(-1, X.shape[1]).T.astype(X.dtype)
            self.explained_variance_ratio_ = (spreads / max(spreads.sum(), 1e-300))[: self._n_features_out]
        return self

    def transform(self, X: Matrix) -> Matrix:
        """The rows along the directions that part the classes best."""
        if self.solver == "lsqr":
            raise NotImplementedError("transform not implemented for 'lsqr' solver (use 'svd' or 'eigen').")
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        return ((X - self.xbar_ if self.solver == "svd" else X) @ self.scalings_)[:, : self._n_features_out]


class QuadraticDiscriminantAnalysis(discriminant_analysis.QuadraticDiscriminantAnalysis):
    """scikit-learn's quadratic discriminant analysis. A singular covariance gets a small ridge, and is no error."""

    def fit(self, X: Matrix, y: Any) -> Self:
        """Finds each class's mean and covariance."""
        X, labels, weights = base.fit_input(self, X, y, sparse=False)
        base.require_two_classes(labels, weights)
        moments, self._origin = _moments(self, X, labels, is_pooled=False), base.far_origin(X)
        moments.means = moments.means - (0 if self._origin is None else self._origin)
        reg_param = self.reg_param if self.solver == "svd" else 0
        self._model = _native.quadratic(moments, to_json({"reg_param": reg_param, "priors": self.priors_}))
        self._covariances = (1 - reg_param) * moments.covariances + reg_param * np.eye(X.shape[1])
        if self.store_covariance:
            self.covariance_ = list(self._covariances)
        return self

    # Prediction does not need these, so they are worked out when they are asked for.
    @property
    def scalings_(self) -> list[Array]:
        """Each class's variances along its principal axes."""
        return list(np.linalg.eigvalsh(self._covariances)[:, ::-1])

    @property
    def rotations_(self) -> list[Array]:
        """Each class's principal axes."""
        return list(np.linalg.eigh(self._covariances)[1][:, :, ::-1])

    def decision_function(self, X: Matrix) -> Array:
        """Each class's log density and log prior, as in scikit-learn; of two classes, their difference."""
        scores = self._scores(X)
        if len(self.classes_) == 2:
            return np.asarray(scores[:, 1] - scores[:, 0])
        # The fitted model gives log probabilities, which lack what all classes share.
        rows, anchor = base.new_input(self, X, sparse=False), self.priors_.argmax()
        density = multivariate_normal(self.means_[anchor], self._covariances[anchor], allow_singular=True).logpdf(rows)
        shared = density + np.log(self.priors_[anchor]) + rows.shape[1] * np.log(2 * np.pi) / 2 - scores[:, anchor]
        return np.asarray(scores + np.where(np.isfinite(shared), shared, 0)[:, None])

    def predict_log_proba(self, X: Matrix) -> Array:
        """The logarithm of each class's probability."""
        scores = self._scores(X)
        scores = scores - scores.max(axis=1, keepdims=True)
        return np.asarray(scores - np.log(np.exp(scores).sum(axis=1, keepdims=True)))

    def predict(self, X: Matrix) -> Array:
        """The likeliest class."""
        likeliest = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _scores(self, X: Matrix) -> Array:
        rows = base.from_origin(base.new_input(self, X, sparse=False), self._origin)
        return self._model.scores(rows)
