"""Networks that are trained end to end, against PyTorch and as parts of the pipeline."""

import json
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import CLOTHES, PENGUINS, blobs, notice, picture_folder, probabilities, save, stripes, value
from PIL import Image
from test_backbones import small_network

from benchmark.harness import SORTAL
from benchmark.twins import Twin

SMALL = {
    "mlp": ["--features", "pixels", "--set", "hidden_layer_sizes=(20,)"],
    "cnn": ["--set", "channels=8,16", "--set", "hidden_layer_sizes=10"],
    "vit": ["--set", "width=24", "--set", "depth=2"],
}
# With even classes the slope in the last biases would be rounding alone, which Adam blows up.
SIZES = [4, 5, 9]


def sets(**settings):
    return [part for key, given in settings.items() for part in ["--set", f"{key}={given}"]]


def coloured(folder, side=10):
    """Three classes in parts to train, calibrate and test on. Returns the training pixels and labels."""
    random, pixels = np.random.default_rng(0), []
    for part in ["train", "val", "test"]:
        for label in range(3):
            Path(folder, part, f"c{label}").mkdir(parents=True)
            for at in range(SIZES[label]):
                pixels.append(random.integers(200, size=(side, side, 3), dtype=np.uint8))
                pixels[-1][label::3, :, label] += 50
                Image.fromarray(pixels[-1]).save(Path(folder, part, f"c{label}", f"{at}.png"))
    return torch.tensor(np.stack(pixels[:18]) / 255).float(), torch.arange(3).repeat_interleave(torch.tensor(SIZES))


OPTIMISERS = {
    "adamw": lambda groups: torch.optim.AdamW(groups, 0.01),
    "adam": lambda groups: torch.optim.Adam(groups, 0.01),
    "sgd": lambda groups: torch.optim.SGD(groups, 0.01, momentum=0.9),
}


