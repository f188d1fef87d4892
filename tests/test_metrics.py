"""Reported figures against scikit-learn and SciPy, from the predictions that users get."""

import numpy as np
import pytest
from conftest import blobs, probabilities, save, value
from scipy.stats import binomtest, norm
from sklearn import metrics

LOGISTIC = ["--target", "y", "--model", "logistic"]


@pytest.mark.parametrize("shares", [(0.7, 0.3), (0.5, 0.3, 0.2)])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_metric(sortal, shares, weighted):
    test = blobs(500, shares, seed=1).assign(w=np.arange(500) % 4 + 0.5 if weighted else 1.0)
    training = save(blobs(300, shares).assign(w=1))
    result = sortal.json("train", training, "--test", save(test, "test.csv"), "--weight", "w", *LOGISTIC)
    predictions = sortal.predict("test.csv")
    p, decided, truth, w = probabilities(predictions), predictions.label, test.y, {"sample_weight": test.w}
    one_hot = (truth.to_numpy()[:, None] == np.array(result["classes"])).astype(int)
    ranked = slice(1, 2) if len(shares) == 2 else slice(None)
    gaps = test.w * ((decided == truth) - p.max(axis=1))
    expected = {
        "accuracy": metrics.accuracy_score(truth, decided, **w),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, decided, **w),
        "mcc": metrics.matthews_corrcoef(truth, decided, **w),
        "roc_auc": metrics.roc_auc_score(one_hot[:, ranked], p[:, ranked], **w),
        "average_precision": metrics.average_precision_score(one_hot[:, ranked], p[:, ranked], **w),
        "log_loss": metrics.log_loss(truth, p / p.sum(axis=1, keepdims=True), **w),
        "brier": metrics.brier_score_loss(truth, p / p.sum(axis=1, keepdims=True), **w),
        "ece": np.abs(np.bincount((p.max(axis=1) * 15).astype(int), gaps)).sum() / test.w.sum(),
        "cost": metrics.zero_one_loss(truth, decided, **w),
    }
    for average in ["macro", "micro"]:
        scores = metrics.precision_recall_fscore_support(truth, decided, average=average, **w)
        expected |= {f"{average}_{name}": scores[at] for at, name in enumerate(["precision", "recall", "f1"])}
    negatives = metrics.multilabel_confusion_matrix(truth, decided, **w)[:, 0]
    specificities = negatives[:, 0] / negatives.sum(axis=1)
    expected["macro_specificity"] = specificities.mean()
    expected["micro_specificity"] = negatives[:, 0].sum() / negatives.sum()

    assert {name: value(result, name) for name in result["metrics"]} == pytest.approx(expected, abs=1e-6)
    assert all(item["low"] < item["value"] < item["high"] for item in result["metrics"].values())
    assert result["confusion"] == metrics.confusion_matrix(truth, decided).tolist()
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, decided, **w)
    for at, (name, ours) in enumerate(result["per_class"].items()):
        figures = [ours[key]["value"] for key in ["precision", "recall", "f1", "specificity"]]
        assert figures == pytest.approx([precision[at], recall[at], f1[at], specificities[at]])
        assert ours["support"] == (truth == name).sum()
    for name, curves in result["curves"].items():
        area = metrics.roc_auc_score(truth == name, predictions[f"p_{name}"], **w)
        assert metrics.auc(curves["false_positive_rate"], curves["recall"]) == pytest.approx(area, abs=0.005)
    assert result["baseline"]["accuracy"]["value"] == pytest.approx(np.average(truth == "c0", weights=test.w))
    assert sortal.json("evaluate", "model.sortal", "test.csv")["metrics"] == result["metrics"]


def test_shares_get_wilsons_interval(sortal):
    result = sortal.json("train", save(blobs(500)), *LOGISTIC)
    interval = binomtest(int(np.trace(result["confusion"])), 100).proportion_ci(method="wilson")
    assert [result["metrics"]["accuracy"][end] for end in ["low", "high"]] == pytest.approx(interval)


def test_a_perfect_score_on_few_rows_is_not_certain(sortal):
    result = sortal.json("train", save(blobs(100, gap=20)), *LOGISTIC)
    for name in ["accuracy", "balanced_accuracy", "macro_f1", "mcc", "roc_auc", "average_precision"]:
        assert value(result, name) == pytest.approx(1) and result["metrics"][name]["low"] < 0.97


def test_intervals_cover_the_truth(sortal):
    sortal("train", save(blobs(5000, (0.7, 0.3))), *LOGISTIC)
    truth = sortal.json("evaluate", "model.sortal", save(blobs(100_000, (0.7, 0.3), seed=1), "all.csv"))
    assert value(truth, "roc_auc") == pytest.approx(norm.cdf(1.5), abs=0.003)
    batches = [save(blobs(150, (0.7, 0.3), seed=seed), f"{seed}.csv") for seed in range(2, 102)]
    results = [sortal.json("evaluate", "model.sortal", batch)["metrics"] for batch in batches]
    for name in set(truth["metrics"]) - {"ece"}:
        assert sum(item[name]["low"] <= value(truth, name) <= item[name]["high"] for item in results) >= 88, name
