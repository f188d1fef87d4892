"""The rows of the sweep in which the command reads and writes files, beside a script whose imports are not timed."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.harness import ROOT, THREADS, measure, sortal

SIDE = 32


def table_peer(scratch: Path) -> float:
    import pyarrow as pa
    from pyarrow import csv
    from sklearn.linear_model import LogisticRegression

    pa.set_cpu_count(THREADS)
    training = csv.read_csv(scratch / "train.csv").to_pandas()
    model = LogisticRegression().fit(training.drop(columns="y"), training.y)
    started = time.perf_counter()
    shares = model.predict_proba(csv.read_csv(scratch / "new.csv").to_pandas())
    csv.write_csv(
        pa.table({"label": shares.argmax(axis=1), "p0": shares[:, 0], "p1": shares[:, 1]}), scratch / "peer.csv"
    )
    return time.perf_counter() - started


def photo_peer(scratch: Path) -> float:
    from PIL import Image

    def small(path: Path) -> Any:
        with Image.open(path) as picture:
            picture.draft("RGB", (SIDE, SIDE))
            return np.asarray(picture.resize((SIDE, SIDE)))

    started = time.perf_counter()
    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(small, (scratch / "photos").iterdir()))
    return time.perf_counter() - started


def table_job(scratch: Path) -> list[object]:
    import pyarrow as pa
    from pyarrow import csv

    values = np.random.default_rng(0).normal(size=(60, 300_000)).round(5)
    table = pa.table({f"x{place}": column for place, column in enumerate(values)})
    csv.write_csv(table, scratch / "new.csv")
    csv.write_csv(table.append_column("y", [values[:9].sum(axis=0) > values[9]])[:5000], scratch / "train.csv")
    sortal("train", scratch / "train.csv", "--target", "y", "--model", "logistic", "-o", scratch / "model.sortal")
    return ["predict", scratch / "model.sortal", scratch / "new.csv", "-o", scratch / "own.csv"]


def photo_job(scratch: Path, tint: tuple[float, float, float] = (1, 1, 1)) -> list[object]:
    """Enlarged pictures, with about the grain of a phone's."""
    from PIL import Image

    (scratch / "photos").mkdir(exist_ok=True)
    grain = np.random.default_rng(0).normal(scale=4, size=(3000, 4000, 1)).astype(np.float32)
    for place, path in enumerate(sorted((ROOT / "examples/clothes").rglob("*.png"))[:30]):
        pixels = np.asarray(Image.open(path).convert("RGB").resize((4000, 3000))) * np.array(tint, np.float32) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(scratch / f"photos/{place}.jpg", quality=90)
    return ["embed", scratch / "photos", "--features", "pixels", "-o", scratch / "vectors.npy"]


JOBS: dict[str, tuple[Callable[[Path], list[object]], Callable[[Path], float], str]] = {
    "`predict`, CSV to CSV, tall": (table_job, table_peer, "PyArrow and sklearn"),
    "`embed`, 12-megapixel JPEG to pixels, grey": (photo_job, photo_peer, "Pillow"),
    "`embed`, 12-megapixel JPEG to pixels, colour": (partial(photo_job, tint=(1, 0.8, 0.6)), photo_peer, "Pillow"),
}


def side_by_side(scratch: Path) -> Iterator[dict[str, Any]]:
    for name, (job, peer, library) in JOBS.items():
        arguments = job(scratch)
        own = min((sortal(*arguments) for _ in range(3)), key=lambda run: run.seconds)
        runs = (measure(sys.executable, "-m", __name__, peer.__name__, scratch) for _ in range(3))
        theirs = min(runs, key=lambda run: run.output)
        yield {
            "name": name,
            "step": "job",
            "peer": library,
            "own": {"job": own.seconds, "megabytes": own.peak_megabytes},
            "theirs": {"job": theirs.output, "megabytes": theirs.peak_megabytes},
        }


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2]))))
