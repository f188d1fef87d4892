"""Logistic regression and its features against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from conftest import PENGUINS, blobs, notice, probabilities, save
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler

PLAIN = ["--model", "logistic", "--calibration", "none", "--target", "y", "--test", "train.csv"]


def coefficients(sortal):
    classes = sortal.json("inspect", "model.sortal")["model"]["members"][0]["details"]["coefficients"]
    weights = [[entry["weight"] for entry in row["weights"]] for row in classes]
    return np.array(weights), np.array([row["intercept"] for row in classes])


@pytest.mark.parametrize("shares", [(0.8, 0.2), (0.6, 0.3, 0.1)])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("weighting", ["none", "rows", "classes"])
def test_coefficients(sortal, shares, l1_ratio, weighting):
    table = blobs(300, shares, columns=8)
    weights = np.arange(300) % 3 + 1.0 if weighting == "rows" else np.ones(300)
    options = ["--class-weight", "balanced"] if weighting == "classes" else []
    settings = ["--set", "C=0.05", "--set", f"l1_ratio={l1_ratio}"]
    sortal("train", save(table.assign(w=weights)), *PLAIN, "--weight", "w", *settings, *options)

    x = table.drop(columns="y")
    x = StandardScaler().fit(x, sample_weight=weights).transform(x)
    peer = LogisticRegression(C=0.05, l1_ratio=l1_ratio, solver="saga", tol=1e-9, max_iter=20000, random_state=0)
    peer.set_params(class_weight="balanced" if options else None).fit(x, table.y, sample_weight=weights)
    ours, intercepts = coefficients(sortal)
    np.testing.assert_allclose(ours, peer.coef_, atol=1e-3)
    assert ((ours == 0) == (peer.coef_ == 0)).all()
    centre = (lambda values: values - values.mean()) if len(shares) > 2 else np.asarray
    np.testing.assert_allclose(centre(intercepts), centre(peer.intercept_), atol=1e-3)


def test_gaps_and_categories(sortal):
    table = pd.read_csv(PENGUINS).rename(columns={"species": "y"})
    sortal("train", save(table), *PLAIN, "--set", "C=1")
    numbers = list(table.select_dtypes("number"))
    features = make_column_transformer(
        (make_pipeline(StandardScaler(), SimpleImputer()), numbers),
        (MissingIndicator(), numbers),
        (OneHotEncoder(), ["island", "sex"]),
    )
    peer = make_pipeline(features, LogisticRegression(tol=1e-10, max_iter=5000)).fit(table, table.y)
    np.testing.assert_allclose(probabilities(sortal.predict("train.csv")), peer.predict_proba(table), atol=1e-3)


def test_sparse_text(sortal):
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list("abcdefgh"), random.integers(4, 9))) for _ in range(300)])
    labels = random.integers(3, size=200)
    texts = [" ".join(random.choice(words[label * 50 : label * 50 + 200], 8)) for label in labels]
    sortal("train", save(pd.DataFrame({"text": texts, "y": labels})), *PLAIN, "--set", "C=10")
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    peer = make_pipeline(features, LogisticRegression(C=10, tol=1e-10, max_iter=5000)).fit(texts, labels)
    fresh = [" ".join(random.choice(words, 8)) for _ in range(50)]
    predictions = sortal.predict(save(pd.DataFrame({"text": fresh}), "new.csv"))
    np.testing.assert_allclose(probabilities(predictions), peer.predict_proba(fresh), atol=2e-3)


def test_c_is_the_best_of_its_path(sortal):
    result = sortal.json("train", save(blobs(300, columns=60)), "--target", "y", "--model", "logistic")
    tried = result["model"]["leaderboard"][0]["tried"]
    assert len(tried) >= 4
    (chosen,) = [step for step in tried if step["settings"] == result["model"]["members"][0]["settings"]]
    assert chosen["log_loss"] == pytest.approx(min(step["log_loss"] for step in tried), rel=0.003)


def test_a_solver_that_gives_up_says_so(sortal):
    result = sortal.json("train", save(blobs(200)), *PLAIN, "--set", "max_iter=1")
    assert "max_iter" in notice(result, "not-converged")


@pytest.mark.parametrize(("setting", "hint"), [("C=-1", "above 0"), ("c=1", "`C`"), ("C=big", "C=big")])
def test_bad_settings_are_named(sortal, setting, hint):
    assert hint in sortal.fails("train", save(blobs(50)), *PLAIN, "--set", setting)
