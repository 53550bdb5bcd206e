"""Serve the MLflow UI for a store, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import psutil

from tuner.errors import InputError, TunerError
from tuner.store.ledger import Ledger
from tuner.store.mirror import tracking
from tuner.store.mirror.client import Client
from tuner.store.mirror.copying import catch_up

HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Port {port} is not free. Choose another with --port, or PORT= for make."
        ) from error


def prepare(store: Path) -> str:
    """Bring the store's own MLflow database up to date. Returns the page with the latest study's runs."""
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with Ledger(store, create=True) as ledger:
        try:
            client = Client(ledger)
            catch_up(ledger, client)
            client.analyze()
        except Exception as error:
            raise TunerError(
                f"Cannot use {store / tracking.DATABASE}: {tracking.explain(error)}. "
                "If the file is at fault, delete it: it is rebuilt from the ledger."
            ) from error
        if not ledger.studies():
            return ""
        design = ledger.study().design
        order = {"orderByKey": f"metrics.`val_n{design.metric}`", "orderByAsc": "true"}
        view = urlencode(order | {"workflowType": "machine_learning"})
        return f"#/experiments/{client.experiment(design.task)}/runs?{view}"


def serve(store: Path, port: int, on_ready: Callable[[], None]) -> None:
    """Until we are interrupted or terminated."""
    store = store.resolve()
    arguments = [
        *("--backend-store-uri", tracking.sqlite_uri(store / tracking.DATABASE)),
        *("--default-artifact-root", tracking.artifact_root(store)),
        *("--host", HOST, "--port", str(port), "--workers", "1", "--no-serve-artifacts"),
    ]
    log = store / "ui.log"
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    with log.open("w") as output:
        server = psutil.Popen(
            [sys.executable, "-P", "-m", "mlflow", "server", *arguments, "--uvicorn-opts", "--no-access-log"],
            env=os.environ | tracking.PRIVATE | tracking.FRESH_CONNECTIONS,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        while server.poll() is None and not _answers(port):
            time.sleep(0.1)
        if server.poll() is None:
            on_ready()
        server.wait()
        raise TunerError(f"MLflow's server has stopped. See {log}.")
    finally:
        _end(server)


def _end(server: psutil.Popen) -> None:
    """With the processes that it started."""
    with suppress(psutil.NoSuchProcess):
        for process in (server, *server.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
    server.wait()


def _answers(port: int) -> bool:
    with suppress(OSError), closing(HTTPConnection(HOST, port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False
