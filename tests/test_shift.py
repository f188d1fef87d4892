"""The three kinds of shift, told apart."""

import shlex
import shutil

import numpy as np
import pytest
from conftest import CLOTHES, blobs, notice, save, value
from PIL import Image, ImageOps

SHARES = (0.6, 0.3, 0.1)


def rows(count, shares=SHARES, seed=1):
    return blobs(count, shares, seed=seed).assign(kind=np.random.default_rng(seed + 999).choice(["red", "blue"], count))


@pytest.fixture
def look(sortal):
    sortal("train", save(rows(5000, seed=0)), "--target", "y", "--model", "logistic")

    def look_at(batch, model="model.sortal"):
        done = sortal.json("shift", model, save(batch, "batch.csv"), status=(0, 1))
        sortal("shift", model, "batch.csv", status=int(done["shifted"]))
        return done

    return look_at


def kinds(found):
    return {kind for kind in ["covariate", "label", "concept"] if found[kind] and found[kind]["detected"]}


@pytest.mark.parametrize("size", [1, 10, 300, 5000])
def test_unshifted_batches_rarely_raise_an_alarm(look, size):
    batches = [rows(size, seed=seed) for seed in range(1, 21)]
    assert sum(look(batch)["shifted"] + look(batch.drop(columns="y"))["shifted"] for batch in batches) <= 4


def test_moved_inputs_are_named(look):
    batch = rows(600)
    found = look(batch.assign(x3=batch.x3 + 0.8, kind="red"))
    assert kinds(found) == {"covariate"} and found["covariate"]["p_value"] < 1e-6
    changes = {change["what"]: change["how"] for change in found["covariate"]["changes"]}
    assert '"red" in 100.0%' in changes["kind"] and "above" in changes["x3"] and not {"x0", "x1", "x2"} & set(changes)


def test_new_class_shares_are_estimated_and_corrected(sortal, look):
    batch = rows(3000, (0.1, 0.3, 0.6))
    found, accuracy = look(batch.drop(columns="y")), look(batch)["accuracy"]["value"]
    assert kinds(found) == kinds(look(batch)) == {"label"} and found["concept"] is None
    assert list(found["label"]["priors"].values()) == pytest.approx([0.1, 0.3, 0.6], abs=0.04)
    assert found["estimated_accuracy"]["low"] < accuracy < found["estimated_accuracy"]["high"]
    sortal(*shlex.split(found["label"]["command"])[1:])
    assert value(sortal.json("evaluate", "adjusted.sortal", "batch.csv"), "accuracy") > accuracy + 0.08
    assert not look(rows(1000, (0.1, 0.3, 0.6), seed=2), "adjusted.sortal")["shifted"]


def test_relabelling_a_subgroup_is_concept_shift(look):
    batch = rows(1000, seed=3)
    batch.loc[batch.x3 > 0.8, "y"] = batch.y.map({"c0": "c1", "c1": "c0", "c2": "c2"})
    assert "concept" in kinds(look(batch)) and not look(batch.drop(columns="y"))["shifted"]


def test_no_estimate_is_given_far_from_the_training_data(look):
    found = look(rows(300).assign(x3=20).drop(columns="y"))
    assert found["estimated_accuracy"] is None and notice(found, "too-far")


def test_pictures(sortal):
    for folder, half in [("old", slice(0, None, 2)), ("new", slice(1, None, 2))]:
        shutil.copytree(
            CLOTHES, folder, ignore=lambda _, names, half=half: [n for n in sorted(names)[half] if "." in n]
        )
    sortal("train", "old", "--features", "pixels", "--model", "logistic")
    assert sortal.json("shift", "model.sortal", "new")["concept"]["detected"] is False
    for path in sorted(CLOTHES.rglob("*.png"))[::15]:
        ImageOps.invert(Image.open(path)).save(f"new/coat/inverted-{path.name}")
    found = sortal.json("shift", "model.sortal", "new/coat", status=1)
    assert found["covariate"]["detected"] and all(
        "inverted" in name for name, _ in found["covariate"]["most_unfamiliar"][:10]
    )


def test_a_new_class_is_a_shift_and_counts_as_mistakes(look):
    batch = rows(1000)
    found = look(batch.assign(y=batch.y.replace("c1", "fraud")))
    assert "label" in kinds(found) and found["label"]["new_class_share"] == pytest.approx((batch.y == "c1").mean())
    assert found["accuracy"]["value"] < 0.7 and found["label"]["command"] is None


def alarms(sortal, make, *options):
    sortal("train", save(make(0)), "--model", "lda", *options)
    return sum(
        sortal.json("shift", "model.sortal", save(make(seed), "batch.csv"), status=(0, 1))["shifted"]
        for seed in range(1, 11)
    )


def test_groups_weights_and_many_labels_raise_no_false_alarms(sortal):
    def grouped(seed):
        people = blobs(50 if seed else 300, seed=seed).assign(person=lambda table: table.index + 1000 * seed)
        visits = people.loc[people.index.repeat(10)]
        return visits.assign(x0=visits.x0 + np.random.default_rng(seed).normal(0, 0.05, len(visits)))

    def weighted(seed):
        return blobs(2000, seed=seed).assign(w=lambda table: np.where(table.y == "c0", 3, 1))

    def tagged(seed):
        table, random = blobs(50 if seed else 2000, seed=seed), np.random.default_rng(seed + 99)
        return table.assign(y=["|".join(map(str, np.flatnonzero(random.random(60) < 0.2))) for _ in table.y])

    assert alarms(sortal, grouped, "--target", "y", "--group", "person") <= 2
    assert alarms(sortal, weighted, "--target", "y", "--weight", "w") <= 2
    assert alarms(sortal, tagged, "--target", "y", "--label-separator", "|") <= 2
