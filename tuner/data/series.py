"""From readings to one series on a regular time grid, as read and with bad readings blanked."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tuner.data.cleaning import blank_bad_readings
from tuner.data.experiment import Preparation
from tuner.data.log import Log, lines, spell
from tuner.data.readings import MEASUREMENTS, Readings
from tuner.data.roles import speed_factor
from tuner.data.times import MAX_LOST
from tuner.errors import InputError

MAX_SLOTS = 5_000_000
MAX_SPARSE_SLOTS = 500_000  # for a grid that is over 95 % empty
MAX_CONFLICTS = 0.2


@dataclass(frozen=True)
class Series:
    """Both frames have a row for every slot, and a column for each measurement that the file has."""

    as_read: pd.DataFrame
    checked: pd.DataFrame
    step: pd.Timedelta


def build_series(readings: Readings, settings: Preparation, log: Log) -> Series:
    step = pd.Timedelta(settings.step) if settings.step else _commonest_step(readings.rows["time"])
    rows = _on_grid(readings.rows, step, log)
    grid = _grid(rows["time"], step)
    values = rows[[role for role in MEASUREMENTS if role in rows]]
    factor = speed_factor(readings.columns.get("wind_speed", ""))
    if factor != 1:
        log.notices.append(f"'{readings.columns['wind_speed']}' is converted to m/s.")
    checked = blank_bad_readings(values, factor, settings.cleaning, log)
    checked = _without_conflicts(checked, rows, log)
    if "wind_speed" in values:
        values = values.assign(wind_speed=values["wind_speed"] * factor)
    as_read, checked = (_farm(each, rows, len(readings.turbines)).reindex(grid) for each in (values, checked))
    return Series(as_read, checked, step)


def _commonest_step(times: pd.Series) -> pd.Timedelta:
    gaps = times.drop_duplicates().sort_values().diff().dropna()
    if gaps.empty:
        raise InputError("Too few rows: the data has a single time stamp. Check --time, or export more.")
    return gaps.mode().iloc[0]


def _on_grid(rows: pd.DataFrame, step: pd.Timedelta, log: Log) -> pd.DataFrame:
    phase = (rows["time"] - rows["time"].iloc[0]) % step
    off_grid = phase != phase.mode().iloc[0]
    if off_grid.mean() > MAX_LOST:
        raise InputError(
            f"The stamps are not evenly spaced: {off_grid.sum():,} fall between the steps of {spell(step)} "
            f"({lines(off_grid)}). Export the data at one fixed step."
        )
    log.record("off_grid", off_grid)
    return rows[~off_grid]


def _grid(times: pd.Series, step: pd.Timedelta) -> pd.DatetimeIndex:
    start, end = times.min(), times.max()
    slots = (end - start) // step + 1
    limit = MAX_SLOTS if len(times) > slots / 20 else MAX_SPARSE_SLOTS
    if slots > limit:
        farthest = max(start, end, key=lambda time: abs(time - times.median()))
        raise InputError(
            f"From {start.date()} to {end.date()} there are {slots:,} steps of {spell(step)}; the limit for "
            f"{len(times):,} rows is {limit:,}. Check the stamp at {lines(times == farthest)}, "
            "or export less."
        )
    return pd.date_range(start, end, freq=step, name="time", unit="us")


def _without_conflicts(values: pd.DataFrame, rows: pd.DataFrame, log: Log) -> pd.DataFrame:
    """Where rows of one time and turbine disagree, nothing says which is right."""
    repeats = rows.duplicated(["time", "turbine"])
    if not repeats.any():
        return values
    same_slot = values.groupby([rows["time"].array, rows["turbine"].array])
    conflict = (same_slot.transform("max") > same_slot.transform("min")) & values.notna()
    if conflict["target"].mean() > MAX_CONFLICTS:
        raise InputError(
            f"{conflict['target'].sum():,} rows share their time with another but differ in value "
            f"({lines(conflict['target'])}). Stamps need a date and a 24-hour time in one column; with a row "
            "per turbine, declare columns.turbine in an experiment file."
        )
    log.record("repeated_rows", repeats)
    log.record("conflicting_duplicates", conflict.sum(axis="columns"))
    return values.mask(conflict)


def _farm(values: pd.DataFrame, rows: pd.DataFrame, turbines: int) -> pd.DataFrame:
    """A row per time. The total is missing, not smaller, when a turbine is missing."""
    if turbines <= 1:
        return values.groupby(rows["time"].array).max()
    each = values.groupby([rows["time"].array, rows["turbine"].array]).max()
    farm = each.groupby(level=0).mean()
    farm["target"] = each["target"].groupby(level=0).sum(min_count=turbines)
    if "wind_direction" in each:
        angle = np.radians(each["wind_direction"])
        east, north = (part(angle).groupby(level=0).mean() for part in (np.sin, np.cos))
        farm["wind_direction"] = np.degrees(np.arctan2(east, north)) % 360
    return farm
