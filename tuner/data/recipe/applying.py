"""Prepare any file as a study prepared its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

import numpy as np
import pandas as pd

from tuner.data.cleaning.combining import farm, resample
from tuner.data.cleaning.grid import build_grid, distinct
from tuner.data.cleaning.outages import Outages
from tuner.data.cleaning.rules import has_risen_above
from tuner.data.cleaning.stuck import blank_stuck
from tuner.data.durations import spell, time_grid
from tuner.data.log import Log, for_each_site, listed
from tuner.data.reading.cells import Source
from tuner.data.reading.layout import NoRows
from tuner.data.reading.readings import Readings, read_readings
from tuner.data.recipe.definition import Recipe
from tuner.data.recipe.steps import cleaned_series, inputs_of, joined_sites
from tuner.data.schedule import schedule_rows
from tuner.data.weather.reading import read_weather
from tuner.data.weather.runs import WeatherRuns
from tuner.errors import InputError

FEW_ROWS = 3
LATEST_FILE = timedelta(days=31)  # data that ends longer before a forecast is the wrong file


@dataclass(frozen=True)
class Prepared:
    """At a fixed horizon the frames are indexed by time, with a row for every slot.

    For a schedule `series` has a `site` column, and `inputs` are the rows that `schedule_rows` describes.
    """

    series: pd.DataFrame  # cleaned, and empty in the slots after the data
    inputs: pd.DataFrame  # `naive`, then the model's inputs; NaN where one is unknown
    log: Log
    weather: list[WeatherRuns]
    unlimited_target: pd.Series  # with the values that lie outside the study's limits


def apply_recipe(
    recipe: Recipe,
    data: Sequence[Source],
    known: Sequence[Source] = (),
    *,
    at: pd.Timestamp | Sequence[pd.Timestamp] | Literal["latest"] | None = None,
    outages: Outages | None = None,
) -> Prepared:
    """Raw files or frames, however short, as the study prepared its own, up to the last slot forecastable.

    With `at`, only rows that had arrived by then are used, and the slots reach the forecast issued then.
    A schedule needs no `data`, and its `at` may also be several issue times, or the latest that it has.
    """
    if bool(known) != bool(recipe.known):
        need = "needs its file of" if recipe.known else "was tuned without"
        raise InputError(f"--known: this study {need} inputs known in advance.")
    log, outages = Log(), outages or Outages()
    if recipe.schedule:
        return _apply_schedule(recipe, data, known, at, outages, log)
    assert at is None or isinstance(at, pd.Timestamp)
    readings = read_readings(data, recipe, recipe.further, log, recipe.habits)
    if at:
        readings = _arrived_by(at, readings, recipe)
    series, unlimited = _clean(readings, recipe, "", outages, log)
    ahead = recipe.slots_ahead
    if at:
        last = time_grid(series.index[-1], ahead + 1, recipe.table_step)
        ahead += max(0, (at - recipe.issue_times(last)[-1]) // recipe.table_step)
    slots = time_grid(series.index[0], len(series) + ahead, recipe.table_step)
    series = pd.DataFrame({name: _extended(column, ahead) for name, column in series.items()}, slots)
    weather = read_weather(known, recipe.weather_models, recipe, log) if known else []
    return Prepared(series, inputs_of(series, recipe, weather)[0], log, weather, unlimited)


def _apply_schedule(
    recipe: Recipe,
    data: Sequence[Source],
    known: Sequence[Source],
    at: pd.Timestamp | Sequence[pd.Timestamp] | Literal["latest"] | None,
    outages: Outages,
    log: Log,
) -> Prepared:
    schedule, built = recipe.schedule, recipe.weather_inputs
    assert schedule
    assert built
    given = until = None
    if at is not None and not isinstance(at, str):
        given = pd.to_datetime(np.ravel(at), utc=True).as_unit("us").unique().sort_values()
        until = given[-1]
    readings = _readings_by_site(recipe, data, until, log) if data else {}
    cleaned = for_each_site(
        readings, lambda site, own: _clean(readings[site], recipe.of_site(site), site, outages, own), log
    )
    series = {site: own.assign(unlimited_target=unlimited) for site, (own, unlimited) in cleaned.items()}
    weather = read_weather(known, recipe.weather_models, recipe, log)
    issue_times = schedule.issue_times_of(weather, series) if given is None else given
    if issue_times.empty:
        raise InputError("The --known runs reach no forecast of the schedule. Supply newer or longer runs.")
    if isinstance(at, str):
        issue_times = issue_times[-1:]
    wanted = schedule.wanted(issue_times, averaged=recipe.averages_weather)
    rows = schedule_rows(schedule, built, series, weather, wanted)[0]
    joined = joined_sites(series)
    return Prepared(joined, rows, log, weather, joined["unlimited_target"])


def _readings_by_site(
    recipe: Recipe, data: Sequence[Source], until: pd.Timestamp | None, log: Log
) -> dict[str, Readings]:
    """Of the study's sites that have at least one step of the table by then."""
    assert recipe.schedule
    try:
        by_site = read_readings(data, recipe, recipe.further, log, recipe.habits).by_site(recipe.site, log)
    except NoRows as error:
        log.warn(f"{error} The weather alone gives the forecasts.")
        return {}
    sites, found = recipe.schedule.sites, {}
    for name, own in by_site.items():
        if site := sites.get(name):
            rows = own.rows[own.rows["turbine"].isin(site.turbines)] if site.turbines else own.rows
            rows = rows[rows["time"] <= until - recipe.delay] if until else rows
            sensors = {role: own.sensors[role] for role in site.series_kinds}
            if len(rows) and rows["time"].max() - rows["time"].min() >= 2 * (recipe.table_step - recipe.step):
                found[name] = replace(own, rows=rows, sensors=sensors, turbines=site.turbines)
    if unknown := [name for name in by_site if name not in sites]:
        log.warn(f"The study has no site {listed(unknown)}, so those rows are left out.")
    if absent := [name for name in sites if name not in by_site]:
        log.say(f"The data has no rows of {listed(absent)}, so the weather alone gives those forecasts.")
    return found


