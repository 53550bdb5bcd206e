"""What the ledger holds of training: fits, the steps in which studies used them, and refits."""

import hashlib
import time
from collections.abc import Sequence

import numpy as np

from tuner.core.fits import CURVE, Curve, Outcome, Params, Trained, added_columns
from tuner.errors import InputError
from tuner.store.columns import STEP, as_outcome, as_step, listed_and_reached
from tuner.store.database import Database
from tuner.store.records import Step, Tally


class Trainings(Database):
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
            if 0 < trees < listed[-1]:
                stopped += steps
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

    # Refits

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

    def refit(self, key: str | None) -> Trained:
        """`key` is that of a reported row. A reference has none, and must not be asked for."""
        assert key
        if not self.has_refit(key):
            raise InputError(
                f"A trained model has changed in {self.path}, so its checksum fails. Repeat its study's "
                "command, which trains it again."
            )
        row = self._db.execute("SELECT * FROM refits WHERE key = ?", [key]).fetchone()
        forecasts = np.frombuffer(row["forecasts"], "<f8")
        return Trained(
            forecasts, row["model"], row["seconds"], row["cpu_seconds"], row["engine"], row["host"]
        )

    def _record_earlier_checksums(self) -> None:
        with self._db:
            for key, model in self._db.execute("SELECT key, model FROM refits"):
                self._insert("checksums", "INSERT OR IGNORE", refit=key, sha256=checksum(model))


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
