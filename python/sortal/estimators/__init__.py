"""scikit-learn's estimators, fitted by Sortal, and two of Sortal's own.

Most are subclasses of their namesakes. Those give them their parameters, checks of input and conveniences.
"""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError("Sortal's estimators need scikit-learn: pip install 'sortal[sklearn]'", name="sklearn")

from .auto import AutoClassifier
from .bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from .boosting import HistGradientBoostingClassifier
from .decision import DecisionClassifier
from .discriminant import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from .linear import LinearSVC, LogisticRegression, Perceptron
from .mlp import MLPClassifier
from .neighbors import KNeighborsClassifier
from .pca import PCA
from .svm import SVC
from .trees import DecisionTreeClassifier, RandomForestClassifier

__all__ = [
    "PCA",
    "SVC",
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
    "Perceptron",
    "QuadraticDiscriminantAnalysis",
    "RandomForestClassifier",
]
