"""Read a study's own data, and settle all that its experiment leaves open. Values count only in training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from tuner.data.cleaning.combining import SUMMED_OVER_TIME, farm, interval_of, resample
from tuner.data.cleaning.grid import Grid, build_grid
from tuner.data.cleaning.scale import learn_scale
from tuner.data.cleaning.stuck import blank_stuck, learn_patience
from tuner.data.durations import spell
from tuner.data.inputs.auto import begin_auto, power_curve, turbine_columns
from tuner.data.inputs.candidates import REQUIRED
from tuner.data.inputs.leaks import warn_of_leaks
from tuner.data.inputs.selecting import correlated
from tuner.data.inputs.terms import earlier, sources_of
from tuner.data.log import Log, listed
from tuner.data.reading.headers import matching
from tuner.data.reading.readings import Readings, read_readings
from tuner.data.reading.roles import settled
from tuner.data.reading.sensors import FURTHER, MEASUREMENTS, Sensor
from tuner.data.recipe import Recipe, cleaned_series, further_columns
from tuner.data.settings import Experiment, FileConventions, InputSet, Known, Preparation, Term
from tuner.data.split import fix_ranges
from tuner.data.weather.reading import discover_weather
from tuner.data.weather.runs import Wanted, WeatherRuns, column_inputs
from tuner.errors import InputError

MIN_MEASURED = 100


@dataclass(frozen=True)
class Learned:
    recipe: Recipe  # for the series of all input sets
    series: pd.DataFrame
    as_read: pd.DataFrame
    sensors: dict[str, Sensor]
    columns: dict[str, str]
    ranges: pd.Series  # of each slot
    sets: dict[str, InputSet]  # as selected
    weather: list[WeatherRuns]
    rows_read: int

    @property
    def measured(self) -> int:
        """In how many slots the file has a target."""
        return int(self.as_read["target"].count())


def learn(experiment: Experiment, log: Log) -> Learned:
    if experiment.horizons:
        raise InputError("Several horizons need tuner study; it takes --model too. Here, give one --horizon.")
    _refuse_contradictions(experiment)
    every_term = tuple(term for terms in experiment.sets.values() for term in terms)
    look_for = turbine_columns if experiment.is_formulated else None
    readings = read_readings(experiment.data, experiment, further_columns(every_term), log, look_for=look_for)
    if absent := sorted(set(readings.turbines) - set(readings.rows["turbine"].unique())):
        raise InputError(
            f"turbines: there is no turbine {listed(absent)} in the data. Remove it from the list."
        )
    _refuse_combined_directions(every_term, readings.sensors)
    experiment = experiment.model_copy(update={"stamps": readings.inferred["stamps"]})
    grid = build_grid(readings, experiment, log)
    as_read = resample(
        farm(grid.as_read, readings.sensors, Log()), readings.sensors, experiment, grid.step, Log()
    )
    measured = as_read["target"].dropna().index
    if len(measured) < MIN_MEASURED:
        raise InputError(_too_few(len(measured), readings, grid))
    split = fix_ranges(measured, experiment.split, readings.inferred["timezone"])
    in_training = split.range_of(interval_of(grid.abnormal.index, experiment, grid.step)) == "train"
    training = {name: values[in_training] for name, values in grid.checked.items()}
    if not experiment.turbines:
        _refuse_total_among_turbines(training["target"])
    sensors = _alive(readings.sensors, training, log)
    _describe_target(sensors["target"], grid.step, experiment, log)
    patience = learn_patience(
        {name: training[name] for name, sensor in sensors.items() if not sensor.is_guessed},
        sensors,
        grid.step,
        experiment.cleaning.stuck,
    )
    good = farm(blank_stuck(grid, sensors, patience, experiment.cleaning.stuck, log), sensors, log)
    scale = learn_scale(good[in_training], sensors["target"], grid.step, experiment, log)
    columns = {
        role: name for role, name in readings.columns.items() if role in sensors or role not in MEASUREMENTS
    }
    weather = _weather(experiment, readings, log)
    kinds, auto = {name: sensor.kind for name, sensor in sensors.items()}, None
    if experiment.is_formulated:
        training_steps = int((split.range_of(measured) == "train").sum())
        auto = begin_auto(sensors, readings.turbines, readings.found, training_steps)
        kinds = {name: kinds.get(name) or "other" for fleet in auto.fleets for name in fleet} | kinds
    inferred: dict[str, Any] = readings.inferred | {
        "columns": settled(columns),
        "kinds": {sensor.header: sensor.kind for sensor in sensors.values() if not sensor.is_guessed},
        "units": {sensor.header: sensor.unit for sensor in sensors.values() if sensor.unit},
        "turbines": readings.turbines,
        "step": grid.step,
        "horizon": _horizon(experiment, grid.step, len(as_read)),
        "wind_power": scale.wind_power,
        "series_kinds": kinds,
        "patience": patience,
        "scale": scale,
        "known": weather[0].known if weather else None,
        "known_habits": weather[0].model.conventions if weather else FileConventions(),
        "other_weather": [runs.model for runs in weather[1:]],
        "averages_weather": any(runs.known.step < (experiment.resample or grid.step) for runs in weather),
        "input_set": experiment.input_set,
        "inputs": REQUIRED if auto else experiment.sets[experiment.input_set],
        "auto": auto,
    }
    recipe = Recipe.model_validate(experiment.model_dump(include=set(Preparation.model_fields)) | inferred)
    if recipe.normaliser != scale.normaliser:
        log.say(f"Over {spell(recipe.table_step)}, that is {recipe.normaliser:,.6g}.")
    series = cleaned_series(good, grid, sensors, recipe, log)
    ranges = pd.Series(split.range_of(series.index), series.index)
    for runs in weather:
        _refuse_short_lead(runs.known, recipe.wanted(series.index[:1]))
    _look_for_leaks(series, ranges.eq("train"), weather, recipe, log)
    recipe, sets = _fitted(recipe, experiment.sets, series, ranges.eq("train").to_numpy(), log)
    return Learned(
        recipe, series, as_read[list(sensors)], sensors, columns, ranges, sets, weather, readings.rows_read
    )


def _fitted(
    recipe: Recipe, declared: Mapping[str, InputSet], series: pd.DataFrame, in_training: np.ndarray, log: Log
) -> tuple[Recipe, dict[str, InputSet]]:
    """With what the cleaned training range settles: the power curve, and the entries that each set keeps."""
    sets = {
        name: correlated(
            name,
            terms,
            series,
            in_training,
            recipe,
            recipe.directions,
            log if name == recipe.input_set else Log(),
        )
        for name, terms in declared.items()
    }
    update: dict[str, Any] = {"inputs": sets.get(recipe.input_set, recipe.inputs)}
    if recipe.scale.wind_power and "wind_speed" in series:
        if recipe.auto:
            update["auto"] = recipe.auto.model_copy(update={"curve": power_curve(series[in_training])})
        elif "wind_speed" in recipe.same_time and not recipe.seasonal_naive:
            update["naive_curve"] = power_curve(series[in_training])
    return recipe.model_copy(update=update), sets


def _refuse_contradictions(experiment: Experiment) -> None:
    if experiment.is_estimate and experiment.delay:
        raise InputError("--horizon 0 estimates from readings of the same time, so it takes no --delay.")
    if experiment.is_formulated and (key := experiment.needs_declared_set):
        raise InputError(
            f"--set {experiment.input_set} builds its own inputs, and cannot be used with {key}. "
            "Remove that, or name a declared set."
        )


def _refuse_combined_directions(terms: Sequence[Term], sensors: Mapping[str, Sensor]) -> None:
    for source in sources_of(*(term for term in terms if len(term.headers) > 1)):
        if sensors[source].kind == "direction":
            raise InputError(
                f"sets: '{sensors[source].header}' is a direction, which mean_of, spread_of and turbulence "
                "cannot take. Give it an entry of its own."
            )


def _too_few(measured: int, readings: Readings, grid: Grid) -> str:
    counts = grid.as_read["target"].count()
    advice = "Export a longer period."
    if counts.max() >= MIN_MEASURED and len(counts) > 1:
        advice = f"A total needs all turbines; '{counts.idxmin()}' has {counts.min():,}. Use --turbine."
    elif counts.max() < len(readings.rows) / len(counts) / 2:
        advice = "Most of its cells are empty. Name another column with --target."
    return (
        f"Too few rows: '{readings.columns['target']}' is measured in {measured:,} time steps, and a table "
        f"needs at least {MIN_MEASURED}. {advice}"
    )


def _refuse_total_among_turbines(target: pd.DataFrame) -> None:
    """Rows under the farm's own name would double its output."""
    if len(target.columns) <= 2:
        return
    total = target.sum(axis="columns", skipna=False)
    running = total > total.max() / 10
    is_half = (2 * target[running].div(total[running], axis="index") - 1).abs().lt(0.005).mean() > 0.9
    if is_half.sum() == 1:
        raise InputError(
            f"'{is_half.idxmax()}' is the sum of the other turbines. Choose it with --turbine, or list the "
            "others as turbines in an experiment file."
        )


