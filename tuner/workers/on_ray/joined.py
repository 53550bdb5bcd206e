"""Join the user's Ray cluster."""

import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from tuner.errors import InputError
from tuner.workers.on_ray.private import LOOPBACK, QUIET_DRIVER, SILENT, environment

CONNECT_SECONDS = 10


def joined_ray(address: str) -> AbstractContextManager[Any]:
    """Checks the address now. Entering gives the `ray` module, connected."""
    if address == "auto":
        return _join(address, None)
    host, _, port = address.rpartition(":")
    if not (host and "/" not in host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(
            f"--ray-address '{address}' is neither HOST:PORT, as `ray start --head` prints it, nor auto. "
            "Run tuner on one of the cluster's machines."
        )
    return _join(address, (host.strip("[]"), int(port)))


@contextmanager
def _join(address: str, head: tuple[str, int] | None) -> Iterator[Any]:
    # Ray would replace a loopback address with the machine's own.
    is_loopback = head and head[0] in ("localhost", "127.0.0.1", "::1")
    with environment(SILENT | LOOPBACK if is_loopback else SILENT):
        import ray

        try:
            if head:  # Ray itself would retry for minutes
                socket.create_connection(head, CONNECT_SECONDS).close()
            ray.init(address=address, **QUIET_DRIVER)
        except ray.exceptions.AuthenticationError as error:
            raise InputError(
                f"The Ray cluster at {address} wants its token. Set RAY_AUTH_MODE=token, and copy "
                "~/.ray/auth_token from its head."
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
