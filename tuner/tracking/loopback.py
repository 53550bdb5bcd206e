"""Where the pages that show a store are served: on this machine only."""

import socket

from tuner.errors import InputError

HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Port {port} is not free. Choose another with --port, or PORT= for make."
        ) from error
