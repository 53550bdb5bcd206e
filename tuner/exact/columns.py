"""Sort and bin the inputs, once for any number of fits."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from tuner.exact.compiling import Array, read_only
from tuner.exact.simd import WIDTH

# scikit-learn never splits between neighbours this close, and adds it to a value in float32.
TIE = np.float32(1e-7)
_FEWEST_BINS, _MOST_BINS = 32, 2048


class BinLayout(NamedTuple):
    """The arrays of `Columns`, in a form that compiled code accepts."""

    values: Array  # [feature, row], padded to a multiple of simd.WIDTH rows
    order: Array  # [feature, position]: the rows, by rising value
    edges: Array  # [feature, bin]: the position where the bin starts, and one entry more for the end
    divisible: Array  # [feature, bin]: whether the bin holds values that a split can separate
    offsets: Array  # [feature, row]: twice the row's bin, which is where its cell lies in a histogram


class Columns:
    """The sorted and binned form of a matrix. It depends on no target or parameter, and no fit changes it."""

    def __init__(self, X: ArrayLike) -> None:
        matrix = check_array(X, dtype=np.float32, input_name="X")
        self.n_rows, self.n_features = matrix.shape
        # A ceiling's slack grows with the rows in its bin, and chance deviations with the root of all rows.
        self.n_bins = min(max(3 * math.isqrt(self.n_rows) // 32 * 32, _FEWEST_BINS), _MOST_BINS)

        values = np.zeros((self.n_features, math.ceil(self.n_rows / WIDTH) * WIDTH), np.float32)
        values[:, : self.n_rows] = matrix.T
        order = np.empty((self.n_features, self.n_rows), np.uint32)
        edges = np.full((self.n_features, self.n_bins + 1), self.n_rows, np.int64)
        divisible = np.zeros((self.n_features, self.n_bins), np.bool_)
        offsets = np.empty(order.shape, np.uint16)
        for feature, column in enumerate(values[:, : self.n_rows]):
            order[feature] = np.argsort(column, kind="stable")
            rising = column[order[feature]]
            cuts = _choose_edges(rising, self.n_bins)
            used = len(cuts) - 1
            edges[feature, : used + 1] = cuts
            divisible[feature, :used] = rising[cuts[1:] - 1] > rising[cuts[:-1]] + TIE
            offsets[feature, order[feature]] = 2 * np.repeat(np.arange(used), np.diff(cuts))
        self._layout = BinLayout(values, order, edges, divisible, offsets)

    @property
    def layout(self) -> BinLayout:
        return BinLayout(*map(read_only, self._layout))

    @property
    def matrix(self) -> Array:
        """The inputs as given, in float32."""
        return self.layout.values.T[: self.n_rows]


def _choose_edges(rising: Array, n_bins: int) -> Array:
    """Positions from 0 to the end that cut a sorted column into at most `n_bins`, never inside a tie."""
    allowed = np.flatnonzero(np.concatenate(([True], rising[1:] > rising[:-1] + TIE, [True])))
    if len(allowed) <= n_bins + 1:
        return allowed
    # Cosine spacing narrows the bins in the tails, where a few rows move the gain most.
    wanted = len(rising) * (1 - np.cos(np.linspace(0, np.pi, n_bins + 1))) / 2
    nearest = np.rint(np.interp(wanted, allowed, np.arange(len(allowed)))).astype(np.intp)
    return allowed[np.unique(nearest)]
