"""A Ray cluster of two nodes, which listens on loopback alone, wants a token and contacts nothing."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

# The `ray` command, confined as b3seg's own nodes are. A second node needs Ray's multi-node mode back, as is
# the default on Linux, but not the discovery of its address that comes with that.
RAY = """
from b3seg.batch.cluster import confine
confine()
from ray._private import ray_constants, services
from ray.scripts.scripts import main
assert services.node_ip_address_from_perspective
services.node_ip_address_from_perspective = lambda *_: "127.0.0.1"
ray_constants.ENABLE_RAY_CLUSTER = True
main()
"""
OPTIONS = [
    "--block",
    "--object-store-memory=83886080",
    '--resources={"TPU": 0}',
    "--include-log-monitor=false",
]
OPTIONS += ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]


@contextmanager
def two_nodes(cores=1, **variables):
    """Yields its address, and the environment that a client needs."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"127.0.0.1:{port}"
    environment = os.environ | {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        **variables,
    }
    environment |= {"RAY_enable_worker_prestart": "0", "RAY_worker_niceness": "0"}
    with ExitStack() as stack:
        folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True))
        )
        head = [
            "--head",
            f"--port={port}",
            f"--temp-dir={folder}",
            "--include-dashboard=false",
            "--no-monitor",
        ]
        for number, role in enumerate([head, [f"--address={address}"]]):
            command = [sys.executable, "-c", RAY, "start", *role, f"--num-cpus={cores}", *OPTIONS]
            log = folder / f"node-{number}.log"
            with log.open("wb") as file:
                node = subprocess.Popen(
                    command, env=environment, stdout=file, stderr=file, stdin=subprocess.DEVNULL
                )
            stack.callback(node.wait)
            stack.callback(node.terminate)  # it takes its own processes with it
            deadline = time.monotonic() + 120
            while "block forever" not in (said := log.read_text(errors="replace")):
                if node.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"Ray did not start:\n{said}")
                time.sleep(0.1)
        yield address, environment
