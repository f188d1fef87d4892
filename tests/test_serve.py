"""The HTTP interface, on loopback."""

import base64
import gzip
import json
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd
import pytest
from conftest import PENGUINS, picture_folder, save

JSON, CSV = "application/json", "text/csv"
ROW = pd.read_csv(PENGUINS)[:1].to_json(orient="records").encode()


def ask(server, body=None, kind=JSON, path="/predict", **headers):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("GET" if body is None else "POST", path, body, {"Content-Type": kind} | headers)
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def half_sent(server):
    """A request that the server has taken on, and whose body has not come."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: {JSON}\r\nExpect: 100-continue\r\n"
    connection.sendall(f"{head}Content-Length: {len(ROW)}\r\n\r\n".encode())
    assert b"100 Continue" in connection.recv(1000)
    return connection


@pytest.fixture
def penguins(sortal, start):
    sortal("train", PENGUINS, "--target", "species", "--model", "svm", "--coverage", 0.9)
    return lambda *options: start("serve", "model.sortal", *options)


def test_answers_equal_those_of_predict(sortal, penguins):
    server, table, expected = penguins(), pd.read_csv(PENGUINS), sortal.json("predict", "model.sortal", PENGUINS)
    assert server.url.startswith("http://127.0.0.1:")
    assert ask(server, PENGUINS.read_bytes(), CSV) == (200, expected)
    assert ask(server, table.to_csv(sep=";", decimal=",").encode("utf-16le"), f"{CSV}; charset=UTF-16LE")[1] == expected
    assert ask(server, table.to_json(orient="records"), f"{JSON}; charset=utf-8") == (200, expected)
    with ThreadPoolExecutor(16) as clients:
        alone = clients.map(lambda at: ask(server, table[at : at + 1].to_json(orient="records"))[1][0], range(100))
    assert list(alone) == [row | {"id": "1"} for row in expected[:100]]
    assert ask(server, b"[]") == (200, []) and ask(server, path="/health") == (200, {"status": "ok"})
    answer = ask(server, path="/openapi.json")[1]["paths"]["/predict"]["post"]["responses"]["200"]
    assert set(expected[0]) <= set(answer["content"][JSON]["schema"]["items"]["properties"])


def test_bad_input_is_refused_with_its_cause(penguins):
    server, row = penguins(), json.loads(ROW)[0]
    cases = [
        (b"", JSON, 400, "empty"),
        (b'[{"a": 1', JSON, 400, "not valid JSON"),
        (b"[1, 2]", JSON, 400, "array of objects"),
        (b"a,b\n1,2\n", CSV, 400, "no column"),
        (json.dumps([row | {"year": "soon"}]), JSON, 400, '"soon" in column "year"'),
        (b"\x89PNG", "image/png", 400, "takes a table"),
        (gzip.compress(PENGUINS.read_bytes()), CSV, 400, "not plain text"),
        (ROW, f"{JSON}; charset=klingon", 400, "not an encoding"),
        (ROW, "application/x-www-form-urlencoded", 415, "Content-Type"),
    ]
    for body, kind, status, cause in cases:
        answer = ask(server, body, kind)
        assert answer[0] == status and cause in answer[1]["error"], answer
    status, (good, bad) = ask(server, json.dumps([row, row | {"year": "soon"}]))
    assert (status, good["status"], bad["status"]) == (200, "ok", "unreadable") and "soon" in bad["error"]
    assert ask(server, path="/absent")[0] == 404 and ask(server)[0] == 405
    assert '"island"' in ask(server, b"[{}]")[1]["help"]


def test_other_names_and_sites_are_refused(sortal, penguins):
    server = penguins("--allow-host", "models.example")
    for host in ["localhost", f"LOCALHOST:{server.port}", "[::1]:80", "models.example:443"]:
        assert ask(server, ROW, Host=host)[0] == 200
    for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example", "a@localhost", "10.0.0.1", ""]:
        assert ask(server, ROW, Host=host)[0] == ask(server, path="/", Host=host)[0] == 403
    origins = [server.url.strip("/"), "https://models.example", "http://other.example", "http://127.0.0.1:1", "null"]
    assert [ask(server, ROW, Origin=origin)[0] for origin in origins] == [200, 200, 403, 403, 403]
    assert "--port" in sortal.fails("serve", "model.sortal", "--port", server.port)


def test_the_body_and_the_queue_are_limited(penguins):
    server = penguins("--max-body", 1, "--max-queue", 2)
    assert ask(server, ROW.ljust(2**20))[0] == 200
    assert ask(server, ROW.ljust(2**20 + 1))[0] == ask(server, ROW.ljust(2**25))[0] == 413
    assert ask(server, iter([ROW, *[b" " * 2**16] * 200]))[0] == 413
    header = PENGUINS.read_text().splitlines()[0]
    assert ask(server, f"{header}\n" + "a,,,,,,,\n" * 100_001, CSV)[0] == 413

    waiting = [half_sent(server) for _ in range(2)]
    assert ask(server, ROW)[0] == 503 and ask(server, path="/health")[0] == 200
    waiting[0].sendall(ROW)
    assert waiting[0].recv(9999).startswith(b"HTTP/1.1 200") and ask(server, ROW)[0] == 200


def test_sigterm_lets_a_request_finish(penguins):
    server = penguins()
    idle, connection = socket.create_connection(("127.0.0.1", server.port)), half_sent(server)
    server.process.send_signal(signal.SIGTERM)
    with pytest.raises(ConnectionError):
        for _ in range(600):
            ask(server, path="/health")
            time.sleep(0.1)
    connection.sendall(ROW)
    assert b'"label":"Adelie"' in connection.makefile("rb").read()
    assert server.process.wait(20) == 0 and idle.recv(1) == b""


@pytest.mark.parametrize("others", [{}, {"size": range(0, 4000, 100)}], ids=["pictures", "pictures and columns"])
def test_pictures_come_in_the_request_and_never_by_path(sortal, start, others):
    paths = sorted(picture_folder("data").rglob("*.png"))
    table = pd.DataFrame({"file": map(str, paths), "y": [path.parent.name for path in paths]} | others)
    sortal("train", save(table), "--target", "y", "--features", "pixels", "--model", "logistic")
    server, expected = start("serve", "model.sortal"), sortal.json("predict", "model.sortal", "train.csv")
    inline = table.assign(file=[base64.encodebytes(path.read_bytes()).decode() for path in paths])
    assert ask(server, inline.to_json(orient="records")) == (200, expected)
    assert ask(server, paths[0].read_bytes(), "image/png")[0] == (400 if others else 200)
    assert others or ask(server, paths[0].read_bytes(), "image/jpeg")[1] == expected[:1]

    # Opening a pipe would block, and a fetch would reach the listener.
    os.mkfifo("pipe.png")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.png"
        for place in [paths[0], paths[0].resolve(), paths[0].resolve().as_uri(), "pipe.png", "absent.png", url]:
            row = table[:1].assign(file=str(place))
            for body, kind in [(row.to_json(orient="records"), JSON), (row.to_csv(index=False), CSV)]:
                status, answer = ask(server, body, kind)
                assert status == 400 and "no picture here" in answer["error"]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_text_is_served_as_text(sortal, start):
    for at in range(40):
        Path("data", "ab"[at % 2]).mkdir(parents=True, exist_ok=True)
        Path("data", "ab"[at % 2], f"{at}.txt").write_text(f"{['red', 'blue'][at % 2]} thing number {at}")
    sortal("train", "data", "--model", "logistic")
    server, expected = start("serve", "model.sortal"), sortal.json("predict", "model.sortal", "data/b/1.txt")[0]
    assert ask(server, "blue thing number 1", "text/plain")[1] == [expected | {"id": "1"}]
    assert ask(server, '[{"text": "blue thing number 1"}]')[1] == [expected | {"id": "1"}]
    assert ask(server, "data/b/1.txt", "text/plain")[1][0]["probabilities"] != expected["probabilities"]
