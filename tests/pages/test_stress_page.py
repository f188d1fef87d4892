"""The page of a stress test, and the curves of a network's training."""

from conftest import HOSTILE, picture_folder


def test_curves_and_changed_pictures_are_shown(sortal, show):
    folder = picture_folder("pictures", 60, names=(HOSTILE.replace("/", ""), "upright"))
    run = sortal.json("train", folder, "--model", "cnn", "--set", "channels=8", "--epochs", 6)["model"]["network"]
    drawn = show("model.html").evaluate("document.querySelector('#epoch-loss').data.map(trace => trace.y)")
    assert drawn == [[it["training"] for it in run["epochs"]], [it["held_out"]["loss"] for it in run["epochs"]]]

    result = sortal.json("stress", "model.sortal", folder, "--epsilon", 0.3, "--report", "stress.html")
    page = show("stress.html")
    assert page.locator("#tests .chart").count() == page.locator("#examples h3").count() == 9
    assert page.locator("#tests tbody tr").count() == 1 + len(result["tests"])
    assert page.evaluate("document.querySelector('#stress-pgd').data[0].y") == [1, result["tests"][-1]["accuracy"]]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth == 16)")
    assert HOSTILE.replace("/", "") in page.inner_text("#examples")
