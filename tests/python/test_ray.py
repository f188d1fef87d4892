"""Runs `on_cluster.py` where Ray can reach nothing but loopback."""

import subprocess
from pathlib import Path

import pytest

from benchmark.cluster import ISOLATED, can_isolate


@pytest.mark.skipif(not can_isolate(), reason="this machine cannot make a network namespace")
def test_on_two_nodes():
    command = [*ISOLATED, "-m", "pytest", "-q", "-p", "no:cacheprovider", Path(__file__).with_name("on_cluster.py")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
