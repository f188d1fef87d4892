"""Every estimator on inputs of every shape, fitting and predicting, beside the fastest peer.

    python -m benchmark.sweep [WORD ...]

runs only the rows whose names have all the words. Each run is a forked process, which makes its data before
its clock starts.
"""

import json
import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import log_loss

from benchmark import files
from benchmark.harness import THREADS, Figure, measure

# Rows, columns and classes.
SHAPES = {
    "tiny": (300, 10, 2),
    "narrow": (100_000, 3, 2),
    "wide": (1000, 4000, 2),
    "tall": (300_000, 60, 2),
    "million": (1_000_000, 8, 2),
    "sparse": (10_000, 20_000, 2),
    "categorical": (100_000, 12, 2),
    "classes": (10_000, 20, 100),
}
DENSE = "tiny narrow wide tall million classes"
# Short work is repeated for this long, and its best time counts.
LEAST_SECONDS = 0.3
# An interpreter with NumPy and scikit-learn, which a fork does not count again.
BASE_MEGABYTES = 150


@dataclass
class Subject:
    estimator: str
    shapes: str
    settings: dict[str, Any] = field(default_factory=dict)
    peers: str = "sklearn"
    most_rows: int | None = None


SUBJECTS = {
    "Logistic": Subject("linear_model.LogisticRegression", f"{DENSE} sparse", {"max_iter": 1000}, "sklearn sklearnex"),
    "Perceptron": Subject("linear_model.Perceptron", "tiny tall sparse classes"),
    "Linear SVM": Subject("svm.LinearSVC", "tiny narrow wide tall sparse classes", {"C": 0.1}),
    "RBF SVM": Subject("svm.SVC", "tiny narrow wide classes", {}, "sklearn sklearnex", 10_000),
    "kNN": Subject(
        "neighbors.KNeighborsClassifier", "tiny narrow wide sparse classes", {"n_jobs": THREADS}, "sklearn sklearnex"
    ),
    "LDA": Subject("discriminant_analysis.LinearDiscriminantAnalysis", DENSE),
    "QDA": Subject("discriminant_analysis.QuadraticDiscriminantAnalysis", "tiny narrow tall", {"reg_param": 0.1}),
    "Gaussian NB": Subject("naive_bayes.GaussianNB", DENSE),
    "Multinomial NB": Subject("naive_bayes.MultinomialNB", "sparse"),
    "Bernoulli NB": Subject("naive_bayes.BernoulliNB", "sparse tall"),
    "Categorical NB": Subject("naive_bayes.CategoricalNB", "categorical"),
    "PCA": Subject("decomposition.PCA", "tiny wide tall million", {"n_components": 3}, "sklearn sklearnex"),
    "Tree": Subject("tree.DecisionTreeClassifier", "tiny narrow wide sparse classes", {"random_state": 0}),
    "Forest": Subject(
        "ensemble.RandomForestClassifier",
        "tiny narrow wide sparse classes",
        {"n_estimators": 40, "n_jobs": THREADS, "random_state": 0},
        "sklearn sklearnex",
    ),
    "Boosting": Subject(
        "ensemble.HistGradientBoostingClassifier", f"{DENSE} categorical", {"early_stopping": False}, "lightgbm xgboost"
    ),
    "MLP": Subject("neural_network.MLPClassifier", "tiny narrow classes", {"max_iter": 10, "random_state": 0}),
}


