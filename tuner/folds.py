"""From a table to the arrays that models get."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tuner.data.table import Table
from tuner.fits import Matrix, Rows


def matrix(frame: pd.DataFrame, inputs: Sequence[str]) -> Matrix:
    return np.ascontiguousarray(frame[list(inputs)], np.float32)


def cut_folds(x: Matrix, frame: pd.DataFrame, folds: Sequence[Sequence[int]]) -> tuple[Rows, ...]:
    y = frame["target"].to_numpy()
    return tuple(Rows(x[:end], y[:end], x[start:stop], y[start:stop]) for end, start, stop in folds)


def search_folds(table: Table) -> tuple[Rows, ...]:
    """All that a search may see."""
    return cut_folds(matrix(table.frame, table.inputs), table.frame, table.folds)
