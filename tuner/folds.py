"""From a table to the arrays that models get."""

import numpy as np

from tuner.data.table import Table
from tuner.fits import Matrix, Rows


def inputs_of(table: Table) -> Matrix:
    return np.ascontiguousarray(table.frame[list(table.inputs)], np.float32)


def search_folds(table: Table) -> tuple[Rows, ...]:
    """All that a search may see."""
    x, y = inputs_of(table), table.frame["target"].to_numpy()
    return tuple(Rows(x[:end], y[:end], x[start:stop], y[start:stop]) for end, start, stop in table.folds)