def _alive(
    sensors: Mapping[str, Sensor], training: Mapping[str, pd.DataFrame], log: Log
) -> dict[str, Sensor]:
    """A model can learn nothing from a wind sensor that is dead throughout training."""
    alive = dict(sensors)
    for role in MEASUREMENTS[1:]:
        name = role.replace("_", " ")
        if role not in sensors:
            if sensors["target"].kind != role.removeprefix("wind_"):
                log.say(f"There is no {name} column, so its inputs are left out.")
        elif not (training[role].max() > training[role].min()).any():
            log.say(
                f"'{alive.pop(role).header}' is dead throughout the train range, so its inputs are left out."
            )
    return alive


def _describe_target(sensor: Sensor, step: timedelta, settings: Preparation, log: Log) -> None:
    kind = {"other": "neither power nor energy", "energy": f"energy per {spell(step)}"}.get(
        sensor.kind, sensor.kind
    )
    unit = f"in {sensor.unit}" if sensor.unit else "in a unit that the file does not state"
    log.say(f"The target is {kind}, {unit}.")
    if settings.resample and settings.resample != step:
        how = "summed" if sensor.kind in SUMMED_OVER_TIME else "averaged"
        log.say(
            f"It is {how} over {spell(settings.resample)}, with stamps that {settings.stamps} their interval."
        )


