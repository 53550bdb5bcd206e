"""A declared capacity: its value in the target's unit, and the slips of unit that users make."""

import math
from datetime import timedelta

from tuner.data.durations import spell
from tuner.data.fields import CAPACITY
from tuner.data.reading.sensors import Sensor
from tuner.data.settings import Preparation
from tuner.errors import InputError

MIN_SHARE_REACHED = 0.2  # above 1/6, which is what a capacity in kW gives against kWh per 10 minutes
MIN_SHARE_REACHED_OTHER = 0.01
_WATTS = {"w": 1.0, "kw": 1e3, "mw": 1e6, "gw": 1e9}


def in_target_unit(capacity: float | str, sensor: Sensor, step: timedelta) -> float:
    if not isinstance(capacity, str):
        return capacity
    number, unit = CAPACITY.findall(capacity.lower())[0]
    own = (sensor.unit or "").lower()
    if own.removesuffix("h") not in _WATTS:
        raise InputError(
            f"A capacity of {capacity} cannot be converted, as the file gives no unit for '{sensor.header}'. "
            "Give a bare number in that column's unit, or declare it under units in an experiment file."
        )
    value = float(number) * (_WATTS[unit.removesuffix("h")] / _WATTS[own.removesuffix("h")])
    is_energy, target_is_energy = unit.endswith("h"), own.endswith("h")
    if target_is_energy and not is_energy:
        return value * _hours(step)
    if is_energy and not target_is_energy:
        return value * (1 / _hours(step))
    return value


def least_share(sensor: Sensor, step: timedelta, settings: Preparation) -> float:
    """What the training range must reach of a capacity that is in the right unit."""
    if sensor.kind not in ("power", "energy") or isinstance(settings.capacity, str):
        return MIN_SHARE_REACHED_OTHER
    # Power mistaken for energy per step is reached only to the step's share of an hour.
    mistaken = 1.05 * _hours(step) if sensor.kind == "energy" and _hours(step) <= 0.5 else 0
    return max(MIN_SHARE_REACHED, mistaken)


def likely_capacity(capacity: float, highest: float, sensor: Sensor, step: timedelta) -> str:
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


def _hours(step: timedelta) -> float:
    return step / timedelta(hours=1)
