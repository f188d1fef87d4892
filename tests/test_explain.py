"""Explanations add up, agree with independent sums, and point at what moves the prediction."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import blobs, picture_folder, save
from PIL import Image
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler


def reasons(sortal, data, *options):
    return [row["reasons"][0] for row in sortal.json("explain", "model.sortal", data, *options)]


def log_odds(sortal, data, explained):
    rows = zip(sortal.json("predict", "model.sortal", data), explained, strict=True)
    return np.log([row["probabilities"][why["class"]] / row["probabilities"][why["against"]] for row, why in rows])


def assert_add_up(sortal, data, explained):
    sums = [why["base"] + sum(part["contribution"] for part in why["contributions"]) for why in explained]
    np.testing.assert_allclose(sums, [why["score"] for why in explained], atol=1e-6)
    # No probability is below 1e-12, so log odds near that limit are held back.
    predicted = log_odds(sortal, data, explained)
    np.testing.assert_allclose(np.where(predicted < 18, sums, predicted), predicted, atol=1e-3)
    assert (predicted < 18).any()


def by_column(explained, key="contribution"):
    return pd.DataFrame([{part["column"]: part[key] for part in why["contributions"]} for why in explained]).sort_index(
        axis=1
    )


def mixed(rows):
    table, random = blobs(rows, (0.4, 0.35, 0.25), gap=2), np.random.default_rng(1)
    words = [
        " ".join([f"Sign{label}!" * (random.random() < 0.6), *random.choice(list("abcdefgh"), 4)]) for label in table.y
    ]
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(700, size=rows), unit="D")
    return table.assign(x3=table.x3.where(table.x2 < 1), kind=random.choice(["p", "q"], rows), day=days, note=words)


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ("logistic --class-weight balanced --priors c0=0.1,c1=0.1,c2=0.8", "exact"),
        ("logistic --pca 5", "exact"),
        ("linear-svm --calibration isotonic", "exact"),
        ("lda", "exact"),
        ("naive-bayes", "exact"),
        ("bernoulli-nb", "exact"),
        ("logistic --multiclass ovo", "approximate"),
        ("svm", "approximate"),
        ("boosting", "approximate"),
    ],
)
def test_contributions_add_up_and_the_first_matters_most(sortal, options, method):
    table, calibration = mixed(440), [] if "--calibration" in options else ["--calibration", "platt"]
    sortal("train", save(table[:400]), "--target", "y", "--model", *options.split(), *calibration)
    new = table[400:].reset_index(drop=True)
    explained = reasons(sortal, save(new, "new.csv"))
    assert {why["method"] for why in explained} == {method}
    assert_add_up(sortal, "new.csv", explained)

    def loss_without(choose):
        changed = new.copy()
        for at, why in enumerate(explained):
            part = choose([part for part in why["contributions"] if part["value"] is not None])
            column = part["column"]
            left = " ".join(word for word in new.note[at].split() if word != part["value"])
            changed.loc[at, column] = left if column == "note" else table[column].dropna().sort_values().iloc[150]
        return np.mean([why["score"] for why in explained] - log_odds(sortal, save(changed, "changed.csv"), explained))

    random = np.random.default_rng(0)
    first = loss_without(lambda parts: max(parts, key=lambda part: part["contribution"]))
    assert first > 2 * abs(loss_without(random.choice))


def test_logistic_odds_ratios_and_intervals(sortal):
    table = blobs(500)
    options = ["--model", "logistic", "--set", "C=1e6", "--calibration", "none", "--test-size", 0]
    sortal("train", save(table), "--target", "y", *options)
    explained, x = reasons(sortal, "train.csv", "--limit", 20), StandardScaler().fit_transform(table.drop(columns="y"))
    peer = LogisticRegression(C=1e6, tol=1e-10).fit(x, table.y)
    p, design = peer.predict_proba(x)[:, 1], np.column_stack([x, np.ones(500)])
    errors = np.sqrt(np.diag(np.linalg.inv(design.T * p * (1 - p) @ design)))[:4]
    terms = np.where(p[:20] > 0.5, 1, -1)[:, None] * x[:20] * peer.coef_
    np.testing.assert_allclose(by_column(explained, "odds_ratio"), np.exp(terms), rtol=5e-3)
    reach = 1.96 * np.abs(x[:20]) * errors
    np.testing.assert_allclose(
        by_column(explained, "interval").to_numpy().tolist(),
        np.exp(np.dstack([terms - reach, terms + reach])),
        rtol=1e-2,
    )


def test_naive_bayes_gives_likelihood_ratios(sortal):
    table = blobs(500)
    options = ["--set", "var_floor=0", "--set", "var_smoothing=0", "--calibration", "none", "--test-size", 0]
    sortal("train", save(table), "--target", "y", "--model", "gaussian-nb", *options)
    explained, classes = reasons(sortal, "train.csv", "--limit", 20), table.groupby("y")

    def likelihoods(key):
        names = [why[key] for why in explained]
        return stats.norm.logpdf(table.iloc[:20, :4], classes.mean().loc[names], classes.std(ddof=0).loc[names])

    np.testing.assert_allclose(by_column(explained), likelihoods("class") - likelihoods("against"), atol=1e-4)


def test_sampled_shapley_values_are_near_the_true_ones(sortal):
    table = blobs(301, columns=3).assign(y=lambda rows: np.where(rows.x0 * rows.x1 + rows.x2 / 2 > 0.5, "a", "b"))
    sortal("train", save(table), "--target", "y", "--model", "svm", "--test-size", 0)
    why, x = reasons(sortal, "train.csv", "--limit", 1), table.drop(columns="y")
    orders = list(permutations(x.columns))
    rows = [x.iloc[0].where(x.columns.isin(order[:kept]), x.median()) for order in orders for kept in range(4)]
    steps = np.diff(log_odds(sortal, save(pd.DataFrame(rows), "all.csv"), why * 24).reshape(6, 4))
    true = pd.DataFrame([dict(zip(order, step, strict=True)) for order, step in zip(orders, steps, strict=True)]).mean()
    np.testing.assert_allclose(by_column(why).iloc[0], true, atol=0.1 * true.abs().max())


def test_a_trees_path_holds_for_its_row(sortal):
    table = blobs(600)
    sortal("train", save(table), "--target", "y", "--model", "tree", "--set", "max_depth=3", "--calibration", "none")
    for at, why in enumerate(reasons(sortal, "train.csv", "--limit", 30)):
        *conditions, leaf = why["path"]
        assert conditions and at in table.query(" and ".join(text.removeprefix("if ") for text in conditions)).index
        assert leaf.startswith(f'then "{why["class"]}"')


@pytest.mark.parametrize(
    ("features", "model", "method"),
    [("pixels", "logistic", "exact"), ("pixels", "knn", "approximate"), ("hog,pixels", "logistic", "approximate")],
)
def test_a_heat_map_finds_the_bar(sortal, features, model, method):
    options = ["--features", features, "--model", model, "--calibration", "temperature"]
    sortal("train", picture_folder("data", per_class=60), *options)
    new = picture_folder("new", per_class=5, seed=1) / "upright"
    explained = reasons(sortal, new)
    assert_add_up(sortal, new, explained)
    heat = explained[0]["heat_maps"][0]
    assert heat["method"] == method and (explained[0]["weights"] is None) == (model == "knn")
    by_place = np.sum([why["heat_maps"][0]["values"] for why in explained], axis=0).reshape(heat["height"], -1)
    assert 1 / 3 < (by_place.sum(axis=0).argmax() + 0.5) / heat["width"] < 2 / 3


@pytest.mark.parametrize("kind", ["resnet", "dinov2"])
def test_the_places_of_a_network_match_pytorch(sortal, kind):
    import torch
    from test_backbones import small_network

    network = small_network(kind).eval()
    network.save_pretrained("weights")
    options = ["--features", "weights", "--model", "logistic", "--set", "C=1", "--calibration", "none"]
    sortal("train", picture_folder("data"), *options)
    picture = "data/upright/00.png"
    why = reasons(sortal, picture)
    assert_add_up(sortal, picture, why)
    pixels = np.array(Image.open(picture).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC)) / 255
    pixels = torch.tensor((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).permute(2, 0, 1)[None].float()
    last = network(pixels).last_hidden_state.detach().numpy()[0]
    token, places = ([], last.reshape(len(last), -1).T) if kind == "resnet" else (last[0], last[1:])
    listed = sortal.json("inspect", "model.sortal")["model"]["members"][0]["details"]["coefficients"][0]["weights"]
    weights = np.array([it["weight"] for it in listed])[len(token) :] * (1 if why[0]["class"] == "upright" else -1)
    expected = places @ weights / len(places) / np.linalg.norm([*token, *places.mean(axis=0)])
    np.testing.assert_allclose(why[0]["heat_maps"][0]["values"], expected, atol=0.02 * np.abs(expected).max())


def test_the_nearest_examples_are_near_and_never_test_rows(sortal):
    table = blobs(1050, columns=8)
    options = ["--target", "y", "--model", "logistic", "--test", save(table[1000:], "test.csv")]
    sortal("train", save(table[:1000]), *options)
    x, ranks = StandardScaler().fit(table.iloc[:1000, :8]).transform(table.iloc[:, :8]), []
    for at, row in enumerate(sortal.json("explain", "model.sortal", "test.csv")):
        found = [int(it["place"].removeprefix("train.csv, line ")) - 2 for it in row["nearest"]]
        assert [it["label"] for it in row["nearest"]] == table.y[found].tolist() and len(found) == 5
        ranks.append(stats.rankdata(np.linalg.norm(x[:1000] - x[1000 + at], axis=1))[found[0]])
    assert np.median(ranks) <= 3 and np.mean(np.array(ranks) <= 30) >= 0.9
    assert "fingerprint" in sortal("inspect", "model.sortal").stdout

    sortal("train", "train.csv", *options, "--no-examples")
    assert sortal.json("explain", "model.sortal", "test.csv")[0]["nearest"] == []
    assert "fingerprint" not in sortal("inspect", "model.sortal").stdout


def test_limits_ids_and_unreadable_rows(sortal):
    table = blobs(100)
    sortal("train", save(table), "--target", "y", "--model", "logistic")
    done = sortal("explain", "model.sortal", "train.csv")
    assert done.stdout.count("Starting point") == 20 and "--limit" in done.stderr
    Path("new.csv").write_text("name,x0,x1,x2,x3\nfirst,1,2,3,4\nsecond,oops,2,3,4\n")
    rows = sortal.json("explain", "model.sortal", "new.csv", "--id", "name", status=1)
    assert [(row["id"], len(row["reasons"])) for row in rows] == [("first", 1), ("second", 0)]
    assert "also an input" in sortal.fails("explain", "model.sortal", "new.csv", "--report", "new.csv")
