"""Winsorising and scaling of inputs. Targets and the naive forecast stay as they were measured."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tuner.data.settings import Preparation, Settings


class Scaler(Settings):
    """An input is clipped to its bounds, and then measured from the origin in widths."""

    bounds: tuple[float, float] | None
    origin: float
    width: float


def fit_scalers(training: pd.DataFrame, settings: Preparation) -> dict[str, Scaler]:
    return {name: _fit(column.to_numpy(np.float64), settings) for name, column in training.items()}


def _fit(values: np.ndarray, settings: Preparation) -> Scaler:
    bounds, origin, width = None, 0.0, 1.0
    lower, upper = np.quantile(values, [0.25, 0.75])
    # Where the quartiles meet, as for rainfall, clipping would leave a constant.
    if settings.winsorise and upper > lower:
        margin = settings.winsorise * (upper - lower)
        bounds = (rounded(lower - margin), rounded(upper + margin))
        values = values.clip(*bounds)
    if settings.scaling == "minmax":
        origin, width = values.min(), np.ptp(values)
    elif settings.scaling == "zscore":
        origin, width = rounded(values.mean()), rounded(values.std())
    return Scaler(bounds=bounds, origin=origin, width=width if np.ptp(values) else 1)


def rounded(value: float, digits: int = 9) -> float:
    """So that another machine's rounding gives the same table."""
    return float(f"{value:.{digits}g}")


def scaled(frame: pd.DataFrame, scalers: Mapping[str, Scaler]) -> pd.DataFrame:
    if not scalers:
        return frame
    columns = dict(frame.items())
    for name, scaler in scalers.items():
        clipped = frame[name].astype(np.float64).clip(*scaler.bounds or ())
        columns[name] = ((clipped - scaler.origin) / scaler.width).astype(np.float32)
    return pd.DataFrame(columns)
