"""MLflow's own web application, on the store's copy."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tuner.errors import TunerError
from tuner.store.ledger import Ledger
from tuner.tracking import connection
from tuner.tracking.client import Client, dedicate_process
from tuner.tracking.copying import catch_up
from tuner.tracking.views import browser_defaults

RUNS_BEFORE_LINK = 500  # of those that MLflow lacks; all could take many minutes
LOG = "ui.log"  # in the store


class Viewer:
    """Takes over this process's MLflow, and copies the first runs that it lacks."""

    def __init__(self, ledger: Ledger, notice: Callable[[str], None]) -> None:
        # The user's settings are meant for another server, and could lead this one to it.
        for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
            del os.environ[name]
        os.environ.update(connection.FRESH_CONNECTIONS)
        dedicate_process()
        log = logging.FileHandler(ledger.store / LOG, "w", "utf-8")
        logging.captureWarnings(True)
        for name in ("mlflow", "py.warnings"):
            logging.getLogger(name).handlers = [log]
        self._ledger = ledger
        with self._explained():
            self._client = Client(ledger, notice)
            catch_up(ledger, self._client, lambda: not self.is_behind)
            self._client.analyze()

    @property
    def is_behind(self) -> bool:
        return self._client.runs_created >= RUNS_BEFORE_LINK

    def first_page(self) -> str:
        """The runs of the latest study's experiment."""
        if not self._ledger.studies():
            return ""
        return f"#/experiments/{self._client.experiment(self._ledger.study())}/runs"

    def app(self) -> Any:
        """The WSGI application that `mlflow server` would run in two more processes."""
        from mlflow.server import app, handlers

        uri = self._client.api.tracking_uri
        handlers.initialize_backend_stores(uri, uri, connection.artifact_root(self._ledger.store))
        index = Path(app.static_folder, "index.html").read_text("utf-8")

        def index_with_defaults() -> str:
            return index.replace(
                "</head>", f"{browser_defaults(self._client.api.search_experiments())}</head>"
            )

        app.view_functions["serve"] = index_with_defaults
        return app

    def copy_the_rest(self, on_progress: Callable[[int], None]) -> None:
        """`on_progress` hears how many runs have been copied by now."""

        def go_on() -> bool:
            on_progress(self._client.runs_created)
            return True

        with self._explained():
            catch_up(self._ledger, self._client, go_on)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TunerError:
            raise
        except Exception as error:
            store = self._ledger.store
            raise TunerError(
                f"Cannot use {store / connection.DATABASE}: {connection.explain(error, store)}. "
                "If the file is at fault, delete it: it is rebuilt from the ledger."
            ) from error
