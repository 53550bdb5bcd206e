"""The three error measures. Bias is actual minus forecast, so a positive one means forecasting too little."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Vector = NDArray[np.floating]
Array = NDArray[np.floating]  # of two dimensions
Metric = str  # the column of a curve that a search minimises: rmse, mae or one that its objective adds
SCORE_PREFIXES = {"train": "train", "validation": "val", "test": "test"}


class Errors(NamedTuple):
    """In the target's unit."""

    rmse: float
    mae: float
    mbe: float

    def normalised(self, normaliser: float) -> dict[str, float]:
        return {f"n{name}": percent(value, normaliser) for name, value in self._asdict().items()}


def errors(actual: Vector, forecast: Vector, weights: Vector | None = None) -> Errors:
    missed = np.subtract(actual, forecast, dtype=np.float64)

    def mean(values: Vector) -> float:
        return float(values.mean() if weights is None else values @ weights / weights.sum())

    return Errors(math.sqrt(mean(missed**2)), mean(np.abs(missed)), mean(missed))


def scores(frame: "pd.DataFrame", normaliser: float, forecasts: Vector) -> dict[str, float]:
    """In each range of a table, with keys such as `val_nrmse`."""
    found: dict[str, float] = {}
    for split, prefix in SCORE_PREFIXES.items():
        rows = (frame["split"] == split).to_numpy()
        measures = errors(frame["target"].to_numpy()[rows], forecasts[rows]).normalised(normaliser)
        found |= {f"{prefix}_{name}": value for name, value in measures.items()}
    return found


def score_name(column: str) -> str:
    """What follows `val_` for a column of a curve. Our own errors are normalised, and a user's are not."""
    return f"n{column}" if column in (*Errors._fields, "pinball") else column


def percent(error: float, normaliser: float) -> float:
    return 100 * float(error) / normaliser


def skill(error: float, reference: float) -> float | None:
    """How much lower an error is than the reference's, in percent. A perfect reference leaves no scale."""
    return 100 * (1 - error / reference) if reference else None
