"""Every input that the set `auto` can choose from.

Stored models rely on these definitions: give a changed input a new name. Only the latest readings are
required. Any other input that is unknown takes a neutral value, so that `auto` has the other sets' rows.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from tuner.core.problem import View
from tuner.data.cleaning.combining import mean_direction
from tuner.data.formulations import DEPTHS, LINEAR, Membership
from tuner.data.inputs.terms import build_inputs, derived, earlier
from tuner.data.reading.sensors import FURTHER
from tuner.data.settings import Settings, Term, safe_code

REQUIRED = (
    Term(code="EG", series="target"),
    Term(code="WS", series="wind_speed"),
    Term(code="WD", series="wind_direction"),
)
_CODES = {"target": "EG", "wind_speed": "WS"}
# In steps.
WINDOWS = (3, 6, 12, 36, 144)
_FEW_WINDOWS = (6, 36)
_TURNS = (1, 3, 6)


class LinearBaseline(Settings):
    weights: dict[str, float]
    intercept: float


class AutoInputs(Settings):
    """What the candidates need to know of a study's data."""

    windows: tuple[int, ...]
    fleets: tuple[tuple[str, ...], ...]  # each holds one measurement's series, a turbine's each
    curve: tuple[tuple[float, float], ...] = ()  # wind speeds, each with its usual output
    linear: LinearBaseline | None = None

    @property
    def reach(self) -> int:
        return max(*self.windows, DEPTHS[-1] + 1, _TURNS[-1] + 1)

    @property
    def further_columns(self) -> list[str]:
        series = (name for fleet in self.fleets for name in fleet)
        return [name.removeprefix(FURTHER) for name in series if name.startswith(FURTHER)]

    def only_for(self, view: View) -> Self:
        """Without the turbines and the history that one model has no use for."""
        if view.baseline == LINEAR:
            return self
        names = " ".join(view.inputs)
        windows = tuple(each for each in self.windows if re.search(rf"_(mean|std){each}\(", names))
        fleets = self.fleets if "_above_fleet(" in names else ()
        return self.model_copy(update={"windows": windows, "fleets": fleets, "linear": None})


def with_candidates(
    required: pd.DataFrame,
    values: pd.DataFrame,
    auto: AutoInputs,
    steps_back: int,
    step: timedelta,
    zone: str | None,
    from_weather: Iterable[tuple[str, str, np.ndarray]] = (),
) -> tuple[pd.DataFrame, dict[str, Membership]]:
    """`required` holds the inputs of REQUIRED and those known in advance.

    `from_weather` are further candidates, each as its group, name and values.
    """
    columns = {name: column.to_numpy() for name, column in required.items()}
    known = [name for name in columns if name.endswith("(T)")]
    groups = {name: Membership(group="weather" if name in known else None, depth=1) for name in columns}

    def add(name: str, group: str | None, depth: int, column: np.ndarray) -> None:
        columns[name] = np.nan_to_num(column).astype(np.float32)
        groups[name] = Membership(group=group, depth=depth)

    series = {name: column.to_numpy() for name, column in values.items()}
    for group, code, back, column in _measured(series, auto):
        add(f"{code}(T-{steps_back + back})", group, back + 1, earlier(column, steps_back))
    cycle = Term(calendar="time_of_day" if step < timedelta(days=1) else "day_of_year")
    for name, column in build_inputs(values, (cycle,), steps_back, (), zone).items():
        add(name, "clock", 1, column.to_numpy())
    for name in known:
        add(f"{name[:-3]}_change(T)", "weather", 1, columns[name] - earlier(columns[name], steps_back))
    for group, name, column in from_weather:
        add(name, group, 1, column)
    if auto.linear:
        columns[LINEAR] = linear_forecast(auto.linear, columns)
    return pd.DataFrame(columns, required.index), groups


def linear_forecast(linear: LinearBaseline, columns: Mapping[str, np.ndarray] | pd.DataFrame) -> np.ndarray:
    """Term by term, since a matrix product's rounding depends on the number of rows."""
    terms = (weight * np.asarray(columns[name], np.float64) for name, weight in linear.weights.items())
    return np.asarray(sum(terms, np.float64(linear.intercept)), np.float32)


def _measured(
    series: Mapping[str, np.ndarray], auto: AutoInputs
) -> Iterator[tuple[str | None, str, int, np.ndarray]]:
    """Each input's group, code, age in steps, and its value once each reading is in."""
    few = [window for window in _FEW_WINDOWS if window in auto.windows]
    for code, values in ((code, series[role]) for role, code in _CODES.items() if role in series):
        lagged = values
        for back in range(1, DEPTHS[-1]):
            older = earlier(values, back)
            lagged = np.where(np.isnan(older), lagged, older)
            yield None, code, back, lagged
        change = _change(values)
        for back in range(DEPTHS[-1]):
            yield "differences", f"{code}_diff", back, earlier(change, back)
        for window in auto.windows:
            yield "rolling", f"{code}_above_mean{window}", 0, values - _mean(values, window)
        for window in few:
            variance = _mean(values**2, window) - _mean(values, window) ** 2
            yield "volatility", f"{code}_std{window}", 0, np.sqrt(np.maximum(variance, 0))

    if (direction := series.get("wind_direction")) is not None:
        for steps in _TURNS:
            yield "turning", f"WD_turn{steps}", 0, _turn(direction, earlier(direction, steps))
        for window in few:
            usual = mean_direction(direction, partial(_mean, window=window))
            yield "turning", f"WD_off_mean{window}", 0, _turn(direction, usual)

    if auto.curve:
        surplus = series["target"] - np.interp(series["wind_speed"], *np.array(auto.curve).T)
        yield "curve", "EG_above_curve", 0, surplus
        yield "curve", "EG_above_curve_diff", 0, _change(surplus)
        for window in few:
            yield "curve", f"EG_above_curve_mean{window}", 0, surplus - _mean(surplus, window)

    for fleet in auto.fleets:
        with np.errstate(invalid="ignore"):
            mean = sum(np.nan_to_num(series[n]) for n in fleet) / sum(~np.isnan(series[n]) for n in fleet)
        for name in fleet:
            code, lead = safe_code(name.removeprefix(FURTHER)), series[name] - mean
            yield "turbines", f"{code}_above_fleet", 0, lead
            yield "turbines", f"{code}_above_fleet_diff", 0, _change(lead)


def _change(values: np.ndarray) -> np.ndarray:
    return values - earlier(values, 1)


def _turn(direction: np.ndarray, before: np.ndarray) -> np.ndarray:
    return (direction - before + 180) % 360 - 180


def _mean(values: np.ndarray, window: int) -> np.ndarray:
    """Of the readings that the window has, so that one gap does not blank a whole day."""
    rolling = Term(series="target", rolling="mean", window=window)
    so_far = np.cumsum(~np.isnan(values))
    share_present = (so_far - np.pad(so_far, (window, 0))[:-window]) / window
    with np.errstate(invalid="ignore"):
        return np.asarray(derived(np.nan_to_num(values), rolling) / share_present)
