"""Permutation importance. It needs the winner's model, so it is worked out when a study ends and recorded."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tuner.core.fits import Matrix
from tuner.core.metrics import errors
from tuner.core.problem import Problem
from tuner.data.folds import matrix
from tuner.data.formulations import LINEAR
from tuner.data.inputs.candidates import linear_forecast
from tuner.data.table import Table
from tuner.families import get_family
from tuner.store.ledger import Ledger
from tuner.store.records import Reported, Study

SHUFFLES = 3
MOST_ROWS = 2000
MOST_FORECASTS = 100_000  # over all series and shuffles


def record_importance(ledger: Ledger, study: Study, table: Table, problem: Problem, row: Reported) -> None:
    """Sets the fact `importance`, unless it is already of this refit."""
    if ledger.facts(study.id).get("importance", {}).get("refit") == row.refit:
        return
    predict = get_family(study.design.model).load(ledger.refit(row.refit).model)
    columns, view = table.inputs, problem.view(row.params)
    auto = table.recipe.auto
    linear = auto.linear if auto and view.baseline == LINEAR else None
    # A baseline is part of the forecast, so it follows the inputs that it is made from.
    used = {*view.inputs, *(linear.weights if linear else [view.baseline])}
    groups = series_of([name for name in columns if name in used])

    # The saved model is the last fold's, and has trained on the validation rows of the others.
    _, start, stop = table.folds[-1]
    generator = np.random.default_rng(study.design.seed)
    size = min(stop - start, MOST_ROWS, MOST_FORECASTS // (SHUFFLES * len(groups)))
    sample = table.frame.iloc[start + np.sort(generator.choice(stop - start, size, replace=False))]
    x, orders = matrix(sample, columns), [generator.permutation(size) for _ in range(SHUFFLES)]

    def error(x: Matrix) -> float:
        inputs, baseline = problem.viewed(x, view)
        if linear:
            baseline = linear_forecast(linear, dict(zip(columns, x.T, strict=True))).astype(float)
        return getattr(errors(sample["target"].to_numpy(), baseline + predict(inputs)), study.design.metric)

    unshuffled, found = error(x), []
    for series, names in groups.items():
        moved = np.isin(columns, names)
        rises = np.array([error(np.where(moved, x[order], x)) for order in orders]) - unshuffled
        found.append(
            {"series": series, "inputs": len(names), "rise": rises.mean(), "deviation": rises.std(ddof=1)}
        )
    fact = {"refit": row.refit, "rows": size, "error": unshuffled, "groups": found}
    ledger.set_fact(study.id, "importance", fact)


def series_of(inputs: Sequence[str]) -> dict[str, list[str]]:
    """By code: the lags of a series go together, and so do the sine and cosine of an angle."""
    groups = defaultdict(list)
    for name in inputs:
        groups[re.sub(r"(_sin|_cos)?\(T(-\d+)?\)$", "", name)].append(name)
    return groups
