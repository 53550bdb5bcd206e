"""The record of every fit and study: one SQLite file. Each write is a transaction that survives a crash."""

import errno
import hashlib
import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tuner.core.budget import Budget
from tuner.core.fits import CURVE, Curve, Outcome, Params, Trained, added_columns
from tuner.errors import InputError, TunerError, suggestion
from tuner.store.columns import STEP, as_outcome, as_step, as_study, bound, listed_and_reached
from tuner.store.comparisons import ComparisonRecord, comparison_name
from tuner.store.records import Design, Reported, Status, Step, Study, Tally

if TYPE_CHECKING:
    import pandas as pd
    from filelock import FileLock

    from tuner.store.blends import Blend

FORMAT = 3
FILE = "ledger.db"
SCHEMA = Path(__file__).with_name("schema.sql")
# Each is written only after the ledger has results.
BESIDE_RESULTS = ("mlflow.db", "artifacts", "reports")


@dataclass(frozen=True)
class StoredTable:
    description: dict[str, Any]
    recipe: dict[str, Any]
    frame: "pd.DataFrame"
    series: "pd.DataFrame"


class Ledger:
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
            self._record_earlier_comparisons()
            self._record_earlier_checksums()
            self._db.execute(f"PRAGMA user_version = {FORMAT}")  # last, so that a crash repeats the above

    def _record_earlier_comparisons(self) -> None:
        """From their blends, and from the fact `compared`."""
        blends = {tuple(blend.studies): blend.id for blend in self.blends()}
        found = dict.fromkeys(blends)
        for study in self.studies():
            found[tuple(self.facts(study.id).get("compared", {}).get("studies", ()))] = None
        for ids in filter(None, found):
            studies = [self.study(each) for each in ids]
            record = ComparisonRecord(comparison_name(studies[0]), ids, blends.get(ids))
            self.add_comparison(record, touched=max(study.touched for study in studies))

    def _record_earlier_checksums(self) -> None:
        with self._db:
            for key, model in self._db.execute("SELECT key, model FROM refits"):
                self._insert("checksums", "INSERT OR IGNORE", refit=key, sha256=checksum(model))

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

    # Tables

    def add_table(self, digest: str, table: StoredTable) -> None:
        if self._db.execute("SELECT 1 FROM tables WHERE digest = ?", [digest]).fetchone():
            return
        frames = {"frame": table.frame.to_parquet(), "series": table.series.to_parquet()}
        with self._writing_large("The table", "Use fewer inputs or rows, or a longer step with --resample."):
            about = {"description": table.description, "recipe": table.recipe}
            self._insert("tables", "INSERT OR IGNORE", digest=digest, **about, **frames)

    def preparation(self, digest: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """A table's description and recipe, without the cost of its frames."""
        row = self._db.execute("SELECT description, recipe FROM tables WHERE digest = ?", [digest]).fetchone()
        return json.loads(row["description"]), json.loads(row["recipe"])

    def table(self, digest: str, columns: list[str] | None = None) -> StoredTable:
        """`columns` are those wanted of the frame: by default, all."""
        import pandas as pd

        row = self._db.execute("SELECT frame, series FROM tables WHERE digest = ?", [digest]).fetchone()
        frame = pd.read_parquet(BytesIO(row["frame"]), columns=columns)
        series = pd.read_parquet(BytesIO(row["series"]))
        return StoredTable(*self.preparation(digest), frame, series)

    # Studies

    def add_study(self, design: Design, name: str | None, provenance: dict[str, Any]) -> Study:
        """The study with this design and name, made if it is new. One of newer data takes the name over."""
        if name and self.served_blend(name):  # the study would take its place in every later forecast
            raise InputError(f"The name '{name}' serves a blend's forecasts. Choose another --name.")
        study, now = design.study_id(name), time.time()
        with self._db:
            self._free_name(name, design)
            self._insert(
                "studies",
                "INSERT OR IGNORE",
                id=study,
                name=name,
                design=asdict(design),
                provenance=provenance,
                created=now,
                touched=now,
                status="running",
                budget={},
                repeatable=True,
                search_seconds=0,
                refit_seconds=0,
            )
            self._update_study(study, touched=now)
            found = self.study(name or study)
            if (
                found.id == name
                or not self._db.execute("SELECT 1 FROM studies WHERE id = ?", [study]).fetchone()
            ):
                raise InputError(f"The name '{name}' {_clash(found, design, name)}. Choose another --name.")
        return self.study(study)

    def _free_name(self, name: str | None, design: Design) -> None:
        """If its study forecasts the same from older data. That one is then NAME@ and the end of its data."""
        row = self._db.execute("SELECT * FROM studies WHERE name = ?", [name]).fetchone()
        if not (row and (held := as_study(row).design).table and design.table and held.table != design.table):
            return
        ends = [self.preparation(each.table)[0].get("end") or "" for each in (held, design)]
        if ends[0] < ends[1] and (held.target, held.horizon_seconds) == (
            design.target,
            design.horizon_seconds,
        ):
            self._update_study(row["id"], name=f"{name}@{ends[0].removesuffix('+00:00')}")

    def begin_search(self, study: Study, budget: Budget, *, is_repeatable: bool) -> None:
        repeatable = study.repeatable and is_repeatable
        with self._db:
            self._update_study(study.id, status="running", budget=asdict(budget), repeatable=repeatable)
            # If every fit failed, the cause may have been mended since, and nothing is lost by trying again.
            if not self._db.execute("SELECT 1 FROM steps WHERE study = ? AND trees", [study.id]).fetchone():
                self._withdraw_steps(study.id)

    def restart_search(self, study: str) -> Study:
        """Forget its steps. Their fits stay, and its winner is served until it finishes again."""
        with self._db:
            self._withdraw_steps(study)
            self._db.execute(
                "DELETE FROM facts WHERE study = ? AND name IN ('formulations', 'inexact')", [study]
            )
            self._update_study(study, status="running", search_seconds=0, repeatable=True)
        return self.study(study)

    def _withdraw_steps(self, study: str) -> None:
        """The fact tells MLflow's copy to drop their runs too."""
        if self._db.execute("DELETE FROM steps WHERE study = ?", [study]).rowcount:
            self._insert("facts", "REPLACE", study=study, name="restarted", value={"at": time.time()})

    def mark_unrepeatable(self, study: str) -> None:
        with self._db:
            self._update_study(study, repeatable=False)

    def set_search_seconds(self, study: str, seconds: float) -> None:
        with self._db:
            self._update_study(study, search_seconds=seconds)

    def end_search(self, study: str, status: Status) -> None:
        """For a search that does not finish. A study that was not running keeps its status."""
        with self._db:
            self._db.execute(
                "UPDATE studies SET status = ? WHERE id = ? AND status = 'running'", [status, study]
            )

    def studies(self) -> list[Study]:
        """The one used last comes last."""
        return [as_study(row) for row in self._db.execute("SELECT * FROM studies ORDER BY touched")]

    def is_abandoned(self, study: Study) -> bool:
        """Marked as running, but its process is gone."""
        if study.status != "running":
            return False
        from filelock import Timeout

        try:
            with self.lock(study.id).acquire(blocking=False):
                return True
        except Timeout:
            return False

    def study(self, wanted: str | None = None) -> Study:
        """By id or name; by default the one used last."""
        studies = self.studies()
        if not studies:
            raise InputError(f"There are no studies in {self.store}. Run a search first.")
        if wanted is None:
            return studies[-1]
        known = {each.name: each for each in studies if each.name} | {each.id: each for each in studies}
        if wanted not in known:
            raise InputError(f"There is no study '{wanted}' in {self.store}. {suggestion(wanted, known)}")
        return known[wanted]

    # Fits, and the steps that use them

    def fits(self, key: str) -> list[tuple[int, Outcome]]:
        query = "SELECT * FROM fits LEFT JOIN curves ON fit = id WHERE key = ? ORDER BY id"
        return [(row["id"], as_outcome(row)) for row in self._db.execute(query, [key])]

    def fold_curves(self, study: str, step: Step) -> Curve:
        """A row for each fold, with its curve at the counts that the step scored."""
        row = self._db.execute(
            "SELECT fits.*, curves.* FROM steps JOIN fits ON id = steps.fit"
            " LEFT JOIN curves USING (fit) WHERE study = ? AND steps.key = ?",
            [study, step.key],
        ).fetchone()
        outcome = as_outcome(row)
        folds = outcome.curve[None] if outcome.folds is None else outcome.folds
        return folds[:, outcome.curve["trees"].searchsorted(step.scores["trees"])]

    def _add_fit(self, key: str, params: Params, outcome: Outcome) -> int | None:
        curve, added = outcome.curve, added_columns(outcome.curve)
        plain = curve[list(CURVE.fields or ())].astype(CURVE)
        about = {"engine": outcome.engine, "host": outcome.host, "error": outcome.error}
        fit = self._insert("fits", key=key, params=params, curve=plain.tobytes(), **about)
        if added or outcome.folds is not None:
            folds = None if outcome.folds is None else outcome.folds.tobytes()
            self._insert("curves", fit=fit, scores=added, pooled=curve.tobytes(), folds=folds)
        return fit

    def add_step(
        self,
        study: str,
        key: str,
        fit: int | tuple[Params, Outcome] | None,
        *,
        number: int,
        points: Sequence[Params],
        counts: Sequence[int],
        trees: int,
        error: str | None,
        search_seconds: float,
    ) -> Step:
        """Record a step, with a stored fit's id or with a fresh fit, which is written in the same moment."""
        with self._db:
            reused = isinstance(fit, int)
            if isinstance(fit, tuple):
                fit = self._add_fit(key, *fit)
            position = self._insert(
                "steps",
                "REPLACE",
                study=study,
                key=key,
                number=number,
                fit=fit,
                points=points,
                counts=counts,
                trees=trees,
                error=error,
                reused=reused,
                search_seconds=search_seconds,
                recorded=time.time(),
            )
            self._update_study(study, search_seconds=search_seconds)
        return self.steps(study, after=(position or 0) - 1)[0]

    def steps(self, study: str, after: int = 0) -> list[Step]:
        """In the order in which they were recorded."""
        rows = self._db.execute(
            f"SELECT {STEP} FROM steps LEFT JOIN fits ON fits.id = steps.fit LEFT JOIN curves USING (fit)"
            " WHERE study = ? AND position > ? ORDER BY position",
            [study, after],
        )
        query = "SELECT json_extract(design, '$.metric') FROM studies WHERE id = ?"
        (metric,) = self._db.execute(query, [study]).fetchone()
        return [as_step(row, metric) for row in rows]

    def tally(self, study: str) -> Tally:
        """Without the cost of reading its steps."""
        fits = stopped = combinations = 0
        for counts, trees, steps, points in self._db.execute(
            "SELECT counts, trees, count(*), sum(json_array_length(points)) FROM steps"
            " WHERE study = ? GROUP BY counts, trees",
            [study],
        ):
            listed, reached = listed_and_reached(counts, trees)
            fits += steps
            stopped += steps * (0 < trees < listed[-1])
            combinations += points * len(reached)
        query = "SELECT error FROM steps WHERE study = ? AND error != '' ORDER BY position"
        failures = tuple(error for (error,) in self._db.execute(query, [study]))
        return Tally(fits, stopped, combinations, failures)

    def add_lost_attempt(self, study: str, key: str, reason: str) -> int:
        """Returns how many attempts at this fit the study has now lost."""
        with self._db:
            self._insert("lost_attempts", study=study, key=key, reason=reason)
        query = "SELECT count(*) FROM lost_attempts WHERE study = ? AND key = ?"
        return self._db.execute(query, [study, key]).fetchone()[0]

    # Refits, and what a study reports

    def add_refit(self, study: str, key: str, trained: Trained, waited: float) -> None:
        values = vars(trained) | {"forecasts": trained.forecasts.astype("<f8").tobytes()}
        with self._writing_large("The trained model", "Use fewer or smaller trees, or fewer rows."):
            if not self.has_refit(key):
                self._insert("refits", "REPLACE", key=key, **values)
                self._insert("checksums", "REPLACE", refit=key, sha256=checksum(trained.model))
            query = "UPDATE studies SET refit_seconds = refit_seconds + ? WHERE id = ?"
            self._db.execute(query, [waited, study])

    def has_refit(self, key: str) -> bool:
        """A model that has changed counts as absent, so that its study's command trains it again."""
        query = "SELECT CAST(model AS BLOB), sha256 FROM refits JOIN checksums ON refit = key WHERE key = ?"
        row = self._db.execute(query, [key]).fetchone()
        return bool(row) and checksum(row[0]) == row["sha256"]

    def refit(self, key: str | None) -> Trained | None:
        row = self._db.execute("SELECT * FROM refits WHERE key = ?", [key]).fetchone()
        if row is None:
            return None
        if not self.has_refit(row["key"]):
            raise InputError(
                f"A trained model has changed in {self.path}, so its checksum fails. Repeat its study's "
                "command, which trains it again."
            )
        forecasts = np.frombuffer(row["forecasts"], "<f8")
        return Trained(
            forecasts, row["model"], row["seconds"], row["cpu_seconds"], row["engine"], row["host"]
        )

    def finish_study(self, study: str, reported: Sequence[Reported]) -> None:
        """Rows from earlier commands stay, except those of a winner that has been replaced."""
        winner = next(json.dumps(each.params) for each in reported if each.role == "tuned")
        with self._db:
            query = "DELETE FROM reported WHERE study = ? AND role GLOB 'tuned_seed_*' AND params != ?"
            self._db.execute(query, [study, winner])
            for each in reported:
                values = {
                    "role": each.role,
                    "params": each.params,
                    "scores": each.scores,
                    "refit": each.refit,
                }
                self._insert("reported", "REPLACE", study=study, **values)
            query = (
                "UPDATE studies SET status = 'finished', finished = ? WHERE id = ? AND status != 'finished'"
            )
            self._db.execute(query, [time.time(), study])

    def reported(self, study: str) -> dict[str, Reported]:
        """By role. Empty until the study first finishes."""
        rows = self._db.execute(
            "SELECT role, params, scores, refit, engine, host, seconds, cpu_seconds"
            " FROM reported LEFT JOIN refits ON key = refit WHERE study = ? ORDER BY role != 'naive', role",
            [study],
        )
        return {
            role: Reported(role, json.loads(params), json.loads(scores), *rest)
            for role, params, scores, *rest in rows
        }

    def add_intervals(
        self, study: str, row: Reported, intervals: dict[str, Any], scores: dict[str, float]
    ) -> None:
        self.set_fact(study, f"intervals {row.refit}", {"intervals": intervals, "scores": scores})

    def intervals(self, study: str, row: Reported) -> dict[str, Any] | None:
        """With the keys `intervals` and `scores`. Only a winner has them."""
        return self.facts(study).get(f"intervals {row.refit}")

    # Comparisons

    def add_comparison(self, record: ComparisonRecord, touched: float | None = None) -> None:
        with self._db:
            self._db.execute(
                "INSERT INTO comparisons VALUES (?, ?, ?, ?, ?) ON CONFLICT (id)"
                " DO UPDATE SET blend = coalesce(excluded.blend, blend), touched = excluded.touched",
                [record.id, record.name, json.dumps(record.studies), record.blend, touched or time.time()],
            )

    def comparisons(self) -> list[ComparisonRecord]:
        """The one run last comes last."""
        rows = self._db.execute("SELECT name, studies, blend FROM comparisons ORDER BY touched")
        return [ComparisonRecord(name, tuple(json.loads(studies)), blend) for name, studies, blend in rows]

    def named(self, wanted: str | None) -> list[Study]:
        """The study with this id or name, or else those of the latest comparison or blend that has it."""
        studies = {study.id: study for study in self.studies()}
        if wanted and not any(wanted in (study.id, study.name) for study in studies.values()):
            for record in reversed(self.comparisons()):
                begun = [studies[each] for each in record.studies if each in studies]
                if begun and wanted in (record.id, record.name, record.blend):
                    return begun
        return [self.study(wanted)]

    # Blends

    def add_blend(self, blend: "Blend") -> None:
        with self._db:
            self._db.execute(
                "INSERT INTO blends (id, record, touched) VALUES (?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET record = excluded.record, touched = excluded.touched",
                [blend.id, blend.model_dump_json(), time.time()],
            )

    def blends(self) -> list["Blend"]:
        """The one made or used last comes last."""
        if not (rows := self._db.execute("SELECT record FROM blends ORDER BY touched").fetchall()):
            return []  # which spares importing pydantic
        from tuner.store.blends import Blend

        return [Blend.model_validate_json(record) for (record,) in rows]

    def served_blend(self, name: str) -> str | None:
        """The blend that a name has settled on. Up to format 2, `blends` itself said that."""
        row = self._db.execute(
            "SELECT source FROM served JOIN versions USING (name, number) JOIN blends ON id = source"
            " WHERE name = ? AND is_settled",
            [name],
        ).fetchone()
        query = "SELECT max(id) FROM blends WHERE served AND json_extract(record, '$.name') = ?"
        return (row or self._db.execute(query, [name]).fetchone())[0]

    # Facts

    def set_fact(self, study: str, name: str, value: dict[str, Any]) -> None:
        with self._db:
            self._insert("facts", "REPLACE", study=study, name=name, value=value)

    def facts(self, study: str) -> dict[str, dict[str, Any]]:
        rows = self._db.execute("SELECT name, value FROM facts WHERE study = ?", [study])
        return {name: json.loads(value) for name, value in rows}


class MemoryLedger(Ledger):
    """For a search that is to leave no file behind. No other process can see it, so it needs no locks."""

    def __init__(self) -> None:
        self.store = self.path = Path(":memory:")
        self._db = sqlite3.connect(":memory:")
        self._db.row_factory = sqlite3.Row
        self._db.executescript(SCHEMA.read_text())

    def lock(self, name: str) -> Any:
        return threading.Lock()


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _clash(holder: Study, design: Design, name: str | None) -> str:
    """Why a name leads to another study than the one with this design."""
    if holder.id == name:
        return "is a study's id"
    telling = {key: key for key in ("model", "space", "strategy", "seed", "parallel", "table", "metric")}
    telling["rows"] = "set of folds"
    changed = (word for key, word in telling.items() if getattr(holder.design, key) != getattr(design, key))
    return f"belongs to a study with another {next(changed, 'library version')}"


def _is_disk_failure(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
