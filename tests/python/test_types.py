"""Python's own types go in, and come back."""

import json
import pickle
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sortal as package
import torch
from conftest import blobs, probabilities, save, stripes
from PIL import Image
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GroupKFold, cross_val_score

pytestmark = pytest.mark.filterwarnings("ignore::sortal.Notice")
QUICK = {"model": "logistic", "set": {"C": 1}}
TABLE = blobs(200, gap=4).set_axis([f"row {at}" for at in range(200)])
FRAME, IS_ONE = TABLE.drop(columns="y"), TABLE.y == "c1"
LABELS = {
    "integers": IS_ONE * 7 - 2,
    "booleans": IS_ONE,
    "floats": IS_ONE * 1.0,
    "singles": (IS_ONE * 0.2 + 0.1).astype(np.float32),
    "nullable": IS_ONE.astype("Int8").mask(np.arange(200) == 3),
    "categorical": (IS_ONE * 1).astype("category"),
    "digits": IS_ONE.map({False: "0", True: "1"}),
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_come_back_in_their_type(sortal, kind):
    labels = LABELS[kind]
    table = FRAME.assign(y=labels)
    table.to_parquet("rows.parquet")
    models = [package.train(data, target="Y", **QUICK) for data in (table, pl.from_pandas(table), "rows.parquet")]
    models += [package.train(FRAME, given, **QUICK) for given in (labels, labels.to_frame())]
    models[0].save("model.sortal")
    for model in [*models, package.load("model.sortal"), pickle.loads(pickle.dumps(models[0]))]:
        assert (model.predict(FRAME).label == labels).mean() > 0.98
        assert list(np.array(model.classes, "f" if kind == "singles" else None)) == sorted(labels.dropna().unique())
        assert list(model.evaluation.confusion.index) == list(model.evaluation.per_class.index) == model.classes
    broken = models[0].predict(FRAME[:2].assign(x0=["0", "many"])).label
    assert broken.iloc[0] in list(labels.dropna()) and pd.isna(broken.iloc[1])


@pytest.mark.parametrize("convert", [list, np.asarray, torch.tensor, pl.Series, pa.array])
def test_labels_in_any_container(convert):
    model = package.train(FRAME.to_numpy(), convert((IS_ONE * 1).to_list()), **QUICK)
    assert model.classes == [0, 1] and model.predict(FRAME.to_numpy()).label.dtype == np.int64


def test_declared_categories_stay_categories(sortal):
    codes = np.random.default_rng(0).integers(0, 12, 300)
    table = pd.DataFrame({"shop": codes.astype(str), "y": codes % 2})
    table.astype({"shop": "category"}).to_parquet("words.parquet")
    table.assign(shop=pd.Categorical(codes)).to_parquet("numbers.parquet")
    polars = pl.from_pandas(table)
    enum = pl.Enum(sorted(table.shop.unique()))
    given = [table.assign(shop=pd.Categorical(codes)), "words.parquet", "numbers.parquet"]
    given += [polars.cast({"shop": kind}) for kind in (pl.Categorical, enum)]
    losses = [package.train(data, target="y", split="random", **QUICK).evaluation.log_loss for data in given]
    assert len(set(losses)) == 1 and losses[0] < 0.2
    ranks = package.train(table.assign(shop=pd.Categorical(codes, ordered=True)), target="y", split="random", **QUICK)
    assert ranks.inspect()["columns"][0]["kind"] == "number"


def test_odd_columns_give_one_result_through_every_door(sortal):
    table = pd.DataFrame(
        {
            "inner": [{"size": x, "deep": {"kind": "ab"[at % 2]}} if at % 9 else None for at, x in enumerate(FRAME.x0)],
            "nothing": None,
            "dose": np.float32([0.1, 0.3, 0.7, 0.1] * 50),
            "y": TABLE.y.to_numpy(),
        },
        pd.Index(FRAME.x1, name="reading"),
    )
    table.to_parquet("rows.parquet")
    flat = pd.json_normalize([{"inner": cell or {}} for cell in table.inner])
    save(flat.assign(dose=table.dose.to_numpy(), y=table.y.to_numpy()))
    expected = package.train("train.csv", target="y", categories="dose", **QUICK)
    for data in [table, "rows.parquet", pl.from_pandas(table).with_columns(nothing=None)]:
        model = package.train(data, target="y", categories="dose", **QUICK)
        for one, other in [(model, "train.csv"), (expected, data)]:
            np.testing.assert_allclose(
                probabilities(one.predict(other)), probabilities(expected.predict("train.csv")), atol=1e-6
            )
    assert list(expected.predict(table, id="reading").id.astype(float)) == pytest.approx(list(table.index))


def test_pictures_in_any_form_give_one_result():
    random, labels = np.random.default_rng(0), np.arange(40) % 2
    grey = np.array([stripes(label, random) for label in labels])
    colour, fine = np.stack([grey, grey // 2, 255 - grey], axis=-1), grey.astype(np.float32) * 3 - 100
    first = colour.transpose(0, 3, 1, 2)

    def trained(pictures):
        return probabilities(package.train(pictures, labels, features="pixels", **QUICK).predict(pictures))

    for pictures in [list(first), list(torch.tensor(first)), pd.DataFrame({"image": map(Image.fromarray, colour)})]:
        np.testing.assert_allclose(trained(pictures), trained(colour), atol=1e-6)
    np.testing.assert_allclose(trained([*map(Image.fromarray, fine)]), trained(fine), atol=1e-6)


def test_a_matrix_and_a_libsvm_file_must_count_alike(sortal):
    matrix, labels = sparse.csr_array(FRAME.to_numpy()), IS_ONE.to_numpy() * 1
    dump_svmlight_file(matrix, labels, "zero.svm")
    with pytest.raises(ValueError, match="count from 0"):
        package.train(matrix, labels, **QUICK).predict("zero.svm")
    model = package.train("zero.svm", **QUICK)
    np.testing.assert_allclose(
        probabilities(model.predict(matrix)), probabilities(model.predict("zero.svm")), atol=1e-6
    )


def test_several_files(sortal):
    files = [save(TABLE[:120], "a.csv"), save(TABLE[120:], "b.csv")]
    assert (
        package.train(files, target="y", **QUICK).evaluation.metrics
        == package.train(TABLE, target="y", **QUICK).evaluation.metrics
    )


def test_doubtful_labels_and_importances_are_frames(sortal):
    wrong = [f"row {at}" for at in (50, 90, 130, 170)]
    labels = (IS_ONE ^ TABLE.index.isin(wrong)) * 1
    labels.iloc[:20] = 9
    model = package.train(FRAME.assign(y=labels), target="y", classes=[0, 1], test_size=0, **QUICK)
    for own in [model, pickle.loads(pickle.dumps(model))]:
        doubtful = own.doubtful_labels
        assert sorted(doubtful.index) == sorted(wrong)
        assert (doubtful.label == labels[doubtful.index]).all() and (doubtful.suggested == 1 - doubtful.label).all()
    model.save("model.sortal")
    assert "table, row 51" in package.load("model.sortal").doubtful_labels.index
    assert set(model.importances.index[:2]) == {"x0", "x1"} and model.importances["share"].sum() == pytest.approx(1)


def test_a_metric_is_its_value():
    accuracy = package.train(TABLE, target="y", **QUICK).evaluation.accuracy
    value, low, high = accuracy
    assert accuracy == value and 0.9 < accuracy <= 1 and low < value <= high
    assert (f"{accuracy:.0%}", round(1 - accuracy, 3), np.mean([accuracy] * 2)) == (
        f"{value:.0%}",
        round(1 - value, 3),
        value,
    )
    assert tuple(pickle.loads(pickle.dumps(accuracy))) == (value, low, high)
    assert pd.DataFrame([{"accuracy": accuracy}]).accuracy.dtype == float


def test_one_row_is_a_series_or_a_dict():
    model = package.train(TABLE, target="y", **QUICK)
    pd.testing.assert_frame_equal(model.predict(TABLE.loc["row 7"]), model.predict(TABLE[7:8]))
    for rows in ([TABLE.iloc[0], TABLE.iloc[1]], list(TABLE[:2].itertuples())):
        np.testing.assert_array_equal(probabilities(model.predict(rows)), probabilities(model.predict(TABLE[:2])))
    assert model.explain(TABLE.iloc[7])[0]["label"] == model.predict(TABLE.iloc[7].to_dict()).label.item()
    notes = pd.DataFrame({"note": [f"it was {'bad' if one else 'good'} on day {at}" for at, one in enumerate(IS_ONE)]})
    model = package.train(notes.assign(y=IS_ONE.to_numpy()), target="y", **QUICK)
    assert len(model.predict(notes.iloc[0])) == 1 and len(model.predict(notes.note)) == 200


def test_auto_takes_weights_groups_times_and_columns_to_ignore():
    def fitted(X=FRAME, y=TABLE.y, fit=None, **settings):
        return package.AutoClassifier("logistic", set={"C": 1}, calibration="none", **settings).fit(X, y, **fit or {})

    weights = np.arange(200) % 3
    repeated = fitted(FRAME.loc[FRAME.index.repeat(weights)], TABLE.y.repeat(weights)).predict_proba(FRAME)
    np.testing.assert_allclose(fitted(fit={"sample_weight": weights}).predict_proba(FRAME), repeated, atol=1e-3)

    for auto in [fitted(ignore="x0,x2"), fitted(FRAME.to_numpy(), ignore=[0, 2])]:
        assert list(auto.feature_importances_.round()) == [0, 1, 0, 0] and auto.feature_importances_[0] == 0
    assert list(SelectFromModel(package.AutoClassifier("lda")).fit(FRAME, TABLE.y).get_feature_names_out()) == [
        "x0",
        "x1",
    ]

    days = pd.date_range("2024-01-01", periods=200)
    for auto in [
        fitted(FRAME.assign(day=days), time="day"),
        fitted(fit={"time": days}),
        fitted(FRAME.set_index(days.rename("day")), TABLE.y.to_numpy(), time="day"),
    ]:
        assert auto.model_.inspect()["split"]["kind"] == "temporal"
    groups = np.arange(200) // 5
    assert fitted(fit={"groups": groups}).model_.inspect()["split"]["kind"] == "grouped"
    with config_context(enable_metadata_routing=True):
        auto = package.AutoClassifier("lda").set_fit_request(groups=True)
        assert cross_val_score(auto, FRAME, TABLE.y, cv=GroupKFold(2), params={"groups": groups}).min() > 0.9


def test_a_notebook_shows_progress_unless_asked_to_be_quiet(tmp_path):
    cell = """
        import numpy as np, sortal, sortal._progress, warnings
        warnings.simplefilter("ignore")
        sortal._progress._PATIENCE_SECONDS = 0
        pictures = np.random.default_rng(0).integers(0, 255, (3000, 64, 64, 3), np.uint8)
        sortal.embed(pictures, features="hog,lbp,color", threads=1, quiet=QUIET);
    """
    runner = """
        import json, sys
        from jupyter_client.manager import start_new_kernel
        manager, client = start_new_kernel()
        shown = []
        for quiet in ("False", "True"):
            shown.append([])
            keep = lambda message: shown[-1].append(message["content"].get("text", ""))
            reply = client.execute_interactive(sys.argv[1].replace("QUIET", quiet), output_hook=keep)
            assert reply["content"]["status"] == "ok"
        manager.shutdown_kernel(now=True)
        print(json.dumps(["".join(texts) for texts in shown]))
    """
    command = [sys.executable, "-c", textwrap.dedent(runner), textwrap.dedent(cell)]
    loud, quiet = json.loads(subprocess.run(command, capture_output=True, check=True, cwd=tmp_path).stdout)
    assert "\rReading pictures [" in loud and loud.endswith(" \r") and quiet == ""


def test_an_array_too_large_for_memory_is_an_error(tmp_path):
    np.lib.format.open_memmap(tmp_path / "huge.npy", "w+", np.float32, (2**23, 256))
    code = """
        import resource, sortal
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
        try:
            sortal.embed("huge.npy")
        except MemoryError as error:
            print(error)
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(code)], capture_output=True, text=True, cwd=tmp_path)
    assert "16.0 GiB more memory" in done.stdout


@pytest.mark.parametrize("labels", [pd.cut(FRAME.x0, 2), pd.Timestamp("2024-01-01") + pd.to_timedelta(IS_ONE * 1, "D")])
def test_labels_of_other_types_come_back_from_the_model_in_memory(labels):
    model = package.train(FRAME.assign(y=labels), target="y", **QUICK)
    assert np.mean(model.predict(FRAME).label.to_numpy() == labels.to_numpy()) > 0.9
