"""Naive Bayes. All four kinds keep counts that later batches add to."""

from typing import Any, Self

import numpy as np
from sklearn import naive_bayes
from sklearn.utils.validation import check_non_negative

from .. import _native
from .._options import to_json
from . import base
from .base import Array, Examples, Matrix


class _NaiveBayes:
    _takes_sparse = True
    _counts: _native.Counts | None = None
    _origin: Array | None = None
    classes_: Array

    def _settings(self) -> dict[str, Any]:
        raise NotImplementedError

    def _describe(self, counts: Array) -> None:
        """Sets the fitted attributes, from rows of one number per class."""
        raise NotImplementedError

    def _prepared(self, X: Matrix) -> Any:
        return base.native(X)

    def _levels(self, X: Matrix) -> list[int]:
        return []

    def _add(self, X: Matrix, labels: Array, weights: Array) -> Self:
        examples, settings = (
            Examples(self._prepared(X), labels, weights, len(self.classes_), self._levels(X)),
            self._settings(),
        )
        if settings["priors"] is not None and len(settings["priors"]) != len(self.classes_):
            raise ValueError("Number of priors must match number of classes.")
        self._counts = _native.Counts.of(examples, to_json(settings), self._counts)
        self._model, self.class_count_ = self._counts.fit(to_json(settings)), self._counts.totals()
        self._priors = (
            self.class_count_ / self.class_count_.sum()
            if settings["priors"] is None
            else np.asarray(settings["priors"], float)
        )
        self._describe(self._counts.table().reshape(-1, len(self.classes_)))
        return self

    def fit(self, X: Matrix, y: Any, sample_weight: Any = None) -> Self:
        """Counts the rows."""
        self._counts = None
        return self._add(*base.fit_input(self, X, y, sample_weight, self._takes_sparse))

    def partial_fit(self, X: Matrix, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Counts more rows."""
        return self._add(*base.batch_input(self, X, y, classes, sample_weight, self._takes_sparse))

    def predict_log_proba(self, X: Matrix) -> Array:
        """The logarithm of each class's probability."""
        rows = self._prepared(base.new_input(self, X, self._takes_sparse))
        return self._model.scores(rows)

    def predict(self, X: Matrix) -> Array:
        """The likeliest class."""
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class GaussianNB(_NaiveBayes, naive_bayes.GaussianNB):
    """scikit-learn's Gaussian naive Bayes."""

    _takes_sparse = False

    def _settings(self) -> dict[str, Any]:
        if self.priors is not None and not np.isclose(np.sum(self.priors), 1):
            raise ValueError("The sum of the priors should be 1.")
        return {"distribution": "gaussian", "var_smoothing": self.var_smoothing, "priors": self.priors}

    def _prepared(self, X: Matrix) -> Any:
        if self._counts is None:
            self._origin = base.far_origin(X)
        return base.from_origin(X, self._origin)

    def _describe(self, counts: Array) -> None:
        means, variances, shares = counts[0::2].T, counts[1::2].T, self.class_count_ / self.class_count_.sum()
        self.epsilon_ = self.var_smoothing * (shares @ (variances + (means - shares @ means) ** 2)).max()
        self.theta_ = means + (0 if self._origin is None else self._origin)
        self.var_, self.class_prior_ = variances + self.epsilon_, self._priors


class _Discrete(_NaiveBayes):
    alpha: Any
    class_prior: Any
    fit_prior: bool
    _distribution = ""

    def _settings(self) -> dict[str, Any]:
        if np.ndim(self.alpha):
            raise ValueError(f"sortal.{type(self).__name__} cannot honour one alpha per feature; it takes a number.")
        uniform = None if self.fit_prior else np.full(len(self.classes_), 1 / len(self.classes_))
        priors = uniform if self.class_prior is None else np.asarray(self.class_prior)
        return {"distribution": self._distribution, "alpha": self.alpha, "priors": priors}

    def _log_probabilities(self) -> Array:
        with np.errstate(divide="ignore"):
            self.class_log_prior_ = np.log(self._priors)
        return self._model.arrays()["log_probabilities"].reshape(-1, len(self.classes_))


class MultinomialNB(_Discrete, naive_bayes.MultinomialNB):
    """scikit-learn's naive Bayes for counts."""

    _distribution = "multinomial"

    def _levels(self, X: Matrix) -> list[int]:
        check_non_negative(X, "MultinomialNB (input X)")
        return []

    def _describe(self, counts: Array) -> None:
        self.feature_count_, self.feature_log_prob_ = counts.T, self._log_probabilities().T


class BernoulliNB(_Discrete, naive_bayes.BernoulliNB):
    """scikit-learn's naive Bayes for features that are there or not."""

    _distribution = "bernoulli"

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"binarize": 0.5 if self.binarize is None else self.binarize}

    def _prepared(self, X: Matrix) -> Any:
        rows = base.native(X)
        if self.binarize is None and not np.isin(rows[0] if isinstance(rows, tuple) else rows, [0, 1]).all():
            raise ValueError("With binarize=None, X must hold only 0 and 1.")
        return rows

    def _describe(self, counts: Array) -> None:
        self.feature_count_, self.feature_log_prob_ = counts[1::2].T, self._log_probabilities()[1::2].T


class CategoricalNB(_Discrete, naive_bayes.CategoricalNB):
    """scikit-learn's naive Bayes for categories that are numbered from 0."""

    _distribution = "categorical"
    _takes_sparse = False

    def _prepared(self, X: Matrix) -> Any:
        check_non_negative(X, "CategoricalNB (input X)")
        return base.native(np.floor(X))

    def _levels(self, X: Matrix) -> list[int]:
        least = 1 if self.min_categories is None else self.min_categories
        earlier: Any = 1 if self._counts is None else self.n_categories_
        levels = np.maximum(np.maximum(np.floor(X.max(axis=0), dtype=float) + 1, least), earlier)
        if levels.max() > 2**24 or levels.sum() * len(self.classes_) > 10**8:
            raise ValueError(f"Column {levels.argmax()} reaches {levels.max() - 1:.0f}; number its categories from 0.")
        self.n_categories_: Array = levels.astype(np.int64)
        return list(self.n_categories_.tolist())

    def _describe(self, counts: Array) -> None:
        ends = self.n_categories_.cumsum()[:-1]
        self.category_count_ = np.split(counts.T, ends, axis=1)
        self.feature_log_prob_ = np.split(self._log_probabilities().T, ends, axis=1)

    def predict_log_proba(self, X: Matrix) -> Array:
        """The logarithm of each class's probability."""
        rows = self._prepared(base.new_input(self, X, sparse=False))
        if (rows >= self.n_categories_).any():
            raise IndexError("X has a category that training never saw; allow for it with min_categories")
        return self._model.scores(rows)
