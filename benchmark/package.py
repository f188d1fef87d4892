"""The Python package: its estimators against their namesakes, Ray's driver, and an install from source."""

import json
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmark.cluster import ISOLATED, two_nodes
from benchmark.harness import ROOT, Figure, measure

# For each estimator: its module in scikit-learn, and the rows that it is given.
ESTIMATORS = {
    "LogisticRegression": ("linear_model", 100_000),
    "Perceptron": ("linear_model", 100_000),
    "LinearSVC": ("svm", 100_000),
    "SVC": ("svm", 10_000),
    "LinearDiscriminantAnalysis": ("discriminant_analysis", 100_000),
    "QuadraticDiscriminantAnalysis": ("discriminant_analysis", 100_000),
    "GaussianNB": ("naive_bayes", 100_000),
    "MultinomialNB": ("naive_bayes", 100_000),
    "BernoulliNB": ("naive_bayes", 100_000),
    "CategoricalNB": ("naive_bayes", 100_000),
    "KNeighborsClassifier": ("neighbors", 30_000),
    "DecisionTreeClassifier": ("tree", 30_000),
    "RandomForestClassifier": ("ensemble", 10_000),
    "HistGradientBoostingClassifier": ("ensemble", 30_000),
    "MLPClassifier": ("neural_network", 10_000),
    "PCA": ("decomposition", 100_000),
}


def time_estimator(name: str) -> dict[str, list[float]]:
    """Seconds to fit on four fifths of the rows and predict the rest, and the accuracy; the two take turns."""
    from sklearn.datasets import make_classification

    module, rows = ESTIMATORS[name]
    X, y = make_classification(rows, 50, n_informative=20, n_redundant=0, n_classes=5, random_state=0)
    X = np.maximum(X, 0).round() if name in ["MultinomialNB", "BernoulliNB", "CategoricalNB"] else X
    settings = {"RandomForestClassifier": {"n_jobs": 2}, "CategoricalNB": {"min_categories": 64}}.get(name, {})
    runs: dict[str, list[tuple[float, float]]] = {"sortal": [], f"sklearn.{module}": []}
    for package in [*runs] * 3:
        estimator, cut = getattr(import_module(package), name)(**settings), 4 * rows // 5
        time.sleep(0.3)  # BLAS threads spin for a while after the last turn, and would take a core from this one.
        started = time.perf_counter()
        estimator.fit(X[:cut], y[:cut])
        out = estimator.transform(X[cut:]) if name == "PCA" else estimator.predict(X[cut:])
        runs[package].append((time.perf_counter() - started, 0 if name == "PCA" else (out == y[cut:]).mean()))
    return {package.split(".")[0]: [*map(median, zip(*own, strict=True))] for package, own in runs.items()}


def estimators(_: Path, __: Path) -> Iterator[Figure]:
    for name in ESTIMATORS:
        (own, accuracy), (theirs, expected) = measure(
            sys.executable, "-m", __name__, "time_estimator", name
        ).output.values()
        note = f"{own:.2f} s against {theirs:.2f} s" + (
            f"; accuracy {accuracy:.3f} and {expected:.3f}" if expected else ""
        )
        yield Figure(f"`{name}`, times scikit-learn", theirs / own, at_least=1, note=note)


def train_on_ray(rows: str) -> dict[str, float]:
    import ray
    import sortal

    def generate(batch: dict[str, Any]) -> dict[str, Any]:
        random = np.random.default_rng(batch["id"][0])
        y = random.integers(3, size=len(batch["id"]))
        return {f"x{at}": random.normal(y == at, size=len(y)).astype(np.float32) for at in range(20)} | {"y": y}

    with two_nodes(2 * 2**30):
        dataset = ray.data.range(int(rows), override_num_blocks=int(rows) // 250_000).map_batches(
            generate, batch_size=250_000
        )
        started = time.perf_counter()
        model = sortal.ray.train(dataset, target="y", quiet=True)
        status = dict(
            line.split(":") for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("Vm")
        )
        return {
            "megabytes": int(status["VmHWM"].split()[0]) / 1024,
            "seconds": time.perf_counter() - started,
            "rows": model.evaluation["rows"]["train"],
        }


def ray_driver(_: Path, __: Path) -> Iterator[Figure]:
    small, large = (measure(*ISOLATED, "-m", __name__, "train_on_ray", rows).output for rows in [10**6, 10**7])
    note = "; ".join(
        f"{run['rows']:,} rows: {run['megabytes']:.0f} MB, {run['seconds']:.0f} s" for run in [small, large]
    )
    yield Figure(
        "Ray's driver, peak memory at 10 million rows over 1 million",
        large["megabytes"] / small["megabytes"],
        at_most=1.2,
        note=note,
    )


def install(_: Path, scratch: Path) -> Iterator[Figure]:
    """From the last commit, as a user would."""
    tools, penguins = scratch / "fresh/bin", ROOT / "examples/penguins.csv"
    subprocess.run([sys.executable, "-m", "venv", tools.parent], check=True)
    subprocess.run([tools / "pip", "install", "--quiet", f"git+{ROOT.as_uri()}"], check=True)
    command = measure(
        tools / "sortal", "train", penguins, "--target", "species", "-o", scratch / "model.sortal", "--json"
    )
    script = f"import sortal; print(sortal.train({str(penguins)!r}, target='species').evaluation.accuracy.value)"
    from_python = float(subprocess.check_output([tools / "python", "-c", script], cwd=scratch))
    yield Figure(
        "After `pip install` from git, `penguins` accuracy of the command", command.metric("accuracy"), at_least=0.95
    )
    yield Figure("The same from Python", from_python, at_least=0.95)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
