"""The default choice of model and features."""

import numpy as np
import pandas as pd
import pytest
from conftest import blobs, notice, picture_folder, save, value


def members(result):
    return [member["name"] for member in result["model"]["members"]]


def test_a_linear_problem_gets_one_simple_model(sortal):
    result = sortal.json("train", save(blobs(600)), "--target", "y")
    assert members(result) == ["logistic"]
    assert {row["model"] for row in result["model"]["leaderboard"]} >= {"logistic", "svm", "forest", "boosting"}
    assert "chosen" in sortal("inspect", "model.sortal").stdout


def test_a_blend_beats_its_members_where_they_know_different_things(sortal):
    def rows(count, seed):
        random = np.random.default_rng(seed)
        x = random.normal(size=(count, 10))
        log_odds = 2 * x[:, 2:].sum(axis=1) / 2 + 3 * np.sign(x[:, 0] - 0.3) * np.sign(x[:, 1] - 0.5)
        return pd.DataFrame(x).add_prefix("x").assign(y=log_odds + random.logistic(size=count) > 0)

    arguments = ["train", save(rows(3000, 0)), "--test", save(rows(6000, 1), "test.csv"), "--target", "y"]
    blend = sortal.json(*arguments)
    assert len(members(blend)) > 1 and sum(row["share"] for row in blend["model"]["leaderboard"]) == pytest.approx(1)
    assert sortal.json("evaluate", "model.sortal", "test.csv")["metrics"]["log_loss"] == blend["metrics"]["log_loss"]
    assert all(
        value(blend, "log_loss") < value(sortal.json(*arguments, "--model", name), "log_loss")
        for name in members(blend)
    )


def test_no_time_at_all_still_gives_a_sound_model(sortal):
    result = sortal.json("train", save(blobs(5000)), "--target", "y", "--time-limit", 0.001)
    assert notice(result, "time-limit") and value(result, "accuracy") > 0.8


def test_what_cannot_fit_is_skipped_with_a_notice(sortal):
    table = blobs(1100, [1 / 110] * 110, columns=110, gap=6)
    assert "svm" in notice(sortal.json("train", save(table), "--target", "y", "--time-limit", 2), "skipped-models")


def test_designed_features_win_on_bars(sortal):
    result = sortal.json("train", picture_folder("bars", per_class=30))
    assert result["model"]["features"] == ["hog", "pixels"] and value(result, "accuracy") == 1


def test_target_encoding_learns_many_categories_and_leaks_no_label(sortal):
    random = np.random.default_rng(0)
    code, noise = random.integers(600, size=(2, 6000))
    odds = random.normal(scale=3, size=600)[code]
    table = pd.DataFrame({"code": code, "noise": noise * 7 + code % 5, "y": odds + random.logistic(size=6000) > 0})
    arguments = ["train", save(table), "--target", "y", "--categories", "code,noise", "--model", "boosting"]
    plain, encoded = sortal.json(*arguments), sortal.json(*arguments, "--features", "target-encoding")
    # A tree tells only 254 categories apart by itself.
    assert value(encoded, "log_loss") < 0.9 * value(plain, "log_loss")
    reliance = dict(encoded["model"]["insight"]["reliance"])
    assert reliance["noise"] < reliance["code"] / 5


def test_effort_bounds_the_search_and_repeats(sortal):
    arguments = ["train", save(blobs(3000, [1 / 40] * 40, columns=40, gap=3)), "--target", "y", "--effort", "quick"]
    first, second = sortal.json(*arguments), sortal.json(*arguments, "--threads", 1)
    assert first["model"]["leaderboard"] == second["model"]["leaderboard"]
    assert not any(it["kind"] == "time-limit" for it in first["notices"])
    arguments = ["train", save(blobs(300, columns=2000)), "--target", "y", "--test-size", 0.2, "--effort"]
    quick, normal = (sortal.json(*arguments, effort) for effort in ["quick", "normal"])
    trials = [sum(len(row["tried"]) for row in it["model"]["leaderboard"]) for it in [quick, normal]]
    assert trials[0] < trials[1]


def test_a_search_that_its_effort_ends_early_says_so(sortal):
    random = np.random.default_rng(0)
    y = random.permutation(6000) % 600
    table = pd.DataFrame(random.normal(size=(600, 20))[y] + random.normal(scale=0.7, size=(6000, 20)))
    table = table.add_prefix("x").assign(y=[f"c{label}" for label in y])
    result = sortal.json("train", save(table), "--target", "y", "--effort", "quick")
    assert any("Stopped tuning logistic" in it["message"] for it in result["notices"])


def test_many_categories_are_target_encoded_without_being_asked(sortal):
    random = np.random.default_rng(0)
    code, x = random.integers(600, size=6000), random.normal(size=6000)
    odds = random.normal(scale=3, size=600)[code] * (x > 0)
    table = pd.DataFrame({"code": code, "x": x, "y": odds + random.logistic(size=6000) > 0})
    arguments = ["train", save(table), "--target", "y", "--categories", "code", "--split", "random"]
    auto, plain = sortal.json(*arguments), sortal.json(*arguments, "--model", "boosting")
    shares = {row["model"]: row["share"] for row in auto["model"]["leaderboard"]}
    assert shares["random-boosting"] + shares["embedded-mlp"] > 0.2
    assert value(auto, "log_loss") < 0.97 * value(plain, "log_loss")
    sortal(*arguments)
    assert "share of each class" in sortal("inspect", "model.sortal").stdout


def test_auto_follows_smooth_curves_in_each_column(sortal):
    random = np.random.default_rng(0)
    x = random.uniform(-3, 3, size=(4400, 6))
    chance = 1 / (1 + np.exp(-1.2 * np.sin(2 * x).sum(axis=1)))
    table = pd.DataFrame(x).add_prefix("x").assign(y=np.where(random.random(len(x)) < chance, "yes", "no"))
    result = sortal.json("train", save(table[:1400]), "--test", save(table[1400:], "test.csv"), "--target", "y")
    assert result["model"]["leaderboard"][0]["model"] == "additive-logistic"
    least = -np.log(np.where(table.y == "yes", chance, 1 - chance))[1400:].mean()
    assert value(result, "log_loss") < least + 0.035
