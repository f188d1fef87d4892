import io
import json
import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from benchmark.harness import ROOT, SORTAL, serving

PENGUINS = ROOT / "examples/penguins.csv"
CLOTHES = ROOT / "examples/clothes"


class Command:
    """The release build, run in the test's own folder."""

    def __call__(self, *arguments, status=0, stdin=None, env=None, **options):
        done = subprocess.run(
            [SORTAL, *map(str, arguments)], input=stdin, capture_output=True, env=os.environ | (env or {}), **options
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode in np.atleast_1d(status), done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def predict(self, *arguments, model="model.sortal", **options):
        text = self("predict", model, *arguments, **options).stdout
        return pd.read_csv(io.StringIO(text), dtype={"id": str, "label": str}, keep_default_na=False, na_values=[""])

    def fails(self, *arguments, **options):
        done = self(*arguments, status=2, **options)
        assert done.stdout == "" and "panicked" not in done.stderr
        return done.stderr


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SORTAL_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def sortal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command()


@pytest.fixture
def public_data():
    folder = os.environ.get("SORTAL_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SORTAL_DATA does not name the folder of public data sets")
    return Path(folder)


def probabilities(predictions):
    return predictions.filter(regex="^p_").to_numpy()


def value(result, metric):
    return result["metrics"][metric]["value"]


def notice(result, kind):
    """The messages of one kind, or an empty string."""
    return " ".join(item["message"] for item in result["notices"] if item["kind"] == kind)


def blobs(rows, shares=(0.5, 0.5), columns=4, gap=1.5, seed=0):
    """Gaussian classes c0, c1, ... with unit variance; class k is moved by `gap` along column k."""
    random = np.random.default_rng(seed)
    labels = random.choice(len(shares), size=rows, p=shares)
    x = random.normal(size=(rows, columns)) + gap * np.eye(len(shares), columns)[labels]
    return pd.DataFrame(x, columns=[f"x{at}" for at in range(columns)]).assign(y=[f"c{label}" for label in labels])


def save(table, name="train.csv"):
    table.to_csv(name, index=False)
    return name


def stripes(vertical, random, side=16):
    """A noisy grey picture of one bar."""
    pixels = random.normal(60, 25, size=(side, side))
    pixels[:, side // 2 + random.integers(-2, 2)] += 150
    return np.clip(pixels if vertical else pixels.T, 0, 255).astype(np.uint8)


def picture_folder(folder, per_class=20, seed=0, names=("across", "upright")):
    random = np.random.default_rng(seed)
    for vertical, name in enumerate(names):
        Path(folder, name).mkdir(parents=True)
        for at in range(per_class):
            Image.fromarray(stripes(vertical, random)).save(Path(folder, name, f"{at:02}.png"))
    return Path(folder)


HOSTILE = "</script><b>$x$&amp;'\""


@pytest.fixture
def start(sortal):
    """Starts `serve` or `playground` on a free port of loopback."""
    with ExitStack() as servers:
        yield lambda *arguments: servers.enter_context(serving(*arguments))


@pytest.fixture(scope="module")
def browser():
    installed = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed)


@pytest.fixture
def show(browser):
    """Opens a file or a server's page on a phone. It must fit, and cause no error and no outside request."""
    page, problems, own = browser.new_page(viewport={"width": 390, "height": 800}), [], ["file:", "data:"]
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url.startswith(tuple(own)) or problems.append(request.url))
    page.set_default_timeout(60_000)
    page.problems = problems

    def open_page(place):
        own.append(place if place.startswith("http") else Path(place).resolve().as_uri())
        page.goto(own[-1])
        page.wait_for_function("() => !document.querySelector('.chart:not(:has(.main-svg)), [aria-busy=true]')")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        return page

    yield open_page
    page.close()
    assert problems == []
