"""Read a study's own data, and settle all that its experiment leaves open. Values count only in training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import reduce
from statistics import fmean
from typing import Any, TypeVar

import pandas as pd

from tuner.data.cleaning.combining import SUMMED_OVER_TIME, farm, interval_of, resample
from tuner.data.cleaning.grid import Grid, build_grid
from tuner.data.cleaning.outages import Outages
from tuner.data.cleaning.scale import Scale, learn_scale
from tuner.data.cleaning.stuck import blank_stuck, learn_patience
from tuner.data.durations import spell
from tuner.data.fitting import fit_horizon, fit_schedule
from tuner.data.formulations import AUTO, WEATHER, Formulation
from tuner.data.inputs.auto import begin_auto, turbine_columns
from tuner.data.inputs.candidates import REQUIRED
from tuner.data.inputs.terms import sources_of
from tuner.data.log import Log, for_each_site, listed
from tuner.data.reading.headers import matching
from tuner.data.reading.readings import Readings, read_readings
from tuner.data.reading.roles import settled
from tuner.data.reading.sensors import MEASUREMENTS, Sensor
from tuner.data.recipe import Recipe, cleaned_series, further_columns
from tuner.data.schedule import DAY, EPOCH, Schedule, Site
from tuner.data.settings import Experiment, FileConventions, InputSet, Preparation, Term
from tuner.data.split import InOrder, Shuffled, fix_ranges, schedule_ranges, start_of_test
from tuner.data.weather.reading import discover_weather
from tuner.data.weather.runs import WeatherRuns
from tuner.errors import InputError, suggestion

Own = TypeVar("Own")
MIN_MEASURED = 100


@dataclass(frozen=True)
class Farm:
    """One site's data on its grid. Without --site there is one, with an empty name."""

    readings: Readings
    grid: Grid
    as_read: pd.DataFrame  # at the table's step

    @property
    def measured(self) -> pd.DatetimeIndex:
        return self.as_read["target"].dropna().index


@dataclass(frozen=True)
class Learned:
    recipe: Recipe  # for the series of all input sets
    series: dict[str, pd.DataFrame]  # by site: cleaned, beside each measurement's `..._as_read`
    sensors: dict[str, Sensor]
    ranges: InOrder | Shuffled
    sets: dict[str, InputSet]  # as selected
    weather: list[WeatherRuns]
    rows_read: int

    @property
    def measured(self) -> int:
        """In how many slots the files have a target."""
        return sum(int(series["target_as_read"].count()) for series in self.series.values())


def learn(experiment: Experiment, log: Log) -> Learned:
    _refuse_contradictions(experiment)
    readings = _read(experiment, log)
    experiment = experiment.model_copy(update=readings.inferred)
    farms = _farms(readings, experiment, log)
    measured = reduce(pd.Index.union, (each.measured for each in farms.values()))
    step = next(iter(farms.values())).grid.step
    schedule = _calendar(experiment, measured, step) if experiment.is_schedule else None
    ranges: InOrder | Shuffled
    if schedule:
        ranges = schedule_ranges(schedule.last_training_time)
    else:
        ranges = fix_ranges(measured, experiment.split, experiment.timezone)
    if experiment.site:
        farms = _with_history(farms, ranges, log)
    found = for_each_site(
        farms, lambda name, own: _learn_site(name, farms[name], ranges, experiment, own), log
    )
    sites = {name: site for name, (site, _) in found.items()}
    whole = _portfolio(list(sites.values()))
    sensors = {name: each for name, each in readings.sensors.items() if name in whole.series_kinds}
    weather = _weather(experiment, readings, log)
    kinds, auto = whole.series_kinds, None
    if experiment.is_formulated and not schedule:
        training_steps = int((ranges.range_of(measured) == "train").sum())
        auto = begin_auto(sensors, readings.turbines, readings.found, training_steps)
        kinds = {name: kinds.get(name) or "other" for fleet in auto.fleets for name in fleet} | kinds
    columns = {
        role: name for role, name in readings.columns.items() if role in sensors or role not in MEASUREMENTS
    }
    inferred: dict[str, Any] = {
        "columns": settled(columns),
        "kinds": {sensor.header: sensor.kind for sensor in sensors.values() if not sensor.is_guessed},
        "units": {sensor.header: sensor.unit for sensor in sensors.values() if sensor.unit},
        "turbines": readings.turbines,
        "step": step,
        "horizon": schedule.longest_lead if schedule else _horizon(experiment, step, len(farms[""].as_read)),
        "wind_power": whole.scale.wind_power,
        "series_kinds": kinds,
        "patience": whole.patience,
        "scale": whole.scale,
        "known": weather[0].known if weather else None,
        "known_habits": weather[0].model.conventions if weather else FileConventions(),
        "other_weather": [runs.model for runs in weather[1:]],
        "averages_weather": any(runs.step < (experiment.resample or step) for runs in weather),
        "input_set": experiment.input_set,
        "inputs": experiment.sets.get(experiment.input_set, REQUIRED),
        "auto": auto,
        "schedule": schedule and schedule.model_copy(update={"sites": sites}),
    }
    declared = experiment.model_dump(include=set(Preparation.model_fields))
    recipe = Recipe.model_validate(declared | readings.inferred | inferred)

    def clean(name: str, own: Log) -> pd.DataFrame:
        return _cleaned(farms[name], found[name][1], recipe.of_site(name), own)

    series = for_each_site(farms, clean, log)
    sets: dict[str, InputSet] = {}
    if schedule:
        recipe = fit_schedule(recipe, series, ranges, weather, log)
    else:
        recipe, sets = fit_horizon(recipe, experiment.sets, series[""], ranges, weather, log)
    return Learned(recipe, series, sensors, ranges, sets, weather, readings.rows_read)


