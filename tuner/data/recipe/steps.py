"""The steps that a study's own data and every later file go through alike."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tuner.data.cleaning.combining import of_turbine, resample
from tuner.data.cleaning.grid import Grid
from tuner.data.cleaning.rules import low_output, within, zero_output
from tuner.data.cleaning.smoothing import smooth
from tuner.data.formulations import Membership
from tuner.data.inputs.candidates import with_candidates
from tuner.data.inputs.scaling import scaled
from tuner.data.inputs.terms import build_inputs, carried_forward
from tuner.data.log import Log
from tuner.data.reading.sensors import Sensor
from tuner.data.recipe.definition import Recipe
from tuner.data.settings import (
    InputSet,
)
from tuner.data.weather.inputs import weather_inputs
from tuner.data.weather.runs import WeatherRuns, column_inputs


def cleaned_series(
    good: pd.DataFrame,
    grid: Grid,
    sensors: Mapping[str, Sensor],
    recipe: Recipe,
    log: Log,
    *,
    beyond_limits: pd.Series | bool = False,
) -> pd.DataFrame:
    """At the table's step. Slots that are `abnormal` or of `low_output` are marked, and kept.

    `beyond_limits` are the targets that count although they lie outside the recipe's limits.
    """
    is_kept = pd.Series(beyond_limits, good.index)
    target = within(good["target"].mask(is_kept), sensors["target"].header, recipe.scale.limits, log)
    series = good.assign(
        target=target.mask(is_kept, good["target"]),
        abnormal=grid.abnormal.any(axis="columns"),
    )
    own = {
        of_turbine(name, turbine): (name, turbine)
        for name in sensors
        for turbine in recipe.turbines
        if of_turbine(name, turbine) in recipe.series_kinds
    }
    series = series.assign(**{key: grid.checked[name][turbine] for key, (name, turbine) in own.items()})
    sensors = {**sensors, **{key: sensors[name] for key, (name, _) in own.items()}}
    series = resample(series, sensors, recipe, recipe.step, log, uncounted=recipe.fleet_series)
    if recipe.status:
        log.record(
            "abnormal_status", series["abnormal"] & series["target"].notna(), f"'{recipe.status.column}'"
        )
    low = low_output(series, recipe.normaliser, recipe.low_output, log)
    series["low_output"] = low | zero_output(series, recipe.cleaning.zero_output, log)
    if recipe.smoothing:
        log.say(
            f"This experiment uses future values ({recipe.smoothing.label}), "
            "so its errors are not a forecast's."
        )
        return smooth(series, recipe.smoothing)
    return series


def inputs_of(
    series: pd.DataFrame, recipe: Recipe, weather: Sequence[WeatherRuns] = ()
) -> tuple[pd.DataFrame, dict[str, Membership]]:
    """For every slot of a cleaned series: `naive`, then the inputs. Also which of them are candidates."""
    values = carried_forward(series[list(recipe.series_kinds)], recipe.cleaning.carry_forward_steps)
    inputs = build_inputs(
        values, recipe.inputs, recipe.steps_back, recipe.directions, recipe.timezone, recipe.same_time
    )
    if weather:
        for columns in column_inputs(weather, recipe.wanted(series.index)):
            inputs = inputs.join(pd.DataFrame(columns, series.index))
    candidates: dict[str, Membership] = {}
    if recipe.auto:
        built = _built_from_weather(recipe, weather, series.index)
        inputs, candidates = with_candidates(
            inputs, values, recipe.auto, recipe.steps_back, recipe.table_step, recipe.timezone, built
        )
    inputs.insert(0, "naive", _naive(values, recipe))
    return scaled(inputs, recipe.scalers), candidates


def _built_from_weather(
    recipe: Recipe, weather: Sequence[WeatherRuns], slots: pd.DatetimeIndex
) -> list[tuple[str, str, np.ndarray]]:
    """Without the group `weather`, since a fixed horizon has the files' own columns already."""
    if not recipe.weather_inputs:
        return []
    inputs = weather_inputs(recipe.weather_inputs, {"": weather}, recipe.wanted(slots))[""]
    return [(group or "wind", name, values) for group, name, values in inputs if group != "weather"]


def has_inputs(series: pd.DataFrame, recipe: Recipe, terms: InputSet) -> pd.Series:
    """The slots at which another input set is complete."""
    other = recipe.model_copy(update={"inputs": terms, "auto": None, "scalers": {}})
    return inputs_of(series, other)[0].notna().all(axis="columns")


def _naive(values: pd.DataFrame, recipe: Recipe) -> np.ndarray:
    if recipe.naive_curve:
        return np.asarray(np.interp(values["wind_speed"], *np.array(recipe.naive_curve).T))
    return np.asarray(values["target"].shift(recipe.naive_steps))


def joined_sites(series: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One after the other, indexed by time."""
    if not series:
        never = pd.DatetimeIndex([], dtype="datetime64[us, UTC]", name="time")
        return pd.DataFrame(columns=["site", "target", "unlimited_target"], index=never)
    return pd.concat(series, names=["site"]).reset_index("site")
