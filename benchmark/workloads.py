"""Fit and predict through the Python estimators, beside every peer that has the same model.

Each run is a process of its own, which loads the data before its clock starts.
"""

import json
import sys
import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from benchmark.harness import THREADS, Figure, fashion_rows, measure

ROUNDS = 3
# A peer that takes longer than this is run once.
PATIENCE_SECONDS = 10


@dataclass
class Workload:
    data: str
    estimator: str
    settings: Mapping[str, Any]
    peers: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {"sklearn": {}, "sklearnex": {}})
    """Each library, with the further settings that make it fastest."""


ALONE: dict[str, dict[str, Any]] = {"sklearn": {}}
WORKLOADS = {
    "Softmax": Workload("fashion", "linear_model.LogisticRegression", {"C": 1, "max_iter": 1000}),
    "Softmax, sparse": Workload("banking77", "linear_model.LogisticRegression", {"C": 10, "max_iter": 1000}, ALONE),
    "Linear SVM": Workload("fashion", "svm.LinearSVC", {"C": 0.1}, ALONE),
    "RBF SVM": Workload("fashion, 10,000", "svm.SVC", {"C": 10, "cache_size": 2000}),
    "RBF SVM, narrow": Workload("letter", "svm.SVC", {"C": 16, "gamma": 4, "cache_size": 2000}),
    "kNN": Workload("fashion", "neighbors.KNeighborsClassifier", {"n_jobs": THREADS}),
    "LDA": Workload("fashion", "discriminant_analysis.LinearDiscriminantAnalysis", {}, {"sklearn": {"solver": "lsqr"}}),
    "QDA": Workload("fashion", "discriminant_analysis.QuadraticDiscriminantAnalysis", {"reg_param": 0.1}, ALONE),
    "Gaussian naive Bayes": Workload("fashion", "naive_bayes.GaussianNB", {}, ALONE),
    "PCA": Workload("fashion", "decomposition.PCA", {"n_components": 50}),
    "Tree": Workload("fashion", "tree.DecisionTreeClassifier", {"max_depth": 12, "random_state": 0}, ALONE),
    "Forest": Workload("fashion", "ensemble.RandomForestClassifier", {"n_jobs": THREADS, "random_state": 0}),
    "Boosting": Workload(
        "letter", "ensemble.HistGradientBoostingClassifier", {"early_stopping": False}, {"sklearn": {}, "lightgbm": {}}
    ),
}


def load(name: str, folder: Path) -> list[Any]:
    """The training rows and labels, and then the test rows and labels."""
    if name.startswith("fashion"):
        return [
            *(part[: None if name == "fashion" else 10_000] for part in fashion_rows("train")),
            *fashion_rows("t10k"),
        ]
    import pandas as pd

    train, test = (pd.read_csv(folder / name / f"{part}.csv") for part in ["train", "test"])
    if name == "letter":
        rows = [np.ascontiguousarray(table.drop(columns="lettr"), float) / 7.5 - 1 for table in [train, test]]
        return [rows[0], train.lettr.to_numpy(str), rows[1], test.lettr.to_numpy(str)]
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit(train.text)
    return [part for table in [train, test] for part in [words.transform(table.text), table.category.to_numpy(str)]]


def run(name: str, library: str, folder: str) -> dict[str, float]:
    workload = WORKLOADS[name]
    module, _, kind = workload.estimator.partition(".")
    if library == "lightgbm":
        estimator = import_module(library).LGBMClassifier(n_jobs=THREADS, verbose=-1)
    else:
        package = import_module(library if library == "sortal" else f"{library}.{module}")
        estimator = getattr(package, kind)(**workload.settings, **workload.peers.get(library, {}))
    X, y, new, truth = load(workload.data, Path(folder))
    started = time.perf_counter()
    estimator.fit(X, y)
    out = estimator.transform(new) if kind == "PCA" else estimator.predict(new)
    seconds = time.perf_counter() - started
    # For PCA, the share of the test rows' variance that the components hold.
    accuracy = out.var(axis=0).sum() / new.var(axis=0).sum() if kind == "PCA" else (out == truth).mean()
    return {"seconds": seconds, "accuracy": float(accuracy)}


def side_by_side(name: str, data: Path) -> dict[str, dict[str, float]]:
    runs: dict[str, list[dict[str, float]]] = {library: [] for library in ["sortal", *WORKLOADS[name].peers]}
    for library, own in [*runs.items()] * ROUNDS:
        if library == "sortal" or not own or own[0]["seconds"] < PATIENCE_SECONDS:
            done = measure(sys.executable, "-m", __name__, name, library, data)
            own.append(done.output | {"megabytes": done.peak_megabytes})
    return {library: {key: median(run[key] for run in own) for key in own[0]} for library, own in runs.items()}


def workloads(data: Path, _: Path) -> Iterator[Figure]:
    ratios, gaps = [], []
    for name, workload in WORKLOADS.items():
        results = side_by_side(name, data)
        own, *peers = results.values()
        fastest = min(peers, key=lambda result: result["seconds"])
        ratios.append(fastest["seconds"] / own["seconds"])
        gaps.append(100 * (fastest["accuracy"] - own["accuracy"]))
        note = "; ".join(
            f"{library} {it['seconds']:.2f} s, {it['megabytes']:.0f} MB, {it['accuracy']:.4f}"
            for library, it in results.items()
        )
        yield Figure(f"{name} ({workload.data}), times the fastest peer", ratios[-1], at_least=1, note=note)
    yield Figure("Their geometric mean", geometric_mean(ratios), at_least=5)
    yield Figure("The most points of accuracy below the fastest peer", max(gaps), at_most=0.5)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(run(*sys.argv[1:])))