def rows_of(shape: str, most_rows: int | None) -> tuple[Any, Any]:
    """The label follows from a few columns, their products and noise."""
    rows, columns, classes = SHAPES[shape]
    rows, random = min(rows, most_rows or rows), np.random.default_rng(0)
    if shape == "sparse":
        # Fifteen words a row, by Zipf's law.
        words = np.floor(columns ** random.random((rows, 15))).astype(np.int32) - 1
        X = sparse.csr_matrix(
            (random.random(words.size) + 0.5, words.ravel(), np.arange(rows + 1) * 15), (rows, columns)
        )
        X.sum_duplicates()
        return X, (X @ random.normal(size=columns) + random.normal(size=rows) > 0).astype(int)
    if shape == "categorical":
        codes, effects = (
            random.integers(0, 4 + 8 * np.arange(columns), (rows, columns)),
            random.normal(size=(columns, 100)),
        )
        score = effects[np.arange(columns), codes].sum(axis=1) + 2 * random.logistic(size=rows)
        return pd.DataFrame(codes).rename(columns=str).astype("category"), (score > 0).astype(int)
    X = random.normal(size=(rows, columns))
    used = X[:, :20]
    scores = used @ random.normal(size=(used.shape[1], classes)) + np.outer(
        X[:, 0] * X[:, 1], random.normal(size=classes)
    )
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def made(subject: Subject, library: str, shape: str) -> Any:
    """Boosting has 100 rounds of 31 leaves everywhere, or ten rounds where a round is a hundred trees or very wide."""
    module, _, kind = subject.estimator.partition(".")
    rounds = 10 if shape in ("classes", "wide") else 100
    if library == "lightgbm":
        return import_module(library).LGBMClassifier(n_estimators=rounds, n_jobs=THREADS, verbose=-1)
    if library == "xgboost":
        leaves = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "enable_categorical": True}
        return import_module(library).XGBClassifier(n_estimators=rounds, learning_rate=0.1, n_jobs=THREADS, **leaves)
    settings = subject.settings | ({"max_iter": rounds} if "Boosting" in kind else {})
    return getattr(import_module(library if library == "sortal" else f"{library}.{module}"), kind)(**settings)


def best_seconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < LEAST_SECONDS:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def run(name: str, shape: str, library: str) -> dict[str, float]:
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    subject = SUBJECTS[name]
    X, y = rows_of(shape, subject.most_rows)
    estimator = made(subject, library, shape)
    result = {"fit": best_seconds(lambda: estimator.fit(X, y))}
    apply = next(getattr(estimator, it) for it in ("predict_proba", "predict", "transform") if hasattr(estimator, it))
    result["predict"] = best_seconds(lambda: apply(X))
    if shape == "tiny":
        result["one row"] = best_seconds(lambda: apply(X[:1]))
    if name == "Boosting":
        result["log loss"] = log_loss(y, apply(X), labels=np.unique(y))
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return result | {"megabytes": BASE_MEGABYTES + grown / 1024}


def side_by_side(words: list[str]) -> Iterator[dict[str, Any]]:
    for library in ["sortal.estimators", "sklearnex.ensemble", "lightgbm", "xgboost"]:
        import_module(library)
    for name, subject in SUBJECTS.items():
        for shape in subject.shapes.split():
            if not all(word in f"{name} {shape}".lower() for word in words):
                continue
            results = {}
            for library in ["sortal", *subject.peers.split()]:
                with multiprocessing.get_context("fork").Pool(1) as process:
                    results[library] = process.apply(run, (name, shape, library))
            own = results.pop("sortal")
            for step in [step for step in ("fit", "predict", "one row") if step in own]:
                peer = min(results, key=lambda library: results[library][step])
                yield {
                    "name": f"{name}, {shape}, {step}",
                    "step": step,
                    "peer": peer,
                    "own": own,
                    "theirs": results[peer],
                }


def figure(row: dict[str, Any]) -> Figure:
    step, own, theirs = row["step"], row["own"], row["theirs"]
    ours, peers = (f"{side[step]:.3g} s, {side['megabytes']:.0f} MB" for side in (own, theirs))
    note = f"{ours}; {row['peer']} {peers}"
    if "log loss" in own:
        note += f"; log loss {own['log loss']:.3f} and {theirs['log loss']:.3f}"
    target = {"Boosting, tall, fit": 1.5, "Boosting, tall, predict": 2}.get(row["name"], 1)
    return Figure(row["name"], theirs[step] / own[step], at_least=target, note=note)


def sweep(_: Path, scratch: Path) -> Iterator[Figure]:
    rows = measure(sys.executable, "-m", __name__, "--json").output + list(files.side_by_side(scratch))
    figures = sorted(map(figure, rows), key=lambda it: it.value)
    yield from figures
    yield Figure("The sweep's geometric mean", geometric_mean(it.value for it in figures), at_least=2)
    excess = {row["name"]: row["own"]["megabytes"] / row["theirs"]["megabytes"] for row in rows}
    worst = max(excess, key=lambda name: excess[name])
    yield Figure("The most memory, times the peer's", excess[worst], at_most=1.5, note=worst)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:] == ["--json"]:
        print(json.dumps(list(side_by_side([]))))
    else:
        for found in side_by_side(sys.argv[1:]):
            print(figure(found), flush=True)
