"""Lengths of time as users write them, and the regular grids that they make."""

import contextlib
import re
from datetime import timedelta

import pandas as pd

# The mean month stands for a calendar month: a grid of this step has a slot on the first of each.
MONTH = timedelta(seconds=2_629_746)
_UNITS = (("mo", MONTH.total_seconds()), ("d", 86400), ("h", 3600), ("min", 60))


def parse_duration(value: object) -> timedelta:
    text = spell(value) if isinstance(value, timedelta) else str(value).strip()
    if months := re.fullmatch(r"(\d{1,4}) ?mo(nths?)?", text):
        return int(months[1]) * MONTH
    # Any other number needs its unit: pandas would read a bare 10 as nanoseconds.
    if re.fullmatch(r"0|(\d+(\.\d+)? ?[a-zA-Z]+ ?)+", text):
        with contextlib.suppress(ValueError, OverflowError):
            text = re.sub(r"(?<=[\d ])[dw]\b", lambda unit: unit[0].upper(), text.lower())
            return pd.Timedelta(text).to_pytimedelta()
    raise ValueError("write a positive time with its unit, such as 10min, 1h or 1d")


def spell(duration: timedelta) -> str:
    """A duration as the options take it."""
    seconds = duration.total_seconds()
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds and seconds % size == 0), ("s", 1))
    return f"{seconds / size:.10g}{unit}"


def frequency(step: timedelta) -> str | timedelta:
    """A step as pandas takes it."""
    return "MS" if step == MONTH else step


def time_grid(start: pd.Timestamp, slots: int, step: timedelta) -> pd.DatetimeIndex:
    return pd.date_range(start, periods=slots, freq=frequency(step), name="time", unit="us")
