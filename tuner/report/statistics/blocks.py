"""Whether two forecasts really differ, when errors that are close in time depend on each other.

`arch` and `statsmodels` have these methods, and the tests hold this file to them. Importing them would
take longer than the whole report on one search.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from tuner.core.metrics import Vector

LEVEL = 0.05
RESAMPLES = 2000
MIN_BLOCKS = 5


def block_length(rows: int, steps_ahead: int) -> int | None:
    """None if the rows make too few blocks to tell anything.

    The square-root rule is for dependence of unknown length. Forecasts also overlap for a whole horizon.
    """
    length = max(math.ceil(1.3 * math.sqrt(rows)), 4 * steps_ahead)
    return length if rows >= MIN_BLOCKS * length else None


def long_run_variance(values: Vector, block: int) -> float:
    """Newey and West's, with `block` - 1 lags: the same as the variance of moving sums."""
    padding = np.zeros(block)
    totals = np.concatenate([padding, values - values.mean(), padding]).cumsum()
    return float(np.square(totals[block:] - totals[:-block]).sum() / (block * len(values)))


def diebold_mariano(differences: Vector, block: int) -> float:
    """The two-sided p-value for "the mean of these differences in loss is zero"."""
    freedom, inflation = _few_blocks(len(differences), block)
    error = inflation * math.sqrt(long_run_variance(differences, block) / len(differences))
    mean = abs(float(differences.mean()))
    return float(2 * stdtr(freedom, -mean / error)) if error else float(mean == 0)


def holm(p_values: Sequence[float]) -> Vector:
    """Adjusted so that the chance of any false finding among them all stays at the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def resampled_means(values: Vector, block: int) -> Vector:
    """Means under the circular block bootstrap. Series of one length get the same draws, so they pair up."""
    rows = len(values)
    lengths = np.diff(np.append(np.arange(0, rows, block), rows))
    starts = np.random.default_rng(0).integers(rows, size=(RESAMPLES, len(lengths)))
    totals = np.concatenate([[0], values, values[:block]]).cumsum()
    return (totals[starts + lengths] - totals[starts]).sum(axis=1) / rows


def interval(resampled: Vector, rows: int, block: int) -> tuple[float, float]:
    """A percentile interval, widened as the test is."""
    freedom, inflation = _few_blocks(rows, block)
    tail = ndtr(inflation * stdtrit(freedom, LEVEL / 2))
    low, high = np.quantile(resampled, [tail, 1 - tail])
    return float(low), float(high)


def _few_blocks(rows: int, block: int) -> tuple[float, float]:
    """A variance from few blocks is uncertain and too low: Student's degrees of freedom, and a factor."""
    return 1.5 * rows / block, (1 - block / rows) ** -0.5
