"""Turn residuals into integer cells and add them up per bin.

A cell is two int64: the residual in fixed point, and a tally that packs its square, rounded up, above
a row count of one. Integer sums are exact in any order, so a child's histogram is exactly its parent's
minus its sibling's, and equal splits have equal gains.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from tuner.exact.columns import BLOCK
from tuner.exact.compiling import Array, bits, from_bits, reduction, step

SUM, TALLY = 0, 1
_SUM_BITS = 61
_SQUARE_BITS = 40


class Scale(NamedTuple):
    """How to read one tree's cells."""

    unit: float  # the residual that a sum of 1 stands for
    square_unit: float  # the squared units that a tally's square of 1 stands for
    count_bits: int  # how many of a tally's low bits hold the count


@reduction
def _magnitudes(y: Array, predictions: Array) -> tuple[float, float]:
    total, largest = 0.0, 0
    for row in range(len(y)):
        size = abs(y[row] - predictions[row])
        total += size
        largest = max(largest, bits(size))
    return total, from_bits(largest)


@step
def fill_cells(y: Array, predictions: Array, cells: Array) -> Scale:
    """Write each row's cell, on a scale at which no sum over rows can overflow."""
    total, largest = _magnitudes(y, predictions)
    per_unit = math.ldexp(1.0, min(_SUM_BITS - math.frexp(total)[1], 1000))
    count_bits = math.frexp(float(len(y)))[1]
    all_squares = max((total * per_unit) * (largest * per_unit), 1.0)
    per_square_unit = math.ldexp(1.0, min(_SQUARE_BITS, _SUM_BITS - count_bits)) / all_squares
    for row in range(len(y)):
        residual = np.rint((y[row] - predictions[row]) * per_unit)
        # One unit rounds up, and a second outweighs every floating-point error in a ceiling.
        square = np.int64(residual * residual * per_square_unit) + 2
        cells[2 * row + SUM] = np.int64(residual)
        cells[2 * row + TALLY] = (square << count_bits) + 1
    return Scale(1 / per_unit, 1 / per_square_unit, count_bits)


@intrinsic
def _add_cell(_: Any, array: Any, offset: Any, first: Any, second: Any) -> Any:
    """`array[offset : offset + 2] += first, second` as one SIMD addition, which numba would not find."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair = ir.VectorType(ir.IntType(64), 2)
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pair.as_pointer())
        cell = ir.Constant(pair, None)
        for lane, value in enumerate(arguments[2:]):
            cell = builder.insert_element(cell, value, ir.IntType(32)(lane))
        builder.store(builder.add(builder.load(address, align=8), cell), address, align=8)

    return types.void(array, types.uint64, types.int64, types.int64), generate


@step
def build(offsets: Array, cells: Array, rows: Array, scratch: Array, histogram: Array) -> None:
    """Write `histogram[feature, SUM or TALLY, b]`, the total over those of `rows` that lie below bin b.

    `scratch` holds one block's cells, and is all zeros between calls.
    """
    n_features, n_bins = len(histogram), histogram.shape[2] - 1
    for block in range(len(offsets)):
        block_offsets = offsets[block]
        for i in range(len(rows)):
            row = rows[i]
            residual, tally = cells[2 * row + SUM], cells[2 * row + TALLY]
            for lane in range(BLOCK):
                _add_cell(scratch, block_offsets[row, lane], residual, tally)
        for lane in range(min(BLOCK, n_features - block * BLOCK)):
            bins, running = scratch[2 * lane * n_bins :], histogram[block * BLOCK + lane]
            residual = tally = 0
            for b in range(n_bins):
                residual += bins[2 * b + SUM]
                tally += bins[2 * b + TALLY]
                running[SUM, b + 1] = residual
                running[TALLY, b + 1] = tally
        for i in range(len(scratch)):
            scratch[i] = 0


@step
def subtract(histogram: Array, part: Array) -> None:
    for feature in range(len(histogram)):
        for kind in range(2):
            for b in range(histogram.shape[2]):
                histogram[feature, kind, b] -= part[feature, kind, b]
