"""Forecasts at fixed horizons: a weighted sum of models, kept sensible, with quantiles around it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tuner.core.metrics import Array, Vector
from tuner.data.cleaning.outages import Outages
from tuner.data.durations import spell
from tuner.data.log import listed
from tuner.data.recipe import Prepared, Recipe
from tuner.serving.card import HorizonCard, MemberCard
from tuner.serving.intervals.quantiles import DEFAULT_QUANTILES, Conditions, quantile_name, within_range
from tuner.serving.likeness import Mask, Profile, measurements
from tuner.serving.members import LoadedMember, Output, is_normal, new_rows, trained_again, training_frame
from tuner.serving.predictor import Request, TrainingRows
from tuner.serving.preparing import prepare
from tuner.serving.saved import SavedModel
from tuner.serving.scoring import OWN, Drift, Score, combined, error_drift, score, status_drift
from tuner.serving.stops import is_overruled
from tuner.store.ledger import Ledger

LATE_RUN_HOURS = 1  # beyond the oldest run of training


class FixedHorizons:
    """The `Predictor` that forecasts every step from the latest measurements, at one or more horizons."""

    def __init__(self, saved: SavedModel) -> None:
        card = self._card = saved.card
        self._members = {
            name: LoadedMember(each, saved.estimators[name]) for name, each in card.members.items()
        }
        self._horizons = [Horizon(each, card.members) for each in card.horizons]

    @property
    def has_quantiles(self) -> bool:
        return self._horizons[0].intervals is not None

    def predict(self, request: Request, levels: Sequence[float]) -> pd.DataFrame:
        outputs, parts = self._outputs(request), {}
        for horizon in self._horizons:
            forecasts = parts[horizon.name] = horizon.forecast(outputs, levels, request)
            latest = request.asked_for(forecasts).tail(1)
            if (latest["status"] != "model").any():
                request.warn(horizon.why_not_the_model(latest.iloc[0], outputs))
        if self._card.blend:
            forecasts = pd.concat(part.assign(horizon=name) for name, part in parts.items())
            forecasts = forecasts.sort_values("issue_time", kind="stable", ignore_index=True)
        return forecasts[[*forecasts.columns.drop("last_measured"), "last_measured"]]

    def score(self, request: Request, include_seen: bool) -> Score:
        outputs = self._outputs(request)
        scores = {horizon.name: horizon.score(outputs, include_seen) for horizon in self._horizons}
        return combined(scores) if self._card.blend else scores.popitem()[1]

    def stored_rows(self, ledger: Ledger) -> TrainingRows:
        rows = {}
        for name, member in self._card.members.items():
            table = ledger.table(ledger.study(member.study).design.table)
            rows[name] = training_frame(member, table.series, table.frame.set_index("time").sort_index())
        return rows

    def training_rows(self, request: Request) -> TrainingRows:
        return {name: new_rows(self._card.members[name], each) for name, each in self._prepared(request)}

    def retrained(self, rows: TrainingRows) -> SavedModel:
        members, estimators = {}, {}
        for name, member in self._card.members.items():
            members[name], estimators[name] = trained_again(member, rows[name])
        horizons = []
        for horizon in self._card.horizons:
            first = next(iter(horizon.weights))
            horizons.append(_widened(horizon, rows[first], members[first].recipe))
        changes = {"members": members, "horizons": tuple(horizons), "refitted": True}
        return SavedModel(self._card.model_copy(update=changes), estimators)

    def _outputs(self, request: Request) -> dict[str, Output]:
        return {name: self._members[name].apply(each) for name, each in self._prepared(request)}

    def _prepared(self, request: Request) -> Iterator[tuple[str, Prepared]]:
        """For each member."""
        recipes = {name: member.recipe for name, member in self._card.members.items()}
        for names, prepared in prepare(recipes, request):
            for horizon in (each for each in self._horizons if each.first.study in names):
                horizon.refuse_other_units(prepared)
            request.tell(prepared.log)
            yield from ((name, prepared) for name in names)


def _widened(horizon: HorizonCard, rows: pd.DataFrame, recipe: Recipe) -> HorizonCard:
    """With the range of its new training rows. The shape of its intervals stays the study's."""
    rows, intervals = rows.set_index("time"), horizon.intervals
    profile = Profile.of_rows(measurements(rows, rows, recipe), recipe)
    if earlier := horizon.profile:
        profile.oldest_run_hours, profile.drift_ratio = earlier.oldest_run_hours, earlier.drift_ratio
    if intervals and recipe.scale.wind_power:
        intervals = intervals.model_copy(update={"span": (0, recipe.normaliser)})
    return horizon.model_copy(update={"profile": profile, "intervals": intervals})


