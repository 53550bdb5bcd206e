"""The versions of a name, and the one that it serves. Each write is one transaction."""

import json
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from typing import TYPE_CHECKING, Any

from tuner.core.fits import digest
from tuner.errors import InputError
from tuner.store.ledger import Ledger
from tuner.store.trainings import checksum

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    key: str  # what it was made from, so that the same work never makes two
    source: str  # the study or the blend that tuned its settings
    parent: int | None  # the version that it was retrained from
    created: float
    data_until: datetime  # the last target in its data
    rating: dict[str, Any] | None  # beside the version that was served before it
    served: bool


@dataclass(frozen=True)
class Serving:
    number: int
    since: float
    is_settled: bool  # by a forecast or by a choice


class Versions:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._db = ledger, ledger.connection

    def names(self) -> list[str]:
        return [name for (name,) in self._db.execute("SELECT name FROM served ORDER BY since")]

    def of(self, name: str) -> list[Version]:
        """The oldest first."""
        rows = self._db.execute(
            "SELECT name, number, key, source, parent, created, data_until, rating,"
            " since IS NOT NULL AS served"
            " FROM versions LEFT JOIN served USING (name, number) WHERE name = ? ORDER BY number",
            [name],
        )
        return [_as_version(row) for row in rows]

    def serving(self, name: str) -> Serving | None:
        row = self._db.execute(
            "SELECT number, since, is_settled FROM served WHERE name = ?", [name]
        ).fetchone()
        return Serving(row["number"], row["since"], bool(row["is_settled"])) if row else None

    def content(self, version: Version) -> tuple[str, dict[str, bytes]]:
        """Its card as JSON, and its members' estimators."""
        query = "SELECT card, estimators, sha256 FROM versions WHERE name = ? AND number = ?"
        card, listed, recorded = self._db.execute(query, [version.name, version.number]).fetchone()
        checksums = json.loads(listed) if digest(card, listed) == recorded else None
        estimators = {member: self._estimator(each) for member, each in (checksums or {}).items()}
        if checksums is None or any(checksum(estimators[each]) != checksums[each] for each in checksums):
            raise InputError(
                f"Version {version.number} of {version.name} has changed in {self._ledger.path}, so its "
                "checksum fails. Restore the file from a backup, repeat the study's command, or serve "
                "another version with tuner versions."
            )
        return card, estimators

    def _estimator(self, sha256: str) -> bytes:
        query = "SELECT CAST(model AS BLOB) FROM refits JOIN checksums ON refit = key WHERE sha256 = ?"
        row = self._db.execute(query, [sha256]).fetchone()
        return row[0] if row else b""

    def rows(self, version: Version) -> dict[str, "pd.DataFrame"]:
        """Those that it added to its parent's."""
        import pandas as pd

        query = "SELECT part, frame FROM version_rows WHERE name = ? AND number = ?"
        found = self._db.execute(query, [version.name, version.number])
        return {part: pd.read_parquet(BytesIO(frame)) for part, frame in found}

    def add(
        self, version: Version, card: str, estimators: Mapping[str, bytes], rows: Mapping[str, "pd.DataFrame"]
    ) -> None:
        """If it is `served`, that takes effect in the same moment."""
        checksums = {member: checksum(model) for member, model in estimators.items()}
        listed, rating = json.dumps(checksums), version.rating and json.dumps(version.rating)
        frames = {part: frame.to_parquet(compression="zstd", index=False) for part, frame in rows.items()}
        place = [version.name, version.number]
        about = [version.key, version.source, version.parent, version.created, version.data_until.isoformat()]
        with self._db:
            for member, sha256 in checksums.items():
                if not self._db.execute("SELECT 1 FROM checksums WHERE sha256 = ?", [sha256]).fetchone():
                    query = "INSERT INTO refits VALUES (?, '', '', 0, 0, x'', ?)"
                    self._db.execute(query, [sha256, estimators[member]])
                    self._db.execute("INSERT INTO checksums VALUES (?, ?)", [sha256, sha256])
            values = [*place, *about, rating, card, listed, digest(card, listed)]
            self._db.execute("INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
            for part, frame in frames.items():
                self._db.execute("INSERT INTO version_rows VALUES (?, ?, ?, ?)", [*place, part, frame])
            if version.served:
                self._serve(version, is_settled=version.rating is not None)

    def rate(self, version: Version, rating: dict[str, Any], *, promote: bool) -> None:
        with self._db:
            query = "UPDATE versions SET rating = ? WHERE name = ? AND number = ?"
            self._db.execute(query, [json.dumps(rating), version.name, version.number])
            if promote:
                self._serve(version, is_settled=True)

    def serve(self, version: Version) -> None:
        with self._db:
            self._serve(version, is_settled=True)

    def settle(self, version: Version) -> None:
        """Keep serving it, unless something has settled on another meanwhile."""
        with self._db:
            query = "UPDATE served SET number = ?, is_settled = 1 WHERE name = ? AND NOT is_settled"
            self._db.execute(query, [version.number, version.name])

    def _serve(self, version: Version, *, is_settled: bool) -> None:
        values = [version.name, version.number, time.time(), is_settled]
        self._db.execute("REPLACE INTO served VALUES (?, ?, ?, ?)", values)


def _as_version(row: sqlite3.Row) -> Version:
    decoded = {
        "data_until": datetime.fromisoformat(row["data_until"]),
        "rating": row["rating"] and json.loads(row["rating"]),
        "served": bool(row["served"]),
    }
    return Version(**(dict(row) | decoded))
