"""Networks that are trained end to end: their accuracy, under attack too, and their speed beside PyTorch."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmark.harness import Figure, Run, fashion_arguments, fashion_rows, peer, sortal

LIMIT = ["--time-limit", 1800]
ROUNDS = 3


def under_attack(model: Path) -> float:
    *_, images, _, labels = fashion_arguments()
    run = sortal("stress", model, images, "--labels", labels, "--only", "pgd", "--epsilon", 0.1, "--limit", 2000)
    return float(run.output["tests"][0]["accuracy"])


def accuracy(name: str, run: Run, at_least: float | None = None) -> Figure:
    return Figure(name, run.metric("accuracy"), at_least=at_least, note=str(run))


def scratch_networks(data: Path, scratch: Path) -> Iterator[Figure]:
    model, letter = scratch / "model.sortal", data / "letter"
    options = ["--test", letter / "test.csv", "--target", "lettr", "--model", "mlp", "-o", model]
    yield accuracy("`letter` accuracy, `mlp`", sortal("train", letter / "train.csv", *options), 0.95)
    runs = [sortal("train", *fashion_arguments(), "--model", "cnn", *LIMIT, "-o", model)]
    yield accuracy("Fashion-MNIST accuracy, `cnn`", runs[-1], 0.91)
    yield Figure("The same under PGD at 0.1", under_attack(model), at_most=0.15, note="20 steps, 2,000 test pictures")
    runs += [sortal("train", *fashion_arguments(), "--model", "cnn", "--adversarial", 0.1, *LIMIT, "-o", model)]
    yield accuracy("Fashion-MNIST accuracy, `cnn --adversarial 0.1`", runs[-1])
    yield Figure("The same under PGD at 0.1", under_attack(model), at_least=0.55)
    runs += [sortal("train", *fashion_arguments(), "--model", "vit", *LIMIT, "-o", model)]
    yield accuracy("Fashion-MNIST accuracy, `vit`", runs[-1], 0.85)
    yield Figure("Those three, peak memory, MB", max(run.peak_megabytes for run in runs), at_most=4000)


def finetune(data: Path, scratch: Path) -> Iterator[Figure]:
    options = ["train", data / "trashnet", "--features", "resnet18", "-o", scratch / "model.sortal"]
    frozen, tuned = sortal(*options, "--model", "logistic"), sortal(*options, "--model", "finetune", *LIMIT)
    yield accuracy("`trashnet` accuracy, frozen `resnet18` with `logistic`", frozen)
    yield accuracy("The same with `finetune`", tuned, round(frozen.metric("accuracy") + 0.02, 4))
    yield Figure("The same, peak memory, MB", tuned.peak_megabytes, at_most=4000)


def training_speed(data: Path, scratch: Path) -> Iterator[Figure]:
    """Sortal's time is what more epochs add to a whole command; PyTorch trains the same layers on ready tensors."""
    pixels, labels = fashion_rows("train")
    np.save(scratch / "x.npy", (pixels[:6000] * 255).round().astype(np.uint8).reshape(-1, 28, 28))
    np.save(scratch / "y.npy", labels[:6000])
    for picture in sorted((data / "trashnet/train").glob("*/*"))[::10]:
        (scratch / "photos" / picture.parent.name).mkdir(parents=True, exist_ok=True)
        (scratch / "photos" / picture.parent.name / picture.name).symlink_to(picture)
    peak = peer("peak")["gflops"]
    small = [scratch / "x.npy", "--labels", scratch / "y.npy", "--model", "cnn"]
    tuned = [scratch / "photos", "--model", "finetune", "--features", "resnet18", "--set", "blocks=all"]
    for name, options, batch, target in [("Small CNN", small, 64, 1.3), ("ResNet-18", tuned, 16, 0.8)]:
        model, rounds = scratch / "model.sortal", []
        options += ["--set", "early_stopping=false", "--set", f"batch_size={batch}", "--test-size", 0, "-o", model]
        for _ in range(ROUNDS):
            short, long = (sortal("train", *options, "--epochs", epochs) for epochs in [1, 3])
            rows = 2 * long.output["model"]["network"]["fitting_rows"]
            theirs = peer("train", model, batch)
            rounds.append((rows / (long.seconds - short.seconds), theirs["rate"]))
        own, torch = map(median, zip(*rounds, strict=True))
        note = f"{own:.1f} against {torch:.1f} pictures a second; {own * theirs['gflop'] / peak:.0%} of the peak"
        yield Figure(f"{name}, training, times PyTorch", own / torch, at_least=target, note=note)
