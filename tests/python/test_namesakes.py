"""What differs between versions of scikit-learn is honoured or refused, and never ignored."""

import inspect
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
import sortal
from sklearn import datasets
from sklearn.callback import ProgressBar
from sklearn.covariance import OAS
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators
from sklearn.utils.metadata_routing import get_routing_for_object
from sortal.estimators import __all__ as NAMES
from sortal.estimators import parameters

PEERS = {name: peer for name, peer in all_estimators() if name in NAMES}
SUBCLASSES = [name for name, peer in PEERS.items() if issubclass(getattr(sortal, name), peer)]
TREES = ["DecisionTreeClassifier", "RandomForestClassifier"]
X, Y = datasets.load_iris(return_X_y=True)
TIGHT = {"tol": 1e-8, "max_iter": 100_000}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
from_1_10 = pytest.mark.skipif(sklearn.__version__.startswith("1.9."), reason="needs scikit-learn 1.10")


def named(function):
    return [name for name, item in inspect.signature(function).parameters.items() if item.kind != item.VAR_KEYWORD]


@pytest.mark.parametrize("name", PEERS)
def test_every_parameter_is_known(name):
    """If this fails, honour or refuse the new parameter in `fit`, and then name it in `parameters.KNOWN`."""
    known = parameters.KNOWN[name].split() if name in SUBCLASSES else named(getattr(sortal, name))
    assert set(named(PEERS[name])) - set(known) == set()


@pytest.mark.parametrize("name", PEERS)
def test_methods_take_the_same_arguments(name):
    ours, theirs = getattr(sortal, name)(), PEERS[name]()
    for method in dir(theirs):
        if method[0] != "_" and method != "set_callbacks" and inspect.ismethod(getattr(theirs, method)):
            assert named(getattr(ours, method)) == named(getattr(theirs, method)), method
    assert not hasattr(ours, "set_callbacks")


@pytest.mark.parametrize("name", PEERS)
def test_the_same_metadata_is_routed(name):
    offered = ["sample_weight", "X_val", "y_val", "sample_weight_val"]
    with sklearn.config_context(enable_metadata_routing=True):
        ours, theirs = (get_routing_for_object(kind()) for kind in [getattr(sortal, name), PEERS[name]])
        for method in ["fit", "partial_fit", "score"]:
            assert ours.consumes(method, offered) == theirs.consumes(method, offered), method


def test_the_inherited_fit_has_no_new_arguments():
    assert named(sortal.MLPClassifier().fit) == ["X", "y", "sample_weight"]
    assert named(sortal.MLPClassifier().partial_fit) == ["X", "y", "sample_weight", "classes"]


@pytest.mark.parametrize("name", SUBCLASSES)
def test_a_future_parameter_is_refused_unless_it_is_at_its_default(name, monkeypatch):
    original = PEERS[name].__init__

    def future(self, *, novelty="off", **settings):
        original(self, **settings)
        self.novelty = novelty

    signature = inspect.signature(original)
    novelty = inspect.Parameter("novelty", inspect.Parameter.KEYWORD_ONLY, default="off")
    future.__signature__ = signature.replace(parameters=[*signature.parameters.values(), novelty])
    monkeypatch.setattr(PEERS[name], "__init__", future)
    kind = getattr(sortal, name)
    assert parameters.unknown(kind) == {"novelty": "off"}
    kind().fit(X, Y)
    for value in ["on", None, np.arange(4)]:
        with pytest.raises(ValueError, match=f"sortal.{name} cannot honour novelty="):
            kind(novelty=value).fit(X, Y)
    if hasattr(kind, "partial_fit"):
        with pytest.raises(ValueError, match="cannot honour novelty="):
            kind(novelty="on").partial_fit(X, Y, classes=[0, 1, 2])


def test_a_subclass_may_have_parameters_of_its_own():
    class GaussianNB(sortal.GaussianNB):
        def __init__(self, note=None):
            super().__init__()
            self.note = note

    assert GaussianNB(note="mine").fit(X, Y).score(X, Y) > 0.9


@from_1_10
@pytest.mark.parametrize(
    "settings",
    [
        {"alpha": 7.0},
        {"alpha": 0, "l1_ratio": 0.5},
        {"alpha": 3, "l1_ratio": 0.5},
        {"alpha": 3, "l1_ratio": 1, "solver": "newton-cd"},
        {"alpha": 3, "solver": "newton-cd-gram"},
        {"alpha": 30, "solver": "liblinear"},
        {"C": 0.1},
        {"C": 0.1, "solver": "liblinear", "dual": False, "intercept_scaling": 3},
    ],
    ids=str,
)
def test_logistic_penalties_solvers_and_deprecations(settings):
    rows, labels = datasets.make_classification(300, 6, n_redundant=0, flip_y=0.2, random_state=0)
    fits, deprecations = [], []
    for kind in [sortal.LogisticRegression, PEERS["LogisticRegression"]]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            fits.append(kind(**TIGHT, **settings).fit(rows + 1, labels))
        deprecations.append({str(item.message).split("'")[1] for item in caught if item.category is FutureWarning})
    ours, theirs = fits
    np.testing.assert_allclose([*ours.coef_[0], *ours.intercept_], [*theirs.coef_[0], *theirs.intercept_], atol=1e-4)
    assert ours.solver_ == theirs.solver_ and deprecations[0] == deprecations[1]


@from_1_10
def test_logistic_takes_alpha_or_c():
    with pytest.raises(ValueError, match="not both"):
        sortal.LogisticRegression(alpha=2, C=2).fit(X, Y)


