"""Join a Ray cluster, or start a private one that contacts no other machine."""

import io
import logging
import os
import secrets
import signal
import socket
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any
from urllib.parse import urlsplit

from b3seg.errors import InputError

LOCAL = "local"
_OBJECT_STORE = 80 << 20  # about the least that Ray takes; results go to files
_INSTALL = 'In b3seg\'s source folder, run: pip install ".[ray]"'


def check_address(address: str) -> None:
    if not find_spec("ray"):
        raise InputError(f"--ray needs Ray. {_INSTALL}")
    if address not in (LOCAL, "auto"):
        _host_and_port(address)


def confine() -> None:
    """Keep any node that this process starts to loopback, and silent. Call it before Ray is imported."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Despite its name it holds on Linux too. Without it, Ray finds its address by way of a public DNS
    # server's, and listens on every interface.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    # Even with the dashboard and usage reporting off, Ray starts a server that asks three clouds' metadata
    # services where it runs. No option stops it, and nothing here needs it.
    try:
        node = resolve_name("ray._private.node:Node")
        _ = node.start_api_server
    except (ImportError, AttributeError) as error:
        raise InputError(f"b3seg cannot keep this release of Ray off the network. {_INSTALL}") from error
    node.start_api_server = lambda *_, **__: None


@contextmanager
def connected(address: str) -> Iterator[None]:
    # Ray prints the deaths of workers on stdout, which belongs to --json.
    with redirect_stdout(io.StringIO()), _session(address):
        yield


@contextmanager
def _session(address: str) -> Iterator[None]:
    os.environ["RAY_IGNORE_UNHANDLED_ERRORS"] = "1"  # those of calls that Ctrl-C cut short
    # Under `uv run`, Ray would copy the working folder, scenes and all, and install b3seg again in the copy.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    options: dict[str, Any] = {}
    if address == LOCAL:
        # Other users of this machine could run their own code on an open cluster.
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
        os.environ.setdefault("RAY_worker_niceness", "0")  # the priority of a run without Ray
        os.environ.setdefault("RAY_enable_worker_prestart", "0")  # they would lack the thread counts
        # With no TPU, Ray asks no metadata service for its kind.
        options = {"include_dashboard": False, "object_store_memory": _OBJECT_STORE, "resources": {"TPU": 0}}
    elif address != "auto":
        _knock(address)
    confine()
    import ray

    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        try:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)
        except (ConnectionError, RuntimeError) as error:
            reason = " ".join(str(error.__cause__ or error).split()).rstrip(".")
            raise InputError(
                f"Cannot use Ray at {address}: {reason}. Run b3seg on one of the cluster's nodes, or give "
                "--ray alone for this machine."
            ) from error
        finally:
            signal.signal(signal.SIGTERM, on_terminate)  # Ray puts in its own
        yield
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    try:
        socket.create_connection(_host_and_port(address), timeout=10).close()
    except OSError as error:
        raise InputError(
            f"No Ray cluster answers at {address}: {error.strerror or error}. Check the address that "
            "`ray start --head` printed."
        ) from error


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and parts.netloc == address:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise InputError(
        f'--ray is "{address}". Give HOST:PORT or auto for a cluster, or nothing for this machine.'
    )
