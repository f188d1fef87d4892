"""Corruptions and attacks, against closed forms and PyTorch."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import CLOTHES, PENGUINS, blobs, picture_folder, save, value
from PIL import Image
from scipy.stats import norm
from test_backbones import small_network

from benchmark.harness import stored_heads, stored_model
from benchmark.twins import Twin

CORRUPTIONS = ["noise", "blur", "brightness", "contrast", "jpeg", "rotation", "occlusion"]


def by_name(result):
    tests = pd.DataFrame(result["tests"])
    return {name: own for name, own in tests.groupby("name", sort=False)}


def clothes():
    paths = sorted(CLOTHES.glob("*/*.png"))
    labels = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    return torch.tensor(np.stack([Image.open(path) for path in paths]) / 255).float()[..., None], torch.tensor(labels)


def test_every_corruption_hurts_and_a_model_without_a_gradient_is_not_attacked(sortal):
    sortal("train", CLOTHES, "--features", "pixels", "--model", "knn")
    result, evaluated = (sortal.json(command, "model.sortal", CLOTHES) for command in ["stress", "evaluate"])
    for figure in ["accuracy", "ece", "log_loss"]:
        assert result["clean"][figure] == pytest.approx(value(evaluated, figure))
    tests = by_name(result)
    assert list(tests) == CORRUPTIONS and [it["name"] for it in result["not_run"]] == ["fgsm", "pgd"]
    for name, own in tests.items():
        assert len(own) == 3 and own.log_loss.iloc[-1] > result["clean"]["log_loss"], name
        assert (own.unsure + own.unfamiliar <= own.new_mistakes).all()
        assert (own.new_mistakes >= (result["clean"]["accuracy"] - own.accuracy) * result["rows"] - 1e-6).all()
    assert tests["brightness"].unfamiliar.iloc[-1] > 0
    assert (
        "attack was not run (pgd): this knn model" in sortal("stress", "model.sortal", CLOTHES, "--only", "PGD").stdout
    )
    assert sortal.json("stress", "model.sortal", CLOTHES, "--threads", 1) == result


def test_the_worst_case_of_a_linear_model_of_pixels_is_exact(sortal):
    sortal("train", CLOTHES, "--features", "pixels", "--model", "logistic", "--calibration", "temperature")
    tests = by_name(
        sortal.json("stress", "model.sortal", CLOTHES, "--only", "fgsm,pgd,worst-case", "--epsilon", "0.05,0.12")
    )
    (x, y), twin = clothes(), Twin("model.sortal")
    x, weights, biases = x.flatten(1)[:, None], twin.weights["head"].detach(), twin.weights["intercepts"].detach()
    leads = weights[y][:, None] - weights
    for epsilon, exact in zip([0.05, 0.12], tests["worst-case"].accuracy, strict=True):
        margins = (leads * (x - epsilon * leads.sign()).clamp(0, 1)).sum(2) + biases[y][:, None] - biases
        assert 0 < exact == pytest.approx((margins >= 0).all(1).float().mean().item())
    exact, pgd, fgsm = (tests[name].accuracy.to_numpy() for name in ["worst-case", "pgd", "fgsm"])
    assert (exact <= pgd).all() and (pgd <= exact + 0.03).all() and (exact <= fgsm).all()


@pytest.mark.parametrize(("kind", "dual"), [("linf", 1), ("l2", 2)])
def test_the_worst_case_in_a_table_is_the_margin_less_the_dual_norm(sortal, kind, dual):
    table = blobs(1500).assign(colour=lambda it: np.where(it.index % 3, "red", "blue"))
    table["x0"] *= 100
    sortal("train", save(table), "--target", "y", "--model", "logistic", "--calibration", "none")
    table.loc[::5, "x1"] = np.nan
    manifest, tensors = stored_model(Path("model.sortal"))
    weights = tensors[stored_heads(manifest)["classifiers"][0]["model"]["linear"]["weights"]][:4, 0]
    predicted = sortal.predict(save(table, "gaps.csv"))
    margins = np.log(predicted.p_c1 / predicted.p_c0) * np.where(table.y == "c1", 1, -1)
    reach = 0.3 * np.linalg.norm(table.iloc[:, :4].notna() * weights, dual, axis=1)
    tests = by_name(sortal.json("stress", "model.sortal", "gaps.csv", "--epsilon", 0.3, "--norm", kind))
    for name in ["worst-case", "fgsm"]:
        assert tests[name].accuracy.item() == pytest.approx((margins > reach).mean())
    assert tests["pgd"].accuracy.item() == pytest.approx((margins > reach).mean(), abs=0.005)


def test_noise_in_a_table_costs_what_theory_says_and_unsure_mistakes_are_counted(sortal):
    sortal("train", save(blobs(8000, columns=2, gap=2)), "--target", "y", "--model", "logistic", "--abstain-cost", 0.2)
    tests = by_name(sortal.json("stress", "model.sortal", "train.csv", "--only", "noise,missing"))
    # Each column has variance 2, and each class lies √2 from the boundary.
    np.testing.assert_allclose(
        tests["noise"].accuracy, norm.cdf(np.sqrt(2 / (1 + 2 * tests["noise"].strength ** 2))), atol=0.015
    )
    lost = tests["missing"].strength
    expected = (1 - lost) ** 2 * norm.cdf(2**0.5) + 2 * lost * (1 - lost) * norm.cdf(1) + lost**2 / 2
    np.testing.assert_allclose(tests["missing"].accuracy, expected, atol=0.02)
    mild = tests["noise"].iloc[0]
    assert mild.unsure + mild.unfamiliar == mild.new_mistakes > 10 * mild.unfamiliar


def test_text_gets_typos_and_no_attack(sortal):
    words = np.random.default_rng(0).choice(["the", "a", "some", "one", "that", "my", "our", "this"], size=(300, 5))
    texts = [" ".join([*row, ["cheap", "dear"][at % 2]]) for at, row in enumerate(words)]
    table = save(pd.DataFrame({"text": texts, "y": np.arange(300) % 2}))
    sortal("train", table, "--target", "y", "--features", "counts", "--model", "logistic")
    result = sortal.json("stress", "model.sortal", table)
    assert list(by_name(result)) == ["typos"] and "no column of numbers" in result["not_run"][0]["reason"]
    accuracy = by_name(result)["typos"].accuracy
    assert accuracy.is_monotonic_decreasing and 0.6 < accuracy.iloc[-1] < 0.9


def test_fgsm_on_a_network_equals_pytorchs(sortal):
    sortal("train", CLOTHES, "--model", "cnn", "--set", "channels=8,16", "--epochs", 10, "--calibration", "none")
    tests = by_name(sortal.json("stress", "model.sortal", CLOTHES, "--only", "fgsm,pgd,worst-case", "--epsilon", 0.06))
    (x, y), twin = clothes(), Twin("model.sortal").eval()
    torch.nn.functional.cross_entropy(twin(x.requires_grad_()), y).backward()
    scores = twin((x + 0.06 * x.grad.sign()).clamp(0, 1)).detach()
    assert tests["fgsm"].accuracy.item() == pytest.approx((scores.argmax(1) == y).float().mean().item(), abs=0.004)
    assert tests["fgsm"].log_loss.item() == pytest.approx(torch.nn.functional.cross_entropy(scores, y).item(), rel=0.01)
    assert tests["pgd"].log_loss.item() > tests["fgsm"].log_loss.item() and "worst-case" not in tests


@pytest.mark.parametrize("kind", ["resnet", "dinov2"])
def test_a_backbone_with_a_linear_head_is_attacked_through(sortal, kind):
    small_network(kind).save_pretrained("weights")
    sortal("train", picture_folder("pictures"), "--features", "weights", "--model", "logistic")
    result = sortal.json("stress", "model.sortal", "pictures", "--only", "pgd", "--epsilon", "0,0.15", "--limit", 8)
    unchanged, attacked = result["tests"]
    assert unchanged["log_loss"] == pytest.approx(result["clean"]["log_loss"], abs=1e-4) and result["rows"] == 8
    assert attacked["accuracy"] == 0 and result["clean"]["accuracy"] > 0.7


def test_only_the_drawn_pictures_of_a_table_are_read(sortal):
    paths = sorted(picture_folder("pictures").glob("*/*.png"))
    table = save(pd.DataFrame({"picture": paths, "size": np.arange(40) % 7, "y": [path.parent.name for path in paths]}))
    sortal("train", table, "--target", "y", "--features", "pixels", "--model", "logistic")
    result = sortal.json("stress", "model.sortal", table, "--limit", 9)
    assert result["clean"]["accuracy"] == 1 and list(by_name(result)) == [*CORRUPTIONS, "number-noise", "missing"]
    for path in paths[::2]:
        path.write_text("damaged")
    result = sortal.json("stress", "model.sortal", table, "--limit", 9, "--only", "blur")
    assert f"Skipped {9 - result['rows']} rows" in result["notices"][0]["message"]


def test_a_perceptron_on_components_is_attacked_through_them(sortal):
    sortal("train", PENGUINS, "--target", "species", "--model", "mlp", "--pca", 5)
    tests = by_name(sortal.json("stress", "model.sortal", PENGUINS, "--only", "pgd,noise", "--epsilon", 1))
    assert tests["pgd"].accuracy.item() < tests["noise"].accuracy.min() - 0.3


def test_options_that_do_not_fit_are_refused(sortal):
    sortal("train", PENGUINS, "--target", "species", "--model", "lda")
    for options, message in [
        ("--only blur", "choose from noise, missing, fgsm"),
        ("--epsilon -1", "not a size"),
        ("--limit 0", "nothing"),
        ("--only noise --epsilon 8/255", "--only names none"),
    ]:
        assert message in sortal.fails("stress", "model.sortal", PENGUINS, *options.split())
    assert "the model takes a table" in sortal.fails("stress", "model.sortal", CLOTHES)
    assert "before the data" in sortal.fails("stress", CLOTHES, "model.sortal")
    assert "also an input" in sortal.fails("stress", "model.sortal", PENGUINS, "--report", "model.sortal")
    assert "species" in sortal.fails("stress", "model.sortal", save(pd.read_csv(PENGUINS).drop(columns="species")))
