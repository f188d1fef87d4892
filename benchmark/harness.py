"""Runs the command and its peers, and holds each figure beside its target."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
SORTAL = ROOT / "target/release/sortal"
THREADS = 2
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def rounded(value: float) -> str:
    """To three significant digits; 13,969 is `14,000`."""
    return f"{float(f'{value:.3g}'):,g}"


@dataclass
class Figure:
    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""
    depends_on_machine: bool = False

    @property
    def holds(self) -> bool:
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )

    def __str__(self) -> str:
        bounds = [f"{sign} {bound}" for sign, bound in [("≥", self.at_least), ("≤", self.at_most)] if bound is not None]
        missed = "" if self.holds else " MISSED"
        # Rounding could make a near miss look like a pass.
        value = rounded(self.value) if self.holds else f"{self.value:g}"
        return f"| {self.name} | {value} | {', '.join(bounds)}{missed} | {self.note} |"


@dataclass
class Run:
    output: Any
    seconds: float
    peak_megabytes: float

    def metric(self, name: str) -> float:
        return float(self.output["metrics"][name]["value"])

    def __str__(self) -> str:
        return f"{rounded(self.seconds)} s, {rounded(self.peak_megabytes)} MB"


def measure(*command: object, statuses: tuple[int, ...] = (0,)) -> Run:
    """Runs a program that prints one JSON document."""
    environment = os.environ | {"OMP_NUM_THREADS": str(THREADS), "OPENBLAS_NUM_THREADS": str(THREADS)}
    # A child's peak memory begins at its parent's size, so a very small parent stands between.
    with tempfile.NamedTemporaryFile("r") as usage:
        between = [sys.executable, "-S", Path(__file__).with_name("scripts") / "usage.py", usage.name]
        done = subprocess.run(
            [str(part) for part in [*between, *command]], capture_output=True, env=environment, cwd=ROOT
        )
        status, seconds, megabytes = json.load(usage)
    if status not in statuses:
        raise RuntimeError(f"failed: {' '.join(map(str, command))}\n{done.stderr.decode()[-2000:]}")
    return Run(json.loads(done.stdout), seconds, megabytes)


def sortal(*arguments: object) -> Run:
    return measure(SORTAL, *arguments, "--json", "--quiet", "--no-cache", "--threads", THREADS, statuses=(0, 1))


@dataclass
class Server:
    process: subprocess.Popen[str]
    url: str

    @property
    def port(self) -> int:
        return int(self.url.strip("/").rpartition(":")[2])


@contextmanager
def serving(*arguments: object) -> Iterator[Server]:
    """Runs `serve` or `playground` on a free port of loopback."""
    with subprocess.Popen([SORTAL, *map(str, arguments), "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Server(process, process.stdout.readline().split()[-1])
        finally:
            process.kill()


def peer(name: str, *arguments: object) -> Any:
    """Runs a function of `peers.py` in a process of its own, and returns what it returned."""
    return measure(sys.executable, "-m", "benchmark.peers", name, *arguments).output


def fashion_arguments() -> list[object]:
    images, labels = "{}-images-idx3-ubyte.gz", "{}-labels-idx1-ubyte.gz"
    training = [FASHION / images.format("train"), "--labels", FASHION / labels.format("train")]
    return [*training, "--test", FASHION / images.format("t10k"), "--test-labels", FASHION / labels.format("t10k")]


def fashion_rows(part: str) -> tuple[Any, Any]:
    """The pixels in 0..1 and the labels of `train` or `t10k`."""

    def read(name: str, header: int) -> Any:
        return np.frombuffer(
            gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header
        )

    return read("images-idx3", 16).reshape(-1, 784) / np.float32(255), read("labels-idx1", 8)


def stored_model(path: Path) -> tuple[Any, dict[str, Any]]:
    """The predictor and the tensors of a model file, read with safetensors' own reader."""
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        names = file.keys()
        return json.loads(file.metadata()["sortal"])["predictor"], {name: file.get_tensor(name) for name in names}


def stored_heads(predictor: Any) -> Any:
    """The hidden layers and the classifiers of a predictor that neither blends nor averages."""
    [member] = predictor["ensemble"]["members"]
    [model] = member["models"]
    return model["heads"]
