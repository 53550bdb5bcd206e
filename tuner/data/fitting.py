"""What the cleaned training range settles: power curves, the weather's inputs, and what each set keeps."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from tuner.data.durations import spell
from tuner.data.inputs.auto import power_curve
from tuner.data.inputs.screening import correlated, warn_of_copies, warn_of_leaks
from tuner.data.inputs.terms import earlier
from tuner.data.log import Log
from tuner.data.reading.sensors import FURTHER
from tuner.data.recipe import Recipe
from tuner.data.schedule import DAY, scored_targets, weather_by_site
from tuner.data.settings import InputSet, Known
from tuner.data.split import InOrder, Shuffled
from tuner.data.weather.fitting import fit_weather_inputs
from tuner.data.weather.runs import Wanted, WeatherRuns, column_inputs
from tuner.errors import InputError


def fit_horizon(
    recipe: Recipe,
    declared: Mapping[str, InputSet],
    series: pd.DataFrame,
    ranges: InOrder | Shuffled,
    weather: list[WeatherRuns],
    log: Log,
) -> tuple[Recipe, dict[str, InputSet]]:
    """Also the entries that each declared set keeps."""
    in_training = ranges.range_of(series.index) == "train"
    for runs in weather:
        _refuse_short_lead(runs.known, recipe.wanted(series.index[:1]))
    _look_for_leaks(series, in_training, weather, recipe, log)
    sets = {}
    for name, terms in declared.items():
        told = log if name == recipe.input_set else Log()
        sets[name] = correlated(name, terms, series, in_training, recipe, recipe.directions, told)
    update: dict[str, Any] = {"inputs": sets.get(recipe.input_set, recipe.inputs)}
    if recipe.scale.wind_power and "wind_speed" in series:
        if recipe.auto:
            update["auto"] = recipe.auto.model_copy(update={"curve": power_curve(series[in_training])})
        elif "wind_speed" in recipe.same_time and not recipe.seasonal_naive:
            update["naive_curve"] = power_curve(series[in_training])
    if recipe.auto and weather and recipe.table_step <= DAY:
        shares = {"": scored_targets(series)[in_training].to_numpy() / recipe.normaliser}
        wanted = recipe.wanted(series.index[in_training])
        update["weather_inputs"] = fit_weather_inputs({"": weather}, wanted, shares, recipe.table_step, log)
    return recipe.model_copy(update=update), sets


def fit_schedule(
    recipe: Recipe,
    series: Mapping[str, pd.DataFrame],
    ranges: InOrder | Shuffled,
    weather: list[WeatherRuns],
    log: Log,
) -> Recipe:
    assert recipe.schedule
    capacities = {site: recipe.of_site(site).normaliser for site in series}
    schedule = recipe.schedule.model_copy(update={"capacities": capacities})
    start = min(own.index[0] for own in series.values()) - schedule.longest_lead
    issue_times = schedule.issue_times(start, schedule.last_training_time)
    wanted = schedule.wanted(issue_times, averaged=recipe.averages_weather)
    for runs in weather:
        _refuse_short_lead(runs.known, wanted)
    shares = {}
    for site, own in series.items():
        training = scored_targets(own)[ranges.range_of(own.index) == "train"]
        shares[site] = training.reindex(wanted.times).to_numpy() / capacities[site]
    by_site = weather_by_site(weather, list(series))
    built = fit_weather_inputs(by_site, wanted, shares, schedule.step, log)
    for site, share in shares.items():
        if recipe.scale.wind_power and schedule.step < DAY:
            for columns in column_inputs(by_site[site], wanted):
                warn_of_copies(share, columns, log)
    return recipe.model_copy(update={"schedule": schedule, "weather_inputs": built})


def _refuse_short_lead(known: Known, wanted: Wanted) -> None:
    if known.has_runs or not known.lead or not known.step:
        return
    needed = (wanted.times - wanted.issue_times).max() + max(wanted.offsets(known.step))
    if needed > known.lead - known.delay:
        raise InputError(
            f"A horizon of {spell(needed)} is longer than the time by which the known inputs are known "
            f"ahead, {spell(max(known.lead - known.delay, timedelta(0)))}. Shorten --horizon, or use a file "
            "with issue times or a longer lead."
        )


def _look_for_leaks(
    series: pd.DataFrame, in_training: np.ndarray, weather: list[WeatherRuns], recipe: Recipe, log: Log
) -> None:
    """In the user's own columns. From day to day, real weather forecasts do gain that much."""
    if recipe.is_estimate or recipe.smoothing:
        return
    steps_back = recipe.model_copy(update={"horizon": recipe.table_step}).steps_back
    columns = {
        name.removeprefix(FURTHER): earlier(series[name].to_numpy(), steps_back)
        for name in recipe.series_kinds
        if name.startswith(FURTHER)
    }
    if weather and steps_back * recipe.table_step <= timedelta(hours=1) and recipe.scale.wind_power:
        for inputs in column_inputs(weather, recipe.wanted(series.index)):
            columns |= inputs
    target = series["target"].where(in_training).to_numpy()
    warn_of_leaks(target, columns, steps_back, timedelta(hours=1) // recipe.table_step, log)
