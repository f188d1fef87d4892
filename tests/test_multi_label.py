"""Rows that may have several labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import probabilities, save, value
from PIL import Image
from sklearn import metrics

LABELS = ["a", "b", "c"]
QUICK = ["--model", "logistic"]


def tagged(rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    tags = (3 * x - [0, 1, 3] + random.logistic(size=(rows, 3)) > 0).astype(int)
    return pd.DataFrame(np.c_[x, tags], columns=["x", "y", "z", *LABELS]).astype(dict.fromkeys(LABELS, int))


def joined(flags, separator="|"):
    return [separator.join(np.array(LABELS)[row.astype(bool)]) for row in np.asarray(flags)]


def test_metrics_and_predictions(sortal):
    test = tagged(400, seed=1)
    result = sortal.json("train", save(tagged(2000)), "--test", save(test, "test.csv"), "--target", "a,b,c", *QUICK)
    predictions, truth = sortal.predict("test.csv"), test[LABELS]
    p = probabilities(predictions)
    thresholds = [result["model"]["policy"][label]["threshold"] for label in LABELS]
    decided = p >= thresholds
    assert list(predictions.label.fillna("")) == joined(decided) and len(set(thresholds)) == 3
    np.testing.assert_allclose(predictions.confidence, np.where(decided, p, 1 - p).min(axis=1), atol=1e-7)
    assert np.abs(p - 1 / (1 + np.exp([0, 1, 3] - 3 * test[["x", "y", "z"]].to_numpy()))).mean() < 0.02
    expected = {
        "micro_f1": metrics.f1_score(truth, decided, average="micro"),
        "macro_f1": metrics.f1_score(truth, decided, average="macro"),
        "hamming_loss": metrics.hamming_loss(truth, decided),
        "exact_match": metrics.accuracy_score(truth, decided),
        "roc_auc": metrics.roc_auc_score(truth, p),
    }
    assert {name: value(result, name) for name in expected} == pytest.approx(expected)
    assert result["confusion"] == metrics.multilabel_confusion_matrix(truth, decided).tolist()
    assert "Hamming" in sortal("evaluate", "model.sortal", "test.csv").stdout


def test_lists_and_arrays_equal_columns(sortal):
    table, results = tagged(200), []
    np.save("x.npy", table[["x", "y", "z"]])
    np.save("y.npy", table[LABELS])
    save(table.drop(columns=LABELS).assign(tags=joined(table[LABELS], "; ")), "lists.csv")
    for data in [
        [save(table), "--target", "a,b,c"],
        ["lists.csv", "--target", "tags", "--label-separator", ";"],
        ["x.npy", "--labels", "y.npy"],
    ]:
        assert sortal.json("train", *data, *QUICK)["rows"]["skipped"] == 0
        results.append(probabilities(sortal.predict(data[0])))
    assert (results[0] == results[1]).all() and (results[0] == results[2]).all()


def test_text_and_pictures(sortal):
    random = np.random.default_rng(0)
    flags = random.integers(2, size=(120, 3))
    words = [
        " ".join([*np.array(["apple", "brick", "cloud"])[row == 1], f"note {at} here"]) for at, row in enumerate(flags)
    ]
    Path("data").mkdir()
    for at, row in enumerate(flags):
        Image.fromarray((random.integers(100, size=(8, 8, 3)) + 150 * row).astype(np.uint8)).save(f"data/{at}.png")
    for cells, options in [(words, []), ([f"{at}.png" for at in range(120)], ["--features", "color"])]:
        table = save(pd.DataFrame({"input": cells, "tags": joined(flags)}), "data/index.csv")
        result = sortal.json("train", table, "--target", "tags", "--label-separator", "|", *options)
        assert value(result, "micro_f1") == 1 and list(sortal.predict(table).label.fillna("")) == joined(flags)
    assert sortal.predict("data/0.png").label.fillna("")[0] == joined(flags)[0]


def test_what_has_no_meaning_is_refused(sortal):
    table = tagged(50)
    Path("costs.csv").write_text(",a,b,c\na,0,1,1\nb,1,0,1\nc,1,1,0\n")
    assert "--costs has no meaning" in sortal.fails("train", save(table), "--target", "a,b,c", "--costs", "costs.csv")
    table.loc[3, "b"] = 2
    assert 'line 5: "2" in column "b"' in sortal.fails("train", save(table), "--target", "a,b,c")
