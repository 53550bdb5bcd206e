"""How the models of a table are trained and scored: on rolling folds, or for a schedule on folds of weeks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuner.core.fits import Params, Trained
from tuner.core.metrics import Vector, errors, percent, scores
from tuner.core.problem import Problem
from tuner.data.folds import matrix, problem_of, rolling_problem
from tuner.data.formulations import Candidates
from tuner.data.given import AnyTable, GivenTable
from tuner.data.reading.turbines import TOTAL_SITE
from tuner.data.references import references
from tuner.data.schedule import Schedule
from tuner.data.table import Table
from tuner.families import Family
from tuner.search.engine import Settings, refit_folds
from tuner.serving.intervals.fitting import rated_intervals
from tuner.serving.schedules.calibration import Calibration
from tuner.serving.schedules.members import FoldModels, SiteFolds, normal_pinball, site_folds
from tuner.serving.schedules.rows import in_shares
from tuner.serving.schedules.scores import measures, rated
from tuner.store.ledger import Ledger, StoredTable
from tuner.store.records import Study
from tuner.workers import Workers

WEEKLY_PREFIXES = {"train": "val", "test": "test"}  # of the scores in each of a schedule's ranges


class Validation(Protocol):
    """All `forecasts` have a value for each row of the table."""

    @property
    def problem(self) -> Problem: ...

    @property
    def normaliser(self) -> float:
        """Of the problem's target."""

    def train(self, family: Family, settings: Settings, workers: Workers) -> Iterator[tuple[Trained, float]]:
        """For each setting, the model that is served and the seconds that it was waited for."""

    def references(self) -> dict[str, tuple[Params, Vector]]: ...

    def scores(self, forecasts: Vector) -> dict[str, float]:
        """With keys such as `val_nrmse`."""

    def validation_errors(self, forecasts: NDArray[np.floating]) -> NDArray[np.floating]:
        """Of several models' forecasts, with a column for each."""

    def intervals(self, forecasts: Vector) -> tuple[dict[str, Any], dict[str, float]]:
        """What gives the quantiles, as JSON, and scores such as `test_coverage`."""


def validation_of(table: AnyTable) -> Validation:
    if isinstance(table, GivenTable) or not table.recipe.schedule:
        return RollingValidation(table, problem_of(table), table.normaliser)
    return WeeklyValidation(
        in_shares(table.frame),
        table.description["candidates"],
        table.recipe.schedule,
        table.experiment.curve_metric,
        is_pooled=table.experiment.pooling == "pooled",
    )


def stored_validation(ledger: Ledger, study: Study) -> Validation:
    """As the study had it, from the table that the ledger holds."""
    table, design = ledger.table(study.design.table), study.design
    if "schedule" not in table.description:
        problem = rolling_problem(table.frame, table.description, study.provenance["folds"], design.metric)
        return RollingValidation(table, problem, design.normaliser)
    return WeeklyValidation(
        in_shares(table.frame),
        table.description["candidates"],
        Schedule.model_validate(table.recipe["schedule"]),
        design.metric,
        study.is_pooled,
    )


@dataclass(frozen=True)
class RollingValidation:
    """Each fold trains on the past and is scored on what follows it. The last fold's model is served."""

    table: AnyTable | StoredTable
    problem: Problem
    normaliser: float

    def train(self, family: Family, settings: Settings, workers: Workers) -> Iterator[tuple[Trained, float]]:
        """The last fold's model forecasts the whole table, except the rows that earlier folds score."""
        problem = self.problem
        whole_table = matrix(self.table.frame, problem.inputs)
        for folds, waited in refit_folds(problem, settings, workers, x_of_last=whole_table):
            *earlier, last = folds
            forecasts = last.forecasts.copy()
            for fold, trained in zip(problem.folds, earlier, strict=False):
                forecasts[: len(problem.y)][fold.scored] = trained.forecasts
            yield Trained.of_folds(folds, forecasts, last.model), waited

    def references(self) -> dict[str, tuple[Params, Vector]]:
        return references(self.table.frame)

    def scores(self, forecasts: Vector) -> dict[str, float]:
        return scores(self.table.frame, self.normaliser, forecasts)

    def validation_errors(self, forecasts: NDArray[np.floating]) -> NDArray[np.floating]:
        validation = self.table.frame["split"].eq("validation").to_numpy()
        return forecasts[validation] - self.table.frame["target"].to_numpy()[validation, None]

    def intervals(self, forecasts: Vector) -> tuple[dict[str, Any], dict[str, float]]:
        if isinstance(self.table, GivenTable):  # intervals follow the recent moves of a series
            return {}, {}
        assert isinstance(self.table, Table)  # a stored study has its intervals already
        return rated_intervals(self.table, forecasts)


