"""A Ray cluster of two nodes on this machine, in a network namespace that has nothing but loopback."""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

ISOLATED = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"]), sys.executable]


def can_isolate() -> bool:
    try:
        return subprocess.run([*ISOLATED, "-c", ""], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def _raise_loopback() -> None:
    set_flags, up = 0x8914, 0x1
    if "lo" not in dict(socket.if_nameindex()).values() or any(
        name.startswith(("e", "w")) for _, name in socket.if_nameindex()
    ):
        raise RuntimeError("run this under `unshare --net`, so that Ray can reach no other machine")
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


@contextmanager
def two_nodes(store_bytes: int = 200 * 2**20) -> Iterator[None]:
    _raise_loopback()
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DATA_DISABLE_PROGRESS_BARS": "1", "HF_HUB_OFFLINE": "1"}
    import ray
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": store_bytes, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        ray.init(cluster.address, logging_level="ERROR", log_to_driver=False, _node_ip_address="127.0.0.1")
        yield
    finally:
        ray.shutdown()
        cluster.shutdown()
