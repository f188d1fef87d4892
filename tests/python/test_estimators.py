"""Each estimator against its namesake."""

import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sortal
from sklearn import datasets
from sklearn.base import clone
from sklearn.covariance import OAS
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import export_text
from sklearn.utils import all_estimators
from sklearn.utils.estimator_checks import check_estimator
from sortal.estimators import __all__ as NAMES

PEERS = {name: peer for name, peer in all_estimators() if name in NAMES}
pytestmark = pytest.mark.filterwarnings("ignore::sortal.Notice", "ignore::FutureWarning")


def made(name, **settings):
    return getattr(sortal, name)(*[sortal.GaussianNB()] * (name == "DecisionClassifier"), **settings)


def failures(estimator):
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    return {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}


@pytest.mark.parametrize("name", NAMES)
def test_check_estimator(name):
    settings = {"RandomForestClassifier": {"n_estimators": 5}}.get(name, {})
    failed = failures(made(name, **settings))
    excused = failures(PEERS[name](**settings)) if failed and name in PEERS else {}
    if name == "AutoClassifier":
        # Its folds depend on the rows. `test_types.py` compares weights with repeats where nothing is tuned.
        excused = {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}
    assert {check: error for check, error in failed.items() if check not in excused} == {}


@pytest.mark.parametrize("name", PEERS)
def test_parameters_and_fitted_attributes_are_the_same(name):
    def parameters(kind):
        return [(item.name, item.kind, item.default) for item in inspect.signature(kind).parameters.values()]

    assert parameters(getattr(sortal, name)) == parameters(PEERS[name])
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    ours, theirs = made(name).fit(X, y), PEERS[name]().fit(X, y)
    for attribute in [key for key in dir(theirs) if key.endswith("_") and key[0] != "_" and hasattr(theirs, key)]:
        if attribute not in ["category_count_", "feature_log_prob_"] or name != "CategoricalNB":
            own, other = getattr(ours, attribute), getattr(theirs, attribute)
            if attribute in ["coefs_", "intercepts_"]:
                assert [*map(np.shape, own)] == [*map(np.shape, other)]
            elif attribute != "loss_curve_":
                assert np.shape(own) == np.shape(other) if attribute != "estimators_" else len(own) == len(other), (
                    attribute
                )


@pytest.fixture(autouse=True)
def seeded():
    """Estimators without a `random_state` draw from NumPy's own generator."""
    np.random.seed(0)


def rows(classes, count=300, seed=0):
    shares = [0.7, 0.3] if classes == 2 else [0.5, 0.3, 0.2]
    return datasets.make_classification(
        count, 8, n_informative=5, n_redundant=0, n_classes=classes, weights=shares, random_state=seed
    )


