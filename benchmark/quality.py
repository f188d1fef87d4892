"""Accuracy with default options, trained on each set's training part and scored on its test part."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmark.harness import Figure, Run, fashion_arguments, peer, sortal

PHOTO_TARGETS = {"flowers": (0.97, 0.13), "trashnet": (0.94, 0.25), "eurosat": (0.96, 0.23)}
TABLE_TARGETS = {
    "letter": ("lettr", 0.975, 0.085),
    "satellite": ("classes", 0.914, 0.215),
    "adult": ("income", 0.872, 0.278),
}


def train(scratch: Path, *arguments: object) -> Run:
    return sortal("train", *arguments, "-o", scratch / "model.sortal")


def train_and_test(scratch: Path, folder: Path, target: str, *arguments: object) -> Run:
    return train(scratch, folder / "train.csv", "--test", folder / "test.csv", "--target", target, *arguments)


def train_on_fold(scratch: Path, table: Path, fold: int, has_header: bool, *arguments: object) -> Run:
    """Tests on the rows whose number from 0 leaves `fold` when divided by five."""
    lines = table.read_bytes().splitlines(keepends=True)
    header, rows = lines[: int(has_header)], lines[int(has_header) :]
    (scratch / "train").write_bytes(b"".join(header + [row for at, row in enumerate(rows) if at % 5 != fold]))
    (scratch / "test").write_bytes(b"".join(header + rows[fold::5]))
    return train(scratch, scratch / "train", "--test", scratch / "test", *arguments)


def photos(data: Path, scratch: Path) -> Iterator[Figure]:
    for name, (accuracy, log_loss) in PHOTO_TARGETS.items():
        run = train(scratch, data / name)
        yield Figure(f"`{name}` accuracy", run.metric("accuracy"), at_least=accuracy, note=str(run))
        yield Figure(f"`{name}` log loss", run.metric("log_loss"), at_most=log_loss)
        if name == "flowers":
            yield Figure("`flowers` model file, MB", (scratch / "model.sortal").stat().st_size / 1e6, at_most=30)
            unfamiliar = run.output["decisions"]["unfamiliar"]["value"]
            yield Figure("`flowers` test pictures marked `unfamiliar`", unfamiliar, at_most=0.03)
            rows = sortal("predict", scratch / "model.sortal", data / "trashnet/test").output
            unfamiliar = mean(row["status"] == "unfamiliar" for row in rows)
            yield Figure("`trashnet` test pictures marked so by that model", unfamiliar, at_least=0.7)
            yield Figure("`flowers` peak memory, MB", run.peak_megabytes, at_most=1000, depends_on_machine=True)


def text(data: Path, scratch: Path) -> Iterator[Figure]:
    run = train_and_test(scratch, data / "banking77", "category")
    yield Figure("`banking77` accuracy", run.metric("accuracy"), at_least=0.94, note=str(run))
    yield Figure("`banking77` peak memory, MB", run.peak_megabytes, at_most=1000, depends_on_machine=True)
    rows = pd.read_csv(data / "banking77/train.csv")
    rows.groupby("category").sample(10, random_state=0).to_csv(scratch / "ten.csv", index=False)
    run = train(scratch, scratch / "ten.csv", "--test", data / "banking77/test.csv", "--target", "category")
    yield Figure("The same accuracy from ten rows a class", run.metric("accuracy"), at_least=0.845, note=str(run))
    for name, accuracy in [("sst2", 0.84), ("javanese", 0.778)]:
        run = train_and_test(scratch, data / name, "label")
        yield Figure(f"`{name}` accuracy", run.metric("accuracy"), at_least=accuracy, note=str(run))
    run = train_on_fold(scratch, data / "sms-spam/SMSSpamCollection", 4, False, "--no-header", "--target", 1)
    yield Figure("`sms-spam` MCC, every fifth row tested", run.metric("mcc"), at_least=0.953, note=str(run))


def best_effort(data: Path, scratch: Path) -> Iterator[Figure]:
    for name, accuracy in {"sst2": 0.875, "flowers": 0.98, "trashnet": 0.96, "eurosat": 0.965}.items():
        inputs = [data / name] if name in PHOTO_TARGETS else [data / name / "train.csv", "--target", "label"]
        test = [] if name in PHOTO_TARGETS else ["--test", data / name / "test.csv"]
        run = train(scratch, *inputs, *test, "--effort", "best")
        note = f"log loss {run.metric('log_loss'):.3f}; {run}"
        yield Figure(f"`{name}` accuracy, `--effort best`", run.metric("accuracy"), at_least=accuracy, note=note)


def out_of_scope(data: Path, scratch: Path) -> Iterator[Figure]:
    """Every fifth class of `banking77` is left out of training. The rival distance is to the nearest training text."""
    training, test = (pd.read_csv(data / f"banking77/{part}.csv") for part in ["train", "test"])
    left_out = sorted(set(training.category))[::5]
    known, new = scratch / "known.csv", data / "banking77/test.csv"
    training[~training.category.isin(left_out)].to_csv(known, index=False)
    train(scratch, known, "--target", "category", "--test-size", 0)
    rows = pd.DataFrame(sortal("predict", scratch / "model.sortal", new).output)

    def vectors(table: Path) -> Any:
        sortal("embed", table, "--ignore", "category", "--features", "minilm", "-o", scratch / "vectors.npy")
        return np.load(scratch / "vectors.npy")

    scores = [rows.novelty, -rows.confidence, -(vectors(new) @ vectors(known).T).max(axis=1)]
    is_unknown = test.category.isin(left_out)
    novelty, confidence, distance = (roc_auc_score(is_unknown, score) for score in scores)
    caught, wrongly = (mean(rows.status[among] == "unfamiliar") for among in [is_unknown, ~is_unknown])
    note = f"confidence {confidence:.3f}, distance {distance:.3f}; {caught:.1%} marked, and {wrongly:.1%} of the others"
    yield Figure("Novelty's AUROC for classes left out", novelty, round(max(confidence, distance), 4), note=note)


def rounding(data: Path, scratch: Path) -> Iterator[Figure]:
    """What int8 costs a logistic regression on an encoder's vectors."""
    texts = {"banking77": "category", "sst2": "label"}

    def accuracy(name: str, dtype: str) -> float:
        options = ["--model", "logistic", "--dtype", dtype]
        if name in texts:
            return train_and_test(scratch, data / name, texts[name], *options, "--features", "minilm").metric(
                "accuracy"
            )
        return train(scratch, data / name, *options).metric("accuracy")

    lost = {name: 100 * (accuracy(name, "f32") - accuracy(name, "int8")) for name in [*texts, "flowers", "trashnet"]}
    note = ", ".join(f"{name} {points:.2f}" for name, points in lost.items())
    yield Figure("Mean points of accuracy lost in int8", mean(lost.values()), at_most=0.3, note=note)


