"""From a cleaned series to the inputs of each slot, using only what is known when its forecast is issued."""

import numpy as np
import pandas as pd

from tuner.data.experiment import InputSet


def known_values(series: pd.DataFrame, carry_forward_steps: int) -> pd.DataFrame:
    """The series that inputs are made of, with the last value carried into short gaps."""
    known = series.filter(["target", "wind_speed"])
    if "wind_direction" in series:
        angle = np.radians(series["wind_direction"])
        known = known.assign(wind_direction_sin=np.sin(angle), wind_direction_cos=np.cos(angle))
    return known.ffill(limit=carry_forward_steps) if carry_forward_steps else known


def build_inputs(known: pd.DataFrame, terms: InputSet, steps_ahead: int) -> pd.DataFrame:
    """A row for each slot forecast, NaN where an input is unknown. Absent series are left out."""
    inputs = {}
    for term in terms:
        if term.series in known:
            values = sum(weight * known[term.series].shift(back) for back, weight in enumerate(term.weights))
            for lag in range(steps_ahead, steps_ahead + term.lags):
                inputs[f"{term.code}(T-{lag})"] = pd.Series(values, dtype="float32").shift(lag)
    return pd.DataFrame(inputs, index=known.index)


def naive_forecast(known: pd.DataFrame, steps_ahead: int) -> pd.Series:
    return known["target"].shift(steps_ahead)
