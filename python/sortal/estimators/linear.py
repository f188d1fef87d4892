"""Linear classifiers. They predict from `coef_` and `intercept_`, as scikit-learn's do."""

import warnings
from collections.abc import Iterator
from typing import Any, NoReturn, Self

import numpy as np
import scipy.sparse
from sklearn import linear_model, svm

from .. import _native
from .._options import to_json
from . import base, parameters
from .base import Array, Examples, Matrix

# Below this many values a sparse matrix is written out, which keeps all its digits.
_FEW_VALUES = 10_000
# scikit-learn's default for a parameter that is on its way out.
_UNSET = "deprecated"
# True from scikit-learn 1.10.
_HAS_ALPHA = "alpha" in linear_model.LogisticRegression().get_params()


def _with_constant(X: Matrix, value: float) -> Matrix:
    column = np.full((X.shape[0], 1), value, X.dtype)
    return scipy.sparse.hstack([X, column], "csr") if scipy.sparse.issparse(X) else np.hstack([X, column])


def _set_coefficients(estimator: Any, rows: Array) -> None:
    """Each of `rows` has a class's weights and then its intercept."""
    estimator.coef_, estimator.intercept_ = np.ascontiguousarray(rows[:, :-1]), rows[:, -1].copy()


def _earlier_coefficients(estimator: Any) -> Array | None:
    if not hasattr(estimator, "coef_"):
        return None
    weights = estimator.coef_.toarray() if scipy.sparse.issparse(estimator.coef_) else estimator.coef_
    rows, classes = np.column_stack([weights, estimator.intercept_]).astype(float), len(estimator.classes_)
    if rows.shape != (1 if classes == 2 else classes, estimator.n_features_in_ + 1):
        raise ValueError("The coefficients to start from do not fit these features and classes.")
    return rows


def _problems(x: Any, labels: Array, weights: Array, by_class: Array) -> Iterator[Examples]:
    """Against the rest, a class's weight applies only in its own duel, which then needs a fit of its own."""
    if len(by_class) == 2 or (by_class == 1).all():
        yield Examples(x, labels, weights * by_class[labels], len(by_class))
    else:
        for label, factor in enumerate(by_class):
            yield Examples(x, labels == label, weights * np.where(labels == label, factor, 1), 2)


