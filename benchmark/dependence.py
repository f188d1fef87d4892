"""Seeded data whose rows depend on each other. Each kind gives rows to train on, and truly fresh ones.

`signal` scales what the inputs really say of the label `y`; with 0, nothing can be foretold.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

Tables = tuple[pd.DataFrame, pd.DataFrame]
FRESH = 4000


def table(x: Any, y: Any, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame(
        columns | {f"x{at}": values.round(4) for at, values in enumerate(x.T)} | {"y": np.array(list("abcdef"))[y]}
    )


def gaussians(random: Any, rows: int, signal: float, classes: int = 2, columns: int = 6) -> tuple[Any, Any]:
    y = random.permutation(rows) % classes
    return random.normal(size=(rows, columns)) + signal * np.eye(classes, columns)[y], y


def independent(random: Any, signal: float, rows: int, classes: int = 2) -> Tables:
    return table(*gaussians(random, rows, signal, classes)), table(*gaussians(random, FRESH, signal, classes))


def subjects(random: Any, signal: float) -> Tables:
    """Each has one label, and two to nine visits that are alike."""

    def draw(first: int, count: int) -> pd.DataFrame:
        x, y = gaussians(random, count, signal)
        who = random.permutation(np.repeat(np.arange(count), random.integers(2, 10, count)))
        return table(x[who] + 0.4 * random.normal(size=x[who].shape), y[who], who=[f"P{first + at}" for at in who])

    return draw(0, 120), draw(1000, FRESH // 2)


def habits(random: Any, signal: float) -> Tables:
    """Subjects have a numeric code and a leaning of their own, but their labels vary."""

    def draw(first: int, count: int) -> pd.DataFrame:
        who = random.permutation(np.arange(12 * count) % count)
        x = random.normal(size=(count, 6))[who] + 0.3 * random.normal(size=(len(who), 6))
        x[:, 0] = random.normal(size=len(who))
        odds = 1.5 * signal * x[:, 0] + 2.5 * random.normal(size=count)[who]
        return table(
            x, (random.logistic(size=len(who)) < odds).astype(int), code=first + random.permutation(count)[who]
        )

    return draw(0, 80), draw(100, FRESH // 3)


def hours(rows: int) -> Any:
    return pd.date_range("2021-03-01", periods=rows, freq="h")


def spells(random: Any, signal: float) -> Tables:
    """A state lasts for about 20 hours, during which the readings hardly move."""
    rows = 1200 + 5 * FRESH
    spell = np.cumsum(random.random(rows) < 1 / 20)
    x, y = gaussians(random, spell[-1] + 1, signal)
    series = table(x[spell] + 0.4 * random.normal(size=(rows, 6)), y[spell], at=hours(rows))
    return series[:1200], series[1200:]


def drift(random: Any, signal: float) -> Tables:
    """The boundary turns as time goes by. The fresh rows are those of the next fifth of the time."""
    when = np.concatenate([np.linspace(0, 1, 1500), np.linspace(1, 1.2, FRESH)])
    x = random.normal(size=(len(when), 6))
    odds = (1 + 2 * signal) * (np.cos(1.5 * when) * x[:, 0] + np.sin(1.5 * when) * x[:, 1])
    at = (pd.Timestamp("2020-01-01") + pd.to_timedelta(1000 * when, "D")).round("s")
    series = table(x, (random.logistic(size=len(when)) < odds).astype(int), at=at)
    return series[:1500], series[1500:]


def _filled_up(random: Any, signal: float, make: Callable[[Any], Any]) -> Tables:
    """400 rows of one class, and 400 that `make` gives for 40 of the other."""
    x, y = gaussians(random, 800, signal)
    real = x[y == 1][:40]
    rows = np.vstack([x[y == 0], real, make(real)])
    order = random.permutation(800)
    return table(rows[order], (order >= 400).astype(int)), table(*gaussians(random, FRESH, signal))


def oversampled(random: Any, signal: float) -> Tables:
    return _filled_up(random, signal, lambda real: random.choice(real, 360))


def jittered(random: Any, signal: float) -> Tables:
    return _filled_up(random, signal, lambda real: random.choice(real, 360) + 0.05 * random.normal(size=(360, 6)))


def interpolated(random: Any, signal: float) -> Tables:
    def smote(real: Any) -> Any:
        nearest = np.linalg.norm(real[:, None] - real, axis=2).argsort(axis=1)
        start = random.integers(len(real), size=360)
        return real[start] + random.random((360, 1)) * (real[nearest[start, random.integers(1, 6, 360)]] - real[start])

    return _filled_up(random, signal, smote)


def reposts(random: Any, signal: float) -> Tables:
    """Each text comes again up to four times, with a word changed and a prefix or a signature."""
    words = np.array(["".join(random.choice(list("bdgklmnprstaeiou"), 6)) for _ in range(1500)])

    def draw(count: int, most: int) -> pd.DataFrame:
        rows = []
        for label in random.permutation(count) % 2:
            text = random.choice(words, 14)
            text[0] = words[label] if random.random() < signal / 2 else text[0]
            for repost in range(random.integers(1, most + 1)):
                edited = np.where(np.arange(14) == random.integers(1, 14), random.choice(words), text)
                dressing = ["{}", "RT @user{1}: {0}", "{} (sent from my phone)", "FW: {}", "{}!!"][repost]
                rows.append({"text": dressing.format(" ".join(edited), random.integers(999)), "y": "ab"[label]})
        return pd.DataFrame(rows).sample(frac=1, random_state=0)

    return draw(150, 5), draw(FRESH // 2, 1)


KINDS = {
    kind.__name__: kind for kind in [subjects, habits, spells, drift, oversampled, jittered, interpolated, reposts]
}
