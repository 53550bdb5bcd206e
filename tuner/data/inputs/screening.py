"""Inputs judged against the training targets: those too weak to keep, and those too good to be true."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from tuner.core.ridge import ridge
from tuner.data.inputs.terms import build_inputs, earlier
from tuner.data.log import Log
from tuner.data.settings import InputSet, Preparation
from tuner.errors import InputError

LAGS = 6
MOST_ROWS = 10_000
LEAST_ROWS = 100
SUSPECT_CORRELATION = 0.98  # good day-ahead forecasts reach 0.9
SUSPECT_GAIN = 0.25  # a wind speed or a weather model gains a few percent one step ahead


def correlated(
    name: str,
    terms: InputSet,
    series: pd.DataFrame,
    in_training: np.ndarray,
    settings: Preparation,
    directions: Collection[str],
    log: Log,
) -> InputSet:
    """An entry is judged at the target's own time, and stays or goes with all its lags."""
    if not (least := settings.min_correlation):
        return terms
    targets = series["target"][in_training & ~series["low_output"] & ~series["abnormal"]]
    found = {}
    for term in terms:
        unlagged = (term.model_copy(update={"lags": 1}),)
        parts = build_inputs(series, unlagged, 0, directions, settings.timezone).loc[targets.index]
        found[term] = np.nan_to_num(parts.assign(target=targets).corr()["target"].iloc[:-1].abs().max())
    told = ", ".join(f"{term.name} {found[term]:.2f}" for term in sorted(terms, key=lambda t: -found[t]))
    if not (kept := tuple(term for term in terms if found[term] >= least)):
        raise InputError(f"min_correlation: no entry of set {name} reaches {least:g} ({told}). Lower it.")
    log.say(f"Correlations in training: {told}. Set {name} keeps the {len(kept)} of {least:g} or more.")
    return kept


def warn_of_leaks(
    target: np.ndarray, columns: Mapping[str, np.ndarray], steps_back: int, steps_per_hour: int, log: Log
) -> None:
    """`target` is blank outside training. Each column holds what a forecast of that slot may read of it.

    A wide centred mean says little of the next step, so the forecast of the next hour is tried too.
    """
    for header, column in columns.items():
        gain = max(
            _gain(target, earlier(target, steps_back + further), earlier(column, further))
            for further in {0, max(steps_per_hour - 1, 0)}
        )
        if gain > SUSPECT_GAIN:
            log.warn(
                f"Warning: '{header}' lowers the error of a short forecast by {gain:.0%}. "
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


def _gain(target: np.ndarray, own_past: np.ndarray, column: np.ndarray) -> float:
    """The share of a linear forecast's error that goes when it sees a column beside the target's past."""
    rows = np.flatnonzero(~np.isnan(target))
    rows = rows[:: len(rows) // MOST_ROWS + 1]
    x = np.column_stack([_lags(own_past, rows), _lags(column, rows)])
    complete = ~np.isnan(x).any(axis=1)
    if complete.sum() < LEAST_ROWS:
        return 0
    x, y = x[complete], target[rows][complete]
    alone = _linear_error(x[:, :LAGS], y)
    return 1 - _linear_error(x, y) / alone if alone else 0


def _lags(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.column_stack([earlier(values, lag)[rows] for lag in range(LAGS)])


def _linear_error(x: np.ndarray, y: np.ndarray) -> float:
    weights, intercept = ridge(x, y, 1e-6)
    return float(np.std(y - x @ weights - intercept))
