"""Theil's three parts of the mean squared error."""

import math

from tuner.report.diagnostics._case import Case
from tuner.report.diagnostics._scores import ratio, variance
from tuner.report.sections.columns import PERCENT, Column
from tuner.report.sections.section import Section
from tuner.report.sections.table import Table

_COLUMNS = {
    "mse": Column("MSE"),
    "bias": Column("Bias, %", PERCENT),
    "spread": Column("Difference in spread, %", PERCENT),
    "random": Column("Random, %", PERCENT),
}


def section(case: Case) -> Section:
    records = []
    for model in case.models:
        missed = case.residuals(model)
        mse, bias = float((missed**2).mean()), float(missed.mean()) ** 2
        spread = (math.sqrt(variance(case.forecast(model))) - math.sqrt(variance(case.actual))) ** 2
        parts = {"bias": bias, "spread": spread, "random": mse - bias - spread}
        records.append({"model": model.name, "mse": mse} | {k: 100 * ratio(v, mse) for k, v in parts.items()})
    note = (
        "Bias is the squared mean error. The difference in spread is the squared difference between the "
        f"standard deviations of {case.noun} and actual. The rest comes from their imperfect correlation."
    )
    table = Table("decomposition", "Shares of the test MSE", note, records, _COLUMNS)
    return Section("Error decomposition", tables=[table])


PLUGIN = section
