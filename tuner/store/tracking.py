"""Where MLflow's store is, and how to use MLflow without it contacting anyone."""

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tuner.store.ledger import Ledger

FILE = "mlflow.db"

# These must be set before MLflow is imported, in every process.
PRIVATE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


def named_server() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(str(path), safe='/ ')}"


def artifact_root(store: Path) -> str:
    return (store / "artifacts").as_uri()


def import_mlflow() -> Any:
    os.environ.update(PRIVATE)
    import mlflow

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    return mlflow


def create_local_store(ledger: Ledger) -> str:
    """The URI of the store's own MLflow database, which is made if it is missing."""
    path = ledger.store / FILE
    with ledger.lock("mlflow"):
        if not path.exists():
            # MLflow builds its tables in many steps, and cannot continue if killed among them.
            draft = path.with_suffix(".draft")
            for leftover in ledger.store.glob(f"{draft.name}*"):
                leftover.unlink()
            import_mlflow().MlflowClient(sqlite_uri(draft)).search_experiments(max_results=1)
            draft.replace(path)
        with closing(sqlite3.connect(path, timeout=120)) as database:
            database.execute("PRAGMA journal_mode = WAL")  # so that the UI reads while a search writes
    return sqlite_uri(path)


def analyze(store: Path) -> None:
    """Without statistics, SQLite takes minutes to sort tens of thousands of runs by a metric."""
    with closing(sqlite3.connect(store / FILE, timeout=120)) as database:
        database.execute("PRAGMA analysis_limit = 10000")
        database.execute("ANALYZE")
