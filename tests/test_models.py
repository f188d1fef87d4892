"""Each classifier against scikit-learn with equal settings."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import PENGUINS, blobs, probabilities, save, value
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Perceptron, SGDClassifier
from sklearn.mixture import GaussianMixture
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

Tree = partial(DecisionTreeClassifier, random_state=0)
SHARES = [(0.6, 0.4), (0.5, 0.3, 0.2)]
ALL_MODELS = [
    "logistic",
    "perceptron",
    "linear-svm",
    "svm",
    "lda",
    "qda",
    "mixture",
    "naive-bayes",
    "gaussian-nb",
    "multinomial-nb",
    "bernoulli-nb",
    "categorical-nb",
    "knn",
    "tree",
    "forest",
    "boosting",
]


def fit(sortal, table, model, settings, *options):
    """Trains on all of `table` with uncalibrated scores, and returns what `inspect` shows of the model."""
    fixed = [part for setting in settings.split() for part in ["--set", setting]]
    plain = ["--target", "y", "--test", "train.csv", "--calibration", "none"]
    sortal("train", save(table), "--model", model, *fixed, *plain, *options)
    return sortal.json("inspect", "model.sortal")["model"]["members"][0]


def scaled(peer):
    return make_pipeline(StandardScaler(), peer)


def inputs(table):
    return table.drop(columns="y")


def counts(rows, shares, seed=0):
    table = blobs(rows, shares, seed=seed)
    return (inputs(table) + 2).round().clip(0, 5).astype(int).assign(y=table.y)


def coefficients(member):
    rows = member["details"]["coefficients"]
    return np.array([[*(entry["weight"] for entry in row["weights"]), row["intercept"]] for row in rows])


@pytest.mark.parametrize("shares", SHARES)
@pytest.mark.parametrize(
    ("model", "settings", "peer", "make"),
    [
        ("lda", "shrinkage=0.2", scaled(LinearDiscriminantAnalysis("lsqr", shrinkage=0.2)), blobs),
        ("lda", "shrinkage=None", scaled(LinearDiscriminantAnalysis("lsqr")), blobs),
        ("qda", "reg_param=0.1", scaled(QuadraticDiscriminantAnalysis(reg_param=0.1)), blobs),
        ("qda", "shrinkage=0.3", scaled(QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.3)), blobs),
        ("gaussian-nb", "var_smoothing=0.05", GaussianNB(var_smoothing=0.05), blobs),
        ("naive-bayes", "var_smoothing=1e-9", GaussianNB(), blobs),
        ("multinomial-nb", "alpha=0.5", MultinomialNB(alpha=0.5), counts),
        ("bernoulli-nb", "alpha=2 binarize=0.5", BernoulliNB(alpha=2, binarize=0.5), blobs),
        ("categorical-nb", "alpha=1", CategoricalNB(), counts),
    ],
)
def test_generative_probabilities(sortal, shares, model, settings, peer, make):
    table, fresh = make(600, shares), make(200, shares, seed=1)
    fit(sortal, table, model, settings)
    expected = peer.fit(inputs(table), table.y).predict_proba(inputs(fresh))
    np.testing.assert_allclose(probabilities(sortal.predict(save(fresh, "new.csv"))), expected, atol=1e-4)


@pytest.mark.parametrize("model", ["lda", "qda", "mixture", "gaussian-nb"])
def test_priors_shift_the_log_odds(sortal, model):
    table, odds = blobs(200), []
    fixed = {"mixture": "n_components=1 reg_covar=0.1", "gaussian-nb": "var_smoothing=0"}.get(model, "shrinkage=0.1")
    for priors in ["0.5,0.5", "0.1,0.9"]:
        fit(sortal, table, model, f"{fixed} priors={priors}")
        predictions = sortal.predict("train.csv")
        odds.append(np.log(predictions.p_c1 / predictions.p_c0))
    np.testing.assert_allclose(odds[1] - odds[0], np.log(9), atol=1e-3)


@pytest.mark.parametrize("shares", SHARES)
@pytest.mark.parametrize(
    ("model", "settings", "peer"),
    [
        ("knn", "n_neighbors=7", scaled(KNeighborsClassifier(7))),
        (
            "knn",
            "n_neighbors=5 metric=manhattan weights=distance",
            scaled(KNeighborsClassifier(p=1, weights="distance")),
        ),
        ("knn", "n_neighbors=5 metric=cosine", scaled(KNeighborsClassifier(metric="cosine"))),
        ("tree", "max_depth=3", Tree(max_depth=3)),
        (
            "tree",
            "criterion=entropy min_samples_leaf=15",
            Tree(criterion="entropy", min_samples_leaf=15),
        ),
        ("tree", "max_leaf_nodes=6", Tree(max_leaf_nodes=6)),
        ("tree", "ccp_alpha=0.02", Tree(ccp_alpha=0.02)),
        ("boosting", "max_iter=15 max_leaf_nodes=5", HistGradientBoostingClassifier(max_iter=15, max_leaf_nodes=5)),
    ],
)
def test_votes_and_trees(sortal, shares, model, settings, peer):
    table = blobs(250, shares)
    fit(sortal, table, model, settings)
    expected = peer.fit(inputs(table), table.y).predict_proba(inputs(table))
    ours = probabilities(sortal.predict("train.csv"))
    if model == "tree":
        # Two columns can give the very same leaves, and then only the leaves are unique.
        ours, expected = np.sort(ours, axis=0), np.sort(expected, axis=0)
    # Sortal leaves half a percent to the classes that got no vote.
    np.testing.assert_allclose(ours, expected, atol=0.005)


@pytest.mark.parametrize("shares", SHARES)
@pytest.mark.parametrize(
    ("model", "settings", "peer"),
    [
        ("linear-svm", "C=0.1", LinearSVC(C=0.1, tol=1e-8)),
        ("linear-svm", "C=0.02 penalty=l1", LinearSVC(C=0.02, penalty="l1", tol=1e-8, max_iter=10**5)),
        ("linear-svm", "C=0.1 loss=hinge tol=1e-9", LinearSVC(C=0.1, loss="hinge", tol=1e-8, max_iter=10**6)),
        ("perceptron", "average=False shuffle=False max_iter=3", Perceptron(shuffle=False, max_iter=3, tol=None)),
        (
            "perceptron",
            "average=True shuffle=False max_iter=3",
            SGDClassifier(
                "perceptron",
                penalty=None,
                learning_rate="constant",
                eta0=1,
                average=True,
                shuffle=False,
                max_iter=3,
                tol=None,
            ),
        ),
    ],
)
def test_linear_coefficients(sortal, shares, model, settings, peer):
    table = blobs(300, shares)
    member = fit(sortal, table, model, settings)
    scaled(peer).fit(inputs(table), table.y)
    np.testing.assert_allclose(coefficients(member), np.c_[peer.coef_, peer.intercept_], atol=2e-3)


@pytest.mark.parametrize("shares", SHARES)
@pytest.mark.parametrize(
    ("settings", "peer"),
    [
        ("C=3 gamma=scale", SVC(C=3)),
        ("C=0.5 kernel=linear", SVC(C=0.5, kernel="linear")),
        ("C=1 kernel=poly degree=2 gamma=0.3 coef0=1", SVC(kernel="poly", degree=2, gamma=0.3, coef0=1)),
    ],
)
def test_kernel_svm(sortal, shares, settings, peer):
    table, fresh = blobs(900, shares), blobs(500, shares, seed=1)
    details = fit(sortal, table, "svm", settings)["details"]
    pipeline = scaled(peer).fit(inputs(table), table.y)
    predictions = sortal.predict(save(fresh, "new.csv"))
    assert len(set(details["support"]) ^ set(peer.support_)) <= 4
    assert (predictions.label == pipeline.predict(inputs(fresh))).mean() >= 0.99
    if len(shares) == 2:
        margins = np.log(predictions.p_c1 / predictions.p_c0)
        np.testing.assert_allclose(margins, pipeline.decision_function(inputs(fresh)), atol=0.02)


def test_a_hard_margin(sortal):
    x = np.array([-9.0, -5, -4, -3, -1, 1, 2, 4, 7, 8])
    details = fit(sortal, pd.DataFrame({"x": x, "y": x > 0}), "svm", "C=inf kernel=linear")["details"]
    assert details["support"] == [4, 5] and details["margins"][0]["margin_width"] == pytest.approx(2 / x.std(), 1e-3)
    hard = ["--model", "svm", "--set", "C=inf", "--set", "kernel=linear"]
    assert "no hard margin" in sortal.fails("train", save(blobs(200, gap=0.5)), "--target", "y", *hard)


@pytest.mark.parametrize(("way", "wrapper"), [("ovr", OneVsRestClassifier), ("ovo", OneVsOneClassifier)])
def test_reductions(sortal, way, wrapper):
    table = blobs(600, (0.4, 0.3, 0.2, 0.1))
    fit(sortal, table, "logistic", "C=1", "--multiclass", way)
    peer, predictions = (
        scaled(wrapper(LogisticRegression(tol=1e-8))).fit(inputs(table), table.y),
        sortal.predict("train.csv"),
    )
    assert (predictions.label == peer.predict(inputs(table))).mean() >= 0.995
    if way == "ovr":
        np.testing.assert_allclose(probabilities(predictions), peer.predict_proba(inputs(table)), atol=1e-3)


def test_standard_errors_have_their_closed_form(sortal):
    table = blobs(400)
    member = fit(sortal, table, "logistic", "C=1e9")
    x = np.c_[StandardScaler().fit_transform(inputs(table)), np.ones(400)]
    p = expit(x @ coefficients(member)[0])
    (row,) = member["details"]["coefficients"]
    errors = [*(entry["standard_error"] for entry in row["weights"]), row["intercept_standard_error"]]
    np.testing.assert_allclose(errors, np.sqrt(np.diag(np.linalg.inv(x.T @ (x * (p * (1 - p))[:, None])))), rtol=1e-3)


def test_the_focal_loss_is_minimised(sortal):
    import torch

    table = blobs(300, SHARES[1])
    point = torch.tensor(coefficients(fit(sortal, table, "logistic", "C=1", "--loss", "focal")), requires_grad=True)
    x = torch.tensor(np.c_[StandardScaler().fit_transform(inputs(table)), np.ones(300)])
    p = (x @ point.T).softmax(1)[np.arange(300), table.y.str[1].astype(int).tolist()]
    (-((1 - p) ** 2 * p.log()).mean() + point[:, :-1].square().sum() / 600).backward()
    assert point.grad.abs().max() < 1e-4


def test_a_mixture_finds_the_parts_of_a_class(sortal):
    random = np.random.default_rng(0)
    corners = random.integers(2, size=(800, 2))
    table = pd.DataFrame(corners * 5 + random.normal(size=(800, 2)), columns=["a", "b"]).assign(y=corners.sum(1) % 2)
    assert fit(sortal, table, "mixture", "reg_covar=1e-6")["settings"]["n_components"] == 2
    x = StandardScaler().fit_transform(inputs(table))
    logs = [
        GaussianMixture(2, random_state=0).fit(x[table.y == y]).score_samples(x) + np.log((table.y == y).mean())
        for y in [0, 1]
    ]
    np.testing.assert_allclose(sortal.predict("train.csv").p_1, expit(logs[1] - logs[0]), atol=0.01)


def test_a_forest_is_as_accurate(sortal):
    table, fresh = blobs(1500, SHARES[1], columns=9), blobs(3000, SHARES[1], columns=9, seed=1)
    fit(sortal, table, "forest", "splitter=best min_samples_leaf=1 max_features=sqrt")
    expected = RandomForestClassifier(200, random_state=0).fit(inputs(table), table.y).predict_proba(inputs(fresh))
    assert np.abs(probabilities(sortal.predict(save(fresh, "new.csv"))) - expected).mean() < 0.03


def test_trees_split_categories_and_gaps_and_print_as_rules(sortal):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"colour": random.choice(["red", "green", "blue", "grey"], 300), "size": random.random(300)})
    table.loc[::2, "size"] = np.nan
    table["y"] = np.where(table["size"].isna(), "unknown", np.where(table.colour.isin(["red", "blue"]), "loud", "calm"))
    assert fit(sortal, table, "tree", "max_depth=2")["details"]["leaves"] == 3
    assert list(sortal.predict("train.csv").label) == list(table.y)
    rules = sortal("inspect", "model.sortal").stdout
    assert 'if size is missing: "unknown"' in rules and 'if colour is among "blue" and "red": "loud"' in rules


def test_naive_bayes_leaves_gaps_out_and_counts_words(sortal):
    table = blobs(300, columns=2)
    fit(sortal, table, "naive-bayes", "var_smoothing=0")
    expected = GaussianNB(var_smoothing=0).fit(table[["x0"]], table.y).predict_proba(table[["x0"]])
    np.testing.assert_allclose(
        probabilities(sortal.predict(save(table.assign(x1=np.nan), "new.csv"))), expected, atol=1e-5
    )

    random = np.random.default_rng(0)
    texts = [" ".join(f"word{at}" for at in random.integers(200, size=9) + 100 * (y == "c1")) for y in table.y]
    fit(sortal, pd.DataFrame({"text": texts, "y": table.y}), "multinomial-nb", "alpha=1")
    expected = make_pipeline(CountVectorizer(), MultinomialNB()).fit(texts, table.y).predict_proba(texts)
    np.testing.assert_allclose(probabilities(sortal.predict("train.csv")), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "reduction", "columns"),
    [
        (["--pca", 3], PCA(3), 8),
        (["--pca", 3, "--whiten"], PCA(3, whiten=True), 8),
        (["--pca", 3], PCA(3, svd_solver="full"), 1300),
        (["--lda", 2], LinearDiscriminantAnalysis(n_components=2), 8),
    ],
)
def test_projections(sortal, options, reduction, columns):
    random, hidden = np.random.default_rng(0), blobs(400, SHARES[1], columns=3)
    mixed = inputs(hidden).to_numpy() @ random.normal(size=(3, columns)) + random.normal(size=(400, columns))
    table = pd.DataFrame(mixed).add_prefix("x").assign(y=hidden.y)
    assert fit(sortal, table, "logistic", "C=0.05", *options)["features"] == options[1]
    peer = make_pipeline(StandardScaler(), reduction, LogisticRegression(C=0.05, tol=1e-9, max_iter=999))
    expected = peer.fit(mixed, table.y).predict_proba(mixed)
    np.testing.assert_allclose(probabilities(sortal.predict("train.csv")), expected, atol=3e-3)


@pytest.mark.parametrize("model", ALL_MODELS)
def test_every_model_takes_every_kind_of_table(sortal, model):
    result = sortal.json("train", PENGUINS, "--target", "species", "--model", model)
    assert value(result, "accuracy") > 0.8 and model in sortal("inspect", "model.sortal").stdout
    assert sortal.json("evaluate", "model.sortal", PENGUINS)["rows"]["test"] == 344

    random = np.random.default_rng(0)
    texts = [f"{['cheap pills', 'lunch today'][at % 2]} {random.integers(1e6)} now" for at in range(60)]
    result = sortal.json(
        "train", save(pd.DataFrame({"text": texts, "y": np.arange(60) % 2})), "--target", "y", "--model", model
    )
    assert value(result, "accuracy") == 1

    awkward = pd.concat([blobs(20, columns=50), blobs(1, columns=50).assign(y="alone", x0=9)]).assign(
        same=1, twin=lambda t: t.x1
    )
    sortal("train", save(awkward), "--target", "y", "--model", model)
    np.testing.assert_allclose(probabilities(sortal.predict("train.csv")).sum(axis=1), 1, atol=1e-6)
    assert Path("model.html").exists()
