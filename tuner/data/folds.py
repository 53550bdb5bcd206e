"""From a table to the arrays that models get."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tuner.core.fits import Matrix, Rows
from tuner.data.table import Table


def matrix(frame: pd.DataFrame, inputs: Sequence[str]) -> Matrix:
    return np.ascontiguousarray(frame[list(inputs)], np.float32)


def cut_folds(frame: pd.DataFrame, inputs: Sequence[str], folds: Sequence[Sequence[int]]) -> tuple[Rows, ...]:
    x, y, names = matrix(frame, inputs), frame["target"].to_numpy(), tuple(inputs)
    return tuple(Rows(x[:end], y[:end], x[start:stop], y[start:stop], names) for end, start, stop in folds)


def search_folds(table: Table) -> tuple[Rows, ...]:
    """All that a search may see."""
    return cut_folds(table.frame, table.inputs, table.folds)
