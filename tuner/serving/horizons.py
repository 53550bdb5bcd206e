"""Forecasts at fixed horizons: a weighted sum of models, kept sensible, with quantiles around it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tuner.core.metrics import Vector
from tuner.data.durations import spell
from tuner.data.log import listed
from tuner.serving.card import HorizonCard, MemberCard
from tuner.serving.intervals.quantiles import DEFAULT_QUANTILES, Conditions, quantile_name, within_range
from tuner.serving.members import LoadedMember, Output
from tuner.serving.part import Request
from tuner.serving.preparing import prepare
from tuner.serving.saved import SavedModel
from tuner.serving.scoring import OWN, STATUSES, Score, combined, score
from tuner.serving.stops import is_overruled


class FixedHorizons:
    """The `Part` that forecasts every step from the latest measurements, at one or more horizons."""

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
            forecasts = parts[horizon.name] = horizon.forecast(outputs, levels)
            if forecasts["status"].iloc[-1] != "model":
                request.warn(horizon.why_not_the_model(forecasts.iloc[-1], outputs))
        if not self._card.blend:
            return forecasts
        rows = pd.concat(part.assign(horizon=name) for name, part in parts.items())
        return rows.sort_values("issue_time", kind="stable", ignore_index=True)

    def score(self, request: Request, include_seen: bool) -> Score:
        outputs = self._outputs(request)
        scores = {horizon.name: horizon.score(outputs, include_seen) for horizon in self._horizons}
        return combined(scores) if self._card.blend else scores.popitem()[1]

    def _outputs(self, request: Request) -> dict[str, Output]:
        recipes = {name: member.recipe for name, member in self._card.members.items()}
        outputs: dict[str, Output] = {}
        for names, prepared in prepare(recipes, request.data, request.known):
            request.tell(prepared.log)
            outputs |= {name: self._members[name].apply(prepared) for name in names}
            del prepared  # before the next is built
        return outputs


class Horizon:
    """Its members differ only in their inputs, so the first one's card describes the series and the ranges.

    The `outputs` that the methods take are by member.
    """

    def __init__(self, card: HorizonCard, members: Mapping[str, MemberCard]) -> None:
        self._weights, self.intervals = card.weights, card.intervals
        self._card = members[next(iter(card.weights))]
        self.name = spell(self._card.recipe.horizon)

    def forecast(self, outputs: Mapping[str, Output], levels: Sequence[float]) -> pd.DataFrame:
        recipe, first = self._card.recipe, outputs[self._card.study]
        times, naive = first.series.index, first.naive
        model = np.sum([weight * outputs[study].forecasts for study, weight in self._weights.items()], 0)
        stopped, complete = is_overruled(model, first.series, recipe), ~np.isnan(model)
        status = np.select(
            [stopped, complete, ~np.isnan(naive)],
            [STATUSES.index(name) for name in ("stopped", "model", "fallback")],
            STATUSES.index("none"),
        )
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
                "status": pd.Index(STATUSES).take(status),
                "measured": first.series["target"].to_numpy(),
                "naive": naive,
                "model_forecast": model,
                **quantiles,
            }
        )

    def score(self, outputs: Mapping[str, Output], include_seen: bool) -> Score:
        first, levels = outputs[self._card.study], DEFAULT_QUANTILES if self.intervals else ()
        forecasts = self.forecast(outputs, levels)
        own = self._quantiles(forecasts["model_forecast"].to_numpy(), first, levels)
        forecasts = forecasts.assign(**{OWN + name: column for name, column in own.items()})
        return score(forecasts, first.series, self._card, levels, include_seen)

    def why_not_the_model(self, last: pd.Series, outputs: Mapping[str, Output]) -> str:
        """For the `last` row of the forecasts."""
        missing = listed(list({name: None for study in self._weights for name in outputs[study].missing}))
        slot, naive = f"{last['time']:%Y-%m-%d %H:%M} UTC", self._card.recipe.naive_meaning
        needed = "the wind speed" if self._card.recipe.naive_curve else "the target"
        return {
            "stopped": f"The forecast for {slot} is {naive}, as the farm is stopped.",
            "fallback": f"The forecast for {slot} is {naive}, as these inputs are missing: {missing}.",
            "none": f"There is no forecast for {slot}, as {needed} has no recent measurement.",
        }[last["status"]]

    def _quantiles(self, forecasts: Vector, output: Output, levels: Sequence[float]) -> dict[str, Vector]:
        if not (levels and self.intervals):
            return {}
        now = Conditions.at(output.series.index, output.naive, output.series, self._card.recipe)
        columns = self.intervals.quantiles(forecasts, now, levels).T
        return dict(zip(map(quantile_name, levels), columns, strict=True))
