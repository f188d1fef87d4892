"""Explanations, the size of reports, and the server under load."""

import asyncio
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmark.harness import THREADS, Figure, Server, serving, sortal

CLIENTS, SECONDS = 64, 30


def _log_odds(model: Path, inputs: Path, explained: list[Any]) -> Any:
    reasons = [row["reasons"][0] for row in explained]
    predicted = [row["probabilities"] for row in sortal("predict", model, inputs).output]
    return np.log([p[why["class"]] / p[why["against"]] for p, why in zip(predicted, reasons, strict=True)])


def _erase_in_table(rows: pd.DataFrame, explained: list[Any], path: Path, random: Any) -> Path:
    """Deletes the word that speaks most for the label, or gives such a cell the value of another row."""
    rows = rows.copy()
    for at, row in enumerate(explained):
        parts = [part for part in row["reasons"][0]["contributions"] if part["value"] is not None]
        part = parts[random.integers(len(parts))] if random else max(parts, key=lambda part: part["contribution"])
        column = part["column"]
        if row["reasons"][0]["texts"]:
            words = rows.loc[at, column].split()
            rows.loc[at, column] = " ".join(word for word in words if word.lower() != part["value"].lower()) or "."
        else:
            rows.loc[at, column] = rows[column][(at + 1) % len(rows)]
    rows.to_csv(path, index=False)
    return path


def _erase_in_pictures(explained: list[Any], folder: Path, random: Any) -> Path:
    """Gives the fifth of each picture that speaks most for the label the mean colour."""
    folder.mkdir()
    for at, row in enumerate(explained):
        heat, pixels = row["reasons"][0]["heat_maps"][0], np.array(Image.open(row["id"]).convert("RGB"))
        values = random.permutation(heat["values"]) if random else np.array(heat["values"])
        is_erased = (values > np.quantile(values, 0.8)).reshape(heat["height"], heat["width"])
        pixels[np.array(Image.fromarray(is_erased).resize(pixels.shape[1::-1], Image.Resampling.NEAREST))] = (
            pixels.mean((0, 1))
        )
        Image.fromarray(pixels).save(folder / f"{at:03}.png")
    return folder


def explanations(data: Path, scratch: Path) -> Iterator[Figure]:
    model = scratch / "model.sortal"
    cases: list[tuple[str, list[object]]] = [
        ("adult", ["--target", "income", "--model", "logistic"]),
        ("adult", ["--target", "income", "--model", "boosting"]),
        ("banking77", ["--target", "category", "--model", "logistic"]),
        ("flowers", ["--model", "logistic"]),
        ("flowers", ["--model", "svm", "--features", "color,hog"]),
    ]
    for number, (name, options) in enumerate(cases):
        if name == "flowers":
            sortal("train", data / name, *options, "-o", model)
            explained = sortal("explain", model, *sorted((data / name / "test").rglob("*.jpg"))[::6]).output
            erased = [
                _erase_in_pictures(explained, scratch / f"{number}-{at}", how)
                for at, how in enumerate([None, np.random.default_rng(0)])
            ]
        else:
            sortal("train", data / name / "train.csv", *options, "-o", model)
            rows = pd.read_csv(data / name / "test.csv", dtype=str).sample(300, random_state=0, ignore_index=True)
            rows.to_csv(scratch / "rows.csv", index=False)
            explained = sortal("explain", model, scratch / "rows.csv").output
            erased = [
                _erase_in_table(rows, explained, scratch / f"{at}.csv", how)
                for at, how in enumerate([None, np.random.default_rng(0)])
            ]
        whole = np.array([row["reasons"][0]["score"] for row in explained])
        first, chance = (float(np.mean(whole - _log_odds(model, inputs, explained))) for inputs in erased)
        what = f"`{name}`, {' '.join(map(str, options[options.index('--model') + 1 :]))}"
        note = f"{first:.2f} against {chance:.2f}; {explained[0]['reasons'][0]['method']}"
        yield Figure(
            f"{what}: log odds lost without what ranks first, less at random", first - chance, at_least=0, note=note
        )


def reports(data: Path, scratch: Path) -> Iterator[Figure]:
    random = np.random.default_rng(0)
    labels = random.integers(100, size=1_000_000)
    np.save(
        scratch / "x.npy", (random.normal(size=(100, 10))[labels] + random.normal(size=(len(labels), 10))).astype("f4")
    )
    np.save(scratch / "y.npy", labels)
    cases: dict[str, list[object]] = {
        "`banking77`": [data / "banking77/train.csv", "--target", "category", "--test", data / "banking77/test.csv"],
        "a million rows in 100 classes": [scratch / "x.npy", "--labels", scratch / "y.npy", "--model", "lda"],
    }
    for name, arguments in cases.items():
        run = sortal("train", *arguments, "-o", scratch / "model.sortal")
        yield Figure(f"Report of {name}, MB", (scratch / "model.html").stat().st_size / 1e6, at_most=8, note=str(run))


def _megabytes(server: Server) -> float:
    return int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]) * 4096 / 1e6


class _Client(asyncio.Protocol):
    """Sends its request again as soon as the answer is whole."""

    def __init__(self, request: bytes, expected: bytes, counts: list[int]) -> None:
        self.request, self.expected, self.counts, self.received = request, expected, counts, b""

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        transport.write(self.request)

    def connection_lost(self, error: Exception | None) -> None:
        self.counts[1] += 1

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, _, body = self.received.partition(b"\r\n\r\n")
        if body.endswith((b"]", b"}")):
            self.counts[not (head.startswith(b"HTTP/1.1 200") and json.loads(body) == json.loads(self.expected))] += 1
            self.received = b""
            self.transport.write(self.request)


async def _load(server: Server, bodies: list[str], answers: list[Any]) -> tuple[float, int, list[float]]:
    counts, sizes = [0, 0], []
    head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{}"
    clients = [
        _Client(head.format(len(body), body).encode(), json.dumps([answer | {"id": "1"}]).encode(), counts)
        for body, answer in zip(bodies, answers, strict=True)
    ]
    started = time.perf_counter()
    for client in clients:
        await asyncio.get_running_loop().create_connection(lambda client=client: client, "127.0.0.1", server.port)  # type: ignore[misc]
    for _ in range(6):
        await asyncio.sleep(SECONDS / 6)
        sizes.append(_megabytes(server))
    result = counts[0] / (time.perf_counter() - started), counts[1], sizes
    for client in clients:
        client.transport.abort()
    return result


def serve(data: Path, scratch: Path) -> Iterator[Figure]:
    """The clients share the machine with the server. An answer that is not `predict`'s is an error."""
    model, rows = scratch / "model.sortal", pd.read_csv(data / "adult/test.csv", nrows=CLIENTS).drop(columns="income")
    sortal("train", data / "adult/train.csv", "--target", "income", "--model", "logistic", "-o", model)
    rows.to_csv(scratch / "rows.csv", index=False)
    bodies = [rows[at : at + 1].to_json(orient="records") for at in range(CLIENTS)]
    answers = sortal("predict", model, scratch / "rows.csv").output
    with serving("serve", model, "--threads", THREADS) as server:
        rate, errors, sizes = asyncio.run(_load(server, bodies, answers))
    yield Figure(
        f"`serve`, `adult`, answers a second to {CLIENTS} clients", rate, at_least=5000, note=f"for {SECONDS} s"
    )
    yield Figure("The same, errors", errors, at_most=0)
    yield Figure(
        "The same, memory at the end over that after 5 s", sizes[-1] / sizes[0], at_most=1.1, note=f"{sizes[-1]:.0f} MB"
    )