@dataclass(frozen=True)
class WeeklyValidation:
    """Every training row is validated, by the model that did not train on its week."""

    rows: pd.DataFrame  # in shares
    candidates: Candidates
    schedule: Schedule
    metric: str
    is_pooled: bool
    normaliser: float = 1

    @cached_property
    def _in_training(self) -> NDArray[np.bool_]:
        return self.rows["split"].eq("train").to_numpy()

    @cached_property
    def _folds(self) -> SiteFolds:
        rows, inputs = self.rows[self._in_training], list(self.candidates)
        return site_folds(
            rows, inputs, is_pooled=self.is_pooled, metric=self.metric, candidates=self.candidates
        )

    @property
    def problem(self) -> Problem:
        return self._folds.problem

    def train(self, family: Family, settings: Settings, workers: Workers) -> Iterator[tuple[Trained, float]]:
        later = self.rows[~self._in_training]
        results = self._folds.train(settings, workers)
        for (params, _), (trained, waited) in zip(settings, results, strict=True):
            models = FoldModels(family, trained.model, self.problem.view(params))
            forecasts = np.empty(len(self.rows))
            forecasts[self._in_training] = trained.forecasts
            forecasts[~self._in_training] = models.predict(later)
            yield replace(trained, forecasts=forecasts), waited

    def references(self) -> dict[str, tuple[Params, Vector]]:
        return references(self.rows)

    def scores(self, forecasts: Vector) -> dict[str, float]:
        target = self.rows["target"].to_numpy()
        found: dict[str, float] = {}
        for split, prefix in WEEKLY_PREFIXES.items():
            # A site that had no weather before the test range has no model.
            rows = ~np.isnan(target + forecasts) & self.rows["split"].eq(split).to_numpy()
            own = errors(target[rows], forecasts[rows]).normalised(self.normaliser)
            if self.metric == "pinball":
                own["npinball"] = percent(self._pinball(rows, forecasts), self.normaliser)
            found |= {f"{prefix}_{name}": value for name, value in own.items()}
        return found

    def _pinball(self, rows: NDArray[np.bool_], forecasts: Vector) -> float:
        """As the search scores it, with a distribution for each of the problem's folds."""
        target, forecasts = self.rows["target"].to_numpy()[rows], forecasts[rows]
        if not self._in_training[rows].all():
            groups = list(self.rows[rows].groupby("site").indices.values())
        else:
            groups = [np.asarray(fold.scored) for fold in self.problem.folds]
        losses = [normal_pinball(target[each], forecasts[each])[0] for each in groups]
        return float(np.average(losses, weights=list(map(len, groups))))

    def validation_errors(self, forecasts: NDArray[np.floating]) -> NDArray[np.floating]:
        return forecasts[self._in_training] - self.problem.y[:, None]

    def intervals(self, forecasts: Vector) -> tuple[dict[str, Any], dict[str, float]]:
        calibration = Calibration.learned(
            self.rows[self._in_training], forecasts[self._in_training], self.schedule
        )
        found: dict[str, float] = {}
        for split, prefix in WEEKLY_PREFIXES.items():
            rows = self.rows["split"].eq(split).to_numpy()
            made = calibration.forecasts(self.rows[rows], forecasts[rows], self.schedule)
            own = measures(rated(made[made["site"] != TOTAL_SITE]))
            found |= {f"{prefix}_{name}": own[name] for name in ("pinball", "coverage", "width")}
        return calibration.model_dump(mode="json"), found
