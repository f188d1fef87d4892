"""Weights from a stand-in for the hub, on loopback."""

import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from conftest import picture_folder
from test_backbones import small_network

from benchmark.harness import SORTAL

EMBED = ["embed", "pictures", "--features", "hf:some/network", "-o"]


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path = Path("weights", Path(self.path).name)
        self.send_response(200 if path.exists() else 404)
        self.send_header("ETag", f'"{path.stem}"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("Content-Length", str(path.stat().st_size if path.exists() else 0))
        self.end_headers()

    def do_GET(self):
        body = Path("weights", Path(self.path).name).read_bytes()
        fault = self.server.faults.pop(0) if self.path.endswith(".safetensors") and self.server.faults else None
        self.server.bodies += self.path.endswith(".safetensors")
        self.send_response(403 if fault == "error page" else 200)
        if fault in [None, "dropped", "stalled"]:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"<h1>No</h1>" if fault == "error page" else body[:5000])
        if fault == "stalled":
            self.server.has_stalled.set()
            self.server.may_go_on.wait()
        if fault in [None, "stalled"]:
            self.wfile.write(body[5000:])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(sortal, monkeypatch):
    small_network("resnet").save_pretrained("weights")
    sortal("embed", picture_folder("pictures", per_class=1), "--features", "weights", "-o", "expected.npy")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.faults, server.bodies = [], 0
        server.has_stalled, server.may_go_on = threading.Event(), threading.Event()
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", "cache")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield server
        server.may_go_on.set()
        server.shutdown()


def assert_right(name):
    np.testing.assert_array_equal(np.load(name), np.load("expected.npy"))


@pytest.mark.parametrize("fault", ["dropped", "closed without a length", "error page"])
def test_a_failed_download_is_not_kept(sortal, hub, fault):
    hub.faults = [fault]
    assert "cannot download model.safetensors" in sortal.fails(*EMBED, "out.npy")
    assert "not in the cache" in sortal.fails(*EMBED, "out.npy", env={"HF_HUB_OFFLINE": "1"})
    sortal(*EMBED, "out.npy")
    assert_right("out.npy")


def test_a_killed_download_and_a_cut_file_in_the_cache_are_fetched_again(sortal, hub):
    hub.faults = ["stalled"]
    with subprocess.Popen([SORTAL, *EMBED, "out.npy"]) as process:
        assert hub.has_stalled.wait(60)
        process.kill()
    sortal(*EMBED, "out.npy")
    (cached,) = Path("cache").rglob("model.safetensors")
    cached.write_bytes(cached.read_bytes()[:-9])
    sortal(*EMBED, "again.npy")
    assert_right("out.npy")
    assert_right("again.npy")


def test_a_second_run_waits_for_a_slow_download(hub):
    hub.faults = ["stalled"]
    with subprocess.Popen([SORTAL, *EMBED, "first.npy"]) as first:
        assert hub.has_stalled.wait(60)
        with subprocess.Popen([SORTAL, *EMBED, "second.npy"]) as second:
            # Longer than the downloading library waits for its own lock.
            time.sleep(11)
            hub.may_go_on.set()
    assert (first.returncode, second.returncode, hub.bodies) == (0, 0, 1)
    assert_right("first.npy")
    assert_right("second.npy")
