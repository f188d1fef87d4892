"""An option means the same to the command and to Python, and the model remembers it."""

import json
import re
from pathlib import Path

import pytest
import sortal as package
from conftest import CLOTHES, PENGUINS, blobs, save
from sortal import _options

from benchmark.harness import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::sortal.Notice")

FILES = {"output", "report", "json", "help", "raw", "labels", "test", "test_labels", "training", "training_labels"}


@pytest.mark.parametrize(
    ("command", "keywords"),
    [
        ("train", _options.Training),
        ("predict", _options.Predicting),
        ("evaluate", _options.Scoring),
        ("explain", _options.Explaining),
        ("shift", _options.Labelled),
        ("stress", _options.Stressing),
        ("audit", _options.Auditing),
        ("embed", _options.Embedding),
    ],
)
def test_each_function_takes_its_commands_options(sortal, command, keywords):
    options = re.findall(r"^ +(?:-\w, )?--([a-z-]+)", sortal(command, "--help").stdout, re.MULTILINE)
    assert {option.replace("-", "_") for option in options} - FILES == set(keywords.__annotations__)


def test_both_give_the_same_file(sortal):
    arguments = ["--features", "hog, pixels", "--model", "lda", "--pca", 8, "--augment", "Flip", "--seed", 3]
    sortal("train", CLOTHES, *arguments)
    package.train(CLOTHES, features="hog, pixels", model="lda", pca=8, augment=["flip"], seed=3).save("python.sortal")
    assert Path("python.sortal").read_bytes() == Path("model.sortal").read_bytes()


@pytest.mark.parametrize("options", [{"model": "knn", "loss": "focal"}, {"pca": 2, "lda": 1}, {"test_size": 1}])
def test_both_refuse_the_same_and_each_spells_options_its_own_way(sortal, options):
    arguments = [item for name, value in options.items() for item in ["--" + name.replace("_", "-"), value]]
    message = sortal.fails("train", PENGUINS, "--target", "species", *arguments)
    with pytest.raises(ValueError) as raised:
        package.train(PENGUINS, target="species", **options)
    in_python = re.findall(r"`(\w+)`", str(raised.value))
    assert in_python and in_python == [name.replace("-", "_") for name in re.findall(r"--([a-z-]+)", message)]


def test_the_users_text_is_never_taken_for_an_option(sortal):
    with pytest.raises(ValueError, match=r"^my --test-size rows\.csv: .*`target`"):
        package.train(save(blobs(40), "my --test-size rows.csv"))


def test_the_model_keeps_its_options_and_no_path(sortal):
    costs = ROOT / "examples/penguin-costs.csv"
    given = {"target": "sex", "ignore": ["island"], "set": {"C": 2}, "seed": 4, "max_error": 0.3}
    package.train(ROOT / "examples/penguins-sexed.csv", costs=costs, **given).save("model.sortal")
    stored = sortal.json("inspect", "model.sortal")["model"]["options"]
    assert {name: stored[name] for name in given} == given and stored["costs"]["values"]
    assert str(ROOT) not in json.dumps(stored) and str(ROOT).encode() not in Path("model.sortal").read_bytes()
