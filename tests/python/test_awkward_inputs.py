"""Inputs that could silently be read another way."""

import numpy as np
import pandas as pd
import pytest
import sortal as package
from conftest import blobs, probabilities, save
from sklearn import datasets, discriminant_analysis
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

pytestmark = pytest.mark.filterwarnings("ignore::sortal.Notice", "ignore:X .* feature names")
QUICK = {"model": "logistic", "set": {"C": 1}}
TABLE = blobs(150, (0.4, 0.3, 0.3), gap=3)
FRAME, X, Y = TABLE.drop(columns="y"), TABLE.drop(columns="y").to_numpy(), TABLE.y


@pytest.mark.parametrize("kind", [float, np.int32])
def test_a_list_of_pictures_is_scaled_as_their_array(kind):
    digits = datasets.load_digits()
    pictures, labels = digits.images[:200].astype(kind) / (16 if kind is float else 1), digits.target[:200]
    pictures = pictures.astype(kind)
    whole, listed = (package.train(data, labels, features="pixels", **QUICK) for data in [pictures, list(pictures)])
    np.testing.assert_array_equal(probabilities(listed.predict(list(pictures))), probabilities(whole.predict(pictures)))
    assert (
        package.AutoClassifier("lda", features="pixels").fit(list(pictures), labels).score(list(pictures), labels) > 0.9
    )
    with pytest.raises(ValueError, match="one shape"):
        whole.predict([pictures[0], pictures[1][:4]])


def test_columns_without_names_go_by_position():
    model = package.train(X, Y, **QUICK)
    np.testing.assert_array_equal(probabilities(model.predict(pd.DataFrame(X))), probabilities(model.predict(X)))
    with pytest.raises(ValueError, match="5 columns"):
        model.predict(pd.DataFrame(np.c_[X, X[:, 0]]))
    forms = [X, pd.DataFrame(X), FRAME, X.astype(object)]
    expected = package.AutoClassifier("lda").fit(X, Y).predict_proba(X)
    for trained_on in forms:
        auto = package.AutoClassifier("lda").fit(trained_on, Y)
        for given in forms:
            np.testing.assert_allclose(auto.predict_proba(given), expected, atol=1e-6)
    mixed = FRAME.assign(kind=Y).to_numpy()
    assert package.AutoClassifier("logistic").fit(mixed, Y).score(mixed, Y) == 1


def test_labels_that_could_be_meant_two_ways_are_refused():
    with pytest.raises(ValueError, match="another order"):
        package.train(FRAME, Y[::-1], **QUICK)
    with pytest.raises(ValueError, match="only 0 and 1"):
        package.train(X, pd.DataFrame({"id": range(150), "label": Y}), **QUICK)


def test_other_shapes_of_tables_and_names():
    expected = package.train(TABLE, target="y", **QUICK).evaluation.log_loss
    numbered = pd.DataFrame(np.c_[X, np.ones(150)]).assign(y=Y)
    for data, options in [
        (TABLE.to_dict("series"), {}),
        (TABLE.to_records(index=False), {}),
        (numbered, {"weight": 4}),
    ]:
        assert package.train(data, target="y", **QUICK, **options).evaluation.log_loss == pytest.approx(expected)
    with pytest.raises(ValueError, match="^seed: "):
        package.train(TABLE, target="y", seed=-1)


def test_declared_categories_are_not_amounts(sortal):
    codes = np.arange(400) % 20
    table = pd.DataFrame({"code": pd.Categorical(codes), "y": codes % 2})
    model = package.train(table, target="y", **QUICK)
    result = sortal.json("train", save(table), "--target", "y", "--model", "logistic", "--categories", "code")
    assert model.evaluation.accuracy.value == result["metrics"]["accuracy"]["value"] == 1
    assert list(model.predict("train.csv").label) == list(table.y)


def test_extreme_columns_in_estimators():
    moments, is_late = 1.7e9 + np.arange(200.0)[:, None] * 0.3, np.arange(200) > 100
    assert package.HistGradientBoostingClassifier().fit(moments, is_late).score(moments, is_late) == 1
    with pytest.raises(ValueError, match="number its categories"):
        package.CategoricalNB().fit([[0], [1], [1_700_000_000]], [0, 1, 1])


def test_quadratic_scores_are_scikit_learns():
    ours, theirs = (module.QuadraticDiscriminantAnalysis().fit(X, Y) for module in [package, discriminant_analysis])
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


def test_margins_of_pairs_are_not_taken_for_classes():
    def decisions(shape):
        inner = make_pipeline(StandardScaler(), SVC(decision_function_shape=shape))
        return package.DecisionClassifier(inner).fit(FRAME, Y).decisions(FRAME[5:9])

    pd.testing.assert_frame_equal(decisions("ovo"), decisions("ovr"))
    assert list(decisions("ovr").index) == [5, 6, 7, 8]
    with pytest.raises(ValueError, match="needs rows of each"):
        package.DecisionClassifier(FrozenEstimator(SVC().fit(X, Y))).fit(X[Y != "c2"], Y[Y != "c2"])
