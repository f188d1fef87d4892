"""`auto` on ordinary tables: its log loss beside CatBoost's and plain models', and its budget."""

from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmark.harness import Figure, sortal
from benchmark.quality import train

# Test log loss of the mean of five fold models with native categories, each stopped after 50 idle rounds.
CATBOOST = {
    "alzheimer": 0.4802,
    "attrition": 0.3262,
    "caravan": 0.1913,
    "cells": 0.3939,
    "churn": 0.1426,
    "credit": 0.4390,
    "diamonds": 0.6156,
    "jobs": 0.4367,
    "lectures": 1.5338,
    "taxi": 0.2603,
    "votes": 0.7782,
}
SMALL = {"sonar/sonar.csv": "Class", "glass/glass.csv": "Type", "tables/alzheimer/train.csv": "target"}
PLAIN = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "SVM": make_pipeline(StandardScaler(), CalibratedClassifierCV(SVC(), ensemble=False)),
    "forest": RandomForestClassifier(random_state=0),
    "boosting": HistGradientBoostingClassifier(random_state=0),
}
AS_GIVEN = ["--target", "target", "--test-size", 0]


def ordinary_tables(data: Path, scratch: Path) -> Iterator[Figure]:
    ratios = []
    for name, theirs in CATBOOST.items():
        run = train(scratch, data / "tables" / name / "train.csv", *AS_GIVEN)
        own = sortal("evaluate", scratch / "model.sortal", data / "tables" / name / "test.csv").metric("log_loss")
        ratios.append(own / theirs)
        yield Figure(f"`{name}` log loss, times CatBoost's", ratios[-1], at_most=1.01, note=f"{own:.4f}; {run}")
    yield Figure(
        "The geometric mean of those", geometric_mean(ratios), at_most=0.955, note=f"{geometric_mean(ratios):.4f}"
    )


def small_tables(data: Path, scratch: Path) -> Iterator[Figure]:
    for file, target in SMALL.items():
        table, own, theirs = pd.read_csv(data / file), [], {name: list[float]() for name in PLAIN}
        x, y = pd.get_dummies(table.drop(columns=target)), table[target]
        for seed in range(20):
            fitted, tested = train_test_split(table.index, test_size=0.25, stratify=y, random_state=seed)
            table.loc[fitted].to_csv(scratch / "train.csv", index=False)
            table.loc[tested].to_csv(scratch / "test.csv", index=False)
            run = train(scratch, scratch / "train.csv", "--test", scratch / "test.csv", "--target", target)
            own.append(run.metric("log_loss"))
            for name, model in PLAIN.items():
                shares = model.fit(x.loc[fitted], y[fitted]).predict_proba(x.loc[tested])
                theirs[name].append(log_loss(y[tested], shares, labels=np.unique(y)))
        best = min(theirs, key=lambda name: mean(theirs[name]))
        note = f"{mean(own):.3f}; {best} {mean(theirs[best]):.3f}"
        yield Figure(
            f"`{file}` log loss, times the best plain model's", mean(own) / mean(theirs[best]), at_most=1, note=note
        )


def effort(data: Path, scratch: Path) -> Iterator[Figure]:
    random = np.random.default_rng(0)
    wide, classes = random.normal(size=(200, 20_000)), random.permutation(8000) % 1000
    many = random.normal(size=(1000, 20))[classes] + random.normal(scale=0.7, size=(8000, 20))
    files = {"`loans`": data / "tables/loans/train.csv"}
    for name, x, y in [
        ("200 × 20,000", wide, wide[:, :10].sum(axis=1) > 0),
        ("8,000 rows in 1,000 classes", many, classes),
    ]:
        files[name] = scratch / f"{len(files)}.csv"
        pd.DataFrame(x.round(3)).add_prefix("x").assign(target=[f"c{it}" for it in y]).to_csv(files[name], index=False)
    for name, file in files.items():
        run = train(scratch, file, *AS_GIVEN)
        note = f"log loss {run.metric('log_loss'):.3f}; {run}"
        yield Figure(f"Seconds for {name}", run.seconds, at_most=60, note=note, depends_on_machine=True)
