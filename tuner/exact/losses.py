"""The losses: the gradients that a tree is fitted to, and the values that its leaves then get."""

from typing import NamedTuple

import numpy as np
from sklearn.dummy import DummyRegressor

from tuner.exact.compiling import Array, read_only, step

SQUARED_ERROR, ABSOLUTE_ERROR, QUANTILE, HUBER = range(4)
_KINDS = {
    "squared_error": SQUARED_ERROR,
    "absolute_error": ABSOLUTE_ERROR,
    "quantile": QUANTILE,
    "huber": HUBER,
}


class Loss(NamedTuple):
    kind: int
    alpha: float
    y: Array  # [row]
    weights: Array  # [row], all ones if none were given
    candidates: Array  # [i, value or weight]: scratch space for finding a quantile


def make_loss(name: str, alpha: float, y: Array, weights: Array | None) -> Loss:
    row_weights = np.ones(len(y)) if weights is None else np.ascontiguousarray(weights)
    return Loss(_KINDS[name], float(alpha), read_only(y), read_only(row_weights), np.empty((len(y), 2)))


def best_constant(name: str, alpha: float, y: Array, weights: Array | None) -> float:
    """The prediction before the first tree."""
    if name == "squared_error":
        return float(np.average(y, weights=weights))
    model = DummyRegressor(strategy="quantile", quantile=alpha if name == "quantile" else 0.5)
    return float(model.fit(y, y, weights).constant_.item())


@step
def fill_gradients(loss: Loss, predictions: Array, gradients: Array) -> float:
    """Write each row's negative gradient. Return the size at which residuals are clipped."""
    y, limit = loss.y, np.inf
    if loss.kind in (ABSOLUTE_ERROR, QUANTILE):
        above, below = (loss.alpha, loss.alpha - 1) if loss.kind == QUANTILE else (1.0, -1.0)
        for row in range(len(y)):
            gradients[row] = above if y[row] >= predictions[row] else below
        return limit
    if loss.kind == HUBER:
        for row in range(len(y)):
            loss.candidates[row, 0] = abs(y[row] - predictions[row])
            loss.candidates[row, 1] = loss.weights[row]
        limit = _quantile(loss.candidates, len(y), loss.alpha)
    for row in range(len(y)):
        gradients[row] = min(max(y[row] - predictions[row], -limit), limit)
    return limit


@step
def leaf_value(loss: Loss, predictions: Array, rows: Array, limit: float) -> float:
    """The step that lowers the loss of `rows` most or, for Huber's loss, Friedman's estimate of it."""
    centre = 0.0
    if loss.kind != SQUARED_ERROR:
        for i, row in enumerate(rows):
            loss.candidates[i, 0] = loss.y[row] - predictions[row]
            loss.candidates[i, 1] = loss.weights[row]
        centre = _quantile(loss.candidates, len(rows), loss.alpha if loss.kind == QUANTILE else 0.5)
    if loss.kind in (ABSOLUTE_ERROR, QUANTILE):
        return centre
    total = weight = 0.0
    for row in rows:
        deviation = loss.y[row] - predictions[row] - centre
        total += loss.weights[row] * min(max(deviation, -limit), limit)
        weight += loss.weights[row]
    return centre + total / weight


@step
def _quantile(candidates: Array, count: int, share: float) -> float:
    """The lowest of the first `count` values that has `share` of their weight at or below it.

    This is quickselect without unpredictable branches. It overwrites the candidates.
    """
    weight = 0.0
    for i in range(count):
        weight += candidates[i, 1]
    # scikit-learn passes the share as a percentage, and that rounding can move the result by a row.
    wanted = 100 * share / 100 * weight
    passed = 0.0
    while True:
        pivot = _pivot(candidates, count)
        below = up_to = passed
        for i in range(count):
            value, weight = candidates[i, 0], candidates[i, 1]
            below += weight if value < pivot else 0.0
            up_to += weight if value <= pivot else 0.0
        if below < wanted <= up_to:
            return pivot
        if wanted <= below:
            count = _keep_between(candidates, count, -np.inf, pivot)
        else:
            count, passed = _keep_between(candidates, count, pivot, np.inf), up_to
        if count == 0:  # the weights' sum came out lower in this order
            return pivot


@step
def _pivot(candidates: Array, count: int) -> float:
    """The median of three values, at uneven places so that no trend or cycle in the rows defeats it."""
    a, b, c = candidates[int(0.17 * count), 0], candidates[count // 2, 0], candidates[int(0.79 * count), 0]
    return max(min(a, b), min(max(a, b), c))


@step
def _keep_between(candidates: Array, count: int, low: float, high: float) -> int:
    kept = np.uint64(0)
    for i in range(count):
        value, weight = candidates[i, 0], candidates[i, 1]
        candidates[kept, 0], candidates[kept, 1] = value, weight
        kept += np.uint64((low < value) & (value < high))
    return int(np.int64(kept))