def _horizon(settings: Preparation, step: timedelta, slots: int) -> timedelta:
    step = settings.resample or step
    horizon = step if settings.horizon is None else settings.horizon
    late = f" with --delay {spell(settings.delay)}" if settings.delay else ""
    for key, time in (("--horizon", horizon), ("seasonal_naive", settings.seasonal_naive or step)):
        if time % step:
            raise InputError(f"{key} {spell(time)}: give a multiple of the data's step, {spell(step)}.")
        if time + settings.delay >= slots * step:
            raise InputError(f"{key} {spell(time)}{late} is longer than the data. Give a shorter one.")
    return horizon


def _weather(experiment: Experiment, readings: Readings, log: Log) -> list[WeatherRuns]:
    if not (known := experiment.known):
        return []
    if {file.resolve() for file in known.data} & {file.resolve() for file in experiment.data}:
        measured = [sensor.header for sensor in readings.sensors.values()]
        if not known.columns or any(matching(name, measured) for name in known.columns):
            raise InputError(
                "--known names the data itself, whose measurements are not known in advance. List only the "
                "columns that are, as known.columns in an experiment file."
            )
    return discover_weather(known, experiment.model_copy(update=readings.inferred), log)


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
    series: pd.DataFrame, in_training: pd.Series, weather: list[WeatherRuns], recipe: Recipe, log: Log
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
    warn_of_leaks(series["target"].where(in_training).to_numpy(), columns, steps_back, log)
