"""`sortal.train` and its kin give what the command gives."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sortal as package
from conftest import CLOTHES, PENGUINS, blobs, picture_folder, probabilities, save
from PIL import Image

QUICK = {"model": "logistic", "set": {"C": 1}}
ARGUMENTS = ["--model", "logistic", "--set", "C=1"]
TABLE = pd.read_csv(PENGUINS)
pytestmark = pytest.mark.filterwarnings("ignore::sortal.Notice")


def assert_same(ours, theirs):
    assert list(ours.columns) == list(theirs.columns) and list(ours.label) == list(theirs.label)
    np.testing.assert_allclose(probabilities(ours), probabilities(theirs), rtol=1e-6)


TABLES = {
    "path": lambda: PENGUINS,
    "pandas": lambda: TABLE,
    "pandas with nullable types": lambda: TABLE.convert_dtypes(),
    "pandas on Arrow": lambda: TABLE.convert_dtypes(dtype_backend="pyarrow"),
    "pandas of objects": lambda: TABLE.astype(object).set_axis(range(900, 556, -1)),
    "pandas with categories": lambda: TABLE.astype({"island": "category", "sex": "category", "species": "category"}),
    "Polars": lambda: pl.from_pandas(TABLE).with_columns(pl.col("island").cast(pl.Categorical)),
    "Arrow": lambda: pa.Table.from_pandas(TABLE),
    "records": lambda: TABLE.to_dict("records"),
}


@pytest.mark.parametrize("form", TABLES)
def test_tables_and_model_files_pass_both_ways(sortal, form):
    data, printed = TABLES[form](), sortal.json("train", PENGUINS, "--target", "species", *ARGUMENTS, "--coverage", 0.9)
    model = package.train(data, target="species", coverage=0.9, **QUICK)
    assert model.evaluation["metrics"] == printed["metrics"] and model.classes == printed["classes"]
    model.save("python.sortal")
    expected = sortal.predict(PENGUINS)
    assert_same(sortal.predict(PENGUINS, model="python.sortal"), expected)
    assert_same(package.load("model.sortal").predict(data), expected)
    assert model.evaluate(data)["metrics"] == sortal.json("evaluate", "model.sortal", PENGUINS)["metrics"]


def test_dates_lists_and_the_index_of_a_frame(sortal):
    table = blobs(120, columns=3).round(2).set_axis(["v.1", "v.2", "x", "y"], axis=1)
    table["y"] += np.where(table.x > 0, "|high", "")
    table["when"] = pd.date_range("2024-01-01", periods=120, freq="37h", tz="Europe/Paris")
    sortal("train", save(table), "--target", "y", "--label-separator", "|", *ARGUMENTS)
    nested = table.drop(columns=["v.1", "v.2"]).assign(
        v=list(table[["v.1", "v.2"]].to_numpy()), y=table.y.str.split("|")
    )
    nested = nested[["v", "x", "y", "when"]].set_axis(range(500, 620))
    model = package.train(nested, target="y", **QUICK)
    assert_same(model.predict(nested), sortal.predict("train.csv"))
    assert list(model.predict(nested).index) == list(nested.index)
    assert package.load("model.sortal").evaluate(nested).micro_f1.value > 0.7


@pytest.mark.parametrize(
    "layout",
    [np.asarray, np.asfortranarray, lambda x: np.repeat(x, 2, 1)[:, ::2], lambda x: x.astype(">f4"), np.ndarray.tolist]
    + [scipy.sparse.csr_array, scipy.sparse.coo_matrix, lambda x: x.astype(np.int8), lambda x: x.astype(object)],
)
def test_matrices_of_any_layout(sortal, layout):
    table = blobs(100).round()
    x = table.drop(columns="y").to_numpy()
    np.save("x.npy", x)
    np.save("y.npy", table.y.to_numpy(str))
    sortal("train", "x.npy", "--labels", "y.npy", *ARGUMENTS)
    model = package.train(layout(x), table.y, **QUICK)
    assert_same(model.predict(x), sortal.predict("x.npy"))
    assert_same(package.load("model.sortal").predict(layout(x)), sortal.predict("x.npy"))
    with pytest.raises(ValueError, match="3 columns|no column"):
        model.predict(layout(x[:, :3]))


def test_a_wide_sparse_matrix_with_weights_and_groups():
    x = scipy.sparse.random(400, 100_000, density=1e-4, format="lil", rng=0)
    y = np.arange(400) // 200
    x[y == 1, 7] = 1
    model = package.train(x, y, weight=np.full(400, 2), group=np.arange(400) % 10, test_size=0.2, **QUICK)
    assert model.evaluation.accuracy.value == 1 and model.inspect()["columns"][0]["kind"] == "sparse"
    assert model.evaluation["rows"]["test"] == 80 and list(model.predict(x[199:201]).label) == [0, 1]


def test_lists_of_texts(sortal):
    texts, labels = [f"{words} on day {at}" for at in range(20) for words in ["heavy rain", "sun"]], ["wet", "dry"] * 20
    sortal("train", save(pd.DataFrame({"message": texts, "y": labels})), "--target", "y", *ARGUMENTS)
    assert_same(package.train(texts, labels, **QUICK).predict(pd.Series(texts)), sortal.predict("train.csv"))
    assert_same(package.load("model.sortal").predict(np.array(texts)), sortal.predict("train.csv"))


def test_pictures_in_every_form(sortal):
    paths = sorted(picture_folder("data").rglob("*.png"))
    sortal("train", "data", "--features", "pixels", *ARGUMENTS)
    opened, labels = [Image.open(path) for path in paths], [path.parent.name for path in paths]
    arrays = [np.asarray(Image.open(path)) for path in paths]
    loaded = [Image.fromarray(array).convert("CMYK") for array in arrays]
    for pictures in [paths, list(map(str, paths)), opened, loaded, arrays, np.stack(arrays)]:
        assert_same(
            package.train(pictures, labels, features="pixels", **QUICK).predict(pictures), sortal.predict("data")
        )
        np.testing.assert_allclose(package.embed(pictures, features="pixels"), np.reshape(arrays, (40, -1)) / 255, 1e-6)
    model = package.train("data", features="pixels", **QUICK)
    with pytest.warns(package.Notice, match="picture 2: this is not a JPEG"):
        assert list(model.predict([opened[0], b"damaged"]).status == "unreadable") == [False, True]


def test_a_loaded_picture_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    picture = Image.fromarray(np.arange(96, dtype=np.uint8).reshape(8, 12))
    picture.info["exif"] = exif.tobytes()
    np.testing.assert_allclose(package.embed(picture, features="pixels")[0] * 255, np.rot90(picture, -1).ravel(), 1e-6)


def test_policy_shift_and_audit(sortal):
    table, new = blobs(1500), blobs(600, (0.9, 0.1), seed=1)
    sortal("train", save(table), "--target", "y", *ARGUMENTS)
    model = package.load("model.sortal")
    costs = pd.DataFrame([[0, 1], [5, 0]], ["c0", "c1"], ["c0", "c1"])
    costs.to_csv("costs.csv")
    change = sortal.json("policy", "model.sortal", "--costs", "costs.csv", "--max-error", 0.1, "-o", "costly.sortal")
    for given in [costs, "costs.csv", costs.to_numpy(), {("c0", "c1"): 1, ("c1", "c0"): 5}]:
        costly = model.with_policy(costs=given, max_error=0.1)
        assert_same(costly.predict(new), sortal.predict(save(new, "new.csv"), model="costly.sortal"))
        assert costly.policy_change["after"] == change["after"] and costly.evaluation is None
    shift, printed = model.shift(new), sortal.json("shift", "model.sortal", "new.csv", status=1)
    assert shift.shifted and shift.label["priors"] == printed["label"]["priors"] and shift.concept == printed["concept"]
    assert model.shift(new.drop(columns="y")).concept is None
    scores = model.predict(new).filter(like="p_").round(6).assign(y=new.y)
    audit = package.audit(scores, target="y")
    assert audit.to_dict()["recalibrated"] == sortal.json("audit", save(scores), "--target", "y")["recalibrated"]
    assert len(audit.predictions) == 600 and audit.recalibrated["log_loss"].value < audit.log_loss.value


def test_results_show_as_text_and_as_harmless_html(sortal):
    table = blobs(200).replace({"c0": "<script>x</script>\x1b[2J"})
    model = package.train(table, target="y", **QUICK)
    for shown in [model, model.evaluation, model.shift(table)]:
        assert "<script>" not in shown._repr_html_() and "<table" in shown._repr_html_() and "\x1b" not in repr(shown)
    assert "&lt;script&gt;" in model._repr_html_() and "Guessing" in repr(model)
    assert model.evaluation.confusion.to_numpy().sum() == model.evaluation.per_class.support.sum() == 40
    model.report("report.html")
    assert Path("report.html").read_text() == model.report() and json.dumps(model.evaluation.to_dict())
    again = pickle.loads(pickle.dumps(model))
    assert_same(again.predict(table), model.predict(table))
    assert pickle.loads(pickle.dumps(model.evaluation)).accuracy == again.evaluation.accuracy


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: package.train("nowhere"), FileNotFoundError, "nowhere"),
        (lambda: package.load(PENGUINS), ValueError, "not a Sortal model"),
        (lambda: package.train(TABLE), ValueError, 'with `target`; the columns are "species"'),
        (lambda: package.train(TABLE, "species"), TypeError, "pass target='species'"),
        (lambda: package.train(TABLE, [1, 2]), ValueError, "2 labels for 344 rows"),
        (lambda: package.train(TABLE[:0], target="species"), ValueError, "no rows"),
        (lambda: package.train(TABLE, target="species", test_sise=0), TypeError, "did you mean 'test_size'"),
        (lambda: package.train(TABLE, target="species", test_size=2), ValueError, "`test_size` 2 is not a share"),
        (lambda: package.train(TABLE, target="sex", costs={("male", "female"): 1}), ValueError, "no cost for deciding"),
        (lambda: package.train(np.empty((0, 3)), []), ValueError, "empty"),
        (lambda: package.train(5, [1]), TypeError, "cannot read a int"),
    ],
)
def test_errors_are_ordinary_exceptions(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_notices_are_warnings_at_the_callers_line():
    with pytest.warns(package.Notice, match="row number") as caught:
        package.train(blobs(100).reset_index(), target="y", **QUICK)
    assert (caught[0].message.kind, caught[0].filename) == ("identifier", __file__)


def test_explain_and_shift_have_their_pages(sortal):
    model = package.train(PENGUINS, target="species", **QUICK)
    model.save("model.sortal")
    explained = model.explain(TABLE, limit=7, training=PENGUINS)
    assert list(explained) == sortal.json("explain", "model.sortal", PENGUINS, "--limit", 7)
    sums = explained.contributions.groupby("id").contribution.sum()
    np.testing.assert_allclose(sums, [row["reasons"][0]["score"] - row["reasons"][0]["base"] for row in explained])
    assert "Starting point" in repr(explained) and "<i>island</i>" in explained.report()
    pickle.loads(pickle.dumps(model.shift(TABLE[TABLE.island == "Dream"]))).report("shift.html")
    assert "The data has moved" in Path("shift.html").read_text()
    assert package.train(TABLE, target="species", no_examples=True, **QUICK).explain(TABLE[:1])[0]["nearest"] == []


def test_a_network_is_trained_and_stressed_as_by_the_command(sortal):
    settings = {"model": "cnn", "set": {"channels": (4, 8)}, "epochs": 2, "augment": ["shift"], "adversarial": 0.02}
    model = package.train(CLOTHES, **settings, checkpoint=Path("state"), device="cpu")
    options = ["--model", "cnn", "--set", "channels=4,8", "--epochs", 2, "--augment", "shift", "--adversarial", 0.02]
    assert model.evaluation["robustness"] == sortal.json("train", CLOTHES, *options)["robustness"]
    stress = model.stress(CLOTHES, only=["blur", "fgsm"], epsilon=0.05, norm="l2")
    expected = sortal.json("stress", "model.sortal", CLOTHES, "--only", "blur,fgsm", "--epsilon", 0.05, "--norm", "l2")
    assert dict(stress) == expected and list(stress.tests.name) == ["blur"] * 3 + ["fgsm"]
    assert "What the changes look like" in stress.report()
