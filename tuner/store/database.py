"""The ledger's file: opening it, its format, its locks, and what is said when it fails."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tuner.errors import InputError, TunerError
from tuner.store.columns import bound

if TYPE_CHECKING:
    from filelock import FileLock


FORMAT = 3
FILE = "ledger.db"
SCHEMA = Path(__file__).with_name("schema.sql")
# Each is written only after the ledger has results.
BESIDE_RESULTS = ("mlflow.db", "artifacts", "reports")


class Database:
    def __init__(self, store: Path, *, create: bool = False) -> None:
        self.store = store.resolve()
        self.path = self.store / FILE
        if not create and not self.path.is_file():
            raise InputError(f"There are no results in {store}. Run a search first, or name another --store.")
        self._refuse_emptied()
        try:
            self.store.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=120)
            self._db.row_factory = sqlite3.Row
            self._db.execute("PRAGMA synchronous = FULL")  # not the default in every build of SQLite
            if self._format() < FORMAT:
                self._create()
        except (OSError, sqlite3.DatabaseError) as error:
            if _is_disk_failure(error):
                raise self._unusable(error) from error
            is_read_only = self.path.is_file() and not os.access(self.store, os.W_OK)
            advice = " Even reading it needs a writable folder, so copy it to one." if is_read_only else ""
            raise InputError(f"Cannot open the store {store}: {error}.{advice}") from error

    def _refuse_emptied(self) -> None:
        """SQLite would take the empty file for a new database."""
        is_empty = self.path.is_file() and self.path.stat().st_size == 0
        if is_empty and any((self.store / name).exists() for name in BESIDE_RESULTS):
            raise InputError(
                f"{self.path} is empty, though the store has held results. Restore it from a backup, or "
                "delete it to start anew."
            )

    def _format(self) -> int:
        (found,) = self._db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            self._db.close()
            raise InputError(f"{self.path} has format {found}, and this tuner knows {FORMAT}. Upgrade tuner.")
        return found

    def _create(self) -> None:
        with self.lock("ledger"):
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.executescript(f"BEGIN; {SCHEMA.read_text()} COMMIT;")
            self._migrate()
            self._db.execute(f"PRAGMA user_version = {FORMAT}")  # last, so that a crash repeats the above

    def _migrate(self) -> None:
        """Fill the tables that an earlier format lacked."""

    @property
    def connection(self) -> sqlite3.Connection:
        """For the other modules of this package."""
        return self._db

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # A damaged page can also come back as wrong bytes, which then fail in whatever reads them.
        is_damaged = isinstance(error, Exception) and not isinstance(error, TunerError) and self._is_damaged()
        self._db.close()
        if is_damaged:
            raise TunerError(
                f"{self.path} is damaged. Restore it from a backup, or save what is left of it with SQLite's "
                ".recover command."
            ) from error
        if error and (isinstance(error, sqlite3.OperationalError) or _is_disk_failure(error)):
            raise self._unusable(error) from error

    def _is_damaged(self) -> bool:
        try:
            return self._db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok"
        except sqlite3.DatabaseError as error:
            return not isinstance(error, sqlite3.OperationalError)

    def _unusable(self, error: BaseException) -> TunerError:
        advice = " Make room on the disk and run the same command again." if _is_disk_failure(error) else ""
        return TunerError(
            f"Cannot use the store {self.store}: {error}. All that was recorded is kept.{advice}"
        )

    def lock(self, name: str) -> "FileLock":
        """A lock between processes, which the system releases if its holder dies."""
        from filelock import FileLock

        return FileLock(self.store / "locks" / name)

    def _insert(self, table: str, verb: str = "INSERT", /, **values: Any) -> int | None:
        columns, marks = ", ".join(values), ", ".join("?" * len(values))
        return self._db.execute(f"{verb} INTO {table} ({columns}) VALUES ({marks})", bound(values)).lastrowid

    def _update_study(self, study: str, **values: Any) -> None:
        columns = ", ".join(f"{name} = ?" for name in values)
        self._db.execute(f"UPDATE studies SET {columns} WHERE id = ?", [*bound(values), study])

    @contextmanager
    def _writing_large(self, what: str, fix: str) -> Iterator[None]:
        """A transaction whose row may pass SQLite's limit."""
        try:
            with self._db:
                yield
        except (sqlite3.DataError, OverflowError) as error:
            limit = self._db.getlimit(sqlite3.SQLITE_LIMIT_LENGTH)
            raise InputError(f"{what} takes over {limit:,} bytes, the ledger's limit. {fix}") from error


def _is_disk_failure(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
