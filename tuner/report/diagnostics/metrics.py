"""Every point metric, for every model."""

from tuner.report.diagnostics._case import Case
from tuner.report.diagnostics._scores import COLUMNS, conventions, scored
from tuner.report.sections.section import Section
from tuner.report.sections.table import Table


def section(case: Case) -> Section:
    records = [
        {"model": model.name, **scores, "train_seconds": model.row.train_seconds}
        for model, scores in zip(case.models, scored(case), strict=True)
    ]
    table = Table("metrics", "Test metrics", conventions(case), records, COLUMNS)
    return Section("Metrics", "The trained models are in the order of their validation errors.", [], [table])


PLUGIN = section