TIGHT = {"tol": 1e-8, "max_iter": 100_000}
# A name, settings, and the attributes that must agree, and how closely.
UNIQUE = [
    ("LogisticRegression", TIGHT, "coef_ intercept_", 1e-4),
    ("LogisticRegression", TIGHT | {"C": 0.1, "class_weight": "balanced", "fit_intercept": False}, "coef_", 1e-4),
    ("LogisticRegression", TIGHT | {"C": np.inf}, "", 1e-4),
    ("LogisticRegression", TIGHT | {"C": 0.2, "l1_ratio": 0.5, "solver": "saga"}, "coef_", 1e-3),
    ("LinearSVC", TIGHT, "coef_ intercept_", 1e-3),
    ("LinearSVC", TIGHT | {"class_weight": {0: 3}, "intercept_scaling": 5, "C": 0.1}, "coef_ intercept_", 1e-3),
    ("LinearSVC", TIGHT | {"loss": "hinge", "C": 0.1}, "coef_ intercept_", 2e-3),
    ("LinearSVC", TIGHT | {"penalty": "l1", "C": 0.1}, "coef_ intercept_", 1e-3),
    ("Perceptron", {"shuffle": False}, "coef_ intercept_ n_iter_", 1e-6),
    ("Perceptron", {"shuffle": False, "class_weight": "balanced", "eta0": 0.5}, "coef_ intercept_", 1e-6),
    ("SVC", {"tol": 1e-6}, "support_ n_support_ dual_coef_ intercept_ support_vectors_", 1e-3),
    ("SVC", {"tol": 1e-6, "kernel": "linear", "class_weight": "balanced", "C": 0.1}, "coef_ intercept_", 1e-3),
    ("SVC", {"tol": 1e-6, "kernel": "poly", "coef0": 1, "decision_function_shape": "ovo"}, "intercept_", 1e-3),
    ("LinearDiscriminantAnalysis", {}, "coef_ intercept_ means_ xbar_ explained_variance_ratio_", 1e-8),
    ("LinearDiscriminantAnalysis", {"solver": "lsqr", "shrinkage": "auto"}, "coef_ intercept_ covariance_", 1e-8),
    ("LinearDiscriminantAnalysis", {"solver": "eigen", "shrinkage": 0.3}, "coef_ intercept_ covariance_", 1e-8),
    ("QuadraticDiscriminantAnalysis", {"reg_param": 0.1, "store_covariance": True}, "covariance_ scalings_", 1e-4),
    ("QuadraticDiscriminantAnalysis", {"solver": "eigen", "covariance_estimator": OAS()}, "scalings_", 1e-4),
    ("GaussianNB", {"var_smoothing": 0.01}, "theta_ var_ epsilon_ class_prior_ class_count_", 1e-5),
    ("MultinomialNB", {"alpha": 0.3}, "feature_count_ feature_log_prob_ class_log_prior_", 1e-8),
    ("BernoulliNB", {"binarize": 1, "fit_prior": False}, "feature_count_ feature_log_prob_ class_log_prior_", 1e-8),
    ("CategoricalNB", {"min_categories": 12}, "category_count_ feature_log_prob_ n_categories_", 1e-8),
    ("KNeighborsClassifier", {"n_neighbors": 4}, "", 1e-8),
    ("KNeighborsClassifier", {"weights": "distance", "p": 1}, "", 1e-5),
    ("KNeighborsClassifier", {"metric": "cosine"}, "", 1e-8),
    ("DecisionTreeClassifier", {"criterion": "entropy", "min_impurity_decrease": 0.04}, "feature_importances_", 1e-8),
    ("DecisionTreeClassifier", {"ccp_alpha": 0.02, "min_weight_fraction_leaf": 0.05}, "feature_importances_", 1e-8),
    ("HistGradientBoostingClassifier", {"max_iter": 4, "max_depth": 2}, "n_iter_", 1e-5),
]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("name", "settings", "attributes", "tolerance"), UNIQUE, ids=[case[0] for case in UNIQUE])
def test_a_unique_answer_is_the_same(classes, name, settings, attributes, tolerance):
    X, y = rows(classes)
    X = np.abs(X).round() if name.endswith("NB") and name != "GaussianNB" else X
    ours, theirs = made(name, **settings).fit(X[:240], y[:240]), PEERS[name](**settings).fit(X[:240], y[:240])
    for attribute in attributes.split():
        own, expected = getattr(ours, attribute), getattr(theirs, attribute)
        np.testing.assert_allclose(own, expected, tolerance, tolerance, err_msg=attribute)
    # Between two training rows, boosting may cut anywhere.
    X[240:] = X[:60] if name.startswith("Hist") else X[240:]
    method = "predict_proba" if hasattr(theirs, "predict_proba") else "decision_function"
    np.testing.assert_allclose(
        getattr(ours, method)(X[240:]), getattr(theirs, method)(X[240:]), tolerance, 5 * tolerance
    )
    np.testing.assert_array_equal(ours.predict(X[240:]), theirs.predict(X[240:]))


@pytest.mark.parametrize("name", sorted(set(PEERS) - {"PCA", "Perceptron", "CategoricalNB"}))
@pytest.mark.parametrize("load", [datasets.load_breast_cancer, datasets.load_digits])
def test_raw_columns_are_classified_as_well(name, load):
    X, y = load(return_X_y=True)
    # The peers cannot cope with the scales or the constant columns without these.
    settings = {
        "QuadraticDiscriminantAnalysis": {"reg_param": 0.01},
        "LogisticRegression": {"solver": "newton-cholesky"},
    }
    ours, theirs = made(name, **settings.get(name, {})), PEERS[name](**settings.get(name, {}))
    for estimator in [ours, theirs]:
        estimator.set_params(**{"random_state": 0} if "random_state" in estimator.get_params() else {})
        with warnings.catch_warnings(action="ignore" if estimator is theirs else "error", category=ConvergenceWarning):
            estimator.fit(X[::2], y[::2])
    is_greedy = name.startswith(("DecisionTree", "RandomForest", "Hist", "LinearSVC"))
    assert ours.score(X[1::2], y[1::2]) >= theirs.score(X[1::2], y[1::2]) - 0.025
    assert is_greedy or (ours.predict(X[1::2]) == theirs.predict(X[1::2])).mean() > 0.995


