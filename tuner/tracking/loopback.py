"""Serve the pages that show a store, to this machine only."""

import logging
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread
from typing import Any, NoReturn

from werkzeug import Request, Response
from werkzeug.exceptions import SecurityError
from werkzeug.sansio.utils import host_is_trusted
from werkzeug.serving import make_server

from tuner.errors import InputError

HOST = "127.0.0.1"
# Whatever the page asks for, the browser stays on our own address.
_OWN_ADDRESS_ONLY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Port {port} is not free. Choose another with --port, or PORT= for make."
        ) from error


@contextmanager
def serving(app: Any, listener: socket.socket) -> Iterator[None]:
    """Serves a WSGI application in the background, until the block ends."""

    @Request.application
    def guarded(request: Request) -> Response:
        # Or any web page could point its own host name at this port, or send its own requests to it.
        is_own_page = request.origin in (None, f"http://{request.host}")
        if not (host_is_trusted(request.host, [HOST, "localhost"]) and is_own_page):
            raise SecurityError
        response = Response.from_app(app, request.environ)
        response.headers.add("Content-Security-Policy", _OWN_ADDRESS_ONLY)
        response.headers["X-Frame-Options"] = "SAMEORIGIN"
        return response

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server(HOST, 0, guarded, threaded=True, fd=listener.fileno())
    Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()


def wait_for_interrupt() -> NoReturn:
    while True:
        time.sleep(3600)  # on Windows, Ctrl-C ends a sleep but not a wait for a thread
