"""How the models of a table are trained and scored: on rolling folds, or for a schedule on folds of weeks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuner.core.fits import Matrix, Params, Refit, Trained
from tuner.core.metrics import Vector, errors, percent, scores
from tuner.core.problem import Objective, Problem
from tuner.data.folds import frame_problem, matrix, problem_of, rolling
from tuner.data.formulations import Candidates
from tuner.data.given import AnyTable, GivenTable
from tuner.data.reading.turbines import TOTAL_SITE
from tuner.data.references import references
from tuner.data.schedule import Schedule
from tuner.data.table import Table
from tuner.families import Family
from tuner.search.engine import refit_all
from tuner.serving.intervals.fitting import rated_intervals
from tuner.serving.schedules.calibration import Calibration
from tuner.serving.schedules.members import FoldModels, SiteFolds, normal_pinball, site_folds
from tuner.serving.schedules.rows import in_shares
from tuner.serving.schedules.scores import measures, rated
from tuner.store.ledger import Ledger, StoredTable
from tuner.store.records import GIVEN, Study
from tuner.workers import Workers

Settings = Sequence[tuple[Params, int]]  # each with its seed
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
    if isinstance(table, GivenTable):
        objective = Objective(table.experiment.metric.removeprefix("n"))
        return RollingValidation(table, _given_problem(table, table.folds, objective), table.normaliser)
    if not table.recipe.schedule:
        return RollingValidation(table, problem_of(table), table.normaliser)
    experiment = table.experiment
    metric, is_pooled = experiment.metric.removeprefix("n"), experiment.pooling == "pooled"
    assert table.candidates
    return WeeklyValidation(
        in_shares(table.frame), table.candidates, table.recipe.schedule, metric, is_pooled
    )


def stored_validation(ledger: Ledger, study: Study) -> Validation:
    """As the study had it, from the table that the ledger holds."""
    table, design = ledger.table(study.design.table), study.design
    inputs, candidates = table.description["inputs"], table.description.get("candidates")
    if "schedule" in table.description:
        schedule = Schedule.model_validate(table.recipe["schedule"])
        rows, is_pooled = in_shares(table.frame), study.provenance["pooling"] == "pooled"
        return WeeklyValidation(rows, table.description["candidates"], schedule, design.metric, is_pooled)
    folds = study.provenance["folds"]
    if design.input_set == GIVEN:
        return RollingValidation(table, _given_problem(table, folds, Objective()), design.normaliser)
    problem = frame_problem(table.frame, inputs, rolling(folds), candidates)
    return RollingValidation(table, problem, design.normaliser)


def _given_problem(
    table: GivenTable | StoredTable, folds: Sequence[Sequence[int]], objective: Objective
) -> Problem:
    inputs, baseline = table.description["inputs"], table.description["baseline"]
    seen, columns = table.frame[table.frame["split"] != "test"], [*inputs, baseline] if baseline else inputs
    return replace(frame_problem(seen, columns, rolling(folds), objective=objective), baseline=baseline)


@dataclass(frozen=True)
class RollingValidation:
    """Each fold trains on the past and is scored on what follows it. The last fold's model is served."""

    table: AnyTable | StoredTable
    problem: Problem
    normaliser: float

    def train(self, family: Family, settings: Settings, workers: Workers) -> Iterator[tuple[Trained, float]]:
        return train_alone(self.problem, settings, matrix(self.table.frame, self.problem.inputs), workers)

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


def train_alone(
    problem: Problem, settings: Settings, x: Matrix, workers: Workers
) -> Iterator[tuple[Trained, float]]:
    """For each setting and its seed, the last fold's model and the seconds that it was waited for.

    That model forecasts `x`, the whole table, except that every fold forecasts the rows that it scores.
    """
    earlier = problem.folds[:-1]
    tasks = [
        Refit(params, seed, fold, x if fold == len(earlier) else None)
        for params, seed in settings
        for fold in range(len(problem.folds))
    ]
    results = refit_all(tasks, workers)
    for _ in settings:
        folds, waits = zip(*islice(results, len(problem.folds)), strict=True)
        forecasts = folds[-1].forecasts.copy()
        for fold, trained in zip(earlier, folds, strict=False):
            forecasts[: len(problem.y)][fold.scored] = trained.forecasts
        seconds, cpu = sum(each.seconds for each in folds), sum(each.cpu_seconds for each in folds)
        yield replace(folds[-1], forecasts=forecasts, seconds=seconds, cpu_seconds=cpu), sum(waits)
