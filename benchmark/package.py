"""The Python package: Ray's driver, and an install from source."""

import json
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.cluster import ISOLATED, two_nodes
from benchmark.harness import ROOT, Figure, measure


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
