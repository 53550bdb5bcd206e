"""The store's own MLflow database: all that touches its SQLite directly. Runs go through MLflow's client."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from tuner.store.ledger import Ledger
from tuner.tracking.connection import DATABASE, artifact_root, experiment_name, import_mlflow, sqlite_uri

_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def open_database(ledger: Ledger) -> str:
    """Make the database if it is missing, mend it if the store has moved, and return its URI."""
    path = ledger.store / DATABASE
    with ledger.lock("mlflow"):
        if not path.exists():
            _create(path)
        with _connect(path) as database:
            database.execute("PRAGMA journal_mode = WAL")  # so that the UI reads while a search writes
            _mend_paths(database, ledger)
    return sqlite_uri(path)


def analyze(store: Path) -> None:
    """Without statistics, SQLite takes minutes to sort tens of thousands of runs by a metric."""
    with _connect(store / DATABASE) as database:
        database.execute("PRAGMA analysis_limit = 10000")
        database.execute("ANALYZE")


def commit_without_waiting() -> None:
    """For this whole process. In WAL mode a power cut then costs the last runs, which the ledger has."""
    import sqlalchemy

    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "connect")
    def relax(connection: Any, _: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA synchronous = NORMAL")


def _connect(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path, timeout=120))


def _create(path: Path) -> None:
    """MLflow builds its tables in many slow steps and cannot continue if killed among them.

    So they are built aside, once per user and MLflow version, and copied.
    """
    for leftover in path.parent.glob(f"{path.name}-*"):  # an old log would corrupt a new database
        leftover.unlink()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    empty = cache / "tuner" / f"mlflow-{metadata.version('mlflow')}.db"
    if os.access(empty, os.R_OK):
        return _copy(empty, path)
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, DATABASE)
        import_mlflow().MlflowClient(sqlite_uri(draft)).search_experiments(max_results=1)
        with suppress(OSError):  # not every user has a home to write in
            empty.parent.mkdir(parents=True, exist_ok=True)
            _copy(draft, empty)
        return _copy(draft, path)


def _copy(source: Path, target: Path) -> None:
    """Whole or not at all."""
    partial = target.with_name(f"{target.name}-{os.getpid()}")
    with source.open("rb") as original, partial.open("wb") as copy:
        shutil.copyfileobj(original, copy)
        copy.flush()
        os.fsync(copy.fileno())
    partial.replace(target)


def _mend_paths(database: sqlite3.Connection, ledger: Ledger) -> None:
    """MLflow records absolute paths, so a copied store would read and write the original's files."""
    root = artifact_root(ledger.store)
    ours = {"Default", *(experiment_name(study.design.task) for study in ledger.studies())}
    experiments = database.execute("SELECT name, artifact_location FROM experiments").fetchall()
    with database:
        for old in {location for name, location in experiments if name in ours} - {root}:
            for table, column in _PATH_COLUMNS:
                database.execute(
                    f"UPDATE {table} SET {column} = :root || substr({column}, length(:old) + 1)"
                    f" WHERE instr({column} || '/', :old || '/') = 1",
                    {"root": root, "old": old},
                )
