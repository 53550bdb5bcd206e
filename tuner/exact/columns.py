"""Sort and bin the inputs, once for any number of fits."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from tuner.exact.compiling import Array, read_only

# scikit-learn never splits between neighbours this close, and adds it to a value in float32.
TIE = np.float32(1e-7)
# Features are histogrammed this many at a time, so that the loop unrolls and their cells stay in cache.
BLOCK = 10
_FEWEST_BINS, _MOST_BINS = 32, 2048  # a block's offsets must fit in 16 bits


class Layout(NamedTuple):
    """The arrays of `Columns`, in a form that compiled code accepts."""

    values: Array  # [feature, row]
    order: Array  # [feature, position]: the rows, by rising value
    edges: Array  # [feature, bin]: the position where the bin starts, and one entry more for the end
    divisible: Array  # [feature, bin]: whether the bin holds values that a split can separate
    offsets: Array  # [block, row, feature in block]: where the row's cell lies in the block's histogram


class Columns:
    """The sorted and binned form of a matrix. It depends on no target or parameter, and no fit changes it."""

    def __init__(self, X: ArrayLike) -> None:
        values = np.array(check_array(X, dtype=np.float32, input_name="X").T, order="C")
        self.n_features, self.n_rows = values.shape
        # A ceiling's slack grows with the rows in its bin, and chance deviations with the root of all rows.
        self.n_bins = min(max(3 * math.isqrt(self.n_rows) // 32 * 32, _FEWEST_BINS), _MOST_BINS)

        order = np.empty(values.shape, np.uint32)
        edges = np.full((self.n_features, self.n_bins + 1), self.n_rows, np.int64)
        divisible = np.zeros((self.n_features, self.n_bins), np.bool_)
        offsets = np.empty((math.ceil(self.n_features / BLOCK), self.n_rows, BLOCK), np.uint16)
        # The last block's spare lanes cycle through their cells: adding to one cell again and again is slow.
        offsets[-1] = 2 * (np.arange(self.n_rows)[:, None] % 8 + np.arange(BLOCK) * self.n_bins)
        for feature, column in enumerate(values):
            order[feature] = np.argsort(column, kind="stable")
            rising = column[order[feature]]
            cuts = _choose_edges(rising, self.n_bins)
            used = len(cuts) - 1
            edges[feature, : used + 1] = cuts
            divisible[feature, :used] = rising[cuts[1:] - 1] > rising[cuts[:-1]] + TIE
            block, lane = divmod(feature, BLOCK)
            bins = np.repeat(np.arange(used), np.diff(cuts))
            offsets[block, order[feature], lane] = 2 * (lane * self.n_bins + bins)
        self._layout = Layout(values, order, edges, divisible, offsets)

    @property
    def layout(self) -> Layout:
        return Layout(*map(read_only, self._layout))

    @property
    def matrix(self) -> Array:
        """The inputs as given, in float32."""
        return self.layout.values.T


def _choose_edges(rising: Array, n_bins: int) -> Array:
    """Positions from 0 to the end that cut a sorted column into at most `n_bins`, never inside a tie."""
    allowed = np.flatnonzero(np.concatenate(([True], rising[1:] > rising[:-1] + TIE, [True])))
    if len(allowed) <= n_bins + 1:
        return allowed
    # Cosine spacing narrows the bins in the tails, where a few rows move the gain most.
    wanted = len(rising) * (1 - np.cos(np.linspace(0, np.pi, n_bins + 1))) / 2
    nearest = np.rint(np.interp(wanted, allowed, np.arange(len(allowed)))).astype(np.intp)
    return allowed[np.unique(nearest)]