@pytest.mark.parametrize(
    "name", ["SVC", "KNeighborsClassifier", "GaussianNB", "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"]
)
def test_a_large_offset_costs_no_precision(name):
    X, y = rows(3)
    np.testing.assert_array_equal(made(name).fit(X + 1e9, y).predict(X + 1e9), made(name).fit(X, y).predict(X))


@pytest.mark.parametrize(
    "name",
    [
        "LogisticRegression",
        "LinearSVC",
        "SVC",
        "MultinomialNB",
        "BernoulliNB",
        "KNeighborsClassifier",
        "RandomForestClassifier",
    ],
)
def test_sparse_equals_dense(name):
    X = scipy.sparse.random(300, 60, density=0.2, format="csc", rng=0)
    y = X[:, :20].sum(axis=1).A1 > X[:, 20:40].sum(axis=1).A1
    estimator = made(name, **{"random_state": 0} if name.startswith("Random") else {})
    assert (clone(estimator).fit(X, y).predict(X) == estimator.fit(X.toarray(), y).predict(X.toarray())).all()


def test_a_solver_that_is_cut_short_warns():
    for name, settings in [("SVC", {"C": 100}), ("LogisticRegression", {}), ("LinearSVC", {}), ("Perceptron", {})]:
        with pytest.warns(ConvergenceWarning):
            made(name, max_iter=1, **settings).fit(*rows(3))


def test_liblinear_penalises_the_intercept():
    X, y = rows(2)
    settings = TIGHT | {"solver": "liblinear", "C": 0.01}
    ours, theirs = (kind(**settings).fit(X + 3, y) for kind in [sortal.LogisticRegression, PEERS["LogisticRegression"]])
    np.testing.assert_allclose([*ours.coef_[0], *ours.intercept_], [*theirs.coef_[0], *theirs.intercept_], atol=1e-5)


def test_discriminants_with_priors_and_more_columns_than_rows():
    X, y = datasets.make_classification(40, 90, n_informative=9, n_classes=3, random_state=0)
    ours, theirs = (
        kind(priors=[0.6, 0.3, 0.1]).fit(X, y)
        for kind in [sortal.LinearDiscriminantAnalysis, PEERS["LinearDiscriminantAnalysis"]]
    )
    np.testing.assert_allclose(ours.decision_function(X + 1), theirs.decision_function(X + 1), atol=1e-6)
    np.testing.assert_allclose(np.abs(ours.transform(X)), np.abs(theirs.transform(X)), atol=1e-6)


@pytest.mark.parametrize(("shape", "wanted"), [((300, 8), None), ((300, 8), 0.8), ((300, 8), 3), ((40, 1500), 30)])
def test_principal_components(shape, wanted):
    X = np.random.default_rng(0).normal(size=shape) * np.geomspace(9, 0.1, shape[1]) + 5
    ours, theirs = sortal.PCA(wanted, whiten=True).fit(X), PEERS["PCA"](wanted, whiten=True, svd_solver="full").fit(X)
    for attribute in [
        "components_",
        "explained_variance_",
        "explained_variance_ratio_",
        "singular_values_",
        "noise_variance_",
    ]:
        np.testing.assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=1e-7, err_msg=attribute)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)


@pytest.mark.parametrize("name", ["GaussianNB", "MultinomialNB", "BernoulliNB", "CategoricalNB"])
def test_batches_add_up(name):
    X, y = rows(3)
    X, y = np.abs(X[y.argsort()]).round(), np.sort(y)
    batched = made(name)
    for part in np.array_split(np.arange(300), 7):
        batched = pickle.loads(pickle.dumps(batched.partial_fit(X[part], y[part], classes=[0, 1, 2])))
    np.testing.assert_allclose(batched.predict_proba(X), PEERS[name]().fit(X, y).predict_proba(X), atol=1e-6)


