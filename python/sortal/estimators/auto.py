"""Sortal's whole pipeline as an estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from .. import _native, _options
from .._cells import is_instance, text
from .._inputs import Data, source
from .._model import Model
from .._results import warn
from . import base
from .base import Array


def _are_numbers(X: Array) -> bool:
    return not any(isinstance(cell, str) for cell in X.flat)


def _listed(columns: Any) -> Any:
    return columns.split(",") if isinstance(columns, str) else [columns] if np.ndim(columns) == 0 else columns


class AutoClassifier(ClassifierMixin, BaseEstimator):
    """Chooses features and a model, and calibrates it, as `sortal.train` does, but on all rows and without a test.

    X may be a matrix, a frame with columns of any kind, or a list of texts or pictures. The parameters are the options
    of `sortal.train`. After `fit`, `model_` is the `sortal.Model`. `time` and `ignore` name columns, or give their
    positions from 0.
    """

    def __init__(
        self,
        model: str = "auto",
        *,
        features: Any = None,
        time_limit: float | None = None,
        calibration: str = "auto",
        class_weight: Any = None,
        costs: Any = None,
        set: Any = None,
        augment: Any = None,
        epochs: int | None = None,
        adversarial: float | None = None,
        time: Any = None,
        ignore: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.model, self.features, self.time_limit, self.calibration = model, features, time_limit, calibration
        self.class_weight, self.costs, self.random_state = class_weight, costs, random_state
        self.set, self.augment, self.epochs, self.adversarial = set, augment, epochs, adversarial
        self.time, self.ignore = time, ignore

    def _checked(self, X: Data, is_training: bool) -> Data:
        """As in scikit-learn, columns are matched by position unless both sides have names."""
        is_frame = isinstance(X, pd.DataFrame) or is_instance(X, "polars", "DataFrame")
        if is_frame or (getattr(X, "ndim", 0) == 2 and X.dtype.kind in "OU" and not _are_numbers(X)):
            X = validate_data(self, X, reset=is_training, skip_check_array=True)
        else:
            is_list = isinstance(X, list | tuple | pd.Series) or getattr(X, "ndim", 0) == 1
            first = next((item for item in X if pd.isna(item) is not True), "") if is_list and len(X) else 0
            is_row = isinstance(first, int | float | np.number | list | tuple | np.ndarray) and np.ndim(first) < 2
            if getattr(X, "ndim", 0) > 2 or not is_row:
                return X
            X = validate_data(self, X, reset=is_training, accept_sparse="csr", ensure_all_finite="allow-nan")
        names = getattr(self, "feature_names_in_", None)
        if issparse(X) or (not is_frame and names is None):
            return X
        if is_frame and not isinstance(X, pd.DataFrame):
            return X if names is not None else X.to_numpy()
        return pd.DataFrame(X).infer_objects().set_axis(range(1, X.shape[1] + 1) if names is None else names, axis=1)

    def _column_names(self) -> list[str]:
        """As the model knows them."""
        names = getattr(self, "feature_names_in_", range(1, getattr(self, "n_features_in_", 0) + 1))
        return [text(name).strip() for name in names]

    def _named(self, column: Any) -> Any:
        return self._column_names()[column] if isinstance(column, int | np.integer) else column

    def fit(self, X: Data, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None) -> Self:
        """Trains on all rows. `sample_weight`, `groups` and `time` have a value for each row, or name a column."""
        if y is None:
            raise ValueError("AutoClassifier requires y to be passed, but the target y is None")
        X, y = self._checked(X, True), column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        is_weighed = not isinstance(sample_weight, str | None)
        weights = base.row_weights(sample_weight if is_weighed else None, y)
        base.require_two_classes(labels, weights)
        options = {name: value for name, value in self.get_params().items() if value is not None}
        state = options.pop("random_state", None)
        options |= {
            # As everywhere in scikit-learn, each value of y is one class.
            "label_separator": "none",
            "weight": weights if is_weighed else sample_weight,
            "group": groups,
            "time": self._named(self.time) if time is None else time,
            "ignore": None if self.ignore is None else list(map(self._named, _listed(self.ignore))),
            "quiet": True,
            "seed": state if isinstance(state, int) else base.seed(self),
        }
        if isinstance(self.class_weight, dict):
            if self.costs is not None:
                raise ValueError("A dict as class_weight sets the costs; give one of the two.")
            misses = base.class_weights(self, labels)
            options |= {"class_weight": None, "costs": misses[:, None] * (1 - np.eye(len(misses)))}
        names = [text(label) for label in self.classes_]
        options = {name: value for name, value in options.items() if value is not None}
        inputs = source(X, y, options)
        native, notices = _native.Model.fit(inputs, _options.encoded(options, names))
        self.model_ = Model(native)
        self.model_._know_rows(X)
        weighed = np.asarray(names)[np.bincount(labels, weights) > 0]
        if sorted(native.classes()) != sorted(weighed):
            raise ValueError("Each class needs a usable row, and a label of its own that is not empty.")
        warn(notices)
        return self

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the permutation importance, in the order of X. Together they make 1."""
        check_is_fitted(self)
        shares, names = self.model_.importances["share"], self._column_names()
        # A column of lists or dicts has become several.
        known = set(names)
        owners = shares.index.map(lambda name: name if name in known else name.split(".")[0])
        if not names or not owners.isin(known).all():
            raise AttributeError("only the columns of a table or of a dense matrix have importances")
        return np.asarray(shares.groupby(owners).sum().reindex(names, fill_value=0.0))

    def _predictions(self, X: Data) -> pd.DataFrame:
        check_is_fitted(self)
        predictions = self.model_.predict(self._checked(X, False), quiet=True)
        if (unreadable := predictions.id[predictions.status == "unreadable"]).size:
            raise ValueError(f"Input {unreadable.iloc[0]} cannot be read; model_.predict keeps such rows.")
        return predictions

    def predict_proba(self, X: Data) -> Array:
        """Calibrated probabilities, in the order of `classes_`."""
        predictions = self._predictions(X)
        # A class whose rows all had weight 0 is none of the model's.
        return np.asarray(predictions.reindex(columns=[f"p_{text(it)}" for it in self.classes_], fill_value=0.0))

    def predict(self, X: Data) -> Array:
        """The decision of least expected cost."""
        labels = self._predictions(X).label
        codes, names = pd.factorize(labels.to_numpy())
        return np.asarray(self.classes_[pd.Index(map(text, self.classes_)).get_indexer(list(map(text, names)))[codes]])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