@pytest.mark.parametrize(
    ("kind", "solver", "loss"),
    [("mlp", "adam", "log_loss"), ("cnn", "adamw", "focal"), ("cnn", "sgd", "log_loss"), ("vit", "sgd", "log_loss")],
)
def test_steps_equal_pytorchs_from_the_same_weights(sortal, kind, solver, loss):
    x, y = coloured("data")
    fixed = sets(solver=solver, loss=loss, schedule="constant", batch_size=18, early_stopping=False, dropout=0)
    fixed += ["--model", kind, *SMALL[kind], *sets(weight_decay=0.1, max_grad_norm=0.5)]
    sortal("train", "data", *fixed, *sets(learning_rate=1e-29), "--epochs", 1, "-o", "start.sortal")
    # The head starts at 0, so the first step moves only that.
    sortal("train", "data", *fixed, *sets(learning_rate=0.01), "--epochs", 3, "-o", "end.sortal")
    start, twin, end = Twin("start.sortal"), Twin("start.sortal"), Twin("end.sortal")
    groups = [{"params": [it], "weight_decay": 0.1 * (it.ndim > 1)} for it in twin.parameters()]
    optimiser = OPTIMISERS[solver](groups)
    for _ in range(3):
        losses = torch.nn.functional.cross_entropy(twin(x), y, reduction="none")
        optimiser.zero_grad()
        (losses * (-torch.expm1(-losses)) ** (2 * (loss == "focal"))).mean().backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), 0.5)
        optimiser.step()
    for name, before in start.weights.items():
        expected, got = twin.weights[name] - before, end.weights[name] - before
        assert (got - expected).norm() <= 0.01 * expected.norm() + 1e-7, name
    torch.testing.assert_close(end(x), twin(x), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("kind", ["resnet", "dinov2"])
def test_fine_tuning_equals_pytorch_and_leaves_early_blocks_alone(sortal, kind):
    x, y = coloured("data", side=224)
    small_network(kind).save_pretrained("weights")
    fixed = ["--model", "finetune", "--features", "weights", "--epochs", 1, "--dtype", "f32"]
    fixed += sets(solver="sgd", schedule="constant", batch_size=18, early_stopping=False, blocks=1, max_grad_norm=0)
    sortal("train", "data", *fixed, *sets(learning_rate=1e-29), "-o", "start.sortal")
    sortal("train", "data", *fixed, *sets(learning_rate=0.5), "-o", "end.sortal")
    start, end = Twin("start.sortal"), Twin("end.sortal")
    torch.nn.functional.cross_entropy(start(x), y).backward()
    moved = {name: not torch.equal(before, end.weights[name]) for name, before in start.weights.items()}
    assert not any(list(moved.values())[:8]) and sum(moved.values()) >= 6
    for name, before in start.weights.items():
        if moved[name]:
            error = end.weights[name] - (before - 0.5 * before.grad)
            assert error.norm() <= 0.005 * before.grad.norm() + 3e-7 * before.norm(), name


@pytest.mark.parametrize("kind", SMALL)
def test_a_network_is_a_model_like_any_other(sortal, kind):
    folder, costs = picture_folder("pictures", 100), Path("costs.csv")
    costs.write_text(",across,upright\nacross,0,3\nupright,1,0\n")
    options = [folder, "--model", kind, *SMALL[kind], "--epochs", 25, "--costs", costs, "--coverage", 0.9]
    result = sortal.json("train", *options, "--threads", 1, "--class-weight", "balanced")
    run = result["model"]["network"]
    assert value(result, "accuracy") >= 0.95 and not list(Path().glob("*.checkpoint"))
    assert run["fitting_rows"] + run["stopping_rows"] + run["calibration_rows"] == result["rows"]["train"]
    sortal("train", *options, "--threads", 4, "--class-weight", "balanced", "-o", "again.sortal")
    assert Path("again.sortal").read_bytes() == Path("model.sortal").read_bytes()
    together, alone = sortal.predict(folder), sortal.predict(folder / "across/00.png")
    pd.testing.assert_frame_equal(alone, together[:1], check_exact=True)
    assert sortal.json("explain", "model.sortal", folder, "--limit", 1)[0]["reasons"][0]["heat_maps"]
    assert not sortal.json("shift", "model.sortal", picture_folder("fresh", 100, seed=1))["shifted"]
    assert "weights before its last layer" in sortal("inspect", "model.sortal").stdout


def test_a_model_predicts_what_its_twin_does(sortal):
    x, _ = coloured("data", side=13)
    for kind, options in SMALL.items():
        sortal("train", "data", "--model", kind, *options, "--calibration", "none", "--epochs", 10)
        expected = Twin("model.sortal").eval()(x).softmax(1).detach()
        np.testing.assert_allclose(probabilities(sortal.predict("data/train")), expected, atol=1e-5)


def test_mlp_takes_mixed_columns_text_and_components(sortal):
    assert value(sortal.json("train", PENGUINS, "--target", "species", "--model", "mlp"), "accuracy") >= 0.95
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(-1, 1, size=(1500, 3)), columns=list("abc"))
    crossed = save(table.assign(y=table.a * table.b > 0))
    result = sortal.json("train", crossed, "--target", "y", "--model", "mlp", "--pca", 3, "--test-size", 0)
    assert value(result, "accuracy") >= 0.9 and "fitted once" in notice(result, "rows-not-scored")
    words = random.integers(900, size=(400, 6))
    texts = [" ".join([["cheap", "dear"][at % 2], *(f"w{word}" for word in row)]) for at, row in enumerate(words)]
    texts = save(pd.DataFrame({"text": texts, "y": np.arange(400) % 2}))
    assert value(sortal.json("train", texts, "--target", "y", "--model", "mlp", "--epochs", 4), "accuracy") >= 0.95


@pytest.mark.parametrize("kind", ["mlp", "cnn"])
def test_several_labels_share_one_network(sortal, kind):
    random, rows = np.random.default_rng(0), []
    for at, (across, upright) in enumerate(random.integers(2, size=(300, 2))):
        bars = [stripes(way, random) for way, has in enumerate([across, upright]) if has]
        Image.fromarray(np.max([*bars, random.integers(90, size=(16, 16), dtype=np.uint8)], axis=0)).save(f"{at}.png")
        rows.append({"picture": f"{at}.png", "across": across, "upright": upright})
    options = ["--target", "across,upright", "--model", kind, *SMALL[kind], "--augment", "noise"]
    assert value(sortal.json("train", save(pd.DataFrame(rows)), *options), "exact_match") >= 0.9
    clean, attacked = (
        sortal.json("stress", "model.sortal", "train.csv", "--only", "pgd", "--epsilon", size) for size in [0, 0.4]
    )
    assert clean["tests"][0]["accuracy"] == clean["clean"]["accuracy"] > 0.9 > 0.3 > attacked["tests"][0]["accuracy"]


def test_early_stopping_restores_the_best_weights(sortal):
    noisy = save(blobs(600, columns=30, gap=1))
    fixed = ["train", noisy, "--target", "y", "--model", "mlp", *sets(schedule="constant", dropout=0)]
    run = sortal.json(*fixed, "--epochs", 200, *sets(n_iter_no_change=8))["model"]["network"]
    losses = [epoch["held_out"]["loss"] for epoch in run["epochs"]]
    assert run["kept"] == np.argmin(losses) == len(losses) - 9
    sortal(*fixed, "--epochs", run["kept"] + 1, "-o", "short.sortal")
    pd.testing.assert_frame_equal(sortal.predict(noisy), sortal.predict(noisy, model="short.sortal"))


