"""Columns that tell more about the next value of the target than anything known beforehand could."""

from collections.abc import Mapping

import numpy as np

from tuner.core.ridge import ridge
from tuner.data.inputs.terms import earlier
from tuner.data.log import Log

LAGS = 6
MOST_ROWS = 10_000
LEAST_ROWS = 100
SUSPECT_CORRELATION = 0.98  # good day-ahead forecasts reach 0.9
SUSPECT_GAIN = 0.25  # a wind speed or a weather model gains a few percent one step ahead


def warn_of_leaks(target: np.ndarray, columns: Mapping[str, np.ndarray], steps_back: int, log: Log) -> None:
    """`target` is blank outside training. Each column holds what a forecast of that slot may read of it."""
    rows = np.flatnonzero(~np.isnan(target))
    rows = rows[:: len(rows) // MOST_ROWS + 1]
    own = _lags(earlier(target, steps_back), rows)
    for header, column in columns.items():
        x = np.column_stack([own, _lags(column, rows)])
        complete = ~np.isnan(x).any(axis=1)
        if complete.sum() < LEAST_ROWS:
            continue
        y = target[rows][complete]
        alone, helped = _linear_error(own[complete], y), _linear_error(x[complete], y)
        if helped < (1 - SUSPECT_GAIN) * alone:
            log.warn(
                f"Warning: '{header}' lowers the error of the shortest forecast by {1 - helped / alone:.0%}. "
                "Such skill almost always means a leak: the column holds values from later times, as a "
                "centred mean or a shifted clock does. If so, no score of this study will hold in use."
            )


def warn_of_copies(target: np.ndarray, columns: Mapping[str, np.ndarray], log: Log) -> None:
    """For inputs that are said to be known hours ahead."""
    for header, column in columns.items():
        both = ~np.isnan(target + column)
        if both.sum() < LEAST_ROWS or not np.ptp(column[both]):
            continue
        if abs(np.corrcoef(target[both], column[both])[0, 1]) > SUSPECT_CORRELATION:
            log.warn(
                f"Warning: '{header}' follows the target more closely than any forecast does. That almost "
                "always means a leak: the column holds measurements. If so, no score of this study will hold "
                "in use."
            )


def _lags(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.column_stack([earlier(values, lag)[rows] for lag in range(LAGS)])


def _linear_error(x: np.ndarray, y: np.ndarray) -> float:
    weights, intercept = ridge(x, y, 1e-6)
    return float(np.std(y - x @ weights - intercept))
