"""The pages of `explain` and `serve`."""

from pathlib import Path

import pandas as pd
from conftest import HOSTILE, blobs, picture_folder, save
from playwright.sync_api import expect


def test_an_explanation_shows_its_words_and_neighbours_as_written(sortal, show):
    rows = blobs(200)
    notes = [f"{'<b>good' if label == 'c1' else 'bad'} day number {at}" for at, label in enumerate(rows.y)]
    rows = rows.assign(note=notes, y=rows.y.replace("c1", HOSTILE))
    sortal("train", save(rows), "--target", "y", "--model", "logistic")
    new = save(rows[rows.y == HOSTILE][:2], "new.csv")
    explained = sortal.json("explain", "model.sortal", new, "--report", "why.html", "--training", "train.csv")[0]
    first = show("why.html").locator(".explained").first
    assert HOSTILE in first.locator(".verdict").inner_text() and "exact" in first.inner_text()
    assert first.locator(".marked").inner_text() == pd.read_csv(new).note[0]
    assert first.locator("mark.for").first.inner_text() == "<b>good"
    values = [float(text) for text in first.locator("tbody .number").all_inner_texts()]
    assert abs(sum(values) - explained["reasons"][0]["score"]) < 0.06
    assert first.locator("article small").all_inner_texts() == [it["place"] for it in explained["nearest"]]
    assert "<b>good" in first.locator("article").first.inner_text()
    assert "not the training data" in sortal.fails(
        "explain", "model.sortal", new, "--report", "why.html", "--training", new
    )


def test_a_picture_is_explained_and_served(sortal, show, start):
    data = picture_folder("data").resolve()
    sortal("train", data, "--features", "pixels", "--model", "logistic")
    picture = data / "upright/00.png"
    sortal("explain", "model.sortal", picture, "--report", "why.html", "--training", data)
    page = show("why.html")
    assert page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)") == [16] * 9
    assert str(Path.cwd()) not in page.content()

    page = show(start("serve", "model.sortal").url)
    page.set_input_files("input", picture)
    expect(page.locator("#answer .verdict")).to_contain_text("upright")
    assert f"{min(sortal.predict(picture).confidence[0], 0.999):.1%}" in page.inner_text("#answer .verdict")
    drop = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped"));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(drop, list((data / "across/00.png").read_bytes()))
    expect(page.locator("#answer .verdict")).to_contain_text("across")
    page.evaluate(drop, list(b"no picture"))
    expect(page.locator("#caveat")).to_contain_text("picture")
    assert "400" in page.problems.pop()


def test_a_row_is_filled_in(sortal, show, start):
    rows = blobs(300, columns=2).assign(**{HOSTILE: ["<i>", "b", "c"] * 100}).replace({"c1": HOSTILE})
    sortal("train", save(rows), "--target", "y", "--model", "logistic")
    page = show(start("serve", "model.sortal").url)
    assert page.locator("label").last.inner_text().strip() == HOSTILE
    assert page.locator("option").first.get_attribute("value") == "<i>"
    for field, text in zip(page.locator("input").all(), ["", "1.125", "<i>"], strict=True):
        field.fill(text)
    page.keyboard.press("Enter")
    expected = sortal.predict(save(pd.DataFrame({"x0": [None], "x1": [1.125], HOSTILE: ["<i>"]}), "new.csv"))
    expect(page.locator("#answer .verdict")).to_have_text(f"{HOSTILE} ({expected.confidence[0]:.1%})")
    assert page.locator("#answer td").all_inner_texts()[3::2] == ["c0", f"{expected.p_c0[0]:.1%}"]
    page.locator("input").last.fill("<u>d")
    page.click("button")
    expect(page.locator("#caveat")).to_contain_text(f'Training never had "<u>d" for {HOSTILE}')
    page.locator("input").first.fill("900")
    page.click("button")
    expect(page.locator("#caveat")).to_contain_text("unlike the training data")
