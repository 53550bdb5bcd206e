"""From local stamps to moments in UTC."""

import re
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from tuner.data.log import Log

NO_OFFSET = "The stamps carry no offset and are read as UTC; --timezone changes that."
ORDERLY = 0.9  # the share of rows that must run one way in time


def zone(name: str) -> tzinfo | None:
    """A named zone, or a fixed offset such as UTC+1 for a logger that ignores daylight saving."""
    if fixed := re.fullmatch(r"(?:UTC|GMT)? ?([-+])(0?\d|1[0-4])(?::?([0-5]\d))?", name):
        return timezone(int(f"{fixed[1]}1") * timedelta(hours=int(fixed[2]), minutes=int(fixed[3] or 0)))
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


def to_utc(times: pd.Series, name: str | None, clocks: pd.Series, log: Log) -> pd.Series:
    """`clocks` tells apart the runs of rows, such as turbines, that each pass a clock change once."""
    if times.dt.tz is None:
        if not name:
            log.say(NO_OFFSET)
        times = _localise(times, zone(name or "UTC"), clocks, log)
    return times.dt.tz_convert("UTC").dt.as_unit("us")


def _localise(times: pd.Series, where: tzinfo | None, clocks: pd.Series, log: Log) -> pd.Series:
    def read(summer: bool) -> pd.Series:
        return times.dt.tz_localize(where, ambiguous=np.full(len(times), summer), nonexistent="NaT")

    local = read(True)
    twice = (local != read(False)) & local.notna()
    if twice.any():
        files = times.index.codes[0]
        summer = times.groupby([files, clocks.to_numpy()]).transform(_first_pass, twice)
        local = local.where(~twice | (summer == 1), read(False).where(summer == 0))
    log.record("clock_change", local.isna() & times.notna())
    return local


def _first_pass(times: pd.Series, twice: pd.Series) -> pd.Series:
    """1 until the clock steps back in autumn, then 0. Each row is judged by those logged before it."""
    moves = times.diff().dropna()
    forward = (moves[moves != pd.Timedelta(0)] > pd.Timedelta(0)).mean()
    if 1 - ORDERLY < forward < ORDERLY:  # shuffled rows cannot be placed
        return pd.Series(np.nan, index=times.index)
    repeated = times[twice.loc[times.index]].iloc[:: -1 if forward < 0.5 else 1]
    night = repeated.dt.year.to_numpy()
    move = repeated.groupby(night).diff()
    second = (move < pd.Timedelta(0)).groupby(night).cummax() | (move == pd.Timedelta(0))
    return (~second).astype(float).reindex(times.index)