class Horizon:
    """Its members differ only in their inputs, so the `first` describes the series and the ranges.

    The `outputs` that the methods take are by member.
    """

    def __init__(self, card: HorizonCard, members: Mapping[str, MemberCard]) -> None:
        self._weights, self.intervals = card.weights, card.intervals
        self._study_scores = card.study_scores
        self.first = members[next(iter(card.weights))]
        self._recipe = self.first.recipe
        self._profile = card.profile or Profile.of_recipe(self._recipe)
        self.name = spell(self._recipe.horizon)

    def refuse_other_units(self, prepared: Prepared) -> None:
        rows = measurements(prepared.series, prepared.inputs, self._recipe)
        target = prepared.unlimited_target.reindex(rows.index).mask(prepared.series["abnormal"])
        self._profile.refuse_other_units(rows.assign(target=target), self._recipe)

    def forecast(
        self, outputs: Mapping[str, Output], levels: Sequence[float], request: Request | None = None
    ) -> pd.DataFrame:
        """A request for one issue time gets a forecast however old the last measurement is."""
        recipe, first = self._recipe, outputs[self.first.study]
        times, naive = first.series.index, first.naive
        model = np.sum([weight * outputs[study].forecasts for study, weight in self._weights.items()], 0)
        last = _last_measured(first.series, recipe)
        outages = request.outages(recipe) if request else Outages()
        status = self._statuses(model, first, last["steps_old"].to_numpy(), outages)
        chosen = np.where(status.isin(["model", "stale"]), model, naive)
        quantiles = self._quantiles(chosen, first, levels, is_beyond=status == "out_of_range")
        # Intervals are learned without stops, and most of those go on.
        is_lower = np.outer(status == "stopped", np.less_equal(levels, 0.5))
        quantiles = np.where(is_lower, np.minimum(quantiles, naive[:, None]), quantiles)
        if request and request.at and self._profile.memory and not recipe.is_estimate:
            is_late = np.isnan(chosen)
            late = last[is_late].fillna({"target": 0, "steps_old": np.inf})  # of which nothing is kept
            chosen[is_late], quantiles[is_late] = self._profile.faded(
                late["target"], late["steps_old"], levels
            )
            status = status.where(~is_late, "stale")
        if self.intervals:
            chosen = within_range(chosen, naive, recipe, self.intervals.lowest)
        return pd.DataFrame(
            {
                "time": times,
                "forecast": chosen,
                "issue_time": recipe.issue_times(times),
                "status": status,
                "measured": first.series["target"].to_numpy(),
                "naive": naive,
                "model_forecast": model,
                **dict(zip(map(quantile_name, levels), quantiles.T, strict=True)),
                "last_measured": last["time"].array,
            }
        )

    def score(self, outputs: Mapping[str, Output], include_seen: bool) -> Score:
        first, levels = outputs[self.first.study], DEFAULT_QUANTILES if self.intervals else ()
        forecasts = self.forecast(outputs, levels)
        own = self._quantiles(forecasts["model_forecast"].to_numpy(), first, levels)
        forecasts[[OWN + quantile_name(level) for level in levels]] = own
        forecasts["normal"] = is_normal(first.series, self.first).to_numpy()
        found = score(forecasts, self.first, levels, include_seen)
        scored = first.measurements.loc[found.start : found.end].mask(first.series["abnormal"], axis="index")
        drift = Drift(
            errors=error_drift(found.errors.loc["normal"], self._study_scores),
            inputs=[*status_drift(found.shares), *self._profile.changes(scored, self._recipe)],
        )
        return replace(found, drift=drift)

    def why_not_the_model(self, row: pd.Series, outputs: Mapping[str, Output]) -> str:
        slot, status = f"{row['time']:%Y-%m-%d %H:%M} UTC", row["status"]
        if status == "none":
            needed = "the wind speed" if self._recipe.naive_curve else "the target"
            return f"There is no forecast for {slot}, as {needed} has no recent, plausible measurement."
        if status == "stale":
            first = outputs[self.first.study]
            age = first.run_ages[first.series.index.get_loc(row["time"])]
            if self._is_old_run(age):
                return f"The forecast for {slot} is stale: its newest weather run is {age:.0f} hours old."
            if pd.isna(row["last_measured"]):
                return f"The forecast for {slot} is the training mean, as the target has no measurement."
            ahead = spell(row["time"] - row["last_measured"])
            return (
                f"The forecast for {slot} is stale: the last measurement is that of "
                f"{row['last_measured']:%Y-%m-%d %H:%M}, {ahead} before it."
            )
        missing = listed(list({name: None for study in self._weights for name in outputs[study].missing}))
        reasons = {
            "stopped": "the farm is stopped",
            "fallback": f"these inputs are missing: {missing}",
            "out_of_range": "the data is outside the model's training range; tuner retrain widens it",
            "drifted": "the model has lately done far worse than that; tuner retrain may mend it",
        }
        return f"The forecast for {slot} is {self._recipe.naive_meaning}, as {reasons[status]}."

    def _statuses(self, model: Vector, first: Output, steps_old: Vector, outages: Outages) -> pd.Index:
        recipe, series, naive = self._recipe, first.series, first.naive
        # A declared stop has a declared end.
        is_declared = outages.of("", recipe.turbines).cover(series.index, recipe.table_step, recipe.stamps)
        was_declared = pd.Series(is_declared).shift(recipe.steps_back, fill_value=False).to_numpy()
        is_old = (steps_old > recipe.steps_back) & (recipe.draws_on_target and not recipe.is_estimate)
        first_that_holds = {
            "none": np.isnan(model) & np.isnan(naive),
            "fallback": np.isnan(model),
            "stopped": is_overruled(model, series, recipe) & ~was_declared,
            "out_of_range": self._profile.is_out_of_range(series, naive, recipe),
            "stale": is_old | self._is_old_run(first.run_ages),
            "drifted": self._profile.has_drifted(series, naive, model, recipe) & ~np.isnan(naive),
            "model": np.ones(len(series), bool),
        }
        codes = np.select(list(first_that_holds.values()), range(len(first_that_holds)))
        return pd.Index(list(first_that_holds)).take(codes)

    def _is_old_run(self, hours: Vector) -> Mask:
        return hours > self._profile.oldest_run_hours + LATE_RUN_HOURS

    def _quantiles(
        self, forecasts: Vector, output: Output, levels: Sequence[float], is_beyond: Mask | bool = False
    ) -> Array:
        """A column for each level."""
        if not (levels and self.intervals):
            return np.empty((len(forecasts), 0))
        level = np.where(np.isnan(output.naive), forecasts, output.naive)
        now = Conditions.at(output.series.index, level, output.series, self._recipe)
        return self.intervals.quantiles(forecasts, replace(now, is_beyond=is_beyond), levels)


def _last_measured(series: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """For each slot, the `time` and the `target` of the latest measurement that its forecast can use."""
    slots = pd.Series(np.arange(len(series)), series.index)
    measured = pd.DataFrame({"time": series.index, "target": series["target"], "slot": slots})
    last = measured.where(series["target"].notna(), axis="index").ffill().shift(recipe.steps_back)
    return last.assign(steps_old=slots - last["slot"])