def test_neighbours_of_the_training_rows_and_several_outputs():
    X, y = rows(3)
    labels = np.column_stack([y, X[:, 0] > 0])
    ours, theirs = sortal.KNeighborsClassifier().fit(X, labels), PEERS["KNeighborsClassifier"]().fit(X, labels)
    np.testing.assert_allclose(ours.kneighbors(), theirs.kneighbors(), atol=1e-5)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_tree_with_tied_splits_is_equally_pure(classes):
    """With a floor on the leaves' size, several columns part the rows equally well."""
    (X, y), settings = rows(classes, 300), {"min_samples_leaf": 25, "class_weight": "balanced"}
    ours, theirs = (
        kind(**settings).fit(X[:240], y[:240]).tree_
        for kind in [sortal.DecisionTreeClassifier, PEERS["DecisionTreeClassifier"]]
    )
    for attribute in ["impurity", "n_node_samples", "weighted_n_node_samples", "value"]:
        np.testing.assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=1e-8, err_msg=attribute)


def test_trees_work_with_scikit_learns_tools_and_are_grown_by_sortal(monkeypatch):
    X, y = rows(3)
    expected = export_text(PEERS["DecisionTreeClassifier"](max_depth=2).fit(X, y), show_weights=True)
    theirs = PEERS["RandomForestClassifier"](600, oob_score=True, random_state=0).fit(X, y)
    monkeypatch.setattr("sklearn.tree._classes.DepthFirstTreeBuilder", None)
    assert export_text(sortal.DecisionTreeClassifier(max_depth=2).fit(X, y), show_weights=True) == expected
    ours = sortal.RandomForestClassifier(600, oob_score=True, random_state=0).fit(X, y)
    np.testing.assert_array_equal(ours.estimators_samples_, theirs.estimators_samples_)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.015)
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.04)
    X[y == 0, 0] = np.nan
    assert sortal.DecisionTreeClassifier(max_depth=1).fit(X, y == 0).score(X, y == 0) == 1


def test_boosting_takes_categories_and_stops_early():
    X, y = rows(2, 3000)
    X = pd.DataFrame(X).rename(columns=str).assign(kind=pd.Categorical(np.arange(3000) % 9 * 11))
    y = y ^ np.isin(X.kind, [11, 44, 77])
    settings = {"early_stopping": True, "max_iter": 500, "random_state": 0}
    ours, theirs = (
        kind(**settings).fit(X[:2000], y[:2000])
        for kind in [sortal.HistGradientBoostingClassifier, PEERS["HistGradientBoostingClassifier"]]
    )
    assert ours.n_iter_ < 300 and len(ours.validation_score_) == ours.n_iter_ + 1 and ours.is_categorical_[-1]
    assert log_loss(y[2000:], ours.predict_proba(X[2000:])) < 1.15 * log_loss(y[2000:], theirs.predict_proba(X[2000:]))
    stages = list(ours.staged_predict_proba(X))
    assert len(stages) == ours.n_iter_
    np.testing.assert_allclose(stages[-1], ours.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Perceptron", {"penalty": "l2"}),
        ("LinearSVC", {"multi_class": "crammer_singer"}),
        ("SVC", {"kernel": "sigmoid"}),
        ("KNeighborsClassifier", {"p": 3}),
        ("MultinomialNB", {"alpha": np.ones(8)}),
        ("RandomForestClassifier", {"monotonic_cst": [1] * 8}),
        ("HistGradientBoostingClassifier", {"interaction_cst": "pairwise"}),
        ("PCA", {"n_components": "mle"}),
    ],
)
def test_what_cannot_be_honoured_raises(name, settings):
    X, y = rows(2)
    with pytest.raises(ValueError, match=f"cannot honour.*{next(iter(settings))}"):
        made(name, **settings).fit(np.abs(X), y)


def test_a_grid_search_in_two_processes():
    X, y = rows(3)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), sortal.PCA(), sortal.SVC(probability=True)), {"svc__C": [1e-3, 10]}, n_jobs=2
    )
    again = pickle.loads(pickle.dumps(search.fit(X, y)))
    assert search.best_params_ == {"svc__C": 10} and log_loss(y, again.predict_proba(X)) < 0.5