class LogisticRegression(base.LinearScores, linear_model.LogisticRegression):
    """scikit-learn's logistic and softmax regression. Every `solver` is the same preconditioned L-BFGS."""

    def _penalty(self) -> tuple[float, float]:
        """C and the share of L1. scikit-learn 1.10 drops `penalty`, and replaces `C` with its inverse, `alpha`."""
        penalty, alpha, C = getattr(self, "penalty", _UNSET), getattr(self, "alpha", 1.0), getattr(self, "C", _UNSET)
        if C == _UNSET:
            C = 1 / float(alpha) if alpha else np.inf
        elif alpha != 1:
            raise ValueError("You must set either 'alpha' or the deprecated 'C', but not both.")
        if penalty is None or np.isinf(C):
            return np.inf, 0.0
        return float(C), {"l1": 1.0, "l2": 0.0}.get(penalty, self.l1_ratio or 0.0)

    def _warn_of_deprecations(self) -> None:
        """These go from the inherited constructor when they go from scikit-learn's."""
        notices = {"C": "1.14. Use alpha=1/C instead", "dual": "1.12", "intercept_scaling": "1.12"}
        used = {f"'{name}'": end for name, end in notices.items() if getattr(self, name, _UNSET) != _UNSET}
        if self.solver == "liblinear":
            used["The solver 'liblinear'"] = "1.12"
        for what, end in used.items():
            message = f"{what} was deprecated in version 1.10 of scikit-learn and will be removed in {end}."
            warnings.warn(message, FutureWarning, stacklevel=3)

    def _solver_name(self, X: Matrix, l1_ratio: float) -> str:
        """What scikit-learn makes of `solver` for this problem."""
        if self.solver != "auto":
            return str(self.solver)
        if l1_ratio == 0:
            return "lbfgs"
        return "newton-cd-gram" if X.shape[0] >= X.shape[1] else "newton-cd"

    @property
    def set_callbacks(self) -> NoReturn:
        """Absent, which is how a search or a pipeline learns that it cannot pass its callbacks on."""
        raise AttributeError(f"sortal.{type(self).__name__} cannot honour callbacks; its solver does not call back.")

    def fit(self, X: Matrix, y: Any, sample_weight: Any = None) -> Self:
        """Minimises scikit-learn's objective."""
        X, labels, weights = base.fit_input(self, X, y, sample_weight)
        base.require_two_classes(labels, weights)
        weights, (C, l1_ratio) = weights * base.class_weights(self, labels, weights)[labels], self._penalty()
        if _HAS_ALPHA:
            self._warn_of_deprecations()
            self.solver_ = self._solver_name(X, l1_ratio)
        if scipy.sparse.issparse(X) and X.shape[0] * X.shape[1] <= _FEW_VALUES:
            X = X.toarray()
        start = _earlier_coefficients(self) if self.warm_start else None
        # liblinear's objective penalises the intercept, as the weight of a constant feature.
        has_constant = self.fit_intercept and self.solver == "liblinear"
        scaling = getattr(self, "intercept_scaling", _UNSET)
        constant = 1.0 if scaling == _UNSET else float(scaling)
        if has_constant:
            X, start = _with_constant(X, constant), None
        # tol bounds a gradient, and Sortal's a gain, which is about its square.
        settings = {"C": C, "l1_ratio": l1_ratio, "tol": np.clip(self.tol**2, 1e-14, 1e-3), "max_iter": self.max_iter}
        settings["fit_intercept"] = self.fit_intercept and not has_constant
        # Steps with an L1 term are far cheaper than an epoch of the solvers that max_iter was chosen for.
        settings["max_iter"] *= 10 if l1_ratio else 1
        values, iterations, converged = _native.logistic(
            Examples(base.native(X), labels, weights, len(self.classes_)),
            to_json(settings),
            None if start is None else start.T.ravel(),
        )
        rows = values.reshape(X.shape[1] + 1, -1).T
        if has_constant:
            rows = np.column_stack([rows[:, :-2], rows[:, -2] * constant])
        _set_coefficients(self, rows.astype(X.dtype))
        self.n_iter_ = np.array([np.clip(iterations, 1, self.max_iter)], np.int32)
        base.warn_unless(converged, self)
        return self

    def predict_proba(self, X: Matrix) -> Array:
        """Each class's probability."""
        scores = self.decision_function(X)
        classes = scores.shape[1] if scores.ndim == 2 else 2
        shares = _native.probabilities(np.require(scores, float, ["C", "A"]).ravel(), classes)
        return shares.reshape(-1, classes).astype(scores.dtype, copy=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags


class LinearSVC(base.LinearScores, svm.LinearSVC):
    """scikit-learn's linear support vector machine, each class against the rest."""

    def fit(self, X: Matrix, y: Any, sample_weight: Any = None) -> Self:
        """Minimises liblinear's objective."""
        X, labels, weights = base.fit_input(self, X, y, sample_weight)
        parameters.refuse_unless(self, multi_class=["ovr"])
        base.require_two_classes(labels, weights)
        has_constant = self.fit_intercept and self.intercept_scaling != 1
        x = base.native(_with_constant(X, self.intercept_scaling) if has_constant else X)
        settings = {"C": self.C, "loss": self.loss, "penalty": self.penalty, "max_iter": self.max_iter}
        settings |= {
            "tol": self.tol if self.loss == "hinge" else self.tol**2,
            "fit_intercept": self.fit_intercept and not has_constant,
        }
        problems = _problems(x, labels, weights, base.class_weights(self, labels, weights))
        fits = [_native.fit("linear-svm", problem, to_json(settings), base.seed(self)) for problem in problems]
        parts = [fit.arrays() for fit in fits]
        rows = np.hstack(
            [np.append(part["weights"], part["intercepts"]).reshape(-1, len(part["intercepts"])) for part in parts]
        ).T
        if has_constant:
            rows = np.column_stack([rows[:, :-2], rows[:, -2] * self.intercept_scaling])
        _set_coefficients(self, rows)
        ends = [fit.convergence() or (1, True) for fit in fits]
        self.n_iter_ = int(np.clip(max(iterations for iterations, _ in ends), 1, self.max_iter))
        base.warn_unless(all(converged for _, converged in ends), self)
        return self


class Perceptron(base.LinearScores, linear_model.Perceptron):
    """scikit-learn's perceptron. Its rows are shuffled in another order."""

    def _run(self, X: Matrix, labels: Array, weights: Array, start: Array | None, passes: int) -> None:
        parameters.refuse_unless(self, penalty=[None], early_stopping=[False])
        settings = {
            name: getattr(self, name) for name in ["tol", "n_iter_no_change", "eta0", "shuffle", "fit_intercept"]
        }
        by_class = base.class_weights(self, labels) if self.class_weight else np.ones(len(self.classes_))
        problems = list(_problems(base.native(X), labels, weights, by_class))
        starts = [None] * len(problems) if start is None else list(start.reshape(len(problems), -1))
        fits = [
            _native.perceptron(problem, to_json(settings | {"max_iter": passes}), own, base.seed(self))
            for problem, own in zip(problems, starts, strict=True)
        ]
        _set_coefficients(self, np.concatenate([values for values, _ in fits]).reshape(-1, X.shape[1] + 1))
        self.n_iter_ = max(taken for _, taken in fits)
        self.t_: float = getattr(self, "t_", 1.0) + self.n_iter_ * X.shape[0]

    def fit(
        self, X: Matrix, y: Any, coef_init: Any = None, intercept_init: Any = None, sample_weight: Any = None
    ) -> Self:
        """Passes over the rows until the loss stops falling."""
        X, labels, weights = base.fit_input(self, X, y, sample_weight)
        base.require_two_classes(labels, weights)
        width = 1 if len(self.classes_) == 2 else len(self.classes_)
        start = _earlier_coefficients(self) if self.warm_start else None
        start = np.zeros((width, X.shape[1] + 1)) if start is None else start
        start[:, :-1] = start[:, :-1] if coef_init is None else np.reshape(coef_init, (width, X.shape[1]))
        start[:, -1] = start[:, -1] if intercept_init is None else intercept_init
        self.t_ = 1.0
        self._run(X, labels, weights, start, self.max_iter)
        base.warn_unless(self.tol is None or self.n_iter_ < self.max_iter, self)
        return self

    def partial_fit(self, X: Matrix, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Makes one more pass, over these rows."""
        if self.class_weight == "balanced":
            raise ValueError("class_weight 'balanced' is not supported for partial_fit; give the weights as a dict.")
        X, labels, weights = base.batch_input(self, X, y, classes, sample_weight)
        self._run(X, labels, weights, _earlier_coefficients(self), 1)
        return self
