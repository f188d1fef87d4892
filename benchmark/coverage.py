"""How often the default's 95% intervals hold what truly fresh rows give."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmark import dependence
from benchmark.harness import Figure, sortal

RUNS = 40


def holds(scratch: Path, tables: dependence.Tables) -> dict[str, bool]:
    """For each metric."""
    training, fresh, model = (scratch / name for name in ["training.csv", "fresh.csv", "model.sortal"])
    for table, path in zip(tables, [training, fresh], strict=True):
        table.to_csv(path, index=False)
    said: dict[str, Any] = sortal("train", training, "--target", "y", "-o", model).output["metrics"]
    found = sortal("evaluate", model, fresh)
    return {name: it["low"] <= found.metric(name) <= it["high"] for name, it in said.items()}


def dependent_rows(_: Path, scratch: Path) -> Iterator[Figure]:
    for name, kind in dependence.KINDS.items():
        runs = [holds(scratch, kind(np.random.default_rng(seed), seed % 3 * 0.75)) for seed in range(RUNS)]
        share = float(np.mean([run["accuracy"] for run in runs]))
        yield Figure(f"Runs whose interval holds the fresh accuracy: {name}", share, at_least=0.9)


def few_rows(_: Path, scratch: Path) -> Iterator[Figure]:
    for rows in [12, 24, 60]:
        draws = (
            dependence.independent(np.random.default_rng(seed), seed % 4, rows, 2 + seed % 3 // 2)
            for seed in range(5 * RUNS)
        )
        runs = [holds(scratch, tables) for tables in draws]
        shares = {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
        worst = min(shares, key=lambda name: shares[name])
        note = ", ".join(f"{name} {share:.2f}" for name, share in shares.items())
        yield Figure(
            f"The same on {rows} independent rows, for the worst metric", shares[worst], at_least=0.9, note=note
        )


def detection(_: Path, scratch: Path) -> Iterator[Figure]:
    """What the search for subjects and for an order adds on a table that has neither."""
    import polars as pl

    random = np.random.default_rng(0)
    for rows in [10_000, 1_000_000]:
        x, y = dependence.gaussians(random, rows, 1)
        columns = {f"code{size}": random.integers(size, size=rows) for size in [10, 1000, rows // 5]}
        table = dependence.table(x, y, at=pd.date_range("2020", periods=rows, freq="min"), **columns)
        pl.from_pandas(table).write_csv(scratch / "rows.csv")
        job = ["train", scratch / "rows.csv", "--target", "y", "-o", scratch / "model.sortal"]
        rounds = [[sortal(*job, "--split", how).seconds for how in ["auto", "random"]] for _ in range(3)]
        searched, plain = np.median(rounds, axis=0)
        note = f"{searched:.1f} s against {plain:.1f} s"
        yield Figure(
            f"Training on {rows:,} rows, times that with `--split random`", searched / plain, at_most=1.15, note=note
        )
