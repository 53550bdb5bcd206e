"""The store's own MLflow database: all that touches its SQLite directly. Runs go through MLflow's client."""

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from tuner.store.ledger import Ledger
from tuner.tracking.connection import DATABASE, artifact_root, import_mlflow, sqlite_uri

_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
# Checking reads the whole file, so a process does it once.
_checked: set[Path] = set()


def open_database(ledger: Ledger, notice: Callable[[str], None]) -> str:
    """Make the database if it is missing or damaged, mend it if the store has moved, and return its URI."""
    path = ledger.store / DATABASE
    with ledger.lock("mlflow"):
        if path.exists() and path not in _checked and not _is_whole(path):
            aside = path.replace(path.with_name(f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{DATABASE}"))
            notice(f"{path} was damaged. It is now called {aside.name}, and is rebuilt from the ledger.")
        if not path.exists():
            _create(path)
        _checked.add(path)
        with _connect(path) as database:
            database.execute("PRAGMA journal_mode = WAL")  # so that the UI reads while a search writes
            _mend_paths(database, ledger.store)
    _commit_without_waiting()
    return sqlite_uri(path)


def analyze(store: Path) -> None:
    """Without statistics, SQLite takes minutes to sort tens of thousands of runs by a metric."""
    with _connect(store / DATABASE) as database:
        database.execute("PRAGMA analysis_limit = 10000")
        database.execute("ANALYZE")


@cache
def _commit_without_waiting() -> None:
    """For this whole process. In WAL mode a power cut then costs the last runs, which the ledger has."""
    import sqlalchemy

    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "connect")
    def relax(connection: Any, _: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA synchronous = NORMAL")


def _connect(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path, timeout=120))


def _is_whole(path: Path) -> bool:
    """A locked file or a failing disk raises instead: it says nothing about what the file holds."""
    try:
        with _connect(path) as database:
            is_sound = database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
            return is_sound and bool(database.execute("PRAGMA table_info(experiments)").fetchall())
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return False
        raise


def _create(path: Path) -> None:
    """MLflow builds its tables in many slow steps and cannot continue if killed among them.

    So they are built aside, once per user and MLflow version, and copied.
    """
    for leftover in path.parent.glob(f"{path.name}-*"):  # an old log would corrupt a new database
        leftover.unlink()
    caches = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    empty = caches / "tuner" / f"mlflow-{metadata.version('mlflow')}.db"
    if os.access(empty, os.R_OK) and _is_whole(empty):
        return _copy(empty, path)
    # MLflow keeps the draft open, and Windows deletes no open file.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft = Path(folder, DATABASE)
        _build_tables(sqlite_uri(draft))
        with suppress(OSError):  # not every user has a home to write in
            empty.parent.mkdir(parents=True, exist_ok=True)
            _copy(draft, empty)
        return _copy(draft, path)


def _build_tables(uri: str) -> None:
    import_mlflow().MlflowClient(uri).search_experiments(max_results=1)


def _copy(source: Path, target: Path) -> None:
    """Whole or not at all."""
    partial = target.with_name(f"{target.name}-{os.getpid()}")
    with source.open("rb") as original, partial.open("wb") as copy:
        shutil.copyfileobj(original, copy)
        copy.flush()
        os.fsync(copy.fileno())
    partial.replace(target)


def _mend_paths(database: sqlite3.Connection, store: Path) -> None:
    """MLflow records absolute paths, so a copied store would read and write the original's files."""
    root = artifact_root(store)
    # MLflow's own Default experiment is pointed at the root when the database is made, so it shows a move.
    locations = database.execute(
        "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
    ).fetchall()
    with database:
        for old in {location for (location,) in locations} - {root}:
            for table, column in _PATH_COLUMNS:
                database.execute(
                    f"UPDATE {table} SET {column} = :root || substr({column}, length(:old) + 1)"
                    f" WHERE instr({column} || '/', :old || '/') = 1",
                    {"root": root, "old": old},
                )