def test_class_weights_gain_recall_and_keep_probabilities_true(sortal):
    rare = save(blobs(4000, shares=(0.92, 0.08), gap=1))
    options = ["train", rare, "--target", "y", "--model", "mlp", *sets(hidden_layer_sizes=16), "--epochs", 15]
    plain, weighted = sortal.json(*options), sortal.json(*options, "--class-weight", "balanced", "--loss", "focal")
    assert weighted["per_class"]["c1"]["recall"]["value"] > plain["per_class"]["c1"]["recall"]["value"] + 0.3
    assert sortal.predict(rare)["p_c1"].mean() == pytest.approx(0.08, abs=0.02)


def test_a_time_limit_shortens_the_schedule(sortal):
    options = ["--target", "y", "--model", "mlp", "--epochs", 100_000, *sets(early_stopping=False), "--time-limit", 1]
    result = sortal.json("train", save(blobs(2000, gap=3)), *options)
    assert "shortened training" in notice(result, "time-limit") and value(result, "accuracy") > 0.9


def test_a_killed_run_resumes_and_gives_the_same_model(sortal):
    options = ["train", CLOTHES, "--model", "cnn", "--augment", "shift", *sets(n_iter_no_change=1000), "--threads", 1]
    checkpoint, epochs = Path("model.sortal.checkpoint"), 8
    # A machine so fast that it ends before the first checkpoint gets more to do.
    while not checkpoint.exists():
        epochs *= 2
        with subprocess.Popen([SORTAL, *map(str, options), "--epochs", str(epochs)], stdout=subprocess.PIPE) as process:
            while process.poll() is None and not checkpoint.exists():
                time.sleep(0.02)
            process.kill()
    saved = checkpoint.read_bytes()
    assert "checkpoint" in notice(sortal.json(*options, "--epochs", epochs), "resumed") and not checkpoint.exists()
    sortal(*options, "--epochs", epochs, "-o", "whole.sortal")
    pd.testing.assert_frame_equal(
        sortal.predict(CLOTHES), sortal.predict(CLOTHES, model="whole.sortal"), check_exact=True
    )
    for contents, others in [(saved, [1]), (saved[:-9], [1]), (saved, [epochs, "--time-limit", 0.1])]:
        checkpoint.write_bytes(contents)
        result = sortal.json(*options, "--epochs", *others)
        assert notice(result, "resumed") == "" and bool(notice(result, "other-checkpoint")) == (contents == saved)
        assert [path.read_bytes() for path in Path().glob("*.checkpoint*")] == [saved] * (contents == saved)
    others = [checkpoint, *(Path(f"{checkpoint}.{run}") for run in range(2, 10))]
    for path in others:
        path.write_bytes(saved)
    # A run that ends before its own first checkpoint has nothing to remove.
    sortal("train", PENGUINS, "--target", "species", "--model", "mlp", "--epochs", 1)
    for path in others[1:]:
        assert path.read_bytes() == saved
        path.unlink()
    checkpoint.rename("model.sortal.checkpoint.3")
    assert notice(sortal.json(*options, "--epochs", epochs), "resumed") and not list(Path().glob("*.checkpoint*"))


def test_options_that_would_do_nothing_are_refused(sortal):
    for options, message in [
        ("--checkpoint state", "--checkpoint is for networks"),
        ("--model mlp --epochs 3 --set max_iter=5", "both give the epochs"),
        ("--model mlp --epochs 0", "from 1 up"),
        ("--model mlp --adversarial 1/0", "not a size"),
    ]:
        assert message in sortal.fails("train", PENGUINS, "--target", "species", *options.split())


def test_learned_features_claim_no_separation(sortal):
    assert "separation" not in sortal("train", CLOTHES, "--model", "cnn", "--epochs", 1).stdout
    assert "separation" in sortal("train", CLOTHES, "--model", "mlp", "--features", "hog", "--epochs", 1).stdout


def test_a_checkpoint_replaces_nothing_else(sortal):
    options = ["train", PENGUINS, "--target", "species", "--model", "mlp", "--epochs", 1]
    sortal(*options, "-o", "earlier.sortal")
    assert "not a checkpoint" in sortal.fails(*options, "--checkpoint", "earlier.sortal")
    assert "replace the model" in sortal.fails(*options, "--checkpoint", "model.sortal")
    Path("model.sortal.checkpoint").write_text("mine")
    assert "not a checkpoint" in sortal.fails(*options)
    assert Path("model.sortal.checkpoint").read_text() == "mine" and Path("earlier.sortal").exists()