def _clean(
    readings: Readings, recipe: Recipe, site: str, outages: Outages, log: Log
) -> tuple[pd.DataFrame, pd.Series]:
    """One site's series, and its target with the values that lie outside the study's limits."""
    _refuse_longer_step(readings.rows["time"], recipe.step)
    grid = outages.marked(build_grid(readings, recipe, log), site, recipe.stamps, log)
    sensors = readings.sensors
    good = farm(blank_stuck(grid, sensors, recipe.patience, recipe.cleaning.stuck, log), sensors, log)
    # A limit that was only learned must give way if the wind is stronger than in training.
    is_learned = recipe.scale.wind_power and not recipe.capacity and not sensors["target"].limits
    is_real = has_risen_above(good["target"], recipe.scale.limits[1]) if is_learned else False
    series = cleaned_series(good, grid, sensors, recipe, log, beyond_limits=is_real)
    return series, resample(good[["target"]], sensors, recipe, recipe.step, Log())["target"]


def _arrived_by(at: pd.Timestamp, readings: Readings, recipe: Recipe) -> Readings:
    times = readings.rows["time"]
    has_arrived = times <= at - recipe.delay
    longest_silence = max(LATEST_FILE, FEW_ROWS * recipe.step)
    if not has_arrived.any() or at - times.max() > longest_silence:
        raise InputError(
            f"--at {at:%Y-%m-%d %H:%M} UTC: the data runs from {times.min():%Y-%m-%d %H:%M} to "
            f"{times.max():%Y-%m-%d %H:%M} UTC. Export the period before that time."
        )
    return replace(readings, rows=readings.rows[has_arrived])


def _extended(column: pd.Series, steps: int) -> np.ndarray:
    return np.append(column.to_numpy(), np.full(steps, False if column.dtype == bool else np.nan))


def _refuse_longer_step(times: pd.Series, step: timedelta) -> None:
    """Carried forward, such rows would pass for complete inputs. A few rows may lie apart by chance."""
    gaps = distinct(times).diff().dropna()
    if len(gaps) > FEW_ROWS and (shortest := gaps.min()) > 1.5 * step:
        raise InputError(
            f"The data has a row every {spell(shortest)} at most, and the model needs one every "
            f"{spell(step)}. Export it at that step."
        )
