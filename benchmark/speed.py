"""Speed as a ratio to the fastest peer in the same run. Sortal's time is that of the whole command."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmark.harness import Figure, fashion_arguments, fashion_rows, measure, peer, sortal, stored_heads, stored_model
from benchmark.peers import softmax_objective

ROUNDS = 3
# For each network: the target, and the billions of operations that one picture takes when computed plainly.
BACKBONES = {
    ("dinov2-small", "f32"): (1.3, 12.2),
    ("dinov2-small", "int8"): (1.4, 12.2),
    ("resnet18", "f32"): (1, 3.63),
}


def embed(data: Path, scratch: Path) -> Iterator[Figure]:
    folder, ours, theirs = data / "flowers/test", scratch / "sortal.npy", scratch / "peer.npy"
    peak = peer("peak")["gflops"]
    for (name, dtype), (target, work) in BACKBONES.items():
        options: list[object] = ["--features", name, "--dtype", dtype, "-o", ours]
        sortal("embed", next(folder.rglob("*.jpg")), *options)  # Fetches the weights.
        batches = peer("best_batches", name, dtype, folder, scratch)
        times: dict[str, list[float]] = {library: [] for library in ["Sortal", *batches]}
        for _ in range(ROUNDS):
            times["Sortal"].append(sortal("embed", folder, *options).seconds)
            for library, batch in batches.items():
                times[library].append(peer("embed", name, library, batch, folder, scratch)["seconds"])
        own, *others = rates = [len(np.load(ours)) / median(own) for own in times.values()]
        note = ", ".join(f"{library} {rate:.1f}" for library, rate in zip(times, rates, strict=True))
        note += f" pictures a second; {own * work / peak:.0%} of the peak of {peak:.0f} GFLOP/s"
        figure = f"`{name}` in {dtype}, files to vectors, times the better peer"
        yield Figure(figure, own / max(others), at_least=target, note=note)
        if dtype == "f32":
            cosine = (np.load(ours) * np.load(theirs)).sum(axis=1).mean()
            yield Figure("Mean cosine between their vectors, each with its own JPEG decoder", cosine, at_least=0.999)


def embed_texts(data: Path, scratch: Path) -> Iterator[Figure]:
    table, ours = data / "banking77/test.csv", scratch / "sortal.npy"
    options: list[object] = ["--ignore", "category", "--features", "minilm", "--dtype", "int8", "-o", ours]
    theirs = peer("embed_texts", table, scratch)
    own = median(sortal("embed", table, *options).seconds for _ in range(ROUNDS))
    vectors = np.load(ours)
    rates = [f"{library} {len(vectors) / seconds:.0f}" for library, seconds in ({"Sortal": own} | theirs).items()]
    note = f"{', '.join(rates)} texts a second"
    yield Figure("`minilm` in int8, times the fastest peer", min(theirs.values()) / own, at_least=2, note=note)
    cosine = (vectors * np.load(scratch / "peer.npy")).sum(axis=1).mean()
    yield Figure("Mean cosine with the vectors of sentence-transformers", cosine, at_least=0.99)


def hog(_: Path, __: Path) -> Iterator[Figure]:
    own, theirs = median(peer("own_hog")["seconds"] for _ in range(ROUNDS)), peer("hog")["seconds"]
    yield Figure(
        "HOG on Fashion-MNIST, times scikit-image",
        theirs / own,
        at_least=20,
        note=f"{own:.2f} s against {theirs:.1f} s",
    )


def first_prediction(data: Path, scratch: Path) -> Iterator[Figure]:
    """From the start of a process that loads a saved model to its answer."""
    model, table, photo = scratch / "model.sortal", scratch / "row.csv", next((data / "flowers/test").rglob("*.jpg"))
    table.write_text("".join((data / "satellite/test.csv").read_text().splitlines(keepends=True)[:2]))
    for picture in sorted((data / "flowers/train").glob("*/*"))[::20]:
        (scratch / "photos" / picture.parent.name).mkdir(parents=True, exist_ok=True)
        (scratch / "photos" / picture.parent.name / picture.name).symlink_to(picture)
    peer("save_models", data / "satellite/train.csv", scratch)
    jobs: list[tuple[str, list[object], Path, int]] = [
        ("table", [data / "satellite/train.csv", "--target", "classes"], table, 20),
        ("photo", [scratch / "photos"], photo, 5),
    ]
    for kind, training, new, target in jobs:
        sortal("train", *training, "--model", "logistic", "-o", model)
        script = [sys.executable, Path(__file__).with_name("scripts") / f"predict_{kind}.py", scratch, new]
        rounds = [(sortal("predict", model, new).seconds, measure(*script).seconds) for _ in range(ROUNDS)]
        own, theirs = map(median, zip(*rounds, strict=True))
        note = f"{own:.3f} s against {theirs:.2f} s"
        yield Figure(
            f"Start to first prediction for a {kind}, times a script", theirs / own, at_least=target, note=note
        )


def softmax(_: Path, scratch: Path) -> Iterator[Figure]:
    model = scratch / "softmax.sortal"
    settings = ["--features", "pixels", "--model", "logistic", "--set", "C=1", "--calibration", "none"]
    run = sortal("train", *fashion_arguments(), *settings, "-o", model)
    manifest, tensors = stored_model(model)
    linear = stored_heads(manifest)["classifiers"][0]["model"]["linear"]
    objective = softmax_objective(*fashion_rows("train"), tensors[linear["weights"]], linear["intercepts"])
    yield Figure("Softmax on Fashion-MNIST, objective", objective, at_most=0.35, note=str(run))


def policy(data: Path, scratch: Path) -> Iterator[Figure]:
    """On a large model file, since reading and writing it is most of the work."""
    model = scratch / "model.sortal"
    sortal("train", data / "flowers/test", "--dtype", "f32", "-o", model)
    runs = [
        sortal("policy", model, "--max-error", 0.05, "--coverage", 0.99, "-o", scratch / "new") for _ in range(ROUNDS)
    ]
    note = f"a file of {model.stat().st_size / 1e6:.0f} MB"
    yield Figure("`sortal policy`, seconds", median(run.seconds for run in runs), at_most=1, note=note)
