"""Traps of models and probabilities that other tools are known to fall into."""

import resource

import numpy as np
import pandas as pd
import pytest
from conftest import blobs, notice, probabilities, save, value
from sklearn.metrics import roc_auc_score


@pytest.mark.parametrize("multiclass", ["native", "ovo"])
def test_an_svms_label_is_its_likeliest_class_under_any_names(sortal, multiclass):
    table, options = blobs(300, (0.4, 0.3, 0.3), gap=0.5), ["--model", "svm", "--set", "C=1", "--set", "gamma=1"]
    options += ["--multiclass", multiclass, "--test-size", 0, "--calibration", "none", "--target", "y"]
    new, names = save(blobs(2000, seed=1), "new.csv"), {"c0": "z", "c1": "m", "c2": "a"}
    sortal("train", save(table), *options)
    predictions = sortal.predict(new)
    assert list(predictions.label) == [f"c{place}" for place in probabilities(predictions).argmax(axis=1)]
    sortal("train", save(table.replace(names)), *options)
    assert (sortal.predict(new).label == predictions.label.map(names)).mean() > 0.998


def test_a_kernel_svm_never_holds_its_whole_kernel(sortal):
    def capped():
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))

    # The kernel of the training rows would take 10 GB.
    table, settings = save(blobs(64_000, gap=3)), ["--set", "C=1", "--set", "gamma=0.2", "--threads", 2]
    result = sortal.json("train", table, "--target", "y", "--model", "svm", *settings, preexec_fn=capped)
    assert value(result, "accuracy") > 0.97


@pytest.mark.parametrize("model", ["qda", "lda", "gaussian-nb"])
def test_constant_columns_and_more_columns_than_rows(sortal, model):
    def table(rows, seed):
        found = blobs(rows, columns=60, gap=6, seed=seed)
        return found.assign(constant=1.0, twin=found.x0, fixed_in_one_class=found.x5.where(found.y == "c0", 0))

    sortal("train", save(table(40, 0)), "--target", "y", "--model", model)
    predictions = sortal.predict(save(new := table(200, 1)))
    assert np.isfinite(probabilities(predictions)).all() and (predictions.label == new.y).mean() > 0.85


def scores(rows, slope, seed=0):
    random = np.random.default_rng(seed)
    logits = random.normal(size=rows) * 2
    return pd.DataFrame({"logit_b": slope * logits, "y": np.where(random.logistic(size=rows) < logits, "b", "a")})


def test_a_temperature_never_turns_scores_round(sortal):
    table = scores(1000, slope=-1)
    result = sortal.json("audit", save(table), "--target", "y", "--calibration", "temperature", "-o", "out.csv")
    assert result["recalibrated"]["log_loss"]["value"] == pytest.approx(np.log(2), abs=0.01)
    assert ((pd.read_csv("out.csv").p_b - 0.5) * table.logit_b >= 0).all()


def test_saturated_scores_are_calibrated_and_keep_their_order(sortal):
    table = scores(3000, slope=400)
    result = sortal.json("audit", save(table), "--target", "y", "-o", "out.csv")
    order = roc_auc_score(table.y, table.logit_b)
    assert result["recalibrated"]["ece"]["value"] < 0.04
    assert roc_auc_score(table.y, pd.read_csv("out.csv").p_b) == pytest.approx(order, abs=0.002)


def test_no_probability_is_0_even_when_isotonic(sortal):
    sortal("train", save(blobs(600, gap=20)), "--target", "y", "--model", "logistic", "--calibration", "isotonic")
    assert probabilities(sortal.predict("train.csv")).min() > 0


def test_ece_on_few_rows_stands_beside_what_chance_gives(sortal):
    results = [sortal.json("audit", save(scores(100, 1, seed)), "--target", "y") for seed in range(20)]
    by_chance = np.mean([result["reliability"]["ece_if_calibrated"] for result in results])
    assert by_chance == pytest.approx(np.mean([value(result, "ece") for result in results]), rel=0.25)
    assert not any(notice(result, "miscalibrated") for result in results)


def test_confident_rows_get_a_set_of_one(sortal):
    table = save(blobs(2000, [0.25] * 4, gap=3))
    sortal("train", table, "--target", "y", "--model", "logistic", "--coverage", 0.95)
    confident = sortal.predict(table).query("confidence > 0.99")
    assert len(confident) > 500 and (confident["set"] == confident.label).all()


@pytest.mark.parametrize("settings", [[], ["--set", "n_neighbors=5"]])
def test_what_breaks_a_tied_vote_is_not_calibrated_into_certainty(sortal, settings):
    six = pd.DataFrame({"a": [-2, -2, -1.5, 2, 2, 1.5], "b": [0, 1, 0, 0, 1, -1.5], "y": [*"pppqqq"]})
    sortal("train", save(six), "--target", "y", "--model", "knn", "--test-size", 0, *settings)
    found = sortal.predict("train.csv")
    if settings:
        # The folds of four rows say nothing, so three votes in five are at most that.
        assert found["confidence"].between(0.5, 0.6).all()
    else:
        assert list(found["label"]) == list(six["y"])
