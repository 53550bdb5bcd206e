"""Whether one model's test losses are really below another's."""

import math
from itertools import combinations

import numpy as np
from scipy.special import stdtr

from tuner.core.metrics import Vector
from tuner.report.diagnostics._case import Case
from tuner.report.diagnostics._scores import ratio, variance
from tuner.report.sections.columns import PERCENT, Column, p_value
from tuner.report.sections.section import Section
from tuner.report.sections.table import Table
from tuner.report.statistics import blocks
from tuner.report.statistics.differences import LOSS_POWERS

_COLUMNS = {
    "t": Column("Paired t", PERCENT),
    "t_p": Column("p", p_value),
    "dm": Column("Diebold-Mariano", PERCENT),
    "dm_p": Column("p", p_value),
}


def section(case: Case) -> Section:
    power = LOSS_POWERS[case.evidence.metric]
    loss = "squared" if power == 2 else "absolute"
    losses = {model: np.abs(case.residuals(model)) ** power for model in case.models}
    records = [
        {"model": one.name, "against": other.name, **_tests(losses[one] - losses[other], case.block)}
        for one, other in combinations(case.models, 2)
        if one is case.best or one.row.role == other.row.role
    ]
    text = (
        "The best model on validation against each of the others, and the models with like settings against "
        f"each other, by their {loss} errors. A negative statistic favours the first of a pair."
    )
    note = "The t-test takes the rows for independent, so on a time series its p is usually too small. " + (
        f"Diebold-Mariano allows for dependence within {case.block:,} rows."
        if case.block
        else f"Diebold-Mariano needs more than these {len(case.test):,} test rows."
    )
    note += " No p here is adjusted for the number of pairs."
    return Section("Pairwise tests", text, [], [Table("pairwise", "Pairs", note, records, _COLUMNS)])


def _tests(differences: Vector, block: int | None) -> dict[str, float]:
    """Two equal forecasts have no statistic."""
    rows, mean = len(differences), float(differences.mean())
    t = ratio(mean, math.sqrt(variance(differences) / (rows - 1)))
    found = {"t": t, "t_p": float(2 * stdtr(rows - 1, -abs(t)))}
    if block:
        found["dm"] = ratio(mean, math.sqrt(blocks.long_run_variance(differences, block) / rows))
        found["dm_p"] = blocks.diebold_mariano(differences, block)
    return found


PLUGIN = section
