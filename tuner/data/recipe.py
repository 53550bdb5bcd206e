"""A preparation with nothing left to infer: what a study records, and how it applies to any file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from tuner.data.cleaning.combining import SUMMED_OVER_TIME, farm, of_turbine, resample, steps_per_interval
from tuner.data.cleaning.grid import Grid, build_grid, distinct
from tuner.data.cleaning.outages import Outages
from tuner.data.cleaning.rules import has_risen_above, low_output, within, zero_output
from tuner.data.cleaning.scale import Scale
from tuner.data.cleaning.smoothing import smooth
from tuner.data.cleaning.stuck import Patience, blank_stuck
from tuner.data.durations import frequency, spell, time_grid
from tuner.data.fields import Duration, Wait
from tuner.data.formulations import Membership
from tuner.data.inputs.candidates import AutoInputs, with_candidates
from tuner.data.inputs.scaling import Scaler, scaled
from tuner.data.inputs.terms import build_inputs, carried_forward, sources_of
from tuner.data.log import Log, for_each_site, listed
from tuner.data.reading.cells import Source
from tuner.data.reading.headers import matching
from tuner.data.reading.layout import NoRows
from tuner.data.reading.readings import Readings, read_readings
from tuner.data.reading.sensors import FURTHER, MEASUREMENTS, Sensor
from tuner.data.schedule import Schedule, schedule_rows
from tuner.data.settings import (
    FileConventions,
    InputSet,
    Kind,
    Known,
    LowOutput,
    Preparation,
    WeatherModel,
    later_key,
)
from tuner.data.weather.inputs import WeatherInputs, weather_inputs
from tuner.data.weather.reading import read_weather
from tuner.data.weather.runs import Wanted, WeatherRuns, column_inputs
from tuner.errors import InputError

FEW_ROWS = 3
LATEST_FILE = timedelta(days=31)  # data that ends longer before a forecast is the wrong file


class Recipe(Preparation):
    step: Duration  # the file's own
    horizon: Wait
    series_kinds: dict[str, Kind]  # by column of the cleaned series
    patience: dict[str, Patience]
    scale: Scale
    known: Known | None
    input_set: str
    inputs: InputSet
    habits: FileConventions = FileConventions()
    known_habits: FileConventions = FileConventions()
    other_weather: tuple[WeatherModel, ...] = later_key(())  # the models after the first, which is `known`
    averages_weather: bool = later_key(False)  # over each slot, since it has several of the weather's steps
    weather_inputs: WeatherInputs | None = later_key()
    # Of a schedule, `horizon` is the longest lead and `scale` the sites' mean. `of_site` gives a site's own.
    schedule: Schedule | None = later_key()
    auto: AutoInputs | None = later_key()
    scalers: dict[str, Scaler] = later_key({})  # by input
    naive_curve: tuple[tuple[float, float], ...] = later_key(())  # wind speeds, each with its usual output

    @property
    def table_step(self) -> timedelta:
        return self.resample or self.step

    @property
    def weather_models(self) -> list[WeatherModel]:
        if not self.known:
            return []
        return [WeatherModel(known=self.known, conventions=self.known_habits), *self.other_weather]

    @property
    def slots_ahead(self) -> int:
        """How many slots after the latest reading can be forecast."""
        return self.horizon // self.table_step + math.ceil(self.delay / self.table_step)

    @property
    def steps_back(self) -> int:
        """How far the latest target that a forecast can use lies behind the slot forecast."""
        return max(self.slots_ahead, 1)

    @property
    def same_time(self) -> list[str]:
        """The series that are read at the slot itself: for an estimate, all that are not the target."""
        roles, target = self.columns.model_dump(), [self.columns.target or ""]
        headers = {name: roles.get(name) or name.removeprefix(FURTHER) for name in self.series_kinds}
        return [name for name, header in headers.items() if self.is_estimate and not matching(header, target)]

    @property
    def draws_on_target(self) -> bool:
        return "target" in sources_of(*self.inputs)

    @property
    def directions(self) -> list[str]:
        return [name for name, kind in self.series_kinds.items() if kind == "direction"]

    @property
    def naive_steps(self) -> int:
        """The age of the value that the naive forecast repeats: the fewest whole seasons that are known."""
        season = (self.seasonal_naive or self.table_step) // self.table_step
        return season * math.ceil(self.steps_back / season)

    @property
    def naive_is_last(self) -> bool:
        return not self.schedule and not self.naive_curve and self.naive_steps == self.steps_back

    @property
    def naive_meaning(self) -> str:
        if self.schedule:
            return "the power curve on the forecast wind"
        if self.naive_is_last:
            return "the last measured value"
        age = spell(self.naive_steps * self.table_step)
        return "the training range's power curve" if self.naive_curve else f"the value {age} earlier"

    @property
    def history(self) -> int:
        """How many steps of readings one forecast draws on."""
        reach = self.auto.reach if self.auto else max(term.reach for term in self.inputs)
        return max(reach, self.naive_steps - self.steps_back + 1)

    @property
    def low_output(self) -> LowOutput | None:
        return self.cleaning.low_output if self.scale.wind_power else None

    @property
    def normaliser(self) -> float:
        is_summed = self.series_kinds["target"] in SUMMED_OVER_TIME
        return self.scale.normaliser * (steps_per_interval(self, self.step) if is_summed else 1)

    @property
    def further(self) -> list[str]:
        """The headers that it reads beyond those of the roles."""
        return further_columns(self.inputs) + (self.auto.further_columns if self.auto else [])

    @property
    def fleet_series(self) -> set[str]:
        """The turbines' own series. Their gaps are the farm's too, so the log does not count them again."""
        return {name for fleet in self.auto.fleets for name in fleet} if self.auto else set()

    def of_site(self, site: str) -> Self:
        """The recipe by which one site's series is cleaned."""
        return self.model_copy(update=dict(self.schedule.sites[site])) if self.schedule else self

    def trimmed(self) -> Self:
        """Without the columns that its inputs do not use, so that a new file need not have them."""
        used = {*MEASUREMENTS, *sources_of(*self.inputs), *self.fleet_series}
        headers = [*filter(None, (getattr(self.columns, role) for role in MEASUREMENTS)), *self.further]

        def by_series(values: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in values.items() if name in used}

        def by_header(values: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in values.items() if matching(name, headers)}

        return self.model_copy(
            update={
                "series_kinds": by_series(self.series_kinds),
                "patience": by_series(self.patience),
                "kinds": by_header(self.kinds),
                "units": by_header(self.units),
                "cleaning": self.cleaning.model_copy(update={"ranges": by_header(self.cleaning.ranges)}),
            }
        )

    def issue_times(self, slots: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """On the clock of the file's stamps: a forecast uses no row that is stamped later."""
        issued = slots.shift(-(self.horizon // self.table_step), frequency(self.table_step))
        return issued + (self.table_step - self.step) if self.stamps == "start" else issued

    def wanted(self, slots: pd.DatetimeIndex) -> Wanted:
        if not self.averages_weather:
            return Wanted(slots - self.horizon, slots)
        interval = self.table_step if self.stamps == "start" else -self.table_step
        return Wanted(self.issue_times(slots), slots, interval)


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
        readings = arrived_by(at, readings, recipe)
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


def joined_sites(series: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One after the other, indexed by time."""
    if not series:
        never = pd.DatetimeIndex([], dtype="datetime64[us, UTC]", name="time")
        return pd.DataFrame(columns=["site", "target", "unlimited_target"], index=never)
    return pd.concat(series, names=["site"]).reset_index("site")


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


def arrived_by(at: pd.Timestamp, readings: Readings, settings: Preparation) -> Readings:
    times = readings.rows["time"]
    has_arrived = times <= at - settings.delay
    if not has_arrived.any() or at - times.max() > max(
        LATEST_FILE, FEW_ROWS * (settings.step or LATEST_FILE)
    ):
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


def further_columns(terms: InputSet) -> list[str]:
    return list(dict.fromkeys(header for term in terms for header in term.headers))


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