def _read(experiment: Experiment, log: Log) -> Readings:
    every_term = tuple(term for terms in experiment.sets.values() for term in terms)
    look_for = turbine_columns if experiment.is_formulated and not experiment.is_schedule else None
    readings = read_readings(experiment.data, experiment, further_columns(every_term), log, look_for=look_for)
    if absent := sorted(set(readings.turbines) - set(readings.rows["turbine"].unique())):
        raise InputError(
            f"turbines: there is no turbine {listed(absent)} in the data. Remove it from the list."
        )
    _refuse_combined_directions(every_term, readings.sensors)
    return readings


def _farms(readings: Readings, experiment: Experiment, log: Log) -> dict[str, Farm]:
    by_site = readings.by_site(experiment.site, log)
    capacities = experiment.capacity if isinstance(experiment.capacity, dict) else {}
    for name in capacities:
        if name not in by_site:
            advice = suggestion(name, by_site) if experiment.site else "Name the sites' column with --site."
            raise InputError(f"--capacity: there is no site '{name}'. {advice}")
    if experiment.site:
        by_site = _with_enough(
            {name: own.rows["target"].count() for name, own in by_site.items()}, by_site, log
        )

    outages = Outages.read(
        experiment.outages, experiment, readings.inferred["habits"], list(by_site), readings.turbines, log
    )

    def on_grid(name: str, own_log: Log) -> Farm:
        own = by_site[name]
        grid = outages.marked(build_grid(own, experiment, own_log), name, experiment.stamps, own_log)
        as_read = resample(farm(grid.as_read, own.sensors, Log()), own.sensors, experiment, grid.step, Log())
        if not name and (count := as_read["target"].count()) < MIN_MEASURED:
            raise InputError(_too_few(count, own, grid))
        return Farm(own, grid, as_read)

    farms = for_each_site(by_site, on_grid, log)
    (first_name, first), *others = farms.items()
    for name, other in others:
        apart = other.as_read.index[0] - first.as_read.index[0]
        if other.grid.step != first.grid.step or apart % first.grid.step:
            raise InputError(
                f"The sites need the same steps: '{first_name}' has one every {spell(first.grid.step)} from "
                f"{first.as_read.index[0]:%H:%M}, and '{name}' every {spell(other.grid.step)} from "
                f"{other.as_read.index[0]:%H:%M}. Export them alike, or give each kind a study of its own."
            )
    return farms


def _with_history(farms: dict[str, Farm], ranges: InOrder | Shuffled, log: Log) -> dict[str, Farm]:
    counts = {name: (ranges.range_of(each.measured) == "train").sum() for name, each in farms.items()}
    return _with_enough(counts, farms, log)


def _with_enough(counts: Mapping[str, int], by_site: dict[str, Own], log: Log) -> dict[str, Own]:
    """Without the sites that have too few measured steps to learn from."""
    short = [name for name, count in counts.items() if count < MIN_MEASURED]
    if len(short) == len(by_site):
        raise InputError(
            f"No site is measured in {MIN_MEASURED} steps before the test range. Check --site and "
            "--test-from, or export a longer period."
        )
    if short:
        log.warn(
            f"Left out, also of the total, as they are measured in fewer than {MIN_MEASURED} steps before "
            f"the test range: the sites {listed(short)}."
        )
    return {name: each for name, each in by_site.items() if name not in short}