def test_decisions_are_calibrated_and_of_least_cost():
    X, y = datasets.make_classification(6000, 30, n_informative=3, n_redundant=25, weights=[0.8], random_state=0)
    y, plain = np.array(["good", "bad"])[y], PEERS["GaussianNB"]()
    wrapped = sortal.DecisionClassifier(plain, costs=[[0, 5], [1, 0]]).fit(X[:4000], y[:4000])
    p = wrapped.predict_proba(X[4000:])
    assert log_loss(y[4000:], p) < 0.7 * log_loss(y[4000:], plain.fit(X[:4000], y[:4000]).predict_proba(X[4000:]))
    np.testing.assert_array_equal(wrapped.decide(X[4000:]) == "bad", p[:, 0] > 1 / 6)
    np.testing.assert_array_equal(
        wrapped.decide(X[4000:], {("bad", "good"): 1, ("good", "bad"): 3}) == "bad", p[:, 0] > 0.75
    )
    careful = sortal.DecisionClassifier(FrozenEstimator(plain), max_error=0.06, coverage=0.9).fit(X[4000:], y[4000:])
    decisions = careful.decisions(X[:4000])
    assert 0.2 < (ok := decisions.status == "ok").mean() < 1 and (decisions.label != y[:4000])[ok].mean() < 0.06
    assert np.mean([label in own.split("|") for label, own in zip(y[:4000], decisions.set, strict=True)]) > 0.88


def test_auto_takes_frames_and_texts_and_keeps_the_type_of_labels():
    frame = pd.DataFrame({"kind": ["cat", "dog", "eel"] * 30, "size": np.arange(90) % 7})
    auto = sortal.AutoClassifier().fit(frame, [10, 2, 33] * 30)
    assert list(auto.predict(frame[:3])) == [10, 2, 33] and list(auto.predict_proba(frame[:3]).argmax(1)) == [1, 0, 2]
    texts = [f"{word} on day {at}" for at in range(20) for word in ["heavy rain", "warm sun"]]
    assert list(sortal.AutoClassifier("logistic").fit(texts, [True, False] * 20).predict(["rain", "sun"])) == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (2, {"activation": "tanh", "alpha": 1.0}),
        (3, {"hidden_layer_sizes": (20, 10), "batch_size": 32}),
        (3, {"solver": "sgd", "activation": "logistic", "learning_rate_init": 0.1, "shuffle": False}),
        (3, {"early_stopping": True, "n_iter_no_change": 2, "learning_rate_init": 0.02}),
        ("several", {"solver": "sgd", "nesterovs_momentum": False, "hidden_layer_sizes": ()}),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_mlp_takes_the_same_steps(classes, settings):
    X, y = rows(2 if classes == 2 else 3)
    X, y = (scipy.sparse.csr_array(X), X[:, :3] > 0) if classes == "several" else (X, y)
    weights, settings = np.arange(len(y)) % 3, settings | {"max_iter": 15, "random_state": 0}
    ours, theirs = (kind(**settings).fit(X, y, weights) for kind in [sortal.MLPClassifier, PEERS["MLPClassifier"]])
    if not ours.early_stopping:
        ours = pickle.loads(pickle.dumps(ours)).partial_fit(X, y)
        theirs.partial_fit(X, y)
    np.testing.assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-3)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=2e-3)


def words(rows, seed=0):
    """Sparse rows of few distinct values, some below zero, whose label follows from the first columns."""
    random = np.random.default_rng(seed)
    X = random.integers(-2, 4, (rows, 300)) * (random.random((rows, 300)) < 1 / np.arange(2, 302))
    return X.astype(float), np.digitize(X[:, :12] @ np.linspace(2, -2, 12) + random.normal(size=rows), [-1, 1])


@pytest.mark.parametrize("settings", [{}, {"criterion": "entropy", "min_samples_leaf": 3}, {"max_leaf_nodes": 20}])
def test_a_tree_on_sparse_rows_is_the_tree_on_dense_ones(settings):
    X, y = words(1500)
    weights = np.arange(1500) % 3
    dense, sparse = (
        sortal.DecisionTreeClassifier(**settings).fit(it, y, weights).tree_ for it in [X, scipy.sparse.csr_array(X)]
    )
    for attribute in ["feature", "threshold", "n_node_samples", "value"]:
        np.testing.assert_allclose(getattr(sparse, attribute), getattr(dense, attribute), err_msg=attribute)


