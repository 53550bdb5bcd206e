"""From a table to the problem that a search gets."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from tuner.core.fits import Matrix
from tuner.core.problem import Fold, Objective, Problem
from tuner.data.formulations import Candidates, view_of
from tuner.data.table import Table


def matrix(frame: pd.DataFrame, inputs: Sequence[str]) -> Matrix:
    return np.ascontiguousarray(frame[list(inputs)], np.float32)


def rolling(folds: Sequence[Sequence[int]]) -> tuple[Fold, ...]:
    """From each fold's end of training, and the start and end of its validation rows."""
    return tuple(Fold(slice(end), slice(start, stop)) for end, start, stop in folds)


def frame_problem(
    frame: pd.DataFrame,
    inputs: Sequence[str],
    folds: tuple[Fold, ...],
    candidates: Candidates | None = None,
    objective: Objective | None = None,
) -> Problem:
    names = tuple(inputs)
    views = partial(view_of, names, candidates) if candidates else None
    x, y = matrix(frame, names), frame["target"].to_numpy()
    return Problem(x, y, folds, names, objective=objective or Objective(), views=views)


def problem_of(table: Table) -> Problem:
    """All that a search may see, which leaves out the test range."""
    seen = table.frame[table.frame["split"] != "test"]
    objective = Objective(table.experiment.metric.removeprefix("n"))
    return frame_problem(seen, table.inputs, rolling(table.folds), table.candidates, objective)
