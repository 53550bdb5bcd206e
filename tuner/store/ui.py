"""Serve the MLflow UI for a store, on loopback."""

import os
import socket
import sys
from pathlib import Path
from typing import NoReturn

from tuner.errors import InputError
from tuner.store import tracking
from tuner.store.ledger import Ledger
from tuner.store.mirror import Mirror

HOST = "127.0.0.1"


def check_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Port {port} is not free. Choose another with --port, or PORT= for make."
        ) from error


def prepare(store: Path) -> str:
    """Bring the store's own MLflow database up to date with the ledger, and return its URI."""
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with Ledger(store, create=True) as ledger:
        Mirror(ledger).catch_up()
        return tracking.create_local_store(ledger)


def serve(store: Path, uri: str, port: int) -> NoReturn:
    """Become MLflow's server, so that signals reach it and nothing of ours stays behind."""
    arguments = [
        *("--backend-store-uri", uri, "--default-artifact-root", tracking.artifact_root(store.resolve())),
        *("--host", HOST, "--port", str(port), "--workers", "1", "--no-serve-artifacts"),
        *("--uvicorn-opts", "--log-level warning"),
    ]
    environment = os.environ | tracking.PRIVATE | {"MLFLOW_LOGGING_LEVEL": "ERROR"}
    os.execve(sys.executable, [sys.executable, "-P", "-m", "mlflow", "server", *arguments], environment)