def tables(data: Path, scratch: Path) -> Iterator[Figure]:
    for name, (target, accuracy, log_loss) in TABLE_TARGETS.items():
        run = train_and_test(scratch, data / name, target, "--time-limit", 60)
        yield Figure(f"`{name}` accuracy, `--time-limit 60`", run.metric("accuracy"), at_least=accuracy, note=str(run))
        yield Figure(f"`{name}` log loss", run.metric("log_loss"), at_most=log_loss)
    labels = (data / "emotions/train.csv").read_text().splitlines()[0].split(",")[-6:]
    run = train_and_test(scratch, data / "emotions", ",".join(labels))
    yield Figure("`emotions` micro-F1", run.metric("micro_f1"), at_least=0.67, note=str(run))
    run = train_and_test(scratch, data / "shuttle", "Class")
    found = sum(figures["recall"]["value"] > 0 for figures in run.output["per_class"].values())
    yield Figure("`shuttle` classes found among the test rows", found, at_least=7, note=str(run))
    run = train(scratch, data / "glass/glass.csv", "--target", "Type")
    yield Figure("`glass` classes kept", len(run.output["classes"]), at_least=6, note=str(run))
    credit = data / "german-credit"
    options = ["--target", "class", "--costs", credit / "costs.csv"]
    runs = [train_on_fold(scratch, credit / "german-credit.csv", fold, True, *options) for fold in range(5)]
    cost = mean(run.metric("cost") for run in runs)
    yield Figure("`german-credit` mean cost, five folds by row number", cost, at_most=0.57, note=str(runs[0]))


def models(data: Path, scratch: Path) -> Iterator[Figure]:
    """Each model, tuned, against scikit-learn's default for it on `satellite`."""
    for name, theirs in peer("default_accuracies", data / "satellite", "classes").items():
        run = train_and_test(scratch, data / "satellite", "classes", "--model", name)
        least = round(theirs - 0.015, 4)
        yield Figure(
            f"`{name}` accuracy on `satellite`",
            run.metric("accuracy"),
            at_least=least,
            note=f"scikit-learn {theirs:.4f}; {run}",
        )


def designed(data: Path, scratch: Path) -> Iterator[Figure]:
    for name in ["color", "lbp", "sift-words"]:
        run = train(scratch, data / "eurosat", "--features", name)
        yield Figure(f"`eurosat` accuracy, `{name}` alone", run.metric("accuracy"), at_least=0.5, note=str(run))


def fashion(_: Path, scratch: Path) -> Iterator[Figure]:
    run = train(scratch, *fashion_arguments(), "--features", "hog,pixels", "--model", "svm")
    yield Figure("Fashion-MNIST accuracy, `hog,pixels` and `svm`", run.metric("accuracy"), at_least=0.92)
    yield Figure("The same, seconds with tuning", run.seconds, at_most=600, depends_on_machine=True)
    yield Figure("The same, peak memory, MB", run.peak_megabytes, at_most=4000, depends_on_machine=True)


def time_limit(data: Path, scratch: Path) -> Iterator[Figure]:
    for name, target, limit in [("letter", "lettr", 5), ("letter", "lettr", 15), ("banking77", "category", 10)]:
        run = train_and_test(scratch, data / name, target, "--time-limit", limit)
        note = f"accuracy {run.metric('accuracy'):.4f}"
        yield Figure(f"`{name}` seconds, `--time-limit {limit}`", run.seconds, None, 1.25 * limit, note, True)


def noise(_: Path, scratch: Path) -> Iterator[Figure]:
    """Random labels, more columns than rows, and every row three times: there is nothing to learn."""
    runs = []
    for seed in range(25):
        random = np.random.default_rng(seed)
        order = random.permutation(np.arange(600) // 3)
        np.save(scratch / "x.npy", random.normal(size=(200, 1000))[order])
        # The classes are of one size, so that chance is one half.
        np.save(scratch / "y.npy", random.permutation(np.arange(200) % 2)[order])
        runs.append(train(scratch, scratch / "x.npy", "--labels", scratch / "y.npy"))
    accuracy, log_loss = (mean(run.metric(name) for run in runs) for name in ["accuracy", "log_loss"])
    yield Figure("Random labels, reported accuracy", accuracy, at_least=0.44, at_most=0.56, note="mean of 25 tables")
    yield Figure("Random labels, reported log loss", log_loss, at_least=0.67, at_most=0.73, note="ln 2 is 0.693")
