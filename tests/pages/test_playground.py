"""Moves every control of the playground, and works out again what it shows."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis


class Panel:
    def __init__(self, page, name):
        self.page, self.name, self.element = page, name, page.locator(f"#{name}")

    def control(self, name):
        return self.element.locator(f"[name={name}]")

    def read(self):
        self.page.wait_for_selector(f"#{self.name}[aria-busy=false]")
        pairs = (text.split("\n") for text in self.element.locator(".readouts p").all_inner_texts())
        return {name: float(text.split()[0].strip("%").replace("n/a", "nan")) for name, *_, text in pairs}

    def set(self, **values):
        for name, value in values.items():
            self.control(name).fill(str(value))
        return self.read()

    def choose(self, **values):
        for name, value in values.items():
            self.control(name).select_option(value)
        return self.read()

    def traces(self):
        return {trace.get("name"): trace for trace in self.element.locator(".chart").evaluate("chart => chart.data")}

    def points(self):
        classes = [
            np.column_stack([trace["x"], trace["y"]]) for name, trace in self.traces().items() if name in list("ABC")
        ]
        return np.vstack(classes), np.repeat(range(len(classes)), [len(points) for points in classes])


@pytest.fixture
def panel(start, show):
    page = show(start("playground").url)
    return lambda name: Panel(page, name)


def test_the_panels_of_formulas(panel):
    losses = {"0-1": 1, "Logistic": np.log1p(np.exp(0.7)), "Hinge": 1.7}
    losses["Focal"] = special.expit(0.7) ** 3 * losses["Logistic"]
    assert panel("losses").set(margin=-0.7, gamma=3) == pytest.approx(losses, abs=1e-3)
    panel("losses").control("margin").press("End")
    assert panel("losses").read()["Hinge"] == 0

    shares, shown = (
        special.softmax(np.array([1, -2, 0.5]) / 2.5),
        panel("softmax").set(a=1, b=-2, c=0.5, temperature=2.5),
    )
    assert [shown[name] for name in "ABC"] == pytest.approx(100 * shares, abs=0.051)
    assert shown["Entropy, bits"] == pytest.approx(stats.entropy(shares, base=2), abs=1e-3)

    def flagged(threshold):
        return 0.1 * stats.norm.sf(threshold, 1.5), 0.9 * stats.norm.sf(threshold, -1.5)

    def cost(threshold):
        return 7 * (0.1 - flagged(threshold)[0]) + 2 * flagged(threshold)[1]

    shown, (hits, alarms) = panel("threshold").set(threshold=0.8, gap=3, share=0.1, miss=7, alarm=2), flagged(0.8)
    counts, best = 1000 * np.array([hits, 0.1 - hits, alarms, 0.9 - alarms]), optimize.minimize_scalar(cost, (-1, 1)).x
    assert list(shown.values())[:4] == pytest.approx(counts, abs=0.5)
    assert list(shown.values())[4:7] == pytest.approx(
        [100 * hits / (hits + alarms), 1000 * hits, 100 - alarms / 0.009], abs=0.051
    )
    assert list(shown.values())[7:] == pytest.approx(
        [2 * hits / (0.1 + hits + alarms), cost(0.8), best, cost(best)], abs=1e-3
    )


def test_the_panels_of_boundaries(panel):
    shown, (x, y) = panel("boundary").set(w1=-0.6, w2=2, b=1.2), panel("boundary").points()
    length = np.hypot(0.6, 2)
    distances = (2 * y - 1) * (x @ [-0.6, 2] + 1.2) / length
    assert list(shown.values()) == pytest.approx(
        [(distances < 0).sum(), length, 1.2 / length, distances.min()], abs=1e-3
    )
    assert len(panel("boundary").traces()["mistakes"]["x"]) == shown["Mistakes"] > 0
    assert panel("boundary").set(w1=0, w2=0)["Mistakes"] == 12

    lda, qda = panel("discriminants").set(spread=1).values()
    assert lda == pytest.approx(100 * stats.norm.cdf(0.8 / 0.6), abs=1.5) == qda
    lda, qda = panel("discriminants").set(spread=4).values()
    assert qda > lda + 10
    for name, peer in {"LDA": LinearDiscriminantAnalysis(), "QDA": QuadraticDiscriminantAnalysis()}.items():
        trace = panel("discriminants").traces()[name]
        grid = np.stack(np.meshgrid(trace["x"], trace["y"]), -1).reshape(-1, 2)
        assert np.mean(peer.fit(*panel("discriminants").points()).predict(grid) == (np.ravel(trace["z"]) > 0)) > 0.995


def test_any_classifier_on_any_points(panel):
    fit = panel("fit")
    for pattern in ["blobs", "moons", "circles", "xor"]:
        assert fit.choose(pattern=pattern)["Right on these"] > 90
    assert 0 < fit.read()["Support vectors"] == len(fit.traces()["support vectors"]["x"]) < 120
    assert fit.choose(model="logistic")["Right on these"] < 75
    fit.choose(pattern="blobs")
    for model in fit.control("model").locator("option").all_inner_texts():
        shown = fit.choose(model=model)
        assert shown["Right on these"] > 60 and ("Support vectors" in shown) >= model.endswith("svm"), model

    assert fit.choose(model="knn", pattern="empty") == {"Points": 0}
    assert "at least two" in fit.element.locator(".watch").inner_text()
    for name, x, y in [("0", -2, 0), ("0", -2, 1), ("0", -1.5, 0), ("2", 2, 0), ("2", 2, 1)]:
        fit.choose(**{"class": name})
        fit.set(x=x, y=y)
        fit.control("y").press("Enter")
    fit.read()
    area = fit.element.locator(".nsewdrag")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    fit.page.mouse.click(box["x"] + 0.75 * box["width"], box["y"] + 0.75 * box["height"])
    fit.element.locator(".readouts b", has_text="6").first.wait_for()
    assert fit.read()["Right on these"] == 100 and fit.points()[0][-1] == pytest.approx([1.5, -1.5], abs=0.1)
    texts = fit.traces()[None]["text"]
    assert texts[40][0].startswith("A: ") and texts[40][-1].startswith("C: ")
    fit.control("undo").click()
    assert fit.read()["Points"] == 5
