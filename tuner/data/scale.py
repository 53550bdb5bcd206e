"""The target's scale, learned from the training range alone: its normaliser and its possible values."""

import numpy as np
import pandas as pd

from tuner.data.experiment import Preparation, Settings
from tuner.data.log import Log
from tuner.data.roles import suggests_wind_power
from tuner.errors import InputError

# A value this many times the highest below it is a spike. Wind power has a ceiling; other series may not.
SPIKE_RATIO_WIND = 2
SPIKE_RATIO_OTHER = 10
MIN_WIND_CORRELATION = 0.3
MIN_SHARE_REACHED = 0.2  # above 1/6, which is what a capacity in kW gives against kWh per 10 minutes


class Scale(Settings):
    normaliser: float
    limits: tuple[float, float]
    wind_power: bool


def learn_scale(training: pd.DataFrame, header: str, settings: Preparation, log: Log) -> Scale:
    target = training["target"].dropna()
    if target.nunique() < 2:
        raise InputError(
            f"'{header}' never changes in the training range. Name another column with --target."
        )
    if target.max() <= 0:
        raise InputError(f"'{header}' is never positive in the training range. Reverse its sign.")
    wind_power = _is_wind_power(training, header) if settings.wind_power is None else settings.wind_power
    ratio = SPIKE_RATIO_WIND if wind_power else SPIKE_RATIO_OTHER
    highest = _highest_below_spikes(target, ratio)
    low_share, high_share = settings.cleaning.output_range
    if capacity := settings.capacity:
        usual_top = min(highest, target.quantile(0.99))
        if usual_top > high_share * capacity or (wind_power and highest < MIN_SHARE_REACHED * capacity):
            raise InputError(
                f"A capacity of {capacity:,.6g} does not fit '{header}', which reaches {highest:,.6g} in "
                "the training range. Give it in the target's unit (kW or MW; for energy, per step), "
                "or leave it out."
            )
        normaliser, high = capacity, high_share * capacity
        log.notices.append(f"Normaliser: {capacity:,.6g}, the declared capacity.")
    else:
        normaliser, high = highest, ratio * highest
        spikes = f" apart from spikes up to {target.max():,.6g}" if target.max() > highest else ""
        log.notices.append(
            f"Normaliser: {highest:,.6g}, the training range's highest value{spikes}; "
            "--capacity declares another."
        )
    if wind_power:
        low = low_share * normaliser
    else:
        low = -ratio * max(normaliser, -target.quantile(0.25))
        log.notices.append(
            f"'{header}' is not taken for wind power, so the rules for wind power are off; "
            "wind_power in an experiment file settles that."
        )
    return Scale(normaliser=normaliser, limits=(low, high), wind_power=wind_power)


def _is_wind_power(training: pd.DataFrame, header: str) -> bool:
    """By its header, unless it does not rise with the wind: solar plants log wind speed too."""
    if not suggests_wind_power(header):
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
