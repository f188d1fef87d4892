"""The kernel support vector machine."""

from itertools import combinations
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from .. import _native
from .._options import to_json
from . import base, parameters
from .base import Array, Examples, Matrix
from .decision import fit_decider

# Many classes make very many pairs, so rows are scored in blocks.
_MOST_MARGINS = 2**21


def _gives_probabilities(estimator: "SVC") -> bool:
    if getattr(estimator, "probability", False) in (False, "deprecated"):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class SVC(svm.SVC):
    """scikit-learn's support vector machine, with a linear, polynomial or RBF kernel."""

    def _resolve_gamma(self, X: Matrix) -> float:
        if self.gamma != "scale":
            return float(1 / X.shape[1] if self.gamma == "auto" else self.gamma)
        if scipy.sparse.issparse(X):
            variance = X.multiply(X).mean() - X.mean() ** 2
        else:
            # Measured from one of the values, so that squares lose no digits.
            parts = (
                (part - float(X[0, 0])).astype(float, copy=False).ravel()
                for part in np.array_split(X, X.size // 2**15 + 1)
            )
            mean, square = sum(np.array([part.sum(), np.einsum("i,i", part, part)]) for part in parts) / X.size
            variance = square - mean**2
        return float(1 / (X.shape[1] * variance)) if variance > 0 else 1.0

    def fit(self, X: Matrix, y: Any, sample_weight: Any = None) -> Self:
        """Solves libsvm's problem for each pair of classes."""
        parameters.check(self)
        parameters.refuse_unless(self, kernel=["linear", "poly", "rbf"])
        X, labels, weights = base.fit_input(self, X, y, sample_weight)
        base.require_two_classes(labels, weights)
        self.class_weight_ = base.class_weights(self, labels)
        examples_weights = weights * self.class_weight_[labels]
        if not np.bincount(labels, examples_weights).all():
            raise ValueError("Invalid input: all samples of one class have zero weight; every class needs some.")
        gamma, self._origin = self._resolve_gamma(X), base.far_origin(X) if self.kernel != "poly" else None
        settings = {
            "C": min(self.C, 1e300),
            "kernel": self.kernel,
            "gamma": gamma,
            "coef0": self.coef0,
            "tol": self.tol,
        }
        settings |= {} if self.max_iter == -1 else {"max_iter": self.max_iter}
        settings |= {"degree": self.degree} if self.kernel == "poly" else {}
        examples = Examples(base.from_origin(X, self._origin), labels, examples_weights, len(self.classes_))
        self._model = _native.fit("svm", examples, to_json(settings), 0)
        self._set_attributes(X)
        if getattr(self, "probability", False) not in (False, "deprecated"):
            plain = clone(self).set_params(probability=False, decision_function_shape="ovo", gamma=gamma)
            plain.set_params(class_weight=dict(enumerate(self.class_weight_)))
            self._decider = fit_decider(plain, X, labels, sample_weight, 5, {}, lambda fit, rows: fit._scores(rows))
        return self

    def _set_attributes(self, X: Matrix) -> None:
        arrays, (iterations, converged) = self._model.arrays(), self._model.convergence() or (1, True)
        self.support_, self._n_support = arrays["support"].astype(np.int32), arrays["per_class"].astype(np.int32)
        self.support_vectors_, self.shape_fit_ = X[self.support_].astype(float, copy=False), X.shape
        multipliers = arrays["multipliers"].reshape(len(self.support_), -1).T.astype(float)
        # Of two classes, scikit-learn's signs speak for the second.
        sign = -1 if len(self.classes_) == 2 else 1
        self.dual_coef_, self.intercept_ = sign * multipliers, sign * arrays["intercepts"]
        if self.kernel == "linear" and self._origin is not None:
            self.intercept_ -= self.coef_ @ self._origin
        self.n_iter_: Array = np.full(len(self.intercept_), max(1, iterations // len(self.intercept_)), np.int32)
        self.fit_status_, self._probA, self._probB = int(not converged), np.empty(0), np.empty(0)
        base.warn_unless(converged, self)

    def _rows(self, X: Matrix) -> Any:
        return base.from_origin(base.new_input(self, X), self._origin)

    def _scores(self, X: Matrix) -> Array:
        return self._model.scores(self._rows(X))

    def _tally(self, X: Matrix, breaks_ties: bool) -> Array:
        """Each class's votes. The sum of its margins, squashed to less than a third of a vote, breaks ties."""
        X, pairs = base.new_input(self, X), np.array(list(combinations(range(len(self.classes_)), 2)))
        count = len(self.classes_)
        # A sparse matrix takes longer to make than a few classes take to tally.
        if count > 20:
            starts = np.arange(0, pairs.size + 1, 2)
            signs = scipy.sparse.csr_array((np.tile([1.0, -1.0], len(pairs)), pairs.ravel(), starts))
        else:
            signs = np.eye(count)[pairs[:, 0]] - np.eye(count)[pairs[:, 1]]
        tallies = []
        step = max(256, _MOST_MARGINS // len(pairs))
        for start in range(0, X.shape[0], step):
            margins = self._model.margins(base.from_origin(X[start : start + step], self._origin))
            sums = margins @ signs if breaks_ties else 0
            tallies.append((margins > 0) @ signs + np.arange(count) + sums / (3 * (np.abs(sums) + 1)))
        return np.concatenate(tallies)

    def decision_function(self, X: Matrix) -> Array:
        """The margins, in scikit-learn's `decision_function_shape`."""
        rows = self._rows(X)
        if len(self.classes_) == 2:
            return -self._model.margins(rows)[:, 0]
        if self.decision_function_shape == "ovo":
            return self._model.margins(rows)
        return self._tally(X, True)

    def predict(self, X: Matrix) -> Array:
        """The class that wins most duels."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        winners = self._tally(X, self.break_ties).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Matrix) -> Array:
        """Probabilities from Sortal's calibration of cross-validated scores."""
        rows = self._rows(X)
        return np.asarray(self._decider.predict(self._model.scores(rows))["probabilities"])

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Matrix) -> Array:
        """The logarithm of `predict_proba`."""
        return np.asarray(np.log(self.predict_proba(X)))
