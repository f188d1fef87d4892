"""Whether probabilities, promises, novelty and shift alarms hold what they say."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd

from benchmark.harness import Figure, sortal
from benchmark.quality import train, train_and_test

SHARES = np.array([0.7, 0.3])
SPLITS = 200


def gaussians(path: Path, rows: int, seed: int) -> Any:
    """Saves two normal classes whose means are 2 apart, and returns the true posterior."""
    random = np.random.default_rng(seed)
    labels = random.choice(2, size=rows, p=SHARES)
    x = random.normal(size=(rows, 4)) + labels[:, None]
    pd.DataFrame(x).add_prefix("x").assign(y=np.array(["no", "yes"])[labels]).to_csv(path, index=False)
    return 1 / (1 + np.exp(2 - x.sum(axis=1)) * SHARES[0] / SHARES[1])


def bayes(_: Path, scratch: Path) -> Iterator[Figure]:
    gaussians(scratch / "train.csv", 10_000, 0)
    posterior = gaussians(scratch / "test.csv", 100_000, 1)
    (scratch / "costs.csv").write_text(",no,yes\nno,0,1\nyes,5,0\n")
    train_and_test(scratch, scratch, "y", "--costs", scratch / "costs.csv")
    rows = sortal("predict", scratch / "model.sortal", scratch / "test.csv").output
    gap = np.abs([row["probabilities"]["yes"] for row in rows] - posterior).mean()
    yield Figure("Gaussian classes, mean gap to the true posterior", gap, at_most=0.01)
    cost = np.where([row["label"] == "yes" for row in rows], 1 - posterior, 5 * posterior).mean()
    yield Figure(
        "The same, cost over the Bayes risk", cost / np.minimum(1 - posterior, 5 * posterior).mean(), at_most=1.02
    )


def simulation(_: Path, scratch: Path) -> Iterator[Figure]:
    """Each promise on many fresh training sets. Its true value is worked out from the known posterior."""
    posterior = gaussians(scratch / "population.csv", 20_000, 0)
    gaussians(scratch / "test.csv", 20, 0)
    shared = ["--model", "logistic", "--positive", "yes"]
    outcomes: dict[str, list[float]] = {"recall": [], "precision": [], "error": [], "coverage": []}
    for seed in range(1, 1 + SPLITS):
        gaussians(scratch / "train.csv", 3000, seed)
        cut = ["--min-recall", 0.9] if seed % 2 else ["--min-precision", 0.8]
        run = train_and_test(scratch, scratch, "y", *shared, *cut, "--max-error", 0.08, "--coverage", 0.95)
        assert all(promise["footing"] != "estimated" for promise in run.output["decisions"]["promises"])
        rows = pd.DataFrame(sortal("predict", scratch / "model.sortal", scratch / "population.csv").output)
        called, ok = (rows.label == "yes").to_numpy(), (rows.status == "ok").to_numpy()
        if seed % 2:
            outcomes["recall"].append(posterior[called].sum() / posterior.sum())
        else:
            outcomes["precision"].append(posterior[called].mean())
        outcomes["error"].append(np.where(called, 1 - posterior, posterior)[ok].sum() / max(ok.sum(), 1))
        has = {name: np.array([name in classes for classes in rows.set]) for name in ["no", "yes"]}
        outcomes["coverage"].append((has["yes"] * posterior + has["no"] * (1 - posterior)).mean())
    for option, name, bound in [
        ("--min-recall", "recall", 0.9),
        ("--min-precision", "precision", 0.8),
        ("--max-error", "error", 0.08),
    ]:
        values = outcomes[name]
        held = sum(value <= bound if name == "error" else value >= bound for value in values) / len(values)
        # A promise that holds 95% of the time stays within two standard errors of that here.
        least = round(0.95 - 2 * (0.95 * 0.05 / len(values)) ** 0.5, 3)
        note = f"{len(values)} training sets; mean {name} {mean(values):.3f}"
        yield Figure(f"`{option} {bound}`, share of sets where it held", held, at_least=least, note=note)
    yield Figure("`--coverage 0.95`, mean coverage", mean(outcomes["coverage"]), at_least=0.948, at_most=0.956)


def promises(data: Path, scratch: Path) -> Iterator[Figure]:
    options = ["--model", "logistic", "--coverage", 0.9, "--max-error", 0.05]
    found = train_and_test(scratch, data / "letter", "lettr", *options).output["decisions"]
    yield Figure("`letter`, logistic, coverage", found["sets"]["coverage"]["value"], at_least=0.88, at_most=0.92)
    yield Figure("The same, error of `ok` rows", found["error_when_ok"]["value"], at_most=0.05)
    yield Figure("The same, share `ok`", found["ok"]["value"], at_least=0.35)
    found = train_and_test(scratch, data / "adult", "income", "--positive", ">50K", "--min-recall", 0.9).output
    yield Figure("`adult`, `--min-recall 0.9`", found["decisions"]["recall"]["value"], at_least=0.89, at_most=0.93)


def calibration(data: Path, scratch: Path) -> Iterator[Figure]:
    """Each model is tuned once; then the same settings are fitted with and without calibration."""
    tables: dict[str, list[object]] = {
        name: [data / name / "train.csv", "--test", data / name / "test.csv", "--target", target]
        for name, target in [("satellite", "classes"), ("letter", "lettr"), ("adult", "income"), ("shuttle", "Class")]
    }
    tables["bank"] = [data / "bank/bank.csv", "--target", "y"]
    tables["titanic"] = [data / "titanic/titanic.csv", "--target", "survived", "--ignore", "boat,body"]
    tables["sms-spam"] = [data / "sms-spam/SMSSpamCollection", "--no-header", "--target", 1]
    for name, table in tables.items():
        ratios = {}
        for model in ["logistic", "linear-svm", "lda", "qda", "gaussian-nb", "knn", "tree", "forest", "boosting"]:
            calibrated = train(scratch, *table, "--model", model)
            settings = calibrated.output["model"]["members"][0]["settings"]
            fixed = [part for key, value in settings.items() for part in ["--set", f"{key}={value}"]]
            raw = train(scratch, *table, "--model", model, *fixed, "--calibration", "none")
            ratios[model] = calibrated.metric("log_loss") / raw.metric("log_loss")
        if name == "satellite":
            yield Figure("`satellite`, log loss calibrated over raw, `gaussian-nb`", ratios["gaussian-nb"], at_most=0.5)
        worst = max(ratios, key=lambda model: ratios[model])
        yield Figure(f"`{name}`, the same, worst of nine models", ratios[worst], at_most=1.02, note=f"`{worst}`")


def shift(data: Path, scratch: Path) -> Iterator[Figure]:
    train_and_test(scratch, data / "adult", "income")
    people = pd.read_csv(data / "adult/test.csv")

    def look(batch: Any) -> Any:
        batch.to_csv(scratch / "batch.csv", index=False)
        return sortal("shift", scratch / "model.sortal", scratch / "batch.csv").output

    for name, pool in [("without", people.drop(columns="income")), ("with", people)]:
        alarms = sum(look(pool.sample(300, random_state=seed))["shifted"] for seed in range(100))
        yield Figure(f"`adult`, alarms in 100 unshifted batches of 300, {name} labels", alarms, at_most=10)

    seeds = range(20)
    older = [look(people[people.age > 50].sample(300, random_state=seed)) for seed in seeds]
    yield Figure("Only people over 50: covariate shift", mean(found["covariate"]["detected"] for found in older), 1)
    yield Figure("The same: concept shift", mean(found["concept"]["detected"] for found in older), at_most=0.1)

    def richer(seed: int) -> Any:
        parts = [
            people[people.income == name].sample(rows, random_state=seed)
            for name, rows in [(">50K", 700), ("<=50K", 300)]
        ]
        return pd.concat(parts).drop(columns="income")

    rich = [look(richer(seed)) for seed in seeds]
    yield Figure(
        "1,000 rows, 70% `>50K`, no labels: label shift", mean(found["label"]["detected"] for found in rich), 1
    )
    yield Figure("The same: covariate shift", mean(found["covariate"]["detected"] for found in rich), at_most=0.1)
    error = max(abs(found["label"]["priors"][">50K"] - 0.7) for found in rich)
    yield Figure("The same: worst error of the estimated share", error, at_most=0.05, note="20 batches in each row")

    flipped = people.income.map({">50K": "<=50K", "<=50K": ">50K"})
    relabelled = people.assign(income=people.income.where(people.education != "Bachelors", flipped))
    changed = [look(relabelled.sample(1000, random_state=seed)) for seed in seeds]
    yield Figure(
        "1,000 rows, graduates relabelled: concept shift", mean(found["concept"]["detected"] for found in changed), 1
    )
