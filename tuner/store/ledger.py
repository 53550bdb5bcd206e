"""The record of every fit and study: one SQLite file. Each write is a transaction that survives a crash."""

import json
import sqlite3
import threading
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tuner.core.budget import Budget
from tuner.errors import InputError, suggestion
from tuner.store.columns import as_study
from tuner.store.comparisons import ComparisonRecord, comparison_name
from tuner.store.database import SCHEMA
from tuner.store.records import Design, Reported, Status, Study
from tuner.store.trainings import Trainings

if TYPE_CHECKING:
    import pandas as pd

    from tuner.store.blends import Blend


@dataclass(frozen=True)
class StoredTable:
    description: dict[str, Any]
    recipe: dict[str, Any]
    frame: "pd.DataFrame"
    series: "pd.DataFrame"


class Ledger(Trainings):
    def _migrate(self) -> None:
        self._record_earlier_comparisons()
        self._record_earlier_checksums()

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
            exists = self._db.execute("SELECT 1 FROM studies WHERE id = ?", [study]).fetchone()
            if found.id == name or not exists:
                raise InputError(f"The name '{name}' {_clash(found, design, name)}. Choose another --name.")
        return self.study(study)

    def _free_name(self, name: str | None, design: Design) -> None:
        """If its study forecasts the same from older data. That one is then NAME@ and the end of its data."""
        row = self._db.execute("SELECT * FROM studies WHERE name = ?", [name]).fetchone()
        held = row and as_study(row).design
        if not (held and held.table and design.table):
            return
        ends = [self.preparation(each.table)[0].get("end") or "" for each in (held, design)]
        is_same_forecast = (held.target, held.horizon_seconds) == (design.target, design.horizon_seconds)
        if is_same_forecast and ends[0] < ends[1]:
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

    # What a study reports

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

    def blend_name(self, blend: "Blend") -> str:
        """What commands find it by. A study of the same name would come first."""
        is_taken = any(blend.name in (study.id, study.name) for study in self.studies())
        return blend.name if blend.name and not is_taken else blend.id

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


def _clash(holder: Study, design: Design, name: str | None) -> str:
    """Why a name leads to another study than the one with this design."""
    if holder.id == name:
        return "is a study's id"
    for field in ("model", "space", "strategy", "seed", "parallel", "table", "metric"):
        if getattr(holder.design, field) != getattr(design, field):
            return f"belongs to a study with another {field}"
    if holder.design.rows != design.rows:
        return "belongs to a study with another set of folds"
    return "belongs to a study with another library version"
