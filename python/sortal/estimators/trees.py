"""Trees that Sortal grows, in scikit-learn's own structure, so that `plot_tree` and its like work on them."""

import os
import threading
from copy import copy
from math import ceil
from typing import Any, Self

import numpy as np
from joblib import parallel_config
from scipy.sparse import issparse
from sklearn import ensemble, tree
from sklearn.tree._tree import NODE_DTYPE, Tree
from sklearn.utils.class_weight import compute_sample_weight

from .. import _native
from .._options import to_json
from . import base, parameters
from .base import Array, Examples, Matrix

# Splits are exact up to this many different values in a column.
_BINS = 65_535
# On fewer, threads would only wait for the interpreter.
_FEW_VALUES = 10_000
# From scikit-learn 1.10, its trees can split by categories.
_HAS_CATEGORIES = "split_kind" in NODE_DTYPE.names

# The words in a node, and the places of those that a walk reads.
_LAYOUT = (
    NODE_DTYPE.itemsize // 8,
    [NODE_DTYPE.fields[name][1] // 8 for name in ["left_child", "right_child", "feature", "threshold"]],
)


class _Columns:
    """Bins the columns for the first tree that asks, and keeps them for the others."""

    def __init__(self) -> None:
        self._lock, self._grower = threading.Lock(), list[_native.Grower]()

    def grower(self, X: Matrix) -> _native.Grower:
        with self._lock:
            if not self._grower:
                examples = Examples(base.native(X), np.zeros(X.shape[0]), np.ones(X.shape[0]), 1)
                self._grower.append(_native.Grower(examples, _BINS))
            return self._grower[0]


def _one_output(tags: Any) -> Any:
    tags.target_tags.multi_output = tags.classifier_tags.multi_label = False
    return tags


def _refuse_several_outputs(estimator: Any, y: Any) -> None:
    if issparse(y) or (y is not None and np.asarray(y).shape[1:] not in [(), (1,)]):
        raise ValueError(f"sortal.{type(estimator).__name__} takes one column of y; wrap it in MultiOutputClassifier.")


def _refuse_constraints_and_categories(estimator: Any) -> None:
    parameters.refuse_unless(estimator, monotonic_cst=[None])
    if _HAS_CATEGORIES:
        parameters.refuse_unless(estimator, categorical_features=[None])


def _shares(estimator: Any, trees: list[Any], X: Matrix) -> Array | None:
    """The mean of the trees' leaves. `None` leaves the rows to scikit-learn, as when they have gaps."""
    if not trees or any(type(it) is not DecisionTreeClassifier for it in trees):
        return None
    if not base.is_as_fitted(estimator, X):
        X = estimator._validate_X_predict(X)
    if issparse(X):
        return None
    with np.errstate(over="ignore"):
        X = np.require(X, np.float32, ["C", "A"])
    states, classes = [it.tree_.__getstate__() for it in trees], len(estimator.classes_)
    if not base.is_finite(X) or any(state["values"].shape[1:] != (1, classes) for state in states):
        return None
    arrays = [(state["nodes"].view(np.int64), state["values"].ravel()) for state in states]
    return _native.leaf_sums(X, arrays, _LAYOUT, classes).reshape(-1, classes) / len(trees)


class DecisionTreeClassifier(tree.DecisionTreeClassifier):
    """scikit-learn's decision tree. Of equally good splits it takes the first, not a random one."""

    _columns: _Columns

    def _growth(self, rows: int, columns: int) -> dict[str, Any]:
        def among(total: int, wanted: Any) -> int:
            return ceil(wanted * total) if isinstance(wanted, float) else int(wanted)

        rules: dict[Any, Any] = {None: columns, "sqrt": int(columns**0.5), "log2": int(np.log2(columns))}
        wanted = int(self.max_features * columns) if isinstance(self.max_features, float) else self.max_features
        self.max_features_ = max(1, rules[wanted] if wanted in rules else int(wanted))
        names = "criterion splitter max_depth max_leaf_nodes min_weight_fraction_leaf min_impurity_decrease ccp_alpha"
        return {name: getattr(self, name) for name in names.split()} | {
            "max_features": self.max_features_ if self.max_features_ < columns else None,
            "min_samples_leaf": among(rows, self.min_samples_leaf),
            "min_samples_split": among(rows, self.min_samples_split),
        }

    def fit(self, X: Matrix, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grows the tree."""
        return self._fit(X, y, sample_weight, check_input)

    def _fit(self, X: Matrix, y: Any, sample_weight: Any = None, check_input: bool = True, **_: Any) -> Self:
        # scikit-learn's forest grows its trees through this method.
        _refuse_constraints_and_categories(self)
        if check_input:
            _refuse_several_outputs(self, y)
            X, labels, weights = base.fit_input(self, X, y, sample_weight, ensure_all_finite=issparse(X) or "allow-nan")
        elif hasattr(self, "_columns"):
            # A forest has numbered the classes and checked the weights already.
            self.classes_, labels, self.n_features_in_ = np.arange(y.max() + 1), np.ravel(y), X.shape[1]
            weights = np.ones(len(labels)) if sample_weight is None else sample_weight
        else:
            self.classes_, labels = np.unique(np.ravel(y), return_inverse=True)
            weights, self.n_features_in_ = base.row_weights(sample_weight, X), X.shape[1]
        if self.class_weight is not None:
            weights = weights * compute_sample_weight(self.class_weight, self.classes_[labels])
        self.n_outputs_, self.n_classes_ = 1, np.intp(len(self.classes_))
        grower, growth = self.__dict__.pop("_columns", _Columns()).grower(X), to_json(self._growth(*X.shape))
        grown = grower.grow(
            growth,
            labels.astype(np.uint32),
            np.require(weights, float, ["C", "A"]),
            len(self.classes_),
            base.seed(self),
        )
        self.tree_ = self._structure(*grown)
        if _HAS_CATEGORIES:
            self.is_categorical_ = None
        return self

    def _structure(self, splits: Any, thresholds: Any, sums: Any, depth: int) -> Tree:
        (place, right, feature, gaps_go_left), sums = splits.reshape(-1, 4).T, sums.reshape(-1, 3 + len(self.classes_))
        nodes = np.zeros(len(sums), NODE_DTYPE)
        fields = [("left_child", -1, place + 1), ("right_child", -1, right), ("feature", -2, feature)]
        for name, of_leaf, of_split in [
            *fields,
            ("threshold", -2, thresholds),
            ("missing_go_to_left", 0, gaps_go_left),
        ]:
            nodes[name] = of_leaf
            nodes[name][place] = of_split
        nodes["impurity"], nodes["n_node_samples"], nodes["weighted_n_node_samples"] = sums[:, :3].T
        shape = [self.n_features_in_, np.array([len(self.classes_)], np.intp), 1]
        if _HAS_CATEGORIES:
            # A leaf is of kind -1 and a split by a threshold of kind 0. A column of numbers has -1 categories.
            nodes["split_kind"] = -1
            nodes["split_kind"][place] = 0
            shape.append(np.full(self.n_features_in_, -1, np.intp))
        structure = Tree(*shape)
        shares = (sums[:, 3:] / sums[:, 2:3]).reshape(len(sums), 1, -1)
        structure.__setstate__({"max_depth": depth, "node_count": len(sums), "nodes": nodes, "values": shares})
        return structure

    def predict_proba(self, X: Matrix, check_input: bool = True) -> Array:
        """The classes' shares in each row's leaf."""
        shares = _shares(self, [self], X) if hasattr(self, "tree_") and base.is_as_fitted(self, X) else None
        return super().predict_proba(X, check_input) if shares is None else shares

    def __sklearn_clone__(self) -> Any:
        # A forest's template has never been fitted, and its members share its columns.
        return copy(self) if hasattr(self, "_columns") else super().__sklearn_clone__()

    def __sklearn_tags__(self) -> Any:
        return _one_output(super().__sklearn_tags__())


class RandomForestClassifier(ensemble.RandomForestClassifier):
    """scikit-learn's random forest, of Sortal's trees. With `n_jobs=None` it is fitted on all cores."""

    estimator: Any

    def fit(self, X: Matrix, y: Any, sample_weight: Any = None) -> Self:
        """Grows the trees."""
        parameters.check(self)
        _refuse_constraints_and_categories(self)
        _refuse_several_outputs(self, y)
        # scikit-learn's forest clones `estimator` for each member.
        original, template = self.estimator, DecisionTreeClassifier()
        template._columns = _Columns()
        self.estimator = template
        threads = int(os.environ.get("OMP_NUM_THREADS", "0").split(",")[0] or 0) or -1
        is_tiny = base.is_plain(X) and X.size <= _FEW_VALUES
        try:
            with parallel_config(backend="sequential" if is_tiny else "threading", n_jobs=threads):
                super().fit(X, y, sample_weight)
        finally:
            self.estimator = original
            del template._columns
        return self

    def predict_proba(self, X: Matrix) -> Array:
        """The mean of the trees' probabilities."""
        shares = None if issparse(X) else _shares(self, getattr(self, "estimators_", []), X)
        return super().predict_proba(X) if shares is None else shares

    def __sklearn_tags__(self) -> Any:
        return _one_output(super().__sklearn_tags__())