@pytest.mark.parametrize(
    ("kind", "solver", "rate"), [("mlp", "sgd", 1e4), ("cnn", "adamw", 100), ("vit", "adamw", 1e20)]
)
def test_a_diverging_loss_is_an_error(sortal, kind, solver, rate):
    options = ["--model", kind, *SMALL[kind], *sets(solver=solver, learning_rate_init=rate)]
    message = sortal.fails("train", CLOTHES, *options)
    assert "diverged" in message and "learning_rate_init=1e-3" in message and not list(Path().glob("model.*"))


def test_fine_tuning_that_does_not_help_keeps_the_frozen_model(sortal):
    small_network("resnet").save_pretrained("weights")
    tuning = ["--features", "weights", "--model", "finetune", "--epochs", 1]
    assert "too few" in notice(sortal.json("train", picture_folder("few", 3), *tuning), "kept-frozen")
    attacked = sortal.json("train", picture_folder("some", 22), *tuning, "--adversarial", 0.1, *sets(attack_steps=1))
    assert attacked["model"]["network"]["epochs"] and attacked["robustness"]["rows"] == attacked["rows"]["test"]
    folder = picture_folder("pictures", 30)
    result = sortal.json(
        "train", folder, "--features", "weights", "--model", "finetune", *sets(learning_rate=1e-29), "--epochs", 1
    )
    sortal("train", folder, "--features", "weights", "--model", "logistic", "--test-size", 0.2, "-o", "frozen.sortal")
    assert "did not help" in notice(result, "kept-frozen")
    pd.testing.assert_frame_equal(sortal.predict(folder), sortal.predict(folder, model="frozen.sortal"))


def test_adversarial_training_gives_up_a_fragile_clue(sortal):
    """Many weak columns tell the class better than the one strong column, until each is moved a little."""
    random = np.random.default_rng(0)
    y = random.integers(2, size=3000)
    x = random.normal(size=(3000, 61)) + np.outer(2 * y - 1, [1.3] + [0.25] * 60)
    options = ["train", save(pd.DataFrame(x).add_prefix("x").assign(y=y)), "--target", "y", "--model", "mlp"]
    options += [*sets(hidden_layer_sizes=16), "--epochs", 60]
    sortal(*options)
    plain = sortal.json("stress", "model.sortal", "train.csv", "--only", "pgd", "--epsilon", 0.4)
    assert plain["clean"]["accuracy"] > 0.97 and plain["tests"][0]["accuracy"] < 0.3
    printed = sortal(*options, "--adversarial", 0.4).stdout
    clean, robust = map(
        float, re.search(r"clean accuracy .*? is (.*?)%, .*? robust accuracy.*? is (.*?)%", printed).groups()
    )
    assert clean > robust > 62
    assert sortal.json("inspect", "model.sortal")["robustness"]["robust_accuracy"] == pytest.approx(
        robust / 100, abs=1e-3
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model cnn --features hog", "learns its own features"),
        ("--model finetune --features pixels", "one pretrained network"),
        ("--model cnn --pca 3", "does not take --pca"),
        ("--model mlp --multiclass ovr", "does not take --multiclass"),
        ("--model svm --epochs 3", "--epochs is for networks"),
        ("--adversarial 0.1", "--adversarial is for networks"),
        ("--model cnn --adversarial 8", "0.031"),
        ("--model cnn --adversarial -1", "not a size"),
        ("--model mlp --features hog --adversarial 0.1", "needs pixels"),
        ("--model cnn --set depth=3", "the settings of cnn are"),
        ("--model cnn --set channels=wide", "--set channels=wide"),
        ("--model cnn --set dropout=1", "below 1"),
        ("--model vit --set width=10 --set heads=3", "multiple of the heads"),
        ("--model mlp --features pixels --set hidden_layer_sizes=60000,60000", "100 million"),
        ("--augment mirror", "choose from flip"),
        ("--model cnn --device gpu", "cargo's feature gpu"),
    ],
)
def test_options_that_do_not_fit_are_refused(sortal, options, message):
    assert message in sortal.fails("train", picture_folder("pictures", 5), *options.split())


def test_pictures_are_needed_and_any_size_will_do(sortal):
    assert "takes pictures" in sortal.fails("train", PENGUINS, "--target", "species", "--model", "cnn")
    assert "has none" in sortal.fails("train", PENGUINS, "--target", "species", "--augment", "flip")
    np.save("labels.npy", np.arange(6) % 2)
    for shape in [(2, 2), (5, 40), (70, 90, 3)]:
        np.save("pictures.npy", np.random.default_rng(0).integers(256, size=(6, *shape), dtype=np.uint8))
        for kind in ["cnn", "vit"]:
            sortal(
                "train", "pictures.npy", "--labels", "labels.npy", "--model", kind, "--epochs", 1, "--augment", "crop"
            )
            assert len(json.loads(sortal("predict", "model.sortal", "pictures.npy", "--json").stdout)) == 6
