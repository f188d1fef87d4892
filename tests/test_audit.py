"""Another tool's scores."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import blobs, save, value
from scipy.special import softmax
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score


def overconfident(shares=(0.5, 0.3, 0.2)):
    """True labels, their true logits, and logits three times too large."""
    table = blobs(3000, shares)
    logits = 1.5 * table.iloc[:, : len(shares)].to_numpy() + np.log(shares)
    return table.y, logits, pd.DataFrame(3 * logits, columns=[f"c{at}" for at in range(len(shares))])


def test_probabilities_and_logits_in_any_order(sortal):
    truth, logits, given = overconfident()
    p = pd.DataFrame(softmax(given, axis=1), columns=given.columns)
    for scores in [p.add_prefix("p_"), given.add_prefix("logit_").iloc[:, ::-1]]:
        result = sortal.json(
            "audit", save(scores.assign(y=truth)), "--target", "y", "-o", "out.csv", "--report", "out.html"
        )
        assert value(result, "log_loss") == pytest.approx(log_loss(truth, p))
        assert value(result, "accuracy") == pytest.approx(accuracy_score(truth, p.idxmax(axis=1)))
        assert result["recalibrated"]["log_loss"]["value"] == pytest.approx(
            log_loss(truth, softmax(logits, axis=1)), 0.005
        )
        assert np.abs(pd.read_csv("out.csv").filter(like="p_").to_numpy() - softmax(logits, axis=1)).mean() < 0.01
    assert "Recalibrated" in Path("out.html").read_text()


def test_one_column_is_enough_for_two_classes_and_rules_apply(sortal):
    truth, _, given = overconfident((0.7, 0.3))
    scores = save(pd.DataFrame({"p_c1": softmax(given, axis=1)[:, 1].round(2), "y": truth}))
    Path("costs.csv").write_text(",c0,c1\nc0,0,1\nc1,8,0\n")
    result = sortal.json("audit", scores, "--target", "y", "--costs", "costs.csv", "--max-error", 0.1)
    assert result["classes"] == ["c0", "c1"] and result["recalibrated"]["cost"]["value"] < value(result, "cost")
    (promise,) = result["recalibrated_decisions"]["promises"]
    assert promise["footing"] == "estimated" and 0.05 < promise["delivered"]["value"] <= 0.1
    assert "Recalibrated" in sortal("audit", scores, "--target", "y").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y,p_a,p_b\na,0.5,0.5\nb,0.5,\n", 'line 3: "" in column "p_b" is not a probability'),
        ("y,p_a,p_b\na,0.5,0.5\nb,3,-2\n", 'line 3: "3" in column "p_a"'),
        ("y,p_a,p_b\na,0.5,0.5\nb,0.5,0.1\n", "line 3: the probabilities add up to 0.600"),
        ("y,p_a,p_b\na,0.5,0.5\nc,0.5,0.5\n", 'no column of scores for "c"'),
        ("y,score\na,0.5\nb,0.5\n", "p_<class>"),
    ],
)
def test_bad_scores_name_the_cell(sortal, text, message):
    Path("scores.csv").write_text(text)
    assert message in sortal.fails("audit", "scores.csv", "--target", "y")


def test_large_scores_keep_their_order_and_a_p_value_is_no_class(sortal):
    truth, logits, _ = overconfident((0.7, 0.3))
    score = 600 + 50 * (logits[:, 1] - logits[:, 0])
    result = sortal.json("audit", save(pd.DataFrame({"logit_c1": score, "y": truth})), "--target", "y")
    assert value(result, "roc_auc") == pytest.approx(roc_auc_score(truth, score))
    table = pd.DataFrame(softmax(logits, axis=1), columns=["p_c0", "p_c1"]).assign(p_value=0.01, y=truth)
    assert sortal.json("audit", save(table), "--target", "y")["classes"] == ["c0", "c1"]
