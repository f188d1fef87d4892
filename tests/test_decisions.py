"""Calibration, decision rules, promises, `policy` and unfamiliar inputs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import CLOTHES, blobs, notice, probabilities, save, value
from PIL import Image
from scipy.stats import beta

LOGISTIC = ["--target", "y", "--model", "logistic"]
TWO, THREE = (0.7, 0.3), (0.5, 0.3, 0.2)


def train(sortal, *options, shares=TWO, rows=4000):
    test = save(blobs(8000, shares, seed=1), "test.csv")
    return sortal.json("train", save(blobs(rows, shares)), "--test", test, *LOGISTIC, *options)


def footings(result):
    return {promise["goal"]: promise["footing"] for promise in result["model"]["policy"]["promises"]}


@pytest.mark.parametrize("shares", [TWO, THREE])
@pytest.mark.parametrize("method", ["auto", "temperature", "platt", "beta", "vector", "matrix", "isotonic"])
def test_every_method_repairs_overconfidence(sortal, shares, method):
    def tripled(table):
        return pd.concat([table, *(table.filter(like="x").add_suffix(copy) for copy in "ab")], axis=1)

    ideal = value(train(sortal, shares=shares), "log_loss")
    data = [save(tripled(blobs(4000, shares))), "--test", save(tripled(blobs(8000, shares, seed=1)), "test.csv")]
    raw, calibrated = (
        sortal.json(
            "train", *data, "--target", "y", "--model", "gaussian-nb", "--set", "var_smoothing=0", "--calibration", name
        )
        for name in ["none", method]
    )
    assert value(raw, "log_loss") > 1.3 * ideal and method in ["auto", calibrated["model"]["calibration"]]
    # The columns count three times and the priors once, which a temperature alone cannot undo.
    assert value(calibrated, "log_loss") < (1.1 if method == "temperature" else 1.015) * ideal
    assert probabilities(sortal.predict("test.csv")).min() > 0


@pytest.mark.parametrize("options", [["--loss", "focal"], ["--loss", "focal", "--class-weight", "balanced"]])
def test_the_focal_loss_leaves_probabilities_true(sortal, options):
    train(sortal, *options, shares=(0.8, 0.15, 0.05))
    np.testing.assert_allclose(probabilities(sortal.predict("test.csv")).mean(axis=0), (0.8, 0.15, 0.05), atol=0.012)


def test_a_threshold_and_an_abstain_cost(sortal):
    train(sortal, "--positive", "c0", "--threshold", 0.8, "--abstain-cost", 0.25, "--unfamiliar-rate", 0)
    predictions = sortal.predict("test.csv")
    assert ((predictions.label == "c0") == (predictions.p_c0 >= 0.8)).all() and predictions.novelty.max() < 1
    assert (predictions.status == np.where(predictions.confidence < 0.75, "unsure", "ok")).all()


def test_promises_rest_on_reserved_rows_and_are_delivered(sortal):
    result = train(sortal, "--positive", "c1", "--min-recall", 0.9, "--max-error", 0.06, "--coverage", 0.95)
    assert set(footings(result).values()) == {"guaranteed"} and result["rows"]["reserved"] == 1000
    predictions, truth = sortal.predict("test.csv"), pd.read_csv("test.csv").y
    found = {
        "min-recall": (predictions.label == "c1")[truth == "c1"].mean(),
        "max-error": (predictions.label != truth)[predictions.status == "ok"].mean(),
        "coverage": np.mean(
            [label in classes.split("|") for label, classes in zip(truth, predictions.set, strict=True)]
        ),
    }
    assert {item["goal"]: item["delivered"]["value"] for item in result["decisions"]["promises"]} == pytest.approx(
        found
    )
    assert (
        0.9 <= found["min-recall"] < 0.96 and 0.03 < found["max-error"] <= 0.06 and abs(found["coverage"] - 0.95) < 0.02
    )
    assert list(result["decisions"]["sets"]["coverage_per_class"]) == ["c0", "c1"]
    assert "guaranteed" in sortal("evaluate", "model.sortal", "test.csv").stdout


def test_few_rows_or_no_test_part_give_estimates(sortal):
    assert footings(train(sortal, "--positive", "c1", "--min-precision", 0.7, rows=400)) == {
        "min-precision": "estimated"
    }
    result = sortal.json("train", save(blobs(2000)), *LOGISTIC, "--test-size", 0, "--coverage", 0.95)
    assert footings(result) == {"coverage": "estimated"} and result["rows"]["reserved"] == 0


def test_what_cannot_be_promised_is_said_with_what_can(sortal):
    result = train(sortal, "--positive", "c1", "--min-recall", 0.99, "--coverage", 0.999, rows=100)
    positives = (pd.read_csv("train.csv").y == "c1").sum()
    assert set(footings(result).values()) == {"too-few-rows"} and "within reach" in notice(result, "cannot-promise")
    assert result["decisions"]["promises"][0]["reachable"] == pytest.approx(beta.ppf(0.05, positives, 1))
    assert set(sortal.predict("test.csv").set) == {"c0|c1", "c1|c0"}

    result = sortal.json("train", save(blobs(2000, gap=0.3)), *LOGISTIC, "--max-error", 0.05)
    assert footings(result) == {"max-error": "out-of-reach"} and "ok" not in set(sortal.predict("train.csv").status)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--positive c1 --threshold 0.3 --min-recall 0.9", "conflict"),
        ("--positive c1 --min-precision 0.9 --costs costs.csv", "conflict"),
        ("--abstain-cost 0.2 --max-error 0.1", "conflict"),
        ("--min-recall 0.9", "needs --positive"),
        ("--positive c7 --threshold 0.5", '"c7" is not a class'),
        ("--coverage 90", "between 0 and 1"),
        ("--priors c0=0.5", 'no share for "c1"'),
        ("--priors c0=0.5,c1=0.9", "add up to 1.400"),
        ("--priors c0", "has no share"),
    ],
)
def test_options_that_conflict_or_make_no_sense_are_refused(sortal, options, message):
    Path("costs.csv").write_text(",c0,c1\nc0,0,1\nc1,5,0\n")
    sortal("train", save(blobs(100)), *LOGISTIC)
    assert message in sortal.fails("train", "train.csv", *LOGISTIC, *options.split())
    assert message in sortal.fails("policy", "model.sortal", "-o", "new.sortal", *options.split())


def test_policy_needs_no_data_and_keeps_what_it_is_not_given(sortal):
    train(sortal, "--positive", "c1", "--min-recall", 0.9, "--max-error", 0.06)
    Path("train.csv").unlink()
    before = sortal.predict("test.csv")
    change = sortal.json("policy", "model.sortal", "--coverage", 0.95, "-o", "sets.sortal")
    assert footings(change) == {"min-recall": "guaranteed", "max-error": "guaranteed", "coverage": "estimated"}
    assert change["rows"] == 3000 and change["before"]["sets"] is None and change["after"]["sets"]["mean_size"] > 1
    pd.testing.assert_frame_equal(sortal.predict("test.csv", model="sets.sortal").drop(columns="set"), before)

    Path("costs.csv").write_text(",c0,c1\nc0,0,4\nc1,1,0\n")
    change = sortal.json("policy", "sets.sortal", "--costs", "costs.csv", "-o", "costs.sortal")
    assert footings(change) == {"max-error": "estimated", "coverage": "estimated"} and notice(change, "promise-dropped")
    assert change["after"]["cost"] < change["before"]["cost"]
    assert ((sortal.predict("test.csv", model="costs.sortal").label == "c1") == (before.p_c1 > 0.8)).all()
    assert "sortal evaluate" in sortal("inspect", "costs.sortal").stdout
    assert footings(sortal.json("policy", "costs.sortal", "--reset")) == {}


def test_priors_follow_bayes_rule(sortal):
    train(sortal)
    before, shares = probabilities(sortal.predict("test.csv")), pd.read_csv("train.csv").y.value_counts(normalize=True)
    sortal("policy", "model.sortal", "--priors", "c1=0.9,c0=0.1", "-o", "new.sortal")
    expected = before * [0.1 / shares["c0"], 0.9 / shares["c1"]]
    after = probabilities(sortal.predict("test.csv", model="new.sortal"))
    np.testing.assert_allclose(after, expected / expected.sum(axis=1, keepdims=True), rtol=1e-6)


@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_unfamiliar_rows(sortal, rate):
    train(sortal, "--unfamiliar-rate", rate)
    predictions = sortal.predict("test.csv")
    assert ((predictions.status == "unfamiliar") == (predictions.novelty > 1)).all()
    assert rate / 3 < (predictions.status == "unfamiliar").mean() < rate * 1.3
    assert (sortal.predict(save(blobs(50).assign(x3=9), "far.csv")).status == "unfamiliar").all()


def test_unfamiliar_text_and_pictures(sortal):
    random = np.random.default_rng(0)
    topics = [["card", "lost", "stolen", "my", "block"], ["rate", "euro", "exchange", "my", "fee"]]
    texts = pd.DataFrame(
        {"text": [" ".join(random.choice(topics[at % 2], 6)) for at in range(300)], "y": np.arange(300) % 2}
    )
    sortal("train", save(texts), *LOGISTIC)
    new = 'text\nmy card lost stolen block my\nzzqx wvut\n""\n天气很好\nthe quick brown fox ate my hat\n'
    assert list(sortal.predict("-", stdin=new.encode()).status) == ["ok"] + ["unfamiliar"] * 4

    sortal("train", CLOTHES, "--features", "hog,pixels", "--model", "logistic")
    Image.fromarray(random.integers(256, size=(28, 28), dtype=np.uint8)).save("noise.png")
    assert list(sortal.predict("noise.png", CLOTHES / "sneaker/006.png").status) == ["unfamiliar", "ok"]


def test_wrong_labels_are_ranked_first(sortal):
    table, flipped = blobs(600, gap=5), [17, 200, 431]
    table.loc[flipped, "y"] = table.y[flipped].map({"c0": "c1", "c1": "c0"})
    result = sortal.json("train", save(table), *LOGISTIC, "--test-size", 0)
    assert {item["place"] for item in result["model"]["suspects"]} == {f"train.csv, line {row + 2}" for row in flipped}
    assert "line 19" in notice(result, "wrong-labels")


def test_balanced_decisions_do_not_depend_on_the_priors(sortal):
    train(sortal, "--class-weight", "balanced", shares=(0.95, 0.05))
    sortal("policy", "model.sortal", "--priors", "c0=0.5,c1=0.5", "-o", "new.sortal")
    assert list(sortal.predict("test.csv", model="new.sortal").label) == list(sortal.predict("test.csv").label)
    assert notice(sortal.json("evaluate", "new.sortal", "test.csv"), "other-shares")


def test_a_threshold_does_not_move_to_the_other_class(sortal):
    train(sortal, "--positive", "c1", "--threshold", 0.2, rows=200)
    assert "for the other class" in sortal.fails("policy", "model.sortal", "--positive", "c0")
