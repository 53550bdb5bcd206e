"""What the set `auto` learns from the training range: its windows, fleets, power curve and linear model."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tuner.core.ridge import ridge
from tuner.data.cleaning.combining import of_turbine
from tuner.data.inputs.candidates import WINDOWS, AutoInputs, LinearBaseline
from tuner.data.inputs.scaling import rounded
from tuner.data.reading.headers import suggests
from tuner.data.reading.layout import Sheet
from tuner.data.reading.numbers import holds_numbers
from tuner.data.reading.sensors import FURTHER, Sensor

MAX_FLEET = 16  # of a larger one, so many are taken at even intervals
MAX_FLEETS = 4
MIN_WINDOWS_IN_TRAINING = 20
CURVE_BIN = 0.5  # m/s
MIN_IN_BIN = 5
DIGITS = 6  # of the linear model


def turbine_columns(sheet: Sheet, columns: Mapping[str, str]) -> list[str]:
    """Columns of output or wind speed whose headers differ only in their digits."""
    if "turbine" in columns:
        return []
    measured = (h for h in sheet.headers if suggests(h, "target") or suggests(h, "wind_speed"))
    usable = [h for h in measured if sheet.headers.count(h) == 1 and holds_numbers(sheet.cells[h])]
    return [header for fleet in _fleets(usable) for header in fleet]


def _fleets(headers: Sequence[str]) -> list[tuple[str, ...]]:
    alike = defaultdict(list)
    for header in headers:
        alike[re.sub(r"\d+", "0", header)].append(header)
    return [_thinned(each) for each in alike.values() if len(each) > 1][:MAX_FLEETS]


def _thinned(names: Sequence[str]) -> tuple[str, ...]:
    count = min(len(names), MAX_FLEET)
    return tuple(names[index * len(names) // count] for index in range(count))


def begin_auto(
    sensors: Mapping[str, Sensor], turbines: Sequence[str], found: Sequence[str], training_steps: int
) -> AutoInputs:
    """`found` are the `turbine_columns`."""
    fleets = [tuple(FURTHER + header for header in fleet) for fleet in _fleets(found)]
    if len(turbines) > 1:
        roles = (role for role in ("target", "wind_speed") if role in sensors)
        fleets += [tuple(of_turbine(role, name) for name in _thinned(turbines)) for role in roles]
    longest = max(training_steps // MIN_WINDOWS_IN_TRAINING, WINDOWS[0])
    return AutoInputs(windows=tuple(each for each in WINDOWS if each <= longest), fleets=tuple(fleets))


def power_curve(training: pd.DataFrame) -> tuple[tuple[float, float], ...]:
    """The median output at each wind speed, in normal operation."""
    normal = training[~training["low_output"] & ~training["abnormal"]]
    bins = normal["target"].groupby((normal["wind_speed"] / CURVE_BIN).round() * CURVE_BIN)
    return tuple(bins.median()[bins.count() >= MIN_IN_BIN].items())


def linear_baseline(frame: pd.DataFrame, inputs: Sequence[str]) -> LinearBaseline:
    """A ridge regression on the training rows, shrunk towards the last value, which is the first input."""
    in_training = frame["split"] == "train"
    x = frame.loc[in_training, list(inputs)].to_numpy(np.float64)
    weights, intercept = ridge(x, frame["target"][in_training].to_numpy() - x[:, 0])
    weights[0] += 1
    by_input = {name: rounded(weight, DIGITS) for name, weight in zip(inputs, weights, strict=True)}
    return LinearBaseline(weights=by_input, intercept=rounded(intercept, DIGITS))
