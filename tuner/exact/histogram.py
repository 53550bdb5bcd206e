"""Turn gradients into integer cells and add them up per bin, for the features that a node draws.

A cell is two int64: the weighted gradient in fixed point, and a tally that packs its weighted square,
rounded up, above a row count of one. Integer sums are exact in any order, so a child's histogram is exactly
its parent's minus its sibling's, and equal splits have equal gains.
"""

import math
from typing import NamedTuple

import numpy as np

from tuner.exact.compiling import Array, bits, from_bits, reduction, step
from tuner.exact.simd import add_pair

SUM, TALLY, WEIGHT = 0, 1, 2
_SUM_BITS = 61
_SQUARE_BITS = 40
# The cells of this many rows stay in cache from one feature to the next.
_ROWS_AT_A_TIME = 4096
NOT_HELD = 0


class Histograms(NamedTuple):
    """One histogram per feature and level of the stack of waiting nodes, updated only when it is needed.

    A split puts the smaller child's rows last and leaves the larger child on its parent's level. So a
    histogram that an ancestor used holds the node's own rows and those just after them.
    """

    bins: Array  # [level, feature, 2 * bin + SUM or TALLY]
    stops: Array  # [level, feature]: where in the tree's rows those that it holds end, or NOT_HELD
    batch: Array  # scratch space for features


class Weights(NamedTuple):
    """The rows' weights in fixed point. They get cells and histograms of their own, laid out like the others.

    A fit without weights passes None instead, for which numba compiles a version that counts rows.
    """

    cells: Array  # [2 * row]
    histograms: Histograms
    lightest: float  # the lowest weight but zero


class GradientScale(NamedTuple):
    """How to read one tree's cells."""

    unit: float  # the gradient that a sum of 1 stands for, at a weight of 1
    square_unit: float  # the squared units that a tally's square of 1 stands for
    count_bits: int  # how many of a tally's low bits hold the count


def fixed_point(weights: Array) -> Array:
    """Weights as integers whose sum cannot overflow. Only zero becomes zero."""
    return np.ceil(np.ldexp(weights, _SUM_BITS - math.frexp(weights.sum())[1])).astype(np.int64)


@step
def weight_of(weights: Weights | None, row: int) -> int:
    return 1 if weights is None else weights.cells[2 * row]


@reduction
def _magnitudes(gradients: Array, weights: Weights | None) -> tuple[float, float]:
    total, largest = 0.0, 0
    for row in range(len(gradients)):
        weight = weight_of(weights, row)
        size = abs(gradients[row]) if weight else 0.0
        total += size * weight
        largest = max(largest, bits(size))
    return total, from_bits(largest)


@step
def fill_cells(gradients: Array, weights: Weights | None, cells: Array) -> GradientScale:
    """Write each row's cell, on a scale at which no sum over rows can overflow."""
    total, largest = _magnitudes(gradients, weights)
    per_unit = math.ldexp(1.0, min(_SUM_BITS - math.frexp(total)[1], 1000))
    count_bits = math.frexp(float(len(gradients)))[1]
    all_squares = max((total * per_unit) * (largest * per_unit), 1.0)
    per_square_unit = math.ldexp(1.0, min(_SQUARE_BITS, _SUM_BITS - count_bits)) / all_squares
    for row in range(len(gradients)):
        weight = weight_of(weights, row)
        gradient = np.rint(gradients[row] * weight * per_unit)
        # One unit rounds up, and a second outweighs every floating-point error in a ceiling.
        square = np.int64(gradient * gradient / max(weight, 1) * per_square_unit) + 2
        cells[2 * row + SUM] = np.int64(gradient)
        cells[2 * row + TALLY] = (square << count_bits) + 1
    return GradientScale(1 / per_unit, 1 / per_square_unit, count_bits)


@step
def update(
    histograms: Histograms,
    level: int,
    features: Array,
    offsets: Array,
    cells: Array,
    rows: Array,
    start: int,
    stop: int,
) -> None:
    """Make a level's histograms of `features` hold `rows[start:stop]`, by the least work."""
    bins, stops = histograms.bins[level], histograms.stops[level]
    for feature in features:
        held = stops[feature]
        if held == stop:
            continue
        count = 0
        for other in features:
            histograms.batch[count] = other
            count += stops[other] == held
        batch = histograms.batch[:count]
        rebuild = held == NOT_HELD or held - stop > stop - start
        for other in batch:
            stops[other] = stop
            if rebuild:
                _clear(bins[other])
        changed, sign = (rows[start:stop], 1) if rebuild else (rows[stop:held], -1)
        for first in range(0, len(changed), _ROWS_AT_A_TIME):
            _add_in_threes(bins, batch, offsets, cells, changed[first : first + _ROWS_AT_A_TIME], sign)

    # The sibling waits one level down. Subtracting these sums spares it from taking the rows out one by one.
    n_bins = bins.shape[1] // 2
    if level and stop - start > n_bins // 2:
        for feature in features:
            if histograms.stops[level - 1, feature] == stop:
                histograms.stops[level - 1, feature] = start
                _subtract(histograms.bins[level - 1, feature], bins[feature])


@step
def _add_in_threes(
    bins: Array, features: Array, offsets: Array, cells: Array, rows: Array, sign: int
) -> None:
    """Three features share the reading of each row, and their histograms still fit the fastest cache."""
    while len(features) >= 3:
        _add(bins, (features[0], features[1], features[2]), offsets, cells, rows, sign)
        features = features[3:]
    if len(features) == 2:
        _add(bins, (features[0], features[1]), offsets, cells, rows, sign)
    elif len(features) == 1:
        _add(bins, (features[0],), offsets, cells, rows, sign)


@step
def _add(
    bins: Array, features: tuple[int, ...], offsets: Array, cells: Array, rows: Array, sign: int
) -> None:
    for i in range(len(rows)):
        row = rows[i]
        gradient, tally = cells[2 * row + SUM], cells[2 * row + TALLY]
        if sign < 0:
            gradient, tally = -gradient, -tally
        for feature in features:
            add_pair(bins[feature], offsets[feature, row], gradient, tally)


@step
def _clear(bins: Array) -> None:
    for i in range(len(bins)):
        bins[i] = 0


@step
def _subtract(bins: Array, part: Array) -> None:
    for i in range(len(bins)):
        bins[i] -= part[i]


@step
def accumulate(bins: Array, below: Array) -> None:
    """Write `below[SUM or TALLY, edge]`, the total of the bins below each edge but the first."""
    gradient = tally = 0
    for b in range(len(bins) // 2):
        gradient += bins[2 * b + SUM]
        tally += bins[2 * b + TALLY]
        below[SUM, b + 1], below[TALLY, b + 1] = gradient, tally