def test_callbacks_are_refused_but_a_pipeline_keeps_its_own():
    pytest.importorskip("rich")
    with pytest.raises(AttributeError, match="cannot honour callbacks"):
        sortal.LogisticRegression().set_callbacks(ProgressBar())
    pipeline = make_pipeline(StandardScaler(), sortal.LogisticRegression()).set_callbacks(ProgressBar())
    with pytest.warns(UserWarning, match="not support callbacks"):
        assert pipeline.fit(X, Y).score(X, Y) > 0.9


def test_weights_are_routed_to_logistic_regression():
    weights = np.arange(150) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(sortal.LogisticRegression().set_fit_request(sample_weight=True))
        pipeline.fit(X, Y, sample_weight=weights)
    np.testing.assert_array_equal(pipeline[0].coef_, sortal.LogisticRegression().fit(X, Y, weights).coef_)


@from_1_10
@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize("wanted", [[0], ["kind"], np.array([True, False]), "from_dtype"], ids=str)
def test_trees_refuse_categories(name, wanted):
    frame = pd.DataFrame({"kind": pd.Categorical(["a", "b", "c"] * 50), "size": X[:, 0]})
    with pytest.raises(ValueError, match=f"sortal.{name} cannot honour categorical_features"):
        getattr(sortal, name)(categorical_features=wanted).fit(frame, Y == 0)


@from_1_10
def test_nodes_are_marked_as_leaves_or_splits():
    ours, theirs = (kind(max_depth=2).fit(X, Y) for kind in [sortal.DecisionTreeClassifier, PEERS[TREES[0]]])
    np.testing.assert_array_equal(ours.tree_.split_kind, theirs.tree_.split_kind)
    assert ours.is_categorical_ is None
    np.testing.assert_allclose(
        ours.cost_complexity_pruning_path(X, Y).ccp_alphas, theirs.cost_complexity_pruning_path(X, Y).ccp_alphas
    )


def test_a_forest_bins_once_and_keeps_no_bins(monkeypatch):
    growers, grower = [], sortal._native.Grower
    monkeypatch.setattr(sortal._native, "Grower", lambda *given: growers.append(grower(*given)) or growers[-1])
    forest = sortal.RandomForestClassifier(5).fit(X, Y)
    assert len(growers) == 1
    for tree in [forest.estimator_, *forest.estimators_]:
        assert type(tree) is sortal.DecisionTreeClassifier and not hasattr(tree, "_columns")


def test_validation_rows_make_boosting_stop_early():
    fit = sortal.HistGradientBoostingClassifier().fit(X[::2], Y[::2], X_val=X[1::2], y_val=Y[1::2])
    assert fit.do_early_stopping_ and fit.n_iter_ < 100
    with pytest.raises(ValueError, match="X_val was not provided"):
        fit.fit(X, Y, y_val=Y)


@from_1_10
def test_validation_rows_reach_boosting_without_a_request():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(sortal.HistGradientBoostingClassifier())
        pipeline.fit(X[::2], Y[::2], X_val=X[1::2], y_val=Y[1::2])
    assert pipeline[0].do_early_stopping_


@pytest.mark.parametrize("labels", [Y == 1, np.array(["c", "a", "b"])[Y], np.c_[Y == 0, X[:, 1] > 3]], ids="123")
@pytest.mark.parametrize(
    "settings",
    [
        {"early_stopping": True, "validation_fraction": 0.3},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.01, "momentum": 0},
        {"solver": "sgd", "learning_rate": "invscaling", "momentum": 0},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("error:X does not have valid feature names")
def test_mlp_keeps_the_same_schedule(labels, settings):
    frame = pd.DataFrame(StandardScaler().fit_transform(X), columns=list("abcd"))
    settings = settings | {"n_iter_no_change": 3, "learning_rate_init": 0.02, "random_state": 0}
    ours, theirs = (kind(10, **settings).fit(frame, labels) for kind in [sortal.MLPClassifier, PEERS["MLPClassifier"]])
    assert ours.n_iter_ == theirs.n_iter_ and ours.validation_scores_ == theirs.validation_scores_
    np.testing.assert_allclose(ours.predict_proba(frame), theirs.predict_proba(frame), atol=2e-3)


@pytest.mark.parametrize(
    ("weights", "message"),
    [(-np.ones(150), "Negative"), (np.ones(9), "shape"), (np.ones((150, 1)), "1D"), (0, "non-zero"), (np.nan, "NaN")],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        sortal.GaussianNB().fit(X, Y, weights)


def test_a_covariance_has_one_source():
    with pytest.raises(ValueError, match="Only one of the two"):
        sortal.LinearDiscriminantAnalysis("eigen", "auto", covariance_estimator=OAS()).fit(X, Y)


@pytest.mark.filterwarnings("ignore::sortal.Notice")
@pytest.mark.parametrize("container", ["list", "pandas", "polars", "pyarrow"])
def test_folds_are_taken_from_any_container(container):
    rows = pd.DataFrame(X, columns=list("abcd"), index=np.arange(150)[::-1])
    if container == "list":
        rows = X.tolist()
    elif container != "pandas":
        library = pytest.importorskip(container)
        rows = (library.DataFrame if container == "polars" else library.table)(rows.to_dict("list"))
    fit = sortal.DecisionClassifier(sortal.GaussianNB()).fit
    np.testing.assert_allclose(fit(rows, Y).predict_proba(rows), fit(X, Y).predict_proba(X))