def test_a_forest_on_sparse_rows_is_as_good_as_scikit_learns():
    (X, y), (fresh, truth) = words(2000), words(3000, 1)
    ours, theirs = (
        kind(60, random_state=0).fit(scipy.sparse.csr_array(X), y).score(fresh, truth)
        for kind in [sortal.RandomForestClassifier, PEERS["RandomForestClassifier"]]
    )
    assert ours > theirs - 0.02


@pytest.mark.parametrize("leaves", [4, 31, 64, 200])
def test_boosting_scores_a_batch_as_it_scores_each_row(leaves):
    """Batches go through bit masks, and single rows walk the trees."""
    random = np.random.default_rng(leaves)
    X = pd.DataFrame(random.normal(size=(3000, 4)).round(1)).add_prefix("x").mask(random.random((3000, 4)) < 0.1)
    X["kind"] = pd.Categorical(random.integers(40, size=3000))
    y = np.digitize(X.x0.fillna(2) * X.x1.fillna(0) + X.kind.astype(int) % 3 + random.normal(size=3000), [0, 2])
    model = sortal.HistGradientBoostingClassifier(max_iter=15, max_leaf_nodes=leaves, min_samples_leaf=3).fit(X, y)
    alone = np.vstack([model.predict_proba(X[row : row + 1]) for row in range(150)])
    np.testing.assert_allclose(model.predict_proba(X)[:150], alone, atol=1e-12)


def test_boosting_on_many_rows_fits_as_scikit_learns_does():
    """Past 40,000 rows, threads share the work of a node."""
    X, y = datasets.make_classification(90_000, 6, n_informative=4, random_state=0)
    X = X.round(1)
    ours, theirs = (
        kind(max_iter=10, early_stopping=False).fit(X, y).predict_proba(X)
        for kind in [sortal.HistGradientBoostingClassifier, PEERS["HistGradientBoostingClassifier"]]
    )
    assert np.abs(ours - theirs).mean() < 1e-3


def test_many_classes_are_tallied_in_blocks():
    X, y = datasets.make_blobs(900, 5, centers=90, random_state=0)
    ours, theirs = (kind(tol=1e-6).fit(X, y) for kind in [sortal.SVC, PEERS["SVC"]])
    assert (ours.predict(X) == theirs.predict(X)).mean() > 0.99
    assert np.median(np.abs(ours.decision_function(X) - theirs.decision_function(X))) < 1e-3


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "RandomForestClassifier"])
def test_trees_are_walked_as_scikit_learn_walks_them(name):
    X, y = rows(3, 3000)
    model = made(name).fit(X[:1000], y[:1000])
    gaps = np.where(X > 2, np.nan, X)
    for new in [X, X[:1], np.asfortranarray(X), X.astype("f4"), X.round().astype(int), gaps]:
        np.testing.assert_allclose(model.predict_proba(new), PEERS[name].predict_proba(model, new), atol=1e-12)


@pytest.mark.parametrize("name", ["LogisticRegression", "LinearSVC", "GaussianNB", "RandomForestClassifier"])
def test_plain_arrays_are_still_checked(name):
    X, y = rows(2, 100)
    X[:, 0] = 0
    model = made(name).fit(X, y)
    X[7, 0] = np.inf
    for attempt in [lambda: model.predict(X), lambda: made(name).fit(X, y)]:
        with pytest.raises(ValueError, match="infinity"):
            attempt()
    with pytest.raises(ValueError, match="features"):
        model.predict(X[:, 1:])


@pytest.mark.parametrize("count", [60_000, 140_000])
def test_boosting_bins_a_column_that_repeats_with_any_stride(count):
    X = (np.arange(count) % 6)[:, None].astype(float)
    y = np.isin(X[:, 0], [1, 2, 5])
    assert sortal.HistGradientBoostingClassifier(max_iter=5, early_stopping=False).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("count", [5, 400])
def test_few_or_many_neighbours_in_few_columns(count):
    X, y = datasets.make_blobs(4000, 3, random_state=0)
    ours, theirs = (
        kind(count).fit(X, y).kneighbors(X[:50] + 0.1)[0]
        for kind in [sortal.KNeighborsClassifier, PEERS["KNeighborsClassifier"]]
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_forest_takes_a_frame_of_sparse_columns():
    X, y = pd.get_dummies(np.arange(90) % 9, prefix="is", sparse=True, dtype=float), np.arange(90) % 3
    assert sortal.RandomForestClassifier(20, random_state=0).fit(X, y).score(X, y) == 1
