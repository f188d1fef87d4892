"""Speed as a ratio to the fastest peer in the same run. Sortal's time is that of the whole command."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmark.harness import Figure, fashion_arguments, fashion_rows, peer, sortal, stored_model
from benchmark.peers import softmax_objective

ROUNDS = 3


def embed(data: Path, scratch: Path) -> Iterator[Figure]:
    folder, ours, theirs = data / "flowers/test", scratch / "sortal.npy", scratch / "torch.npy"
    sortal("embed", next(folder.rglob("*.jpg")), "-o", ours)  # Fetches the weights.
    best_batch = min([1, 8, 32], key=lambda size: peer("embed", folder / "daisy", theirs, size)["seconds"])
    rounds = [
        (sortal("embed", folder, "-o", ours).seconds, peer("embed", folder, theirs, best_batch)["seconds"])
        for _ in range(ROUNDS)
    ]
    own, torch = (len(np.load(ours)) / median(times) for times in zip(*rounds, strict=True))
    note = f"{own:.1f} against {torch:.1f} pictures a second"
    yield Figure("DINOv2-small, files to vectors, times PyTorch", own / torch, at_least=1, note=note)
    cosine = (np.load(ours) * np.load(theirs)).sum(axis=1).mean()
    yield Figure("Mean cosine between the two, each with its own JPEG decoder", cosine)


def softmax(_: Path, scratch: Path) -> Iterator[Figure]:
    model = scratch / "softmax.sortal"
    settings = ["--features", "pixels", "--model", "logistic", "--set", "C=1", "--calibration", "none"]
    own = median(sortal("train", *fashion_arguments(), *settings, "-o", model).seconds for _ in range(ROUNDS))
    peers = {library: peer("softmax", library) for library in ["scikit-learn", "intel"]}
    manifest, tensors = stored_model(model)
    linear = manifest["ensemble"]["members"][0]["heads"][0]["model"]["linear"]
    objective = softmax_objective(*fashion_rows("train"), tensors[linear["weights"]], linear["intercepts"])
    theirs = ", ".join(f"{name} {result['objective']:.5f}" for name, result in peers.items())
    yield Figure("Softmax on Fashion-MNIST, objective", objective, at_most=0.35, note=theirs)
    theirs = ", ".join(f"{name} {result['seconds']:.1f} s" for name, result in peers.items())
    ratio = min(result["seconds"] for result in peers.values()) / own
    yield Figure("The same, times the fastest peer", ratio, at_least=3, note=f"{own:.1f} s; {theirs}")


def policy(data: Path, scratch: Path) -> Iterator[Figure]:
    """On a large model file, since reading and writing it is most of the work."""
    model = scratch / "model.sortal"
    sortal("train", data / "flowers/test", "-o", model)
    runs = [
        sortal("policy", model, "--max-error", 0.05, "--coverage", 0.99, "-o", scratch / "new") for _ in range(ROUNDS)
    ]
    note = f"a file of {model.stat().st_size / 1e6:.0f} MB"
    yield Figure("`sortal policy`, seconds", median(run.seconds for run in runs), at_most=1, note=note)
