"""The inputs that the entries of a declared set stand for."""

import operator
from collections.abc import Collection, Iterable
from datetime import UTC
from functools import reduce

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from tuner.data.reading.sensors import FURTHER
from tuner.data.settings import InputSet, Term
from tuner.data.zones import zone

_PARTS = {"_sin": np.sin, "_cos": np.cos}
LEAST_MEAN_SPEED = 0.1  # so that a calm's turbulence intensity is finite


def sources_of(*terms: Term) -> list[str]:
    """The columns of the series that terms are made from."""
    roles = (term.series.removesuffix("_sin").removesuffix("_cos") for term in terms if term.series)
    return [*roles, *(FURTHER + header for term in terms for header in term.headers)]


def carried_forward(values: pd.DataFrame, steps: int) -> pd.DataFrame:
    return values.ffill(limit=steps) if steps else values


def build_inputs(
    values: pd.DataFrame,
    terms: InputSet,
    steps_back: int,
    directions: Collection[str],
    timezone: str | None,
    same_time: Collection[str] = (),
) -> pd.DataFrame:
    """A row for each slot forecast, NaN where an input is unknown. Absent series are left out.

    The series of `same_time` are known at the slot itself, and the others `steps_back` before it.
    """
    inputs: dict[str, np.ndarray] = {}
    for term in terms:
        sources = sources_of(term)
        if not sources:
            times = values.index.tz_convert(zone(timezone) if timezone else UTC)
            angle = 2 * np.pi * _share_of_cycle(times, term)
            inputs |= {f"{term.name}{suffix}(T)": part(angle) for suffix, part in _PARTS.items()}
        elif all(source in values for source in sources):
            latest = 0 if all(source in same_time for source in sources) else steps_back
            combined = _combined([values[source].to_numpy() for source in sources], term)
            is_direction = sources[0] in directions
            if term.series and (part := _PARTS.get(term.series[-4:])):
                combined, is_direction = part(np.radians(combined)), False
            for suffix, series in parts_of(combined, is_direction).items():
                lagged = _recent(derived(series, term).astype(np.float32), latest + term.lags)
                for lag in range(latest, latest + term.lags):
                    inputs[f"{term.name}{suffix}(T{-lag or ''})"] = lagged[lag]
    return pd.DataFrame(inputs, index=values.index, dtype=np.float32)


def _combined(columns: list[np.ndarray], term: Term) -> np.ndarray:
    if term.turbulence:
        return np.asarray(columns[0] / np.maximum(columns[1], LEAST_MEAN_SPEED))
    if term.spread_of:
        return np.asarray(np.std(columns, axis=0, ddof=1))
    return np.asarray(np.mean(columns, axis=0)) if term.mean_of else columns[0]


def parts_of(values: np.ndarray, is_direction: bool) -> dict[str, np.ndarray]:
    """By suffix. A direction enters as its sine and cosine, since 359 degrees lies next to 0."""
    if not is_direction:
        return {"": values}
    return {suffix: part(np.radians(values)) for suffix, part in _PARTS.items()}


def earlier(values: np.ndarray, steps: int) -> np.ndarray:
    return np.concatenate([np.full(steps, np.nan), values])[: len(values)]


def _recent(values: np.ndarray, count: int) -> np.ndarray:
    """Row n is the values n steps earlier. The rows share their memory."""
    padded = np.concatenate([np.full(count - 1, np.nan, values.dtype), values])
    return sliding_window_view(padded, len(values))[::-1]


def derived(values: np.ndarray, term: Term) -> np.ndarray:
    values = _total(map(np.multiply, term.weights, _recent(values, len(term.weights))))
    if term.difference:
        values = values - earlier(values, term.difference)
    if not term.window:
        return values
    # Each window is summed afresh: a running sum's rounding would depend on where the file begins.
    window = _recent(values, term.window)
    if term.rolling in ("min", "max"):
        return np.asarray(reduce(np.minimum if term.rolling == "min" else np.maximum, window))
    mean = _total(window) / term.window
    if term.rolling == "mean":
        return mean
    return np.sqrt(_total((each - mean) ** 2 for each in window) / (term.window - 1))


def _total(rows: Iterable[np.ndarray]) -> np.ndarray:
    """Added in their order, into one array."""
    return np.asarray(reduce(operator.iadd, rows, 0.0))


def _share_of_cycle(times: pd.DatetimeIndex, term: Term) -> np.ndarray:
    day = (times.hour * 3600 + times.minute * 60 + times.second).to_numpy() / 86400
    if term.calendar == "day_of_week":
        return (times.day_of_week.to_numpy() + day) / 7
    if term.calendar == "day_of_year":
        return (times.day_of_year.to_numpy() - 1 + day) / (365 + times.is_leap_year)
    return day