def _calendar(experiment: Experiment, measured: pd.DatetimeIndex, step: timedelta) -> Schedule:
    """A schedule's times, before anything is known of its sites."""
    assert experiment.span
    table_step = experiment.resample or step
    if table_step > DAY:
        raise InputError(f"A schedule needs a step of a day at most, and the data's is {spell(table_step)}.")
    leads = () if isinstance(experiment.span, str) else experiment.span
    for lead in leads:
        if lead % table_step:
            raise InputError(
                f"--horizon {spell(lead)}: give a multiple of the data's step, {spell(table_step)}."
            )
    until_complete = table_step - step if experiment.stamps == "start" else timedelta(0)
    schedule = Schedule(
        issue=experiment.issue,
        span=experiment.span,
        timezone=experiment.timezone,
        step=table_step,
        phase=(measured[0] - EPOCH) % table_step,
        stamps=experiment.stamps,
        wait=experiment.delay + until_complete,
    )
    start = start_of_test(measured, experiment.split, experiment.timezone)
    first = schedule.next_issue(start).to_pydatetime()
    groups = () if experiment.input_set in (AUTO, WEATHER) else Formulation.parse(experiment.input_set).groups
    learned = {
        "first_test_issue": first,
        "uses_measurements": experiment.input_set == AUTO or "measured" in groups,
        # With one year, the day of the year would only tell a model the weather of neighbouring weeks.
        "knows_seasons": first - measured[0] >= 2 * 365 * DAY,
    }
    return schedule.model_copy(update=learned)


def _learn_site(
    name: str, own: Farm, ranges: InOrder | Shuffled, experiment: Experiment, log: Log
) -> tuple[Site, pd.DataFrame]:
    """How the site is cleaned, and its good readings at the data's own step."""
    grid, stuck = own.grid, experiment.cleaning.stuck
    in_training = ranges.range_of(interval_of(grid.abnormal.index, experiment, grid.step)) == "train"
    training = {sensor: values[in_training] for sensor, values in grid.checked.items()}
    if not experiment.turbines:
        _refuse_total_among_turbines(training["target"])
    sensors = _alive(own.readings.sensors, training, Log() if experiment.is_schedule else log)
    _describe_target(sensors["target"], grid.step, experiment, log)
    watched = {role: training[role] for role, sensor in sensors.items() if not sensor.is_guessed}
    patience = learn_patience(watched, sensors, grid.step, stuck)
    good = farm(blank_stuck(grid, sensors, patience, stuck, log), sensors, log)
    if isinstance(experiment.capacity, dict):
        experiment = experiment.model_copy(update={"capacity": experiment.capacity.get(name)})
    scale = learn_scale(good[in_training], sensors["target"], grid.step, experiment, log)
    kinds = {role: sensor.kind for role, sensor in sensors.items()}
    return Site(scale=scale, patience=patience, series_kinds=kinds, turbines=own.readings.turbines), good


def _portfolio(sites: Sequence[Site]) -> Site:
    """What stands for all sites where one value is needed."""
    if len(sites) == 1:
        return sites[0]
    scales = [site.scale for site in sites]
    scale = Scale(
        normaliser=fmean(each.normaliser for each in scales),
        limits=(min(each.limits[0] for each in scales), max(each.limits[1] for each in scales)),
        wind_power=all(each.wind_power for each in scales),
    )
    kinds = {name: kind for site in sites for name, kind in site.series_kinds.items()}
    return Site(scale=scale, patience={}, series_kinds=kinds, turbines=())


def _cleaned(own: Farm, good: pd.DataFrame, recipe: Recipe, log: Log) -> pd.DataFrame:
    if recipe.normaliser != recipe.scale.normaliser:
        log.say(f"Over {spell(recipe.table_step)}, that is {recipe.normaliser:,.6g}.")
    sensors = {name: own.readings.sensors[name] for name in good}
    series = cleaned_series(good, own.grid, sensors, recipe, log)
    # Every plausible reading of the target, also those that the stuck rule blanked.
    readings = farm(own.grid.checked, {"target": sensors["target"]}, Log())
    plausible = readings.where(readings["target"].between(*recipe.scale.limits), axis="index")
    measured = resample(plausible, sensors, recipe, recipe.step, Log())["target"]
    return series.join(own.as_read[list(sensors)].add_suffix("_as_read")).assign(target_measured=measured)


def _refuse_contradictions(experiment: Experiment) -> None:
    if experiment.horizons:
        raise InputError("Several horizons need tuner study; it takes --model too. Here, give one --horizon.")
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
    return discover_weather(known, experiment, log)
