"""From readings to a regular time grid, with a column for each turbine."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from tuner.data.cleaning.rules import blank_bad_readings
from tuner.data.durations import MONTH, spell, time_grid
from tuner.data.log import MAX_LOST, Log, lines
from tuner.data.reading.headers import METRES_PER_SECOND, is_in_radians
from tuner.data.reading.limits import MAX_CELLS
from tuner.data.reading.readings import Readings
from tuner.data.settings import Preparation
from tuner.errors import InputError

MAX_SLOTS = 5_000_000
MAX_SPARSE_SLOTS = 500_000  # for a grid that is over 95 % empty
MAX_CONFLICTS = 0.2
JITTER = timedelta(seconds=10)
MAX_WANDER = timedelta(minutes=3)
LONG_STRETCH = 50  # rows
STEADY = 0.8  # the share of equal gaps that tells another step from missing rows

# For each sensor, a frame with a row for every slot and a column for every turbine.
ByTurbine = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Grid:
    as_read: ByTurbine
    checked: ByTurbine  # without codes, impossible readings and conflicts
    abnormal: pd.DataFrame
    step: timedelta


def build_grid(readings: Readings, settings: Preparation, log: Log) -> Grid:
    rows = readings.rows
    stamps = distinct(rows["time"])
    step = settings.step or commonest_step(stamps)
    if step > 20 * JITTER and (steadied := _steadied(rows["time"])) is not None:
        log.say(f"Stamps within {spell(JITTER)} of a whole minute are moved to it.")
        rows, stamps = rows.assign(time=steadied), distinct(steadied)
        step = settings.step or commonest_step(stamps)
    if (evened := _evened(rows, settings.step)) is not None:
        log.say("The stamps wander around their step. They are moved forward to a regular grid, never back.")
        rows, stamps = rows.assign(time=evened), distinct(evened)
        step = settings.step or commonest_step(stamps)
    if not settings.step:
        _refuse_change_of_step(rows["time"], stamps, step)
    rows = _on_grid(rows, step, log)
    turbines = pd.Index(readings.turbines or [""])
    slot, times = _slots(rows["time"], step, len(turbines) * len(readings.sensors))
    codes, names = pd.factorize(rows["turbine"])
    place = slot * len(turbines) + turbines.get_indexer(names)[codes]
    values = rows[list(readings.sensors)]
    row_at = np.full((len(times) + 1) * len(turbines), -1)  # slot -1 is the empty one at the end
    row_at[place] = np.arange(len(place))
    before = row_at[place - len(turbines)]
    checked = blank_bad_readings(values, readings.sensors, settings.cleaning, log, slot, before)
    advice = "with a row per turbine, give --turbine-column, and with a row per farm, --site"
    checked = without_conflicts(checked, place, log, advice)
    speed = readings.sensors.get("wind_speed")
    factors = {"wind_speed": METRES_PER_SECOND[speed.unit]} if speed and speed.unit else {}
    if speed and speed.unit != "m/s":
        log.say(f"'{speed.header}' is converted from {speed.unit} to m/s.")
    if (direction := readings.sensors.get("wind_direction")) and is_in_radians(direction.header):
        factors["wind_direction"] = 180 / np.pi
        log.say(f"'{direction.header}' is converted to degrees.")

    def spread(column: pd.Series) -> pd.DataFrame:
        cells = np.full(len(times) * len(turbines), np.nan)
        np.fmax.at(cells, place, column.to_numpy(float) * factors.get(column.name, 1))
        return pd.DataFrame(cells.reshape(len(times), -1), times, turbines, copy=False)

    as_read = {name: spread(column) for name, column in values.items()}
    good = {
        name: as_read[name] if column.equals(values[name]) else spread(column)
        for name, column in checked.items()
    }
    return Grid(as_read, good, spread(rows["abnormal"]) == 1, step)


def distinct(times: pd.Series) -> pd.Series:
    """In order. Most files are in order already, which a stable sort finds out at once."""
    ordered = times.reset_index(drop=True).sort_values(kind="stable")
    return ordered[ordered != ordered.shift()]


def commonest_step(stamps: pd.Series) -> timedelta:
    """Between `distinct` stamps."""
    gaps = stamps.diff().dropna()
    if gaps.empty:
        raise InputError("Too few rows: the data has a single time stamp. Check --time, or export more.")
    step = gaps.mode().iloc[0]
    return MONTH if 28 <= step.round("D").days <= 31 else step.to_pytimedelta()


def _refuse_change_of_step(times: pd.Series, stamps: pd.Series, step: timedelta) -> None:
    """The longer part would choose the step for both, even if it is the test range."""
    gaps = stamps.diff().iloc[1:]
    edges = np.flatnonzero(np.diff((gaps != step).to_numpy(), prepend=False, append=False)).reshape(-1, 2)
    for start, stop in edges[edges[:, 1] - edges[:, 0] >= LONG_STRETCH]:
        shares = gaps.iloc[start:stop].value_counts(normalize=True)
        if shares.iloc[0] >= STEADY:
            other = shares.index[0].to_pytimedelta()
            before, after, at = (step, other, start) if start else (other, step, stop)
            raise InputError(
                f"The step changes from {spell(before)} to {spell(after)} on {stamps.iloc[at].date()} "
                f"({lines(times == stamps.iloc[at])}). Export the data at one step, or only one of the parts."
            )


def _steadied(times: pd.Series) -> pd.Series | None:
    """Some loggers stamp a record when they write it, a moment early or late."""
    minutes = times.dt.round("min")
    near = (times != minutes) & ((times - minutes).abs() <= JITTER)
    return times.mask(near, minutes) if near.any() else None


def _evened(rows: pd.DataFrame, declared: timedelta | None) -> pd.Series | None:
    """Stamps that wander by minutes, on one grid. None moves back, or its row would be known too early."""
    times, turbines = rows["time"], rows["turbine"]
    stamps = distinct(times[turbines == turbines.iloc[0]])  # each turbine wanders in its own way
    if len(stamps) < 2 or _are_off_grid(stamps, declared or commonest_step(stamps)).mean() <= MAX_LOST:
        return None
    step = pd.Timedelta(declared or stamps.diff().median().round("min"))
    if not timedelta(0) < step <= timedelta(days=1):
        return None
    phase = (times - times.min()) % step
    circular_mean = np.angle(np.exp(2j * np.pi * (phase / step)).mean()) / (2 * np.pi) * step
    late = (phase - circular_mean.round("s") + step / 2) % step - step / 2
    near = late.abs() <= min(MAX_WANDER, 0.3 * step)
    if near.mean() < 1 - MAX_LOST:
        return None
    evened = times.mask(near, times + (late[near].max() - late)).dt.as_unit("us")
    is_finer = evened[turbines == turbines.iloc[0]].nunique() < (1 - MAX_LOST) * len(stamps)
    return None if is_finer else evened


def _are_off_grid(times: pd.Series, step: timedelta) -> pd.Series:
    phase = (times - times.iloc[0]) % step
    return phase != phase.mode().iloc[0]


def _on_grid(rows: pd.DataFrame, step: timedelta, log: Log) -> pd.DataFrame:
    if step == MONTH:
        return rows
    off_grid = _are_off_grid(rows["time"], step)
    if off_grid.mean() > MAX_LOST:
        raise InputError(
            f"The stamps are not evenly spaced: {off_grid.sum():,} fall between the steps of {spell(step)} "
            f"({lines(off_grid)}). Export the data at one fixed step."
        )
    log.record("off_grid", off_grid)
    return rows[~off_grid] if off_grid.any() else rows


def _slots(times: pd.Series, step: timedelta, columns: int) -> tuple[np.ndarray, pd.DatetimeIndex]:
    """Each row's position in the grid, and the grid."""
    start, end = times.min(), times.max()
    if step == MONTH:
        start = start.normalize().replace(day=1)
        slot = (times.dt.year - start.year) * 12 + times.dt.month - start.month
    else:
        slot = (times - start) // step
    slots = int(slot.max()) + 1
    limit = min(MAX_SLOTS if len(times) > slots / 20 else MAX_SPARSE_SLOTS, MAX_CELLS // columns)
    if slots > limit:
        farthest = max(times.min(), end, key=lambda time: abs(time - times.median()))
        raise InputError(
            f"From {start.date()} to {end.date()} there are {slots:,} steps of {spell(step)}; the limit for "
            f"this data is {limit:,}. Check the stamp at {lines(times == farthest)}, or export less."
        )
    return slot.to_numpy(np.int64), time_grid(start, slots, step)


def without_conflicts(values: pd.DataFrame, place: np.ndarray, log: Log, advice: str) -> pd.DataFrame:
    """Where rows of one place disagree, nothing says which is right."""
    shared = np.bincount(place)[place] > 1
    if not shared.any():
        return values
    same_place = values[shared].groupby(place[shared])
    conflict = pd.DataFrame(False, values.index, values.columns)
    conflict.iloc[shared] = (same_place.transform("max") > same_place.transform("min")).to_numpy()
    conflict &= values.notna()
    if (first := conflict.iloc[:, 0]).mean() > MAX_CONFLICTS:
        raise InputError(
            f"{first.sum():,} rows share their time with another but differ in value ({lines(first)}). "
            f"Stamps need a date and a 24-hour time, as in --time 'Date + Time'; {advice}."
        )
    log.record("repeated_rows", pd.Series(place[shared], values.index[shared]).duplicated())
    log.record("conflicting_duplicates", conflict.sum(axis="columns"))
    return values.mask(conflict)
