"""The cleaning rules that judge a reading or a slot by itself alone, so that none can look ahead."""

import math
from collections.abc import Mapping

import pandas as pd

from tuner.data.headers import METRES_PER_SECOND
from tuner.data.log import Log
from tuner.data.readings import Sensor
from tuner.data.settings import Cleaning, LowOutput

ABSOLUTE_ZERO = (-273.5, -272.9)  # what a thermometer that reads no voltage reports


def blank_bad_readings(
    values: pd.DataFrame, sensors: Mapping[str, Sensor], rules: Cleaning, log: Log
) -> pd.DataFrame:
    """The rules that need no scale. They run before turbines are combined, which would hide a code."""
    checked = {}
    for name, sensor in sensors.items():
        is_code = values[name].round(3).isin(rules.missing_codes)  # rounded, for files in single precision
        if sensor.kind == "other" and name != "target":
            is_code |= values[name].between(*ABSOLUTE_ZERO)
        log.record("missing_codes", is_code, f"'{sensor.header}'")
        checked[name] = within(values[name].mask(is_code), sensor.header, _limits(sensor, rules), log)
    return pd.DataFrame(checked)


def _limits(sensor: Sensor, rules: Cleaning) -> tuple[float, float]:
    factor = METRES_PER_SECOND.get(sensor.unit or "", 1)
    usual = {
        "speed": (rules.speed_range[0] / factor, rules.speed_range[1] / factor),
        "direction": rules.direction_range,
        "rainfall": (0, math.inf),
    }
    return sensor.limits or usual.get(sensor.kind, (-math.inf, math.inf))


def within(values: pd.Series, header: str, limits: tuple[float, float], log: Log) -> pd.Series:
    low, high = limits
    outside = (values < low) | (values > high)
    log.record("out_of_range", outside, f"'{header}' outside {low:,.6g} to {high:,.6g}")
    return values.mask(outside)


def low_output(series: pd.DataFrame, normaliser: float, rule: LowOutput | None, log: Log) -> pd.Series:
    if not rule or "wind_speed" not in series:
        return pd.Series(False, index=series.index)
    low = (series["target"] < rule.share * normaliser) & (series["wind_speed"] > rule.speed)
    log.record("low_output", low, f"under {rule.share * normaliser:,.4g} at over {rule.speed:g} m/s")
    return low
