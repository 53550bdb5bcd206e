"""The target's scale, learned from the training range alone: its normaliser and its possible values."""

from datetime import timedelta

import numpy as np
import pandas as pd

from tuner.data.cleaning.capacity import in_target_unit, least_share, likely_capacity
from tuner.data.durations import spell
from tuner.data.log import Log
from tuner.data.reading.headers import suggests_wind_power
from tuner.data.reading.sensors import Sensor
from tuner.data.settings import Preparation, Settings
from tuner.errors import InputError

# A value this many times the highest below it is a spike. Wind power has a ceiling; other series may not.
SPIKE_RATIO_WIND = 2
SPIKE_RATIO_OTHER = 10
MIN_WIND_CORRELATION = 0.3
COUNTER_RATIO = 8  # output falls about as often as it rises; a counter only when it is reset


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
    if sensor.kind == "energy":
        unit += f" per {spell(step)}"
    if settings.capacity:
        assert not isinstance(settings.capacity, dict)  # each site comes with its own
        normaliser = in_target_unit(settings.capacity, sensor, step)
        too_small = min(highest, target.quantile(0.99)) > high_share * normaliser
        if too_small or highest < least_share(sensor, step, settings) * normaliser:
            raise InputError(
                f"A capacity of {normaliser:,.6g} does not fit '{header}', which reaches "
                f"{highest:,.6g}{unit} in the training range. "
                + likely_capacity(normaliser, highest, sensor, step)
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


def _is_wind_power(training: pd.DataFrame, sensor: Sensor) -> bool:
    """By its header, unless it does not rise with the wind: solar plants log wind speed too."""
    if sensor.kind not in ("power", "energy") or not suggests_wind_power(f"{sensor.header} power"):
        return False
    if "wind_speed" not in training:
        return True
    ranks = training[["target", "wind_speed"]].dropna().apply(_ranks)
    return not ranks.corr().iloc[0, 1] < MIN_WIND_CORRELATION


def _ranks(values: pd.Series) -> np.ndarray:
    """As `rank` gives them, but several times as fast, since readings have few distinct values."""
    codes = pd.factorize(values, sort=True)[0]
    counts = np.bincount(codes)
    return np.asarray((counts.cumsum() - (counts - 1) / 2)[codes])


def _highest_below_spikes(target: pd.Series, ratio: float) -> float:
    """Climb the top quarter of the distinct positive values, and stop at the first leap."""
    values = np.unique(target[target > 0])
    top = values[(len(values) - 1) * 3 // 4 :]
    leaps = np.flatnonzero(top[1:] > ratio * top[:-1])
    return float(top[leaps[0] if len(leaps) else -1])
