"""How far the test metrics could move on another stretch of the same weather."""

import math

import numpy as np

from tuner.core.metrics import Vector
from tuner.report.diagnostics._case import Case, does_not_apply
from tuner.report.diagnostics._scores import COLUMNS, conventions, floored, scored, shares
from tuner.report.sections.columns import Column
from tuner.report.sections.section import Section
from tuner.report.sections.table import Table
from tuner.report.statistics import blocks

TITLE = "Bootstrap intervals"
MEASURES = ("rmse", "mae", "mape", "mape_floored", "r2")
_ENDS = {"low": "from", "high": "to"}


def section(case: Case) -> Section:
    rows, block = len(case.test), case.block
    if block is None:
        return does_not_apply(TITLE, f"{rows:,} test rows make fewer than {blocks.MIN_BLOCKS} blocks")
    records = []
    for model, scores in zip(case.models, scored(case), strict=True):
        record: dict[str, object] = {"model": model.name}
        for name, values in _resampled(case, case.residuals(model), block).items():
            known = values[np.isfinite(values)]
            low, high = blocks.interval(known, rows, block) if len(known) else (math.nan, math.nan)
            record |= {name: scores[name], f"{name}_low": low, f"{name}_high": high}
        records.append(record)
    ends = {
        f"{name}_{end}": Column(word, COLUMNS[name].show) for name in MEASURES for end, word in _ENDS.items()
    }
    text = (
        f"From {blocks.RESAMPLES:,} resamples of the test range in blocks of {block:,} consecutive rows, "
        "since errors that are close in time depend on each other. Models whose intervals overlap may still "
        "differ: they meet the same weather."
    )
    table = Table("bootstrap", "95 % intervals", conventions(case), records, COLUMNS | ends)
    return Section(TITLE, text, [], [table])


def _resampled(case: Case, missed: Vector, block: int) -> dict[str, Vector]:
    """NaN for a resample that leaves a metric undefined, such as one of calms alone."""

    def mean(values: Vector) -> Vector:
        return blocks.resampled_means(values, block)

    def positive(values: Vector) -> Vector:
        return np.where(values > 0, values, np.nan)

    actual, mse = case.actual, mean(missed**2)
    shifted = actual - np.median(actual)
    return {
        "rmse": np.sqrt(mse),
        "mae": mean(np.abs(missed)),
        "mape": mean(shares(missed, actual)) / positive(mean(np.sign(actual) ** 2)),
        "mape_floored": mean(shares(missed, floored(actual, case.evidence.design.normaliser))),
        "r2": 1 - mse / positive(mean(shifted**2) - mean(shifted) ** 2),
    }


PLUGIN = section
