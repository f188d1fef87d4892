"""The report, in a real browser."""

import shutil
from pathlib import Path

import pytest
from conftest import CLOTHES, blobs, save, value
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    installed = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed)


@pytest.fixture
def show(browser):
    """Opens a page, which must cause no error and no request."""
    page, problems = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))

    def open_page(path):
        page.goto(Path(path).resolve().as_uri())
        page.wait_for_selector("#precision-recall .scatterlayer .trace")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        return page

    yield open_page
    page.close()
    assert problems == []


def test_it_shows_the_figures_and_the_mistakes(sortal, show):
    result = sortal.json("train", CLOTHES, "--features", "pixels", "--model", "logistic")
    page = show("model.html")
    assert f"{value(result, 'accuracy'):.1%}" in page.inner_text(".verdict")
    assert page.locator(".matrix tbody td").all_inner_texts() == [str(n) for row in result["confusion"] for n in row]
    assert page.locator("#roc .scatterlayer .trace").count() == 7
    assert page.locator("#reliability .scatterlayer .point").count() == len(result["reliability"]["bins"])
    widths = page.eval_on_selector_all("#mistakes img", "images => images.map(image => image.naturalWidth)")
    assert widths == [224] * round(60 * (1 - value(result, "accuracy"))) != []


def test_labels_and_cells_show_as_written(sortal, show):
    hostile = "</script><b>$x$&amp;"
    table = blobs(200, (0.7, 0.3))
    sortal("train", save(table.assign(y=table.y.replace("c1", hostile), note="<img src=x>")), "--target", "y")
    sortal("evaluate", "model.sortal", "train.csv", "--report", "again.html")
    page = show("again.html")
    assert hostile in page.inner_text("#classes") and "<img src=x>" in page.inner_text("#mistakes")
    assert page.locator("#roc .legendtext").first.text_content().startswith(hostile)
