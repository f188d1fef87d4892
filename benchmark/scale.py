"""The same job at its usual size and at ten times that."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.harness import Figure, Run, fashion_rows, sortal

COLUMNS = 50


def table(path: Path, rows: int, classes: int = 10) -> list[Any]:
    """Overlapping normal classes, in single precision."""
    import polars as pl

    random = np.random.default_rng(0)
    centres, labels = 0.4 * random.standard_normal((classes, COLUMNS), np.float32), random.integers(classes, size=rows)
    frame = pl.DataFrame(centres[labels] + random.standard_normal((rows, COLUMNS), np.float32))
    frame.with_columns(y=labels).write_csv(path.with_suffix(".csv"))
    return [path.with_suffix(".csv"), "--target", "y"]


def texts(path: Path, rows: int) -> list[Any]:
    """Twenty words each, drawn by Zipf's law; a tenth of them are the class's own."""
    import polars as pl

    random = np.random.default_rng(0)
    letters = random.choice(list("abcdefghijklmnopqrstuvwxyz"), size=(100_000, 8))
    words, labels = (
        np.array(["".join(word[: 3 + at % 6]) for at, word in enumerate(letters)]),
        random.integers(10, size=rows),
    )
    ranks = random.zipf(1.2, size=(rows, 20)) + (random.random((rows, 20)) < 0.1) * 1000 * (1 + labels[:, None])
    pl.DataFrame({"text": [*map(" ".join, words[ranks % len(words)])], "y": labels}).write_csv(path.with_suffix(".csv"))
    return [path.with_suffix(".csv"), "--target", "y"]


def pictures(path: Path, rows: int) -> list[Any]:
    """Fashion-MNIST, and beyond its 60,000 pictures their mirror images."""
    pixels, labels = fashion_rows("train")
    pixels = (255 * pixels).round().astype(np.uint8).reshape(-1, 28, 28)
    np.save(path.with_suffix(".npy"), np.concatenate([pixels, pixels[:, :, ::-1]])[:rows])
    np.save(path.with_suffix(".labels.npy"), np.tile(labels, 2)[:rows])
    return [path.with_suffix(".npy"), "--labels", path.with_suffix(".labels.npy"), "--features", "hog"]


JOBS: dict[str, tuple[Callable[[Path, int], list[Any]], int]] = {
    "rows of 50 numbers": (table, 100_000),
    "texts": (texts, 10_000),
    "small pictures": (pictures, 10_000),
    "classes": (lambda path, classes: table(path, 100_000, classes), 10),
}


def scale(_: Path, scratch: Path) -> Iterator[Figure]:
    model = scratch / "model.sortal"
    for name, (make, size) in JOBS.items():
        inputs = [make(scratch / part, times * size) for part, times in [("usual", 1), ("large", 10)]]
        trained = [sortal("train", *options, "--model", "logistic", "-o", model) for options in inputs]
        yield Figure(
            f"`logistic`, time for {10 * size:,} {name} over {size:,}",
            ratio(trained, "seconds"),
            at_most=13,
            note=both(trained),
        )
        if make is table:
            matrix = 10 * size * COLUMNS * 4 / 2**20
            yield Figure("The same, peak memory over the f32 matrix", trained[1].peak_megabytes / matrix, at_most=5)
            run = sortal("train", *inputs[1], "-o", scratch / "auto.sortal")
            yield Figure("Default `train` on those rows, seconds", run.seconds, at_most=600)
            yield Figure("The same, peak memory, MB", run.peak_megabytes, at_most=4000)
        if name != "classes":
            predicted = [sortal("predict", model, options[0], "-o", scratch / "out.csv") for options in inputs]
            yield Figure(
                "`predict` on those, growth of memory",
                ratio(predicted, "peak_megabytes"),
                at_most=1.5,
                note=both(predicted),
            )


def ratio(runs: list[Run], measure: str) -> float:
    return float(getattr(runs[1], measure) / getattr(runs[0], measure))


def both(runs: list[Run]) -> str:
    return f"{runs[1]} against {runs[0]}"
