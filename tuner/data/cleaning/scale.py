"""The target's scale, learned from the training range alone: its normaliser and its possible values."""

import math
from datetime import timedelta

import numpy as np
import pandas as pd

from tuner.data.durations import spell
from tuner.data.log import Log
from tuner.data.reading.headers import suggests_wind_power
from tuner.data.reading.readings import Sensor
from tuner.data.settings import CAPACITY, Preparation, Settings
from tuner.errors import InputError

# A value this many times the highest below it is a spike. Wind power has a ceiling; other series may not.
SPIKE_RATIO_WIND = 2
SPIKE_RATIO_OTHER = 10
MIN_WIND_CORRELATION = 0.3
COUNTER_RATIO = 8  # output falls about as often as it rises; a counter only when it is reset
MIN_SHARE_REACHED = 0.2  # above 1/6, which is what a capacity in kW gives against kWh per 10 minutes
MIN_SHARE_REACHED_OTHER = 0.01
_WATTS = {"w": 1.0, "kw": 1e3, "mw": 1e6, "gw": 1e9}


class Scale(Settings):
    """At the data's own step, before any resampling."""

    normaliser: float
    limits: tuple[float, float]
    wind_power: bool


def learn_scale(
    training: pd.DataFrame, sensor: Sensor, step: timedelta, settings: Preparation, log: Log
) -> Scale:
    target, header = training["target"].dropna(), sensor.header
    if target.nunique() < 2:
        raise InputError(
            f"'{header}' {'never changes' if len(target) else 'has no usable value'} in the training range. "
            "Name another column with --target."
        )
    if target.max() <= 0:
        raise InputError(f"'{header}' is never positive in the training range. Reverse its sign.")
    rises, falls = (target.diff() > 0).sum(), (target.diff() < 0).sum()
    if sensor.kind == "energy" and rises > COUNTER_RATIO * (falls + 1):
        raise InputError(
            f"'{header}' is a running total: in the training range it rises {rises:,} times and falls "
            f"{falls:,}. Export the energy per step instead, or name another column with --target."
        )
    wind_power = _is_wind_power(training, sensor) if settings.wind_power is None else settings.wind_power
    ratio = SPIKE_RATIO_WIND if wind_power else SPIKE_RATIO_OTHER
    highest = _highest_below_spikes(target, ratio)
    low_share, high_share = settings.cleaning.output_range
    unit = f" {sensor.unit}" if sensor.unit else ""
    unit += f" per {spell(step)}" if sensor.kind == "energy" else ""
    if settings.capacity:
        normaliser = _in_target_unit(settings.capacity, sensor, step)
        too_small = min(highest, target.quantile(0.99)) > high_share * normaliser
        if too_small or highest < _least_share(sensor, step, settings) * normaliser:
            raise InputError(
                f"A capacity of {normaliser:,.6g} does not fit '{header}', which reaches "
                f"{highest:,.6g}{unit} in the training range. "
                + _likely_capacity(normaliser, highest, sensor, step)
            )
        high = high_share * normaliser
        log.say(f"Capacity: {normaliser:,.6g}{unit}, as declared. Errors are divided by it.")
    else:
        normaliser, high = highest, ratio * highest
        spikes = f" apart from spikes up to {target.max():,.6g}" if target.max() > highest else ""
        log.say(
            f"No capacity is declared, so errors are divided by {highest:,.6g}{unit}, the training range's "
            f"highest value{spikes}; --capacity declares one."
        )
    if wind_power:
        low = low_share * normaliser
    else:
        low = -ratio * max(normaliser, -target.quantile(0.25))
        log.say(
            f"'{header}' is not taken for wind power, so the rules for wind power are off; "
            "wind_power in an experiment file settles that."
        )
    return Scale(normaliser=normaliser, limits=sensor.limits or (low, high), wind_power=wind_power)


def _hours(step: timedelta) -> float:
    return step / timedelta(hours=1)


def _in_target_unit(capacity: float | str, sensor: Sensor, step: timedelta) -> float:
    if not isinstance(capacity, str):
        return capacity
    number, unit = CAPACITY.findall(capacity.lower())[0]
    own = (sensor.unit or "").lower()
    if own.removesuffix("h") not in _WATTS:
        raise InputError(
            f"A capacity of {capacity} cannot be converted, as the file gives no unit for '{sensor.header}'. "
            "Give a bare number in that column's unit, or declare it under units in an experiment file."
        )
    factor = _WATTS[unit.removesuffix("h")] / _WATTS[own.removesuffix("h")]
    return float(number) * factor * _hours(step) ** (own.endswith("h") - unit.endswith("h"))


def _least_share(sensor: Sensor, step: timedelta, settings: Preparation) -> float:
    """What the training range must reach of a capacity that is in the right unit."""
    if sensor.kind not in ("power", "energy") or isinstance(settings.capacity, str):
        return MIN_SHARE_REACHED_OTHER
    # Power mistaken for energy per step is reached only to the step's share of an hour.
    mistaken = 1.05 * _hours(step) if sensor.kind == "energy" and _hours(step) <= 0.5 else 0
    return max(MIN_SHARE_REACHED, mistaken)


def _likely_capacity(capacity: float, highest: float, sensor: Sensor, step: timedelta) -> str:
    prefixes = {1: "", 1e3: "MW against kW", 1e-3: "kW against MW", 1e6: "MW against W", 1e-6: "W against MW"}
    quantities = {
        1: "",
        _hours(step): f"power against energy per {spell(step)}",
        1 / _hours(step): f"energy per {spell(step)} against power",
    } | {1: ""}
    slips = {
        a * b: ", and ".join(filter(None, [x, y])) for a, x in prefixes.items() for b, y in quantities.items()
    }
    factor = min(slips, key=lambda factor: abs(math.log(highest / (capacity * factor))))
    if factor != 1 and 0.4 < highest / (capacity * factor) < 1.2:
        return f"It is likely {capacity * factor:.6g} ({slips[factor]}): give that as --capacity."
    own = f" If it is right, write its unit: --capacity {capacity:.6g}{sensor.unit}." if sensor.unit else ""
    advice = f"Give it in the target's unit, likely near {highest:.6g}, or leave it out."
    return advice + own if highest < capacity else advice


def _is_wind_power(training: pd.DataFrame, sensor: Sensor) -> bool:
    """By its header, unless it does not rise with the wind: solar plants log wind speed too."""
    if sensor.kind not in ("power", "energy") or not suggests_wind_power(f"{sensor.header} power"):
        return False
    if "wind_speed" not in training:
        return True
    return not training[["target", "wind_speed"]].corr("spearman").iloc[0, 1] < MIN_WIND_CORRELATION


def _highest_below_spikes(target: pd.Series, ratio: float) -> float:
    """Climb the top quarter of the distinct positive values, and stop at the first leap."""
    values = np.unique(target[target > 0])
    top = values[(len(values) - 1) * 3 // 4 :]
    leaps = np.flatnonzero(top[1:] > ratio * top[:-1])
    return float(top[leaps[0] if len(leaps) else -1])
