"""The inputs that the entries of a declared set stand for."""

from collections.abc import Collection
from datetime import UTC
from functools import reduce

import numpy as np
import pandas as pd

from tuner.data.reading.readings import FURTHER
from tuner.data.settings import InputSet, Term
from tuner.data.zones import zone

PARTS = {"_sin": np.sin, "_cos": np.cos}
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
            angle = (
                2
                * np.pi
                * _share_of_cycle(values.index.tz_convert(zone(timezone) if timezone else UTC), term)
            )
            inputs |= {f"{term.name}{suffix}(T)": part(angle) for suffix, part in PARTS.items()}
        elif all(source in values for source in sources):
            latest = 0 if all(source in same_time for source in sources) else steps_back
            combined = _combined([values[source].to_numpy() for source in sources], term)
            for suffix, series in _parts(combined, term, sources[0] in directions).items():
                made = derived(series, term)
                for lag in range(latest, latest + term.lags):
                    inputs[f"{term.name}{suffix}(T{-lag or ''})"] = earlier(made, lag)
    return pd.DataFrame({name: np.float32(column) for name, column in inputs.items()}, index=values.index)


def _combined(columns: list[np.ndarray], term: Term) -> np.ndarray:
    if term.turbulence:
        return np.asarray(columns[0] / np.maximum(columns[1], LEAST_MEAN_SPEED))
    if term.spread_of:
        return np.asarray(np.std(columns, axis=0, ddof=1))
    return np.asarray(np.mean(columns, axis=0)) if term.mean_of else columns[0]


def _parts(values: np.ndarray, term: Term, is_direction: bool) -> dict[str, np.ndarray]:
    """A direction enters as its sine and cosine, since 359 degrees lies next to 0."""
    if term.series and term.series[-4:] in PARTS:
        return {"": PARTS[term.series[-4:]](np.radians(values))}
    return (
        {suffix: part(np.radians(values)) for suffix, part in PARTS.items()} if is_direction else {"": values}
    )


def earlier(values: np.ndarray, steps: int) -> np.ndarray:
    return np.concatenate([np.full(steps, np.nan), values])[: len(values)]


def derived(values: np.ndarray, term: Term) -> np.ndarray:
    values = np.asarray(sum(weight * earlier(values, back) for back, weight in enumerate(term.weights)))
    if term.difference:
        values = values - earlier(values, term.difference)
    if not term.window:
        return values
    # Each window is summed afresh: a running sum's rounding would depend on where the file begins.
    window = range(term.window)
    if term.rolling in ("min", "max"):
        return reduce(
            np.minimum if term.rolling == "min" else np.maximum, (earlier(values, b) for b in window)
        )
    mean = reduce(np.add, (earlier(values, back) for back in window)) / term.window
    if term.rolling == "mean":
        return mean
    return np.sqrt(
        reduce(np.add, ((earlier(values, back) - mean) ** 2 for back in window)) / (term.window - 1)
    )


def _share_of_cycle(times: pd.DatetimeIndex, term: Term) -> np.ndarray:
    day = (times.hour * 3600 + times.minute * 60 + times.second).to_numpy() / 86400
    if term.calendar == "day_of_week":
        return (times.day_of_week.to_numpy() + day) / 7
    if term.calendar == "day_of_year":
        return (times.day_of_year.to_numpy() - 1 + day) / (365 + times.is_leap_year)
    return day
