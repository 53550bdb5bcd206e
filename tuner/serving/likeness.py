"""Is this data like that which the model learned from: in unit, in range and in freshness?

Another unit is refused. Every other difference gives the forecasts that it touches a status.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from tuner.core.metrics import Array, Vector
from tuner.data.cleaning.stuck import IDLE_SHARE
from tuner.data.reading.sensors import FURTHER
from tuner.data.recipe import Prepared, Recipe
from tuner.data.settings import safe_code
from tuner.errors import InputError
from tuner.serving.intervals.quantiles import PERCENTILES

Mask = NDArray[np.bool_]

# The range ends a little beyond the training rows, or sooner if only a few of them lie that far out.
EDGE_ROWS, EDGE_SHARE = 20, 0.005
MARGIN, THIN_MARGIN = 0.02, 0.08
OLDEST_RUN_HOURS = 48  # for a model that did not record the age of its weather runs

RECENT_STEPS = 144  # these are checked on their own too, since a growing file may change its unit
FEW_ROWS = 12
TURN = 6.3  # in radians
OTHER_MAGNITUDE = 50  # times larger or smaller, as between Pa and hPa
TINY_SHARE = 0.002  # of the normaliser: a little more than a thousandth

# Wind speeds, which are judged against the power curve.
MIN_CORRELATION = 0.5  # with the target, for a column to count as one
RUNNING_SHARE = 0.05  # of the top output, where the curve's slope begins
LEAST_HOURS = 5  # for less long, ice or a weather model's miss looks like another unit
CHANCE = 6  # times its scatter, a wind speed may be off for an hour; the longer, the less
CHANCE_OF_MISSED_WIND = 13  # a weather model may foresee a calm where the wind blows
LEAST_FACTOR = 1.6  # between two units of speed. From m/s to knots it is 1.94
LEAST_SHIFT = 0.1  # that counts as drift

# A schedule's weather.
STORM, CALM = 1.6, 2.6  # the logarithms of how far a day's mean wind may lie above and below the usual
UNUSUAL_WIND = 2.5  # times the usual, which is worth a warning

# A model that falls behind naive.
DRIFT_STEPS = 36  # of recent outcomes, and twice as many for a forecast of several steps
DRIFT_MOST_STEPS_AHEAD = 8  # further ahead, so few outcomes say too little
LEAST_DRIFT_RATIO = 1.5  # of the squared errors
PLAIN_DRIFT = 4  # times that ratio, for data that has stayed in range
STILL_SHARE = 0.001  # of the normaliser


class Profile(BaseModel):
    """What a model's training rows were like."""

    lowest: float | None = None  # the targets that it can follow lie between these
    highest: float | None = None
    # Of the target, and of the other columns' absolute values.
    percentiles: dict[str, list[float]] = Field(default={}, repr=False)
    scatter: dict[str, float] = {}  # of each wind speed around the power curve, as a logarithm
    memory: dict[int, float] = Field(default={}, repr=False)  # the target's autocorrelation, by steps apart
    oldest_run_hours: float = OLDEST_RUN_HOURS
    drift_ratio: float | None = None  # a higher ratio of its recent squared error to naive's is drift

    @classmethod
    def of_rows(cls, rows: pd.DataFrame, recipe: Recipe) -> Self:
        """`rows` are the `measurements` of the slots that it trained on."""
        target = rows["target"]
        outermost = min(EDGE_ROWS, int(EDGE_SHARE * len(rows)))
        least, low, high, most = np.sort(target)[[0, outermost, -1 - outermost, -1]]
        span = high - low
        sizes = rows.abs().assign(target=target).dropna(axis="columns", how="all")
        profile = cls(
            lowest=max(least - MARGIN * span, low - THIN_MARGIN * span),
            highest=min(most + MARGIN * span, high + THIN_MARGIN * span),
            percentiles={name: column.quantile(PERCENTILES).tolist() for name, column in sizes.items()},
            memory=_autocorrelations(target, recipe.table_step),
        )
        if not recipe.scale.wind_power:
            return profile
        for name in sizes.filter(regex="^(wind_speed$|known_)"):
            if sizes[name].nunique() > 1 and sizes[name].corr(target) > MIN_CORRELATION:
                profile.scatter[name] = _scatter(profile._speed_ratios(sizes[name], target))
        return profile

    @classmethod
    def of_recipe(cls, recipe: Recipe) -> Self:
        """The little that is known without the table, as in a folder that 0.3.0 exported."""
        is_learned = recipe.scale.wind_power and not recipe.capacity
        return cls(highest=recipe.normaliser if is_learned else None)

    # Units

    def refuse_other_units(self, rows: pd.DataFrame, recipe: Recipe) -> None:
        """`rows` are `measurements`, with the target as it was before implausible values were blanked."""
        rows = rows.loc[: rows["target"].last_valid_index()]
        for part in (rows, rows.tail(RECENT_STEPS)):
            for name, evidence in self._other_units(part, recipe):
                raise _other_unit(_header(name, recipe), evidence)

    def _other_units(self, rows: pd.DataFrame, recipe: Recipe) -> Iterator[tuple[str, str]]:
        if self._target_has_other_unit(rows, recipe):
            reached = f"{rows['target'].max():,.4g}"
            yield "target", f"it reaches {reached} here, and the model's scale is {recipe.normaliser:,.4g}"
        for name in rows.columns.intersection(list(self.percentiles)).drop("target", errors="ignore"):
            sizes, usual = rows[name].abs().dropna(), self.percentiles[name]
            if name in recipe.directions:
                is_telling = len(sizes) >= RECENT_STEPS / 2 and sizes.nunique() >= FEW_ROWS
                is_in_radians, was_in_radians = sizes.max() < TURN, usual[-1] < TURN
                if is_telling and is_in_radians != was_in_radians:
                    yield name, f"it reaches {sizes.max():.3g} here, and reached {usual[-1]:.3g} in training"
                continue
            if name in self.scatter and (factor := self._speed_factor(sizes, rows, recipe)):
                yield name, f"it is about {factor:.2g} times as high as in training, at like conditions"
            # A series that is often zero, such as rain, has no usual size, and a calm may last.
            has_size = name != "wind_speed" and usual[10] > usual[50] / 10 > 0
            if has_size and sizes.nunique() >= FEW_ROWS and _has_other_magnitude(sizes, usual):
                yield name, f"it is about {sizes.median():,.4g} here, and was {usual[50]:,.4g} in training"

    def _target_has_other_unit(self, rows: pd.DataFrame, recipe: Recipe) -> bool:
        target, top = rows["target"].dropna(), recipe.normaliser
        positive = target[target > 0]
        if len(positive) >= 3 and positive.median() > (1.5 if recipe.capacity else 20) * top:
            return True
        if "wind_speed" not in self.scatter or rows["wind_speed"].isna().all():
            return _is_running(target, FEW_ROWS) and target.abs().max() < TINY_SHARE * top
        speeds = rows["wind_speed"][target.index]
        is_too_high = (target > 3 * top) & (speeds <= self.percentiles["wind_speed"][-1])
        if is_too_high.sum() >= max(3, len(target) / 10):
            return True
        expected = pd.Series(self._expected(speeds, "wind_speed"), target.index)
        windy = target[expected > 2 * RUNNING_SHARE * top]
        if target.abs().max() < TINY_SHARE * top:
            return _is_running(windy, FEW_ROWS // 2)
        # For so long, hardly a farm runs on a twentieth of its turbines.
        is_small = target.max() < top / 20 and _hours(len(windy), recipe) >= 2 * LEAST_HOURS
        return is_small and _is_running(windy, FEW_ROWS) and target.corr(expected) > 0.7

    def _speed_factor(self, speeds: pd.Series, rows: pd.DataFrame, recipe: Recipe) -> float | None:
        """By how much a wind speed is off, if that is beyond chance and no outage explains it as well."""
        name = str(speeds.name)
        has_anemometer = name != "wind_speed" and "wind_speed" in self.scatter
        ratios = self._speed_ratios(speeds, rows["wind_speed" if has_anemometer else "target"])
        hours = _hours(len(ratios), recipe)
        if len(ratios) < FEW_ROWS or hours < LEAST_HOURS:
            return None
        off = float(ratios.median())
        if abs(off) < max(math.log(LEAST_FACTOR), self._chance(name, off, hours)):
            return None
        if has_anemometer:  # which no outage affects
            return math.exp(off)
        # Ice, unlike a unit, keeps the output low and blurs the curve.
        if rows["target"].max() < recipe.normaliser / 3 or _scatter(ratios) > 1.5 * self.scatter[name] + 0.01:
            return None
        if off < 0 and hours < 4 * LEAST_HOURS:  # for a night, the wind may pass above a mast
            return None
        speeds, target = speeds.align(rows["target"].dropna(), join="inner")
        converted, as_given = (self._expected(each, name) for each in (speeds / math.exp(off), speeds))
        # Part of a farm gives a share of the usual output, and a curtailed farm no more than its limit.
        share = (as_given @ target) / (as_given @ as_given or 1)
        outages = (share * as_given, np.minimum(as_given, target.quantile(0.9)))
        best_outage = min(((each - target) ** 2).mean() for each in outages)
        return math.exp(off) if ((converted - target) ** 2).mean() < 0.8 * best_outage else None

    def _chance(self, name: str, off: float, hours: float) -> float:
        """How far the logarithm of a wind speed may be off for so long, in the direction of `off`."""
        times_scatter = CHANCE_OF_MISSED_WIND if name != "wind_speed" and off < 0 else CHANCE
        return float(times_scatter * self.scatter[name] / hours**0.25)

    def _expected(self, speeds: pd.Series, name: str) -> Vector:
        """The power curve that matches each percentile of a wind speed with the same one of the target."""
        return np.asarray(np.interp(speeds, self.percentiles[name], self.percentiles["target"]))

    def _speed_ratios(self, speeds: pd.Series, beside: pd.Series) -> pd.Series:
        """The logarithm of each speed over the one that is usual beside that output, or that other speed."""
        levels = self.percentiles[str(beside.name)]
        # Output at either end of the power curve says little of the wind, and so does a light breeze.
        lowest = RUNNING_SHARE * levels[-1] if beside.name == "target" else levels[30]
        telling = beside[beside.between(lowest, 0.9 * levels[-2])]
        usual = np.interp(telling, levels, self.percentiles[str(speeds.name)])
        ratios = speeds.reindex(telling.index) / usual
        return np.log(ratios[ratios.between(0, math.inf, inclusive="neither")])

    # Range and drift

    def is_out_of_range(self, series: pd.DataFrame, naive: Vector, recipe: Recipe) -> Mask:
        if recipe.naive_curve and "wind_speed" in self.percentiles:
            return np.asarray(series["wind_speed"] > (1 + MARGIN) * self.percentiles["wind_speed"][-1])
        low = -math.inf if self.lowest is None else self.lowest
        high = math.inf if self.highest is None else self.highest
        return (naive < low) | (naive > high)

    def has_drifted(self, series: pd.DataFrame, naive: Vector, forecasts: Vector, recipe: Recipe) -> Mask:
        """Where the model has lately been further behind naive than it was on its study's data."""
        if self.drift_ratio is None:
            return np.zeros(len(series), bool)
        # Less evidence is needed where the data has just been out of range.
        beyond = pd.Series(self.is_out_of_range(series, naive, recipe)).rolling(DRIFT_STEPS, min_periods=1)
        limit = np.where(beyond.max() > 0, self.drift_ratio, PLAIN_DRIFT * self.drift_ratio)
        return np.asarray(self._recent_ratios(series, naive, forecasts, recipe) > limit)

    def with_drift_ratio(
        self, series: pd.DataFrame, naive: Vector, forecasts: Vector, recipe: Recipe
    ) -> Self:
        """From the model's forecasts of the training and validation ranges, which are NaN elsewhere."""
        if recipe.is_estimate or not recipe.naive_is_last or recipe.steps_back > DRIFT_MOST_STEPS_AHEAD:
            return self
        within = np.where(self.is_out_of_range(series, naive, recipe), np.nan, forecasts)
        worst = self._recent_ratios(series, naive, within, recipe).quantile(0.998)
        return self.model_copy(update={"drift_ratio": float(np.fmax(LEAST_DRIFT_RATIO, worst))})

    def _recent_ratios(
        self, series: pd.DataFrame, naive: Vector, forecasts: Vector, recipe: Recipe
    ) -> pd.Series:
        """Of the model's squared error to naive's, over the latest outcomes known at each issue time."""
        # A farm that stands still makes naive perfect, and says nothing of the model.
        is_still = series["abnormal"] | (abs(naive) < STILL_SHARE * recipe.normaliser)
        is_still |= series["low_output"] & (naive > IDLE_SHARE * recipe.normaliser)  # it has just stopped
        measured = series["target"].mask(is_still | np.isnan(forecasts))
        steps = DRIFT_STEPS * min(recipe.steps_back, 2)
        ours, naives = (
            ((measured - each) ** 2).rolling(steps, min_periods=steps // 3).mean()
            for each in (forecasts, naive)
        )
        negligible = (0.01 * recipe.normaliser) ** 2
        return (ours / (naives + negligible)).shift(recipe.steps_back)

    def changes(self, rows: pd.DataFrame, recipe: Recipe) -> Iterator[str]:
        """How a longer period's `measurements` have drifted from those of training, in sentences."""
        for name in rows.columns.intersection(list(self.percentiles)).difference(recipe.directions):
            values, usual = rows[name].dropna(), self.percentiles[name]
            header = _header(name, recipe)
            if name in self.scatter:
                ratios = self._speed_ratios(values.abs(), rows["target"])
                hours = max(_hours(len(ratios), recipe), 1)
                if abs(ratios.median()) > max(LEAST_SHIFT, self._chance(name, ratios.median(), hours) / 2):
                    shift = 100 * (math.exp(ratios.median()) - 1)
                    yield f"At a like output, '{header}' reads {shift:+.0f} % against training."
            middle = values.median() if name == "target" else values.abs().median()
            if _hours(len(values), recipe) >= 7 * 24 and not usual[1] <= middle <= usual[99]:
                span = f"{usual[1]:,.4g} to {usual[99]:,.4g}"
                yield f"'{header}' is about {middle:,.4g}, outside its usual {span}."

    # Freshness

    def faded(self, last: pd.Series, steps: pd.Series, levels: Sequence[float]) -> tuple[Vector, Array]:
        """A forecast and its quantiles from one measurement alone, which tells less the older it is."""
        usual = np.array(self.percentiles["target"])
        kept = np.interp(steps, list(self.memory), list(self.memory.values())).clip(0, 1)
        forecasts = usual.mean() + kept * (last.to_numpy() - usual.mean())
        spread = np.interp(levels, PERCENTILES, usual) - usual.mean()
        quantiles = forecasts[:, None] + np.sqrt(1 - kept**2)[:, None] * spread
        return forecasts, quantiles.clip(usual[0], np.fmax(usual[-1], forecasts)[:, None])


def refuse_other_schedule_units(prepared: Prepared, recipe: Recipe) -> None:
    """A schedule's weather lies ahead of any measurement, so only its own size can give its unit away."""
    for site, series in prepared.series.groupby("site"):
        Profile().refuse_other_units(
            pd.DataFrame({"target": series["unlimited_target"]}), recipe.of_site(str(site))
        )
    assert recipe.weather_inputs
    for wind in recipe.weather_inputs.winds:
        runs = prepared.weather[wind.model]
        speeds = pd.Series(wind.parts(runs.values)["speed"], runs.keys["time"]).dropna()
        if speeds.empty:
            continue
        ages = (speeds.index.max() - speeds.index) / timedelta(days=1)
        for recent in (speeds, speeds[ages < 7], speeds[ages < 2]):
            days = max((recent.index.max() - recent.index.min()) / timedelta(days=1), 0.5)
            # A storm passes within days, and a calm within weeks.
            high, low = (max(LEAST_FACTOR, math.exp(each / days**0.25)) for each in (STORM, CALM))
            if not 1 / low < (factor := recent.mean() / wind.typical) < high:
                raise _other_unit(wind.headers[0], f"it is about {factor:.2g} times as high as in training")
        if factor > UNUSUAL_WIND:
            prepared.log.warn(
                f"The latest wind in '{wind.headers[0]}' is {factor:.2g} times the usual. If that is no "
                "storm, check its unit."
            )


def _other_unit(header: str, evidence: str) -> InputError:
    return InputError(
        f"'{header}' is not in the unit that the model learned from: {evidence}. Export it in the unit of "
        "the study's data, or tune again on this data."
    )


def measurements(series: pd.DataFrame, inputs: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """For each slot of `inputs`: the series, and the weather that was forecast for it."""
    rows = series.filter(recipe.series_kinds).reindex(inputs.index)
    if recipe.scalers:
        return rows
    return rows.join(inputs[inputs.columns.intersection(list(weather_headers(recipe)))].astype(float))


def weather_headers(recipe: Recipe) -> Mapping[str, str]:
    """By input."""
    headers = (header for model in recipe.weather_models for header in model.known.columns)
    return {f"known_{safe_code(header)}(T)": header for header in headers}


def _header(name: str, recipe: Recipe) -> str:
    role = recipe.columns.model_dump().get(name.partition("@")[0])
    return role or weather_headers(recipe).get(name) or name.removeprefix(FURTHER)


def _is_running(target: pd.Series, least_values: int) -> bool:
    """A farm that stands still gives zeros, idle draw or noise. It does not give small, smooth output."""
    has_values = target[target > 0].nunique() >= max(least_values, min(len(target) / 2, RECENT_STEPS))
    return bool(has_values and (len(target) < FEW_ROWS or target.diff().std() < target.std()))


def _hours(steps: int, recipe: Recipe) -> float:
    """Of evidence. A longer step counts as one hour, since it is still one value."""
    return steps * min(recipe.table_step / timedelta(hours=1), 1)


def _scatter(values: pd.Series) -> float:
    """A standard deviation that outliers do not move."""
    return float((values - values.median()).abs().quantile(0.68))


def _has_other_magnitude(sizes: pd.Series, usual: list[float]) -> bool:
    return bool(sizes.max() < usual[50] / OTHER_MAGNITUDE or sizes.median() > usual[-1] * OTHER_MAGNITUDE)


def _autocorrelations(target: pd.Series, step: timedelta) -> dict[int, float]:
    slots = ((target.index - target.index.min()) / step).to_numpy().round().astype(int)
    values = np.full(slots.max() + 1, np.nan)
    values[slots] = (target - target.mean()) / (target.std() or 1)
    found = {0: 1.0}
    for apart in (2**power for power in range(12) if 2**power < len(values) / 4):
        changes = pd.Series(values[apart:] - values[:-apart])
        found[apart] = float(np.nan_to_num(1 - (changes**2).mean() / 2))
    return found | {2 * max(found) + 1: 0.0}
