"""Join the user's Ray cluster."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from tuner.errors import InputError
from tuner.workers.on_ray.settings import LOOPBACK, SILENT, environment, init_ray

CONNECT_SECONDS = 5
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
# At a port that is not a head's, such as the dashboard's, Ray would make 20 attempts of 40 s each.
ONE_ATTEMPT = {"RAY_gcs_server_port_wait_time_s": "1", "RAY_py_gcs_connect_timeout_s": str(CONNECT_SECONDS)}


def has_running_ray() -> bool:
    """Whether the user's program has called `ray.init`."""
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def joined_ray(address: str) -> AbstractContextManager[Any]:
    """Checks the address now. Entering gives the `ray` module, connected."""
    if has_running_ray():
        return nullcontext(_running_ray(address))  # the program that started it also ends it
    if address == "auto":  # Ray would take the variable unchecked, and `local` there starts an open cluster
        address = os.environ.get("RAY_ADDRESS") or address
    return _join(address, None if address == "auto" else _host_and_port(address))


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and "/" not in host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(
            f"The Ray address '{address}' is neither HOST:PORT, as `ray start --head` prints it, nor auto. "
            "Give one of those as --ray-address, on one of the cluster's machines."
        )
    return host.strip("[]"), int(port)


def _running_ray(address: str) -> Any:
    """A process can join only one cluster, and the data must go to no other than the user named."""
    import ray

    if address != "auto" and not _is_same_head(address, joined := ray.get_runtime_context().gcs_address):
        raise InputError(
            f"This program has already joined the Ray cluster at {joined}. Give ray_address='auto' to search "
            f"there, or call ray.shutdown() first to search at {address}."
        )
    return ray


def _is_same_head(named: str, joined: str) -> bool:
    (host, port), (head, head_port) = _host_and_port(named), _host_and_port(joined)
    if port != head_port:
        return False
    if host == head or host in LOOPBACK_HOSTS:  # Ray replaces a loopback address with the machine's own
        return True
    with suppress(OSError):
        return socket.gethostbyname(host) == socket.gethostbyname(head)
    return False


@contextmanager
def _join(address: str, head: tuple[str, int] | None) -> Iterator[Any]:
    # Ray would replace a loopback address with the machine's own.
    is_loopback = head and head[0] in LOOPBACK_HOSTS
    with environment(SILENT | ONE_ATTEMPT | (LOOPBACK if is_loopback else {})):
        import ray

        try:
            if head:  # this fails at once, and with the cause
                socket.create_connection(head, CONNECT_SECONDS).close()
            init_ray(address)
        except ray.exceptions.AuthenticationError as error:
            raise InputError(
                f"The Ray cluster at {address} wants its token: copy ~/.ray/auth_token from its head, and "
                "set RAY_AUTH_MODE=token. If it runs without one, set RAY_AUTH_MODE=disabled."
            ) from error
        except (OSError, RuntimeError, UnicodeError) as error:
            cause = " ".join(str(error).split()).rstrip(".")
            raise InputError(
                f"Cannot join the Ray cluster at {address}: {cause}. Check the address, and run tuner on one "
                "of the cluster's machines."
            ) from error
        try:
            yield ray
        finally:
            ray.shutdown()
