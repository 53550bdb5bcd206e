"""The forecasts at one horizon: a weighted sum of models, kept sensible, with quantiles around it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tuner.core.fits import split_off
from tuner.core.formulations import Posed
from tuner.core.metrics import Vector
from tuner.data.durations import spell
from tuner.data.log import listed
from tuner.data.recipe import Prepared
from tuner.errors import InputError
from tuner.families import get_family
from tuner.intervals.physical import within_range
from tuner.intervals.quantiles import DEFAULT_QUANTILES, Conditions, Intervals, quantile_name
from tuner.serving.scoring import OWN, Score, score
from tuner.serving.stops import is_overruled
from tuner.store.model_folder import SavedModel


class Model:
    def __init__(self, saved: SavedModel) -> None:
        self.card, family = saved.card, get_family(saved.card.model)
        try:
            self._predict = family.load(saved.native)
        except Exception as error:  # each library has its own
            written = ", ".join(f"{name} {version}" for name, version in self.card.versions.items())
            raise InputError(
                f"{family.name} cannot load this model ({type(error).__name__}). Install the versions that "
                f"wrote it: {written}."
            ) from error

    def forecast(self, inputs: pd.DataFrame) -> Vector:
        """NaN where the inputs are not those that the study would have had."""
        recipe, posed = self.card.recipe, Posed(self.card.inputs, self.card.baseline, {})
        x, baseline = split_off(inputs.to_numpy(np.float32), tuple(inputs.columns), posed)
        complete = ~np.isnan(x).any(axis=1) & inputs["naive"].notna().to_numpy()
        if recipe.auto:  # its windows have a value even where they reach back beyond the file's start
            complete[: recipe.steps_back + recipe.history - 1] = False
        forecasts = np.full(len(x), np.nan)
        if complete.any():
            forecasts[complete] = baseline[complete] + self._predict(np.ascontiguousarray(x[complete]))
        return forecasts


class Horizon:
    """Its methods take the prepared data of each member, by study."""

    def __init__(self, members: Sequence[tuple[float, SavedModel]], intervals: Intervals | None) -> None:
        self._members = [(weight, Model(saved)) for weight, saved in members]
        self.intervals = intervals
        # Members differ only in their inputs, so any one's card describes the series and the ranges.
        self._card = members[0][1].card
        self.name = spell(self._card.recipe.horizon)

    def forecast(self, prepared: Mapping[str, Prepared], levels: Sequence[float]) -> pd.DataFrame:
        recipe, first = self._card.recipe, prepared[self._card.study]
        times, naive = first.series.index, first.inputs["naive"].to_numpy()
        model = np.sum(
            [weight * each.forecast(prepared[each.card.study].inputs) for weight, each in self._members], 0
        )
        stopped, complete = is_overruled(model, first.series, recipe), ~np.isnan(model)
        status = np.select([stopped, complete, ~np.isnan(naive)], ["stopped", "model", "fallback"], "none")
        chosen = np.where(complete & ~stopped, model, naive)
        quantiles = self._quantiles(chosen, first, levels)
        for level in (level for level in levels if level <= 0.5):
            # Intervals are learned without stops, and most of those go on.
            below = quantiles[quantile_name(level)]
            below[stopped] = np.minimum(below, naive)[stopped]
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
                **quantiles,
            }
        )

    def score(self, prepared: Mapping[str, Prepared], include_seen: bool) -> Score:
        first, levels = prepared[self._card.study], DEFAULT_QUANTILES if self.intervals else ()
        forecasts = self.forecast(prepared, levels)
        own = self._quantiles(forecasts["model_forecast"].to_numpy(), first, levels)
        forecasts = forecasts.assign(**{OWN + name: column for name, column in own.items()})
        return score(forecasts, first.series, self._card, levels, include_seen)

    def why_not_the_model(self, last: pd.Series, prepared: Mapping[str, Prepared]) -> str:
        """For the `last` row of the forecasts."""
        rows = (prepared[each.card.study].inputs.iloc[-1] for _, each in self._members)
        missing = listed(list(dict.fromkeys(name for row in rows for name in row.index[row.isna()])))
        slot, naive = f"{last['time']:%Y-%m-%d %H:%M} UTC", self._card.recipe.naive_meaning
        needed = "the wind speed" if self._card.recipe.naive_curve else "the target"
        return {
            "stopped": f"The forecast for {slot} is {naive}, as the farm is stopped.",
            "fallback": f"The forecast for {slot} is {naive}, as these inputs are missing: {missing}.",
            "none": f"There is no forecast for {slot}, as {needed} has no recent measurement.",
        }[last["status"]]

    def _quantiles(self, forecasts: Vector, prepared: Prepared, levels: Sequence[float]) -> dict[str, Vector]:
        if not (levels and self.intervals):
            return {}
        series, naive = prepared.series, prepared.inputs["naive"].to_numpy()
        now = Conditions.at(series.index, naive, series, self._card.recipe)
        columns = self.intervals.quantiles(forecasts, now, levels).T
        return dict(zip(map(quantile_name, levels), columns, strict=True))
