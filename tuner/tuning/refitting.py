"""Train estimators on their own and score them on every range: the rows that a study reports."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from tuner.core.fits import VIEW, Params
from tuner.core.metrics import percent
from tuner.errors import TunerError
from tuner.families import get_family
from tuner.search.progress import Observer
from tuner.store.ledger import Ledger
from tuner.store.records import Reported, Step, Study, ranked
from tuner.tuning.validation import Validation
from tuner.workers import Workers

EXACT_WITHIN = 1e-6
LEADERS = 5  # fitted on their own if the search's scores prove inexact


@dataclass(frozen=True)
class Refitter:
    ledger: Ledger
    study: Study
    validation: Validation
    workers: Workers
    observer: Observer

    def headline(self, defaults: Params) -> list[Reported]:
        """The references, default and tuned. The winner's refit also checks its recorded score."""
        design, steps = self.study.design, self.ledger.steps(self.study.id)
        if not (leaders := ranked(steps)[:LEADERS]):
            raise TunerError(f"All {len(steps)} fits failed. The first reason: {steps[0].error}")

        def with_default(params: Params) -> list[Reported]:
            return self.rows(
                {"default": (formulation_of(params) | defaults, design.seed), "tuned": (params, design.seed)}
            )

        default, tuned = with_default(leaders[0].best_params(design))
        recorded, refitted = percent(leaders[0].best["rmse"], design.normaliser), tuned.scores["val_nrmse"]
        if not is_exact(recorded, refitted):
            self.observer.notice(
                f"The best trial scored {recorded:.7f} % in the search but {refitted:.7f} % when fitted on "
                "its own, so this study's trials are not exact. Its winner is the best of "
                f"{len(leaders)} leaders, each fitted on its own."
            )
            self.ledger.set_fact(self.study.id, "inexact", {"recorded": recorded, "refitted": refitted})
            default, tuned = with_default(self._best_alone(leaders))
        plain = self.validation.references().items()
        return [
            *(Reported(role, about, self.validation.scores(made)) for role, (about, made) in plain),
            default,
            tuned,
        ]

    def _best_alone(self, leaders: list[Step]) -> Params:
        design = self.study.design
        rows = self.rows({step.key: (step.best_params(design), design.seed) for step in leaders})
        return min(rows, key=lambda row: row.scores[f"val_n{design.metric}"]).params

    def rows(self, wanted: Mapping[str, tuple[Params, int]]) -> list[Reported]:
        """For each role, its parameters trained with its seed, unless the ledger has that."""
        keys = {role: self.study.design.refit_key(*setting) for role, setting in wanted.items()}
        self._train({keys[role]: setting for role, setting in wanted.items()})
        rows = []
        for role, key in keys.items():
            trained = self.ledger.refit(key)
            rows.append(Reported(role, wanted[role][0], self.validation.scores(trained.forecasts), key))
        return rows

    def add_intervals(self, row: Reported) -> None:
        if self.ledger.intervals(self.study.id, row) is None:
            trained = self.ledger.refit(row.refit)
            self.ledger.add_intervals(self.study.id, row, *self.validation.intervals(trained.forecasts))

    def _train(self, settings: Mapping[str, tuple[Params, int]]) -> None:
        missing = {key: setting for key, setting in settings.items() if not self.ledger.has_refit(key)}
        family = get_family(self.study.design.model)
        trained = self.validation.train(family, list(missing.values()), self.workers)
        for key, (result, waited) in zip(missing, trained, strict=True):
            self.ledger.add_refit(self.study.id, key, result, waited)


def formulation_of(winner: Params) -> Params:
    """The winner's formulation, if it has one: what stands beside it gets the same."""
    return {name: value for name, value in winner.items() if name == VIEW}


def is_exact(recorded: float, refitted: float) -> bool:
    return math.isclose(recorded, refitted, rel_tol=EXACT_WITHIN, abs_tol=1e-9)
