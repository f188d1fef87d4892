"""Principal components."""

from typing import Any, Self

import numpy as np
from sklearn import decomposition
from sklearn.utils.validation import assert_all_finite, validate_data

from .. import _native
from . import base, parameters
from .base import Matrix


class PCA(decomposition.PCA):
    """scikit-learn's principal component analysis. It is exact up to 1,200 features, and randomised beyond."""

    def fit(self, X: Matrix, y: Any = None) -> Self:
        """Finds the directions of most variance."""
        parameters.check(self)
        if self.n_components == "mle":
            raise ValueError("sortal.PCA cannot honour n_components='mle'; it takes a number, a share or None.")
        checks = {"accept_sparse": ("csr", "csc"), "dtype": base.FLOATS, "ensure_min_samples": 2}
        X = validate_data(self, X, ensure_all_finite=False, **checks)
        rank, wanted = min(X.shape), self.n_components
        is_share = isinstance(wanted, float)
        if not is_share and (wanted or 0) > rank:
            raise ValueError(f"n_components={wanted} must be between 0 and min(n_samples, n_features)={rank}")
        count = rank if wanted is None or is_share else wanted
        computed = rank if self.svd_solver == "full" else max(count, 1)
        try:
            mean, (directions, sums), total = _native.principal_components(base.native(X), computed, base.seed(self))
        except ValueError:
            # The fit notices such values itself, which saves a pass over the data.
            assert_all_finite(X, estimator_name="PCA", input_name="X")
            raise
        ratios = sums / total if total > 0 else sums
        count = min(int(np.searchsorted(ratios.cumsum(), wanted, side="right")) + 1, rank) if is_share else count
        self.n_samples_, self.n_components_, self.mean_ = X.shape[0], count, mean.astype(X.dtype)
        self.components_ = directions.reshape(computed, -1)[:count].astype(X.dtype)
        self.explained_variance_ = (sums[:count] / (X.shape[0] - 1)).astype(X.dtype)
        self.explained_variance_ratio_ = ratios[:count].astype(X.dtype)
        self.singular_values_ = np.sqrt(sums[:count]).astype(X.dtype)
        self.noise_variance_ = (
            max(total - sums[:count].sum(), 0) / (X.shape[0] - 1) / (rank - count) if count < rank else 0.0
        )
        return self

    def transform(self, X: Matrix) -> Matrix:
        """The rows along the components. A value that is not finite shows in them, so the rows are read only once."""
        if base.is_as_fitted(self, X) and hasattr(self, "components_") and not self.whiten:
            with np.errstate(all="ignore"):
                projected = X @ self.components_.T
                projected -= self.mean_ @ self.components_.T
            if base.is_finite(projected):
                return projected
        return super().transform(X)

    def fit_transform(self, X: Matrix, y: Any = None) -> Matrix:
        """Fits, and gives the rows along the components."""
        return self.fit(X).transform(X)
