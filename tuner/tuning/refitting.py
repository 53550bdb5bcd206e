"""Train estimators on their own and score them on every range: the rows that a study reports."""

import math
import time
from collections.abc import Mapping

from tuner.core.fits import Params, Refit
from tuner.core.formulations import FORMULATION
from tuner.core.metrics import Vector, percent, scores
from tuner.core.references import references
from tuner.data.folds import matrix
from tuner.data.table import Table
from tuner.errors import TunerError
from tuner.search.books import MAX_ATTEMPTS
from tuner.serving.intervals.fitting import rated_intervals
from tuner.store.ledger import Ledger
from tuner.store.records import Reported, Study, best_step
from tuner.workers import WorkerLost, Workers

EXACT_WITHIN = 1e-6


class Refitter:
    def __init__(self, ledger: Ledger, study: Study, table: Table, workers: Workers) -> None:
        self.ledger, self.study, self.table, self._workers = ledger, study, table, workers

    def headline(self, defaults: Params) -> list[Reported]:
        """The references, default and tuned. The winner's refit also checks its recorded score."""
        design, steps = self.study.design, self.ledger.steps(self.study.id)
        winner = best_step(steps)
        if winner is None:
            raise TunerError(f"All {len(steps)} fits failed. The first reason: {steps[0].error}")
        params = winner.best_params(design)
        default, tuned = self.rows(
            {"default": (posed_as(params) | defaults, design.seed), "tuned": (params, design.seed)}
        )
        recorded, refitted = percent(winner.best["rmse"], design.normaliser), tuned.scores["val_nrmse"]
        if not is_exact(recorded, refitted):
            raise TunerError(
                f"The winner {tuned.params} scored {recorded:.7f} % in the search but {refitted:.7f} % when "
                f"fitted on its own, so study {self.study.id} reports no result. Its fits are kept."
            )
        plain = references(self.table.frame).items()
        return [*(Reported(role, about, self._scores(made)) for role, (about, made) in plain), default, tuned]

    def rows(self, wanted: Mapping[str, tuple[Params, int]]) -> list[Reported]:
        """For each role, its parameters trained with its seed, unless the ledger has that."""
        keys = {role: self.study.design.refit_key(*setting) for role, setting in wanted.items()}
        self._train({keys[role]: setting for role, setting in wanted.items()})
        rows = []
        for role, key in keys.items():
            trained = self.ledger.refit(key)
            assert trained is not None
            rows.append(Reported(role, wanted[role][0], self._scores(trained.forecasts), key))
        return rows

    def add_intervals(self, row: Reported) -> None:
        if self.ledger.intervals(self.study.id, row) is None and (trained := self.ledger.refit(row.refit)):
            self.ledger.add_intervals(self.study.id, row, *rated_intervals(self.table, trained.forecasts))

    def _scores(self, forecasts: Vector) -> dict[str, float]:
        return scores(self.table.frame, self.table.normaliser, forecasts)

    def _train(self, settings: Mapping[str, tuple[Params, int]]) -> None:
        missing, x = (
            {key for key in settings if self.ledger.refit(key) is None},
            matrix(self.table.frame, self.table.inputs),
        )
        for _ in range(MAX_ATTEMPTS):
            running = {
                key: self._workers.submit(Refit(*settings[key], x)) for key in settings if key in missing
            }
            for key, future in running.items():
                began = time.perf_counter()
                try:
                    self.ledger.add_refit(self.study.id, key, future.result(), time.perf_counter() - began)
                    missing.remove(key)
                except WorkerLost as lost:
                    reason = str(lost)
        if missing:
            raise TunerError(
                f"A refit was lost {MAX_ATTEMPTS} times: {reason}. The search itself is recorded."
            )


def posed_as(winner: Params) -> Params:
    """The winner's formulation, if it has one: what stands beside it gets the same."""
    return {name: value for name, value in winner.items() if name == FORMULATION}


def is_exact(recorded: float, refitted: float) -> bool:
    return math.isclose(recorded, refitted, rel_tol=EXACT_WITHIN, abs_tol=1e-9)
