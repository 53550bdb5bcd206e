"""The cleaning rules that judge a reading or a slot without any later one, so that none can look ahead."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from tuner.data.log import Log
from tuner.data.reading.headers import METRES_PER_SECOND
from tuner.data.reading.sensors import Sensor
from tuner.data.settings import Cleaning, LowOutput, ZeroOutput

ABSOLUTE_ZERO = (-273.5, -272.9)  # what a thermometer that reads no voltage reports
LOGGER_CODES = (-7999, -6999, -(2**31), 2**31 - 1)  # what Campbell loggers write for no number


def blank_bad_readings(
    values: pd.DataFrame,
    sensors: Mapping[str, Sensor],
    rules: Cleaning,
    log: Log,
    slots: np.ndarray | None = None,
    before: np.ndarray | None = None,
) -> pd.DataFrame:
    """The rules that need no scale. They run before turbines are combined, which would hide a code.

    `slots` are the readings' steps in time, and `before` the position of the reading that precedes each, or
    -1. By default each row follows the one above.
    """
    slots = np.arange(len(values)) if slots is None else slots
    before = np.arange(len(values)) - 1 if before is None else before
    checked = {}
    for name, sensor in sensors.items():
        column = values[name]
        is_code = _are_codes(column.to_numpy(), slots, before, rules.missing_codes)
        if sensor.kind == "other" and name != "target":
            is_code |= column.between(*ABSOLUTE_ZERO).to_numpy()
        column = _blanked(column, is_code, "missing_codes", f"'{sensor.header}'", log)
        checked[name] = within(column, sensor.header, _limits(sensor, rules), log)
    return pd.DataFrame(checked)


def _are_codes(
    values: np.ndarray, slots: np.ndarray, before: np.ndarray, codes: tuple[float, ...]
) -> np.ndarray:
    """A large code is a value if it follows a like one and the series has been beyond it.

    A country's wind power does pass 9,999 MW, but a farm at its full 8,200 kW does not.
    """
    # Rounded, for files in single precision.
    is_code = np.isin(values.round(3), [*codes, *LOGGER_CODES] if codes else [])
    large = np.flatnonzero(is_code & (np.abs(values) >= 999) & (before >= 0))
    is_like = np.abs(values[before[large]] / values[large] - 1) < 1 / 3
    if len(doubtful := large[is_like & ~is_code[before[large]]]):
        peaks = pd.Series(np.where(is_code, 0, np.abs(values))).groupby(slots).max().fillna(0).cummax()
        is_code[doubtful] = peaks[slots[doubtful]].to_numpy() < np.abs(values[doubtful])
    return is_code


def _limits(sensor: Sensor, rules: Cleaning) -> tuple[float, float]:
    if sensor.is_guessed:
        return sensor.limits or (-math.inf, math.inf)
    factor = METRES_PER_SECOND.get(sensor.unit or "", 1)
    usual = {
        "speed": (rules.speed_range[0] / factor, rules.speed_range[1] / factor),
        "direction": rules.direction_range,
        "rainfall": (0, math.inf),
    }
    return sensor.limits or usual.get(sensor.kind, (-math.inf, math.inf))


def within(values: pd.Series, header: str, limits: tuple[float, float], log: Log) -> pd.Series:
    low, high = limits
    outside = (values.to_numpy() < low) | (values.to_numpy() > high)
    return _blanked(values, outside, "out_of_range", f"'{header}' outside {low:,.6g} to {high:,.6g}", log)


def has_risen_above(target: pd.Series, limit: float) -> pd.Series:
    """The values beyond a limit that the target reached step by step, unlike a spike or a code."""
    is_beyond = target > limit
    leaps = is_beyond & ~((target <= 2 * target.shift()) & (target != target.shift()))
    return is_beyond & (leaps.groupby((~is_beyond).cumsum()).cumsum() == 0)


def _blanked(values: pd.Series, hit: np.ndarray, rule: str, detail: str, log: Log) -> pd.Series:
    if not hit.any():
        return values
    log.record(rule, pd.Series(hit, values.index), detail)
    return values.mask(hit)


def low_output(series: pd.DataFrame, normaliser: float, rule: LowOutput | None, log: Log) -> pd.Series:
    if not rule or "wind_speed" not in series:
        return pd.Series(False, index=series.index)
    target, speed = series["target"].to_numpy(), series["wind_speed"].to_numpy()
    low = pd.Series((target < rule.share * normaliser) & (speed > rule.speed), series.index)
    log.record("low_output", low, f"under {rule.share * normaliser:,.4g} at over {rule.speed:g} m/s")
    return low


def zero_output(series: pd.DataFrame, rule: ZeroOutput | None, log: Log) -> pd.Series:
    if not rule or "wind_speed" not in series:
        return pd.Series(False, index=series.index)
    still = (series["target"] == 0) & (series["wind_speed"] > rule.speed)
    log.record("zero_output", still, f"at over {rule.speed:g} m/s")
    return still
