"""From a table to the problem that a search gets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tuner.core.fits import Matrix
from tuner.core.metrics import Metric
from tuner.core.problem import Fold, Objective, Problem
from tuner.data.formulations import Candidates, view_of
from tuner.data.given import AnyTable
from tuner.data.split import FoldEdges


def matrix(frame: pd.DataFrame, inputs: Sequence[str]) -> Matrix:
    return np.ascontiguousarray(frame[list(inputs)], np.float32)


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


def rolling_problem(
    frame: pd.DataFrame, description: Mapping[str, Any], edges: Sequence[FoldEdges], metric: Metric
) -> Problem:
    """All that a search may see of a table, which leaves out the test range."""
    seen = frame[frame["split"] != "test"]
    folds = tuple(Fold(slice(train_stop), slice(start, stop)) for train_stop, start, stop in edges)
    baseline = description.get("baseline")  # only a table that the user made names one
    columns = [*description["inputs"], baseline] if baseline else description["inputs"]
    problem = frame_problem(seen, columns, folds, description.get("candidates"), Objective(metric))
    return replace(problem, baseline=baseline)


def problem_of(table: AnyTable) -> Problem:
    return rolling_problem(table.frame, table.description, table.folds, table.experiment.curve_metric)
