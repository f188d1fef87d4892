"""Labelled photos, a table or text in; a calibrated, honestly tested classifier out.

    model = sortal.train("photos/")  # or a DataFrame, with target="column"
    model.predict("new/")

The estimators, such as `sortal.SVC`, need scikit-learn, and `sortal.ray` needs Ray.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._native import VERSION

if TYPE_CHECKING:
    from ._model import Model, audit, embed, load, playground, train
    from ._results import Audit, Estimate, Evaluation, Explanations, Notice, Shift, Stress
    from .estimators import *  # noqa: F403

__version__ = VERSION
__all__ = [
    "Audit",
    "Estimate",
    "Evaluation",
    "Explanations",
    "Model",
    "Notice",
    "Shift",
    "Stress",
    "audit",
    "embed",
    "load",
    "playground",
    "train",
]

_ESTIMATORS = [
    "AutoClassifier",
    "BernoulliNB",
    "CategoricalNB",
    "DecisionClassifier",
    "DecisionTreeClassifier",
    "GaussianNB",
    "HistGradientBoostingClassifier",
    "KNeighborsClassifier",
    "LinearDiscriminantAnalysis",
    "LinearSVC",
    "LogisticRegression",
    "MLPClassifier",
    "MultinomialNB",
    "PCA",
    "Perceptron",
    "QuadraticDiscriminantAnalysis",
    "RandomForestClassifier",
    "SVC",
]


def __getattr__(name: str) -> Any:
    # Nothing is imported before it is used, so that the command starts quickly.
    if name == "ray":
        return import_module(".ray", __name__)
    if name in _ESTIMATORS:
        return getattr(import_module(".estimators", __name__), name)
    if name in __all__:
        results = import_module("._results", __name__)
        return getattr(results if hasattr(results, name) else import_module("._model", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    from importlib.util import find_spec

    return [*globals(), *__all__, *(_ESTIMATORS if find_spec("sklearn") else [])]
