"""Serve the MLflow UI for a store, on loopback."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NoReturn

import psutil

from tuner.errors import TunerError
from tuner.store.ledger import Ledger
from tuner.tracking import connection
from tuner.tracking.client import Client, dedicate_process
from tuner.tracking.copying import catch_up
from tuner.tracking.database import open_database
from tuner.tracking.loopback import HOST, listen

RUNS_BEFORE_LINK = 500  # of those that MLflow lacks; all could take many minutes
VIEW = "tuner"
LOG = "ui.log"  # in the store


class Viewer(ExitStack):
    """Takes over this process, and ends its server on leaving the block."""

    def __init__(self, store: Path, port: int) -> None:
        super().__init__()
        listen(port).close()
        self._store, self._port = store, port
        self.is_behind = False
        # The user's settings are meant for another server, and could lead this one to it.
        for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
            del os.environ[name]
        for ending in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(ending, lambda number, _: sys.exit(128 + number))

    def start(self) -> str:
        """Returns the link to the latest study's runs, once it works."""
        with self._ledger() as ledger:
            # uvicorn imports from its working folder, and one of the user's may hold an mlflow.py.
            empty = self.enter_context(tempfile.TemporaryDirectory())
            self._server = _start_server(ledger.store, open_database(ledger), self._port, empty)
            self.callback(_end, self._server)
            dedicate_process()
            client = Client(ledger)
            catch_up(ledger, client, lambda: client.runs_created < RUNS_BEFORE_LINK)
            client.analyze()
            self.is_behind = client.runs_created >= RUNS_BEFORE_LINK
            page = _page(ledger, client) if ledger.studies() else ""
        while not _answers(self._port):
            if self._server.poll() is not None:
                self.wait()
            time.sleep(0.1)
        return f"http://{HOST}:{self._port}/{page}"

    def copy_the_rest(self, on_progress: Callable[[int], None]) -> None:
        """`on_progress` hears how many more runs there are by now."""
        with self._ledger() as ledger:
            client = Client(ledger)

            def go_on() -> bool:
                on_progress(client.runs_created)
                return True

            catch_up(ledger, client, go_on)

    def wait(self) -> NoReturn:
        """Until we are interrupted or terminated."""
        self._server.wait()
        raise TunerError(f"MLflow's server has stopped. See {self._store / LOG}.")

    @contextmanager
    def _ledger(self) -> Iterator[Ledger]:
        with Ledger(self._store, create=True) as ledger:
            try:
                yield ledger
            except Exception as error:
                raise TunerError(
                    f"Cannot use {self._store / connection.DATABASE}: {connection.explain(error)}. "
                    "If the file is at fault, delete it: it is rebuilt from the ledger."
                ) from error


def _page(ledger: Ledger, client: Client) -> str:
    """MLflow's table shows no metric unless it is given a view, which its Share button keeps in this way."""
    design = ledger.study().design
    experiment, error = client.experiment(design.task), f"n{design.metric}"
    shown = [f"metrics.`{name}`" for name in (f"val_{error}", f"test_{error}", "train_seconds")]
    view = {"selectedColumns": shown, "orderByKey": shown[0], "orderByAsc": True}
    client.api.set_experiment_tag(experiment, f"mlflow.sharedViewState.{VIEW}", json.dumps(view))
    return f"#/experiments/{experiment}/runs?viewStateShareKey={VIEW}&workflowType=machine_learning"


def _start_server(store: Path, database: str, port: int, folder: str) -> psutil.Popen:
    arguments = [
        *("--backend-store-uri", database, "--default-artifact-root", connection.artifact_root(store)),
        *("--host", HOST, "--port", str(port), "--workers", "1", "--no-serve-artifacts"),
        *("--uvicorn-opts", "--no-access-log"),
    ]
    with (store / LOG).open("w") as log:
        return psutil.Popen(
            [sys.executable, "-P", "-m", "mlflow", "server", *arguments],
            cwd=folder,
            env=os.environ | connection.PRIVATE | connection.FRESH_CONNECTIONS,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )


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
