"""Which parameters of its namesakes Sortal knows, and the refusal of all others."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np

_DISCRETE = "alpha force_alpha fit_prior class_prior"
_TREE = """
    criterion max_depth min_samples_split min_samples_leaf min_weight_fraction_leaf max_features max_leaf_nodes
    min_impurity_decrease class_weight ccp_alpha monotonic_cst categorical_features random_state
"""

# A subclass inherits whatever parameters a later scikit-learn adds. Name one here only once `fit` honours it or refuses
# it, or if it merely steers scikit-learn's own solver.
KNOWN = {
    "BernoulliNB": f"{_DISCRETE} binarize",
    "CategoricalNB": f"{_DISCRETE} min_categories",
    "DecisionTreeClassifier": f"{_TREE} splitter",
    "GaussianNB": "priors var_smoothing",
    "KNeighborsClassifier": "n_neighbors weights algorithm leaf_size p metric metric_params n_jobs",
    "LinearDiscriminantAnalysis": "solver shrinkage priors n_components store_covariance tol covariance_estimator",
    "LinearSVC": """
        penalty loss dual tol C multi_class fit_intercept intercept_scaling class_weight verbose random_state max_iter
    """,
    "LogisticRegression": """
        alpha C penalty l1_ratio dual tol fit_intercept intercept_scaling class_weight random_state solver max_iter
        verbose warm_start n_jobs
    """,
    "MLPClassifier": """
        hidden_layer_sizes activation solver alpha batch_size learning_rate learning_rate_init power_t max_iter shuffle
        random_state tol verbose warm_start momentum nesterovs_momentum early_stopping validation_fraction beta_1 beta_2
        epsilon n_iter_no_change max_fun
    """,
    "MultinomialNB": _DISCRETE,
    "PCA": """
        n_components copy whiten svd_solver tol iterated_power n_oversamples power_iteration_normalizer random_state
    """,
    "Perceptron": """
        penalty alpha l1_ratio fit_intercept max_iter tol shuffle verbose eta0 n_jobs random_state early_stopping
        validation_fraction n_iter_no_change class_weight warm_start
    """,
    "QuadraticDiscriminantAnalysis": "solver shrinkage priors reg_param store_covariance tol covariance_estimator",
    "RandomForestClassifier": f"{_TREE} n_estimators bootstrap oob_score n_jobs verbose warm_start max_samples",
    "SVC": """
        C kernel degree gamma coef0 shrinking probability tol cache_size class_weight verbose max_iter
        decision_function_shape break_ties random_state
    """,
}


def unknown(kind: type) -> dict[str, Any]:
    """The parameters that a class inherits from scikit-learn and that Sortal does not know, with their defaults."""
    for parent in kind.__mro__:
        if parent.__module__.startswith("sklearn.") and parent.__name__ in KNOWN:
            known = KNOWN[parent.__name__].split()
            return {name: item.default for name, item in signature(parent).parameters.items() if name not in known}
    return {}


def refuse_unknown(estimator: Any) -> None:
    """Raises if a parameter that Sortal does not know has left its default."""
    for name, default in unknown(type(estimator)).items():
        value = getattr(estimator, name, default)
        if value is not default and not np.array_equal(value, default):
            raise ValueError(
                f"sortal.{type(estimator).__name__} cannot honour {name}={value!r}; the parameter is newer than this "
                f"version of Sortal, which takes only its default, {default!r}."
            )


def refuse_unless(estimator: Any, **allowed: Sequence[Any]) -> None:
    """Raises if a parameter has none of the values that Sortal can honour."""
    for name, values in allowed.items():
        value = getattr(estimator, name)
        if not any(np.ndim(value) == 0 and value == choice for choice in values):
            offered = " or ".join(map(repr, values))
            raise ValueError(f"sortal.{type(estimator).__name__} cannot honour {name}={value!r}; it takes {offered}.")


def check(estimator: Any) -> None:
    """Raises for a value that scikit-learn rejects, and for a parameter that Sortal would ignore."""
    estimator._validate_params()
    refuse_unknown(estimator)
