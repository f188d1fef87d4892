"""Memory, the GIL, Ctrl-C and forks."""

import multiprocessing
import signal
import subprocess
import sys
import threading
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import sortal
from conftest import PENGUINS

PEAK = """
import numpy as np, sortal
def peak():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) * 1024
X = np.random.default_rng(0).random((200_000, 200), np.{dtype})
y, estimator = X[:, 0] + X[:, 1] > 1, sortal.{name}
estimator.fit(X[:500], y[:500])
before = peak()
estimator.fit(X, y)
print((peak() - before) / X.size)
"""


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux's figure for peak memory")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["LogisticRegression()", "LinearDiscriminantAnalysis()", "GaussianNB()", "PCA(2)"])
def test_contiguous_arrays_are_not_copied(name, dtype):
    bytes_per_value = float(subprocess.check_output([sys.executable, "-c", PEAK.format(name=name, dtype=dtype)]))
    assert bytes_per_value < 2


ENDLESS = """
import numpy as np, sortal, threading, time
X = np.random.default_rng(0).random((3000, 9))
estimator = sortal.Perceptron(max_iter=10**9, tol=None)
def once_fitting():
    # Python code runs here only if the fit has let go of the GIL.
    while time.process_time() < started + 1:
        time.sleep(0.01)
    print("fitting", flush=True)
started = time.process_time()
threading.Thread(target=once_fitting, daemon=True).start()
try:
    {call}
except KeyboardInterrupt:
    print("interrupted", sortal.GaussianNB().fit(X, X[:, 0] > 0.5).score(X, X[:, 0] > 0.5) > 0.9)
"""


@pytest.mark.parametrize(
    "call",
    [
        "estimator.fit(X, np.arange(3000) % 2)",
        "sortal.train(X, np.arange(3000) % 2, model='perceptron', set={'max_iter': 10**9})",
    ],
)
def test_other_threads_run_and_ctrl_c_stops_an_endless_fit(call):
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS.format(call=call)], stdout=subprocess.PIPE, text=True
    ) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        assert process.stdout.readline() == "fitting\n"
        process.send_signal(signal.SIGINT)
        assert process.stdout.read() == "interrupted True\n"
        watchdog.cancel()


def accuracy(seed):
    X = np.random.default_rng(seed).normal(size=(3000, 5))
    return sortal.SVC().fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_forked_worker_does_not_hang():
    expected = [accuracy(0), accuracy(1)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(accuracy, [0, 1]).get(120) == expected


SERVING = """
import sortal, sys
model = sortal.train(sys.argv[1], target="species", model="lda")
model.serve(port=0)
sortal.playground(port=0)
print("stopped")
"""


def test_ctrl_c_stops_a_server():
    with subprocess.Popen([sys.executable, "-c", SERVING, PENGUINS], stdout=subprocess.PIPE, text=True) as process:
        for title in [b"Try the model", b"playground"]:
            connection = HTTPConnection(urlsplit(process.stdout.readline().split()[1]).netloc, timeout=60)
            connection.request("GET", "/")
            assert title in connection.getresponse().read()
            process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "stopped\n"
