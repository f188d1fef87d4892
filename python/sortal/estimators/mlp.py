"""The multi-layer perceptron. scikit-learn draws the starting weights and the order of the rows, so both agree."""

import warnings
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import shuffle

from .. import _native
from .._options import to_json
from . import base, parameters
from .base import Array, Matrix

_FEW_VALUES = 10_000


def _merged(X: Matrix, y: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Each distinct row once, so that in a single batch rounding cannot tell a weight of 2 from a row twice."""
    rows = np.hstack([X.toarray() if issparse(X) else X, y])[weights > 0]
    distinct, places = np.unique(rows, axis=0, return_inverse=True)
    return distinct[:, : X.shape[1]], distinct[:, X.shape[1] :], np.bincount(places, weights[weights > 0])


@dataclass
class _Schedule:
    """The learning rate. The methods are those of scikit-learn's optimizers, which some pickles hold in its place."""

    kind: str
    initial: float
    power: float
    learning_rate: float

    def iteration_ends(self, rows_seen: int) -> None:
        if self.kind == "invscaling":
            self.learning_rate = self.initial / (rows_seen + 1) ** self.power

    def trigger_stopping(self, reason: str, verbose: bool) -> bool:
        """Whether to stop, now that progress has stalled. An adaptive rate is lowered instead, while it can be."""
        stops = self.kind != "adaptive" or self.learning_rate <= 1e-6
        if not stops:
            self.learning_rate /= 5
        if verbose:
            print(reason, "Stopping." if stops else f"Setting learning rate to {self.learning_rate:f}")
        return stops


class MLPClassifier(neural_network.MLPClassifier):
    """scikit-learn's multi-layer perceptron, trained in single precision. `solver="lbfgs"` is scikit-learn's own."""

    coefs_: list[Array]
    intercepts_: list[Array]
    t_: int
    best_loss_: float
    best_validation_score_: float

    def _begin(self, sizes: list[int]) -> None:
        adam = {"adam": {"betas": [self.beta_1, self.beta_2], "epsilon": self.epsilon, "adds_epsilon_first": True}}
        sgd = {"sgd": {"momentum": self.momentum, "nesterov": self.nesterovs_momentum}}
        is_adam = self.solver == "adam"
        self._solver = _native.Backpropagation.of(sizes, to_json(self.activation), to_json(adam if is_adam else sgd))
        kind, rate = "constant" if is_adam else self.learning_rate, float(self.learning_rate_init)
        self._optimizer = _Schedule(kind, rate, self.power_t, rate)

    def _set_aside(self, X: Matrix, y: Array, weights: Array) -> tuple[list[Any], list[Any]]:
        stratify = y if self.n_outputs_ == 1 else None
        parts = train_test_split(
            X, y, weights, random_state=self._random_state, test_size=self.validation_fraction, stratify=stratify
        )
        if parts[1].shape[0] < 2:
            raise ValueError("The validation set is too small. Increase 'validation_fraction', or give more rows.")
        return parts[::2], [parts[1], self._labels(parts[3]), base.row_weights(parts[5], parts[1])]

    def _labels(self, y: Array) -> Array:
        """Rows of indicators, as `predict` would give them."""
        if self.out_activation_ == "softmax":
            return np.asarray(self.classes_[y.argmax(axis=1)])
        return np.asarray(self.classes_[y.ravel().astype(int)]) if self.n_outputs_ == 1 else y

    def _validation_score(self, X: Matrix, y: Array, weights: Array) -> float:
        # These rows have lost their column names, which `predict` would warn of.
        unnamed = copy(self)
        unnamed.__dict__.pop("feature_names_in_", None)
        is_right = (unnamed.predict(X) == y).reshape(len(y), -1).all(axis=1)
        score = float(np.average(is_right, weights=weights))
        self.validation_scores_.append(score)
        if self.verbose:
            print(f"Validation score: {score:f}")
        return score

    def _run_epoch(self, rows: tuple[Any, Array, Array], order: Array, batch: int) -> float:
        arrays = [part for layer in zip(self.coefs_, self.intercepts_, strict=True) for part in (layer[0].T, layer[1])]
        flat = np.concatenate([array.ravel() for array in arrays], dtype=np.float32)
        loss = self._solver.epoch(flat, rows, order, (batch, self._optimizer.learning_rate, self.alpha))
        if not (np.isfinite(loss) and np.isfinite(flat).all()):
            raise ValueError("The solver produced non-finite weights. Scale the data, or lower learning_rate_init.")
        for array, values in zip(arrays, np.split(flat, np.cumsum([it.size for it in arrays])[:-1]), strict=True):
            array[...] = values.reshape(array.shape)
        return loss

    def _fit_stochastic(self, X: Matrix, y: Array, sample_weight: Array | None, *others: Any) -> None:
        *_, sizes, incremental = others
        parameters.refuse_unknown(self)
        if self.early_stopping and incremental:
            raise ValueError("partial_fit does not support early_stopping=True")
        if not incremental or not hasattr(self, "_solver"):
            self._begin(sizes)
        if self.t_ == 0:
            self._no_improvement_count = 0
        weights, held, best = base.row_weights(sample_weight, X), list[Any](), (self.coefs_, self.intercepts_)
        if self.early_stopping:
            (X, y, weights), held = self._set_aside(X, y, weights)
        batch, seen = 200 if self.batch_size == "auto" else self.batch_size, len(y)
        if seen <= batch and seen * X.shape[1] <= _FEW_VALUES:
            X, y, weights = _merged(X, y, weights)
        labels = y.argmax(axis=1) if self.out_activation_ == "softmax" else y.T.ravel()
        rows = (base.native(X), labels.astype(np.uint32), np.array(weights))
        order: Array = np.arange(len(y), dtype=np.uintp)
        for epoch in range(1 if incremental else self.max_iter):
            order = shuffle(order, random_state=self._random_state) if self.shuffle else order
            self.loss_, self.n_iter_ = self._run_epoch(rows, order, batch), epoch + 1
            self.loss_curve_.append(self.loss_)
            self.t_ += seen
            if self.verbose:
                print(f"Iteration {self.n_iter_}, loss = {self.loss_:.8f}")
            if self.early_stopping:
                score = self._validation_score(*held)
                has_stalled = score < self.best_validation_score_ + self.tol
                if score > self.best_validation_score_:
                    self.best_validation_score_, best = score, deepcopy((self.coefs_, self.intercepts_))
            else:
                has_stalled = self.loss_ > self.best_loss_ - self.tol
                self.best_loss_ = min(self.best_loss_, self.loss_)
            self._no_improvement_count = self._no_improvement_count + 1 if has_stalled else 0
            self._optimizer.iteration_ends(self.t_)
            if self._no_improvement_count > self.n_iter_no_change:
                if self._optimizer.trigger_stopping("The last epochs gained less than tol.", self.verbose):
                    break
                self._no_improvement_count = 0
        else:
            if not incremental:
                message = f"Maximum iterations ({self.max_iter}) reached, and the optimization has not converged yet."
                warnings.warn(message, ConvergenceWarning, stacklevel=5)
        if self.early_stopping:
            self.coefs_, self.intercepts_ = best
