"""Forecast a schedule with a saved model, and train that on newer rows."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from tuner.core.metrics import skill
from tuner.core.options import SearchOptions
from tuner.core.problem import View
from tuner.data.log import listed
from tuner.data.reading.turbines import TOTAL_SITE
from tuner.data.schedule import sometimes_unmeasured
from tuner.data.split import fold_numbers, schedule_folds
from tuner.errors import InputError
from tuner.families import get_family
from tuner.serving.likeness import refuse_other_schedule_units
from tuner.serving.predictor import Request, TrainingRows
from tuner.serving.preparing import applied
from tuner.serving.saved import SavedModel
from tuner.serving.schedules.calibration import Calibration, in_units
from tuner.serving.schedules.members import FoldModels, site_folds
from tuner.serving.schedules.rows import in_shares
from tuner.serving.schedules.scores import errors_of, measures, rated
from tuner.serving.scoring import Drift, Score, error_drift, status_shares
from tuner.store.ledger import Ledger
from tuner.store.provenance import provenance
from tuner.workers import Job
from tuner.workers.backends import open_workers

ROWS_WORTH_WORKERS = 30_000  # fewer are trained before other processes would have started
WHY_NOT_THE_MODEL = {
    "stale": "come from an older weather run than the model is used to",
    "fallback": "come from the power curve, as the model had no measurements of that site to learn from",
    "none": "are not the model's, as no weather run that had arrived reaches them",
}


class ScheduledForecasts:
    """The `Predictor` that forecasts a span of steps for each site, at set times of day."""

    has_quantiles = True

    def __init__(self, saved: SavedModel) -> None:
        self._saved, self._recipe = saved, saved.card.first_member.recipe
        assert saved.card.schedule
        assert self._recipe.schedule
        self._card, self._schedule = saved.card.schedule, self._recipe.schedule

    def predict(self, request: Request, levels: Sequence[float]) -> pd.DataFrame:
        forecasts = self.forecasts(self._rows(request))
        last = forecasts[forecasts["issue_time"].eq(forecasts["issue_time"].max())]
        last = last[last["site"] != TOTAL_SITE]
        for status, rows in last[last["status"] != "model"].groupby("status"):
            sites = f" for {listed(list(rows['site'].unique()))}" if self._schedule.has_sites else ""
            issued = f"{rows['issue_time'].iloc[0]:%Y-%m-%d %H:%M} UTC"
            request.warn(
                f"{len(rows):,} forecasts issued at {issued}{sites} {WHY_NOT_THE_MODEL[str(status)]}."
            )
        return in_units(self._card.calibration.filled(forecasts) if request.at else forecasts, levels)

    def forecasts(self, rows: pd.DataFrame) -> pd.DataFrame:
        """From rows in shares to `Calibration.forecasts`."""
        parts = [weight * self._members[name].predict(rows) for name, weight in self._card.weights.items()]
        return self._card.calibration.forecasts(rows, np.sum(parts, axis=0), self._schedule)

    def score(self, request: Request, include_seen: bool) -> Score:
        """Of all the sites' rows together, each in percent of its own capacity."""
        member, forecasts = self._saved.card.first_member, self.forecasts(self._rows(request))
        forecasts = forecasts[forecasts["site"] != TOTAL_SITE]
        seen = (forecasts["time"] < member.seen_until) & (not include_seen)
        last_measured = forecasts["time"][forecasts["measured"].notna()].max()
        rows = forecasts[~seen & (forecasts["time"] <= last_measured)]
        if (measured := rated(rows)).empty:
            raise InputError(
                "There is nothing new to score: no forecast has a measurement after "
                f"{member.seen_until:%Y-%m-%d %H:%M} UTC. Give later data, or --include-seen."
            )
        found = {"normal": _errors(measured.dropna(subset="target")), "measured": _errors(measured)}
        return Score(
            start=rows["time"].min(),
            end=rows["time"].max(),
            slots=len(rows),
            slots_seen=int(seen.sum()),
            shares=status_shares(rows),
            errors=pd.DataFrame(list(found.values()), pd.Index(found), found["measured"]),
            drift=Drift(errors=error_drift(pd.Series(found["normal"]), self._card.study_scores)),
        )

    def stored_rows(self, ledger: Ledger) -> TrainingRows:
        table = ledger.table(ledger.study(self._saved.card.first_member.study).design.table)
        return {"": in_shares(table.frame).dropna(subset="target")}

    def training_rows(self, request: Request) -> TrainingRows:
        return {"": self._rows(request).dropna(subset=["target", "naive"])}

    def retrained(self, rows: TrainingRows) -> SavedModel:
        workers = None if len(rows[""]) > ROWS_WORTH_WORKERS else 0
        return self.trained_on(rows[""], SearchOptions(workers=workers))

    def trained_on(self, rows: pd.DataFrame, options: SearchOptions) -> SavedModel:
        """With the same settings and weights, from rows in shares that each have a target."""
        assert self._schedule.first_test_issue
        count = schedule_folds(self._recipe.split)
        rows = rows.sort_values(["issue_time", "site", "time"], ignore_index=True)
        rows = sometimes_unmeasured(rows, np.ones(len(rows), bool))
        rows["fold"] = fold_numbers(rows["issue_time"], self._schedule.first_test_issue, count)
        seen_until = (rows["time"].max() + self._schedule.step).to_pydatetime()
        members, estimators, blended = {}, {}, np.zeros(len(rows))
        for name, member in self._saved.card.members.items():
            folds = site_folds(rows, member.inputs, is_pooled=member.is_pooled)
            with open_workers(Job(get_family(member.model), folds.problem, member.seed), options) as workers:
                ((trained, _),) = folds.train([(member.params, member.seed)], workers)
            estimators[name] = trained.model
            blended += self._card.weights[name] * trained.forecasts
            members[name] = member.model_copy(
                update={"seen_until": seen_until, "versions": provenance()["versions"]}
            )
        calibration = Calibration.learned(rows, blended, self._schedule)
        own = self._card.model_copy(update={"calibration": calibration})
        card = self._saved.card.model_copy(update={"refitted": True, "members": members, "schedule": own})
        return SavedModel(card, estimators)

    @cached_property
    def _members(self) -> dict[str, FoldModels]:
        return {
            name: FoldModels(get_family(each.model), self._saved.estimators[name], View(each.inputs))
            for name, each in self._saved.card.members.items()
        }

    def _rows(self, request: Request) -> pd.DataFrame:
        at = request.at
        if request.moment:
            issued = self._schedule.issue_times(request.moment - timedelta(days=2), request.moment)
            at = issued[-1]
        prepared = applied(self._recipe, request, at)
        refuse_other_schedule_units(prepared, self._recipe)
        request.tell(prepared.log)
        return in_shares(prepared.inputs)


def _errors(rows: pd.DataFrame) -> dict[str, float | None]:
    if rows.empty:
        return {"rows": 0}
    ours = measures(rows)
    naive = errors_of(rows, "naive")
    beside = {f"naive_{name}": value for name, value in naive.items()}
    return {"rows": len(rows), **ours, **beside, "skill": skill(ours["nrmse"], naive["nrmse"])}
