"""Figures are earned on rows that taught and chose nothing, and probabilities are true."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import blobs, notice, probabilities, save, value
from scipy.special import softmax

LOGISTIC = ["--target", "y", "--model", "logistic"]


def posterior(table, shares, gap=1.5):
    return softmax(gap * table.iloc[:, : len(shares)].to_numpy() + np.log(shares), axis=1)


@pytest.mark.parametrize("test_size", [0.2, 0])
def test_random_labels_with_every_row_three_times_score_as_chance(sortal, test_size):
    table = pd.concat([blobs(200, columns=400, gap=0)] * 3).sample(frac=1, random_state=0)
    result = sortal.json("train", save(table), "--target", "y", "--test-size", test_size)
    assert result["metrics"]["accuracy"]["low"] < 0.5 < result["metrics"]["accuracy"]["high"]
    assert value(result, "log_loss") == pytest.approx(np.log(2), abs=0.04)
    assert "400 rows" in notice(result, "duplicates") and notice(result, "no-signal")
    assert result["basis"] == ("test" if test_size else "cross-validated")
    assert result["rows"]["train"] == pytest.approx(600 * (1 - test_size), abs=6)


def test_rows_that_repeat_by_nature_are_not_copies(sortal):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.choice(["red", "green", "blue"], size=(600, 3)), columns=list("abc"))
    result = sortal.json("train", save(table.assign(y=table.a == "red")), *LOGISTIC)
    assert not notice(result, "duplicates") and result["rows"]["test"] == 120 and value(result, "accuracy") == 1


def test_groups_stay_on_one_side(sortal):
    people = blobs(100, columns=150, gap=0).assign(person=[f"p{at}" for at in range(100)])
    visits = pd.concat([people] * 6, ignore_index=True)
    visits.iloc[:, :150] += np.random.default_rng(1).normal(0, 0.35, size=(600, 150))
    assert (
        value(sortal.json("train", save(visits), *LOGISTIC, "--ignore", "person", "--split", "random"), "accuracy")
        > 0.95
    )
    grouped = sortal.json("train", "train.csv", *LOGISTIC, "--group", "person")
    assert grouped["metrics"]["accuracy"]["low"] < 0.5 and grouped["rows"]["test"] % 6 == 0


def test_test_rows_change_nothing_in_the_model(sortal):
    training, answers = save(blobs(200).assign(kind="old", text=[f"one two three {at}" for at in range(200)])), []
    for seed, scale in [(1, 1), (2, 1000)]:
        test = blobs(100, seed=seed).assign(kind=f"new{seed}", text="never seen before")
        sortal("train", training, "--test", save(test.assign(x0=test.x0 * scale), "test.csv"), "--target", "y")
        answers.append(sortal("predict", "model.sortal", training).stdout)
    assert answers[0] == answers[1]


def test_copies_across_a_given_split_are_reported(sortal):
    table = blobs(100)
    test = pd.concat([blobs(50, seed=1), table[:7].assign(y="c0")])
    result = sortal.json("train", save(table), "--test", save(test, "test.csv"), *LOGISTIC)
    assert "7 rows" in notice(result, "overlap") and notice(result, "conflicting-labels")


def test_equal_runs_give_equal_files_at_any_thread_count(sortal):
    table = save(blobs(3000, (0.5, 0.3, 0.2), columns=20))
    for name, options in {"a": ["--threads", 1], "b": ["--threads", 4], "c": ["--seed", 1]}.items():
        sortal("train", table, "--target", "y", "-o", f"{name}.sortal", *options)
    assert Path("a.sortal").read_bytes() == Path("b.sortal").read_bytes() != Path("c.sortal").read_bytes()


@pytest.mark.parametrize("shares", [(0.9, 0.1), (0.8, 0.15, 0.05)])
@pytest.mark.parametrize("options", [[], ["--class-weight", "balanced"], ["--set", "C=0.001"]])
def test_probabilities_approach_the_true_posterior(sortal, shares, options):
    sortal("train", save(blobs(8000, shares)), *LOGISTIC, *options)
    fresh = blobs(2000, shares, seed=1)
    error = np.abs(probabilities(sortal.predict(save(fresh, "new.csv"))) - posterior(fresh, shares)).mean()
    assert error < 0.01


def test_balanced_classes_gain_recall(sortal):
    table = save(blobs(3000, (0.95, 0.05), gap=1))
    plain, balanced = (sortal.json("train", table, *LOGISTIC, *more) for more in [[], ["--class-weight", "balanced"]])
    assert notice(plain, "imbalance") and not notice(balanced, "imbalance")
    assert balanced["per_class"]["c1"]["recall"]["value"] > plain["per_class"]["c1"]["recall"]["value"] + 0.3


def test_the_decision_has_the_least_expected_cost(sortal):
    Path("costs.csv").write_text("actual,c2,c0,c1\nc1,1,2,0\nc2,0,10,3\nc0,1,0,1\n")
    costs = np.array([[0, 1, 1], [2, 0, 1], [10, 3, 0]])
    test = blobs(400, (0.5, 0.3, 0.2), seed=1)
    arguments = [save(blobs(400, (0.5, 0.3, 0.2))), "--test", save(test, "test.csv"), "--costs", "costs.csv"]
    result = sortal.json("train", *arguments, *LOGISTIC)
    predictions = sortal.predict("test.csv")
    p = probabilities(predictions)
    cheapest = (p @ costs).argmin(axis=1)
    assert list(predictions.label) == [f"c{at}" for at in cheapest] and (cheapest != p.argmax(axis=1)).any()
    np.testing.assert_allclose(predictions.confidence, p[np.arange(400), cheapest])
    assert value(result, "cost") == pytest.approx((np.array(result["confusion"]) * costs).sum() / 400)


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        (",c0,c1\nc0,0,1\nc11,5,0\n", 'costs.csv, line 3: "c11" is not a class'),
        (",c0,cx\nc0,0,1\nc1,5,0\n", 'costs.csv, line 1: "cx" is not a class'),
        (",c0,c1\nc0,0,1\n", 'no row for "c1"'),
        (",c0,c1\nc0,0,\nc1,5,0\n", 'line 2: "" in column "c1" is not a cost'),
        (",c0,c1\nc0,0,1\nc1,five,0\n", 'line 3: "five" in column "c0"'),
        (",c0,c1\nc0,0,1\nc0,5,0\n", 'line 3: "c0" is listed twice'),
    ],
)
def test_a_bad_cost_file_names_the_cell(sortal, costs, message):
    Path("costs.csv").write_text(costs)
    printed = sortal.fails("train", save(blobs(50)), *LOGISTIC, "--costs", "costs.csv")
    assert message in printed and "help:" in printed


def test_identifiers_and_giveaways(sortal):
    table = blobs(200).sort_values("y").assign(row=range(200), code=[f"AB-{at * 7919 % 1000:03}" for at in range(200)])
    result = sortal.json("train", save(table.assign(outcome=table.y.str.upper())), *LOGISTIC)
    assert '"row" and "code"' in notice(result, "identifier") and '"outcome"' in notice(result, "leak")
    kept = sortal.json("train", save(table), *LOGISTIC, "--keep", "row")
    assert [column["name"] for column in kept["model"]["columns"]] == ["x0", "x1", "x2", "x3", "row"]


def test_a_class_of_one_row_is_kept(sortal):
    table = pd.concat([blobs(100), blobs(1, seed=1).assign(y="rare")])
    result = sortal.json("train", save(table), "--target", "y")
    assert result["classes"] == ["c0", "c1", "rare"] and '"rare"' in notice(result, "rare-classes")
    assert (probabilities(sortal.predict("train.csv")) > 0).all()


def test_oversampled_rows_are_copies(sortal):
    table = pd.concat(
        [
            blobs(500, columns=10, gap=0).assign(y="common"),
            *[blobs(20, columns=10, gap=0, seed=1).assign(y="rare")] * 25,
        ]
    )
    result = sortal.json("train", save(table), "--target", "y", "--model", "forest")
    assert "480 rows" in notice(result, "duplicates") and value(result, "balanced_accuracy") < 0.8


def test_two_test_groups_give_a_wide_interval_and_one_group_per_class_is_refused(sortal):
    table = blobs(1000).assign(site=np.arange(1000) % 10)
    accuracy = sortal.json("train", save(table), *LOGISTIC, "--group", "site")["metrics"]["accuracy"]
    assert accuracy["high"] - accuracy["low"] > 0.15
    assert '"c1" lie in one group' in sortal.fails(
        "train", save(table.assign(site=table.site * (table.y == "c0"))), *LOGISTIC, "--group", "site"
    )


def test_one_wild_number_does_not_ruin_its_column(sortal):
    table, test = blobs(2000), ["--test", save(blobs(2000, seed=1), "test.csv")]
    clean = sortal.json("train", save(table), *test, *LOGISTIC)
    table.loc[7, "x0"] = 999_999
    wild = sortal.json("train", save(table), *test, *LOGISTIC)
    assert value(wild, "roc_auc") == pytest.approx(value(clean, "roc_auc"), abs=0.003)
    assert '999999 in "x0" (train.csv, line 9)' in notice(wild, "outliers") and not notice(clean, "outliers")
