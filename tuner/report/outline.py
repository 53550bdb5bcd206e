"""What the report holds, in reading order."""

from dataclasses import dataclass, field

from tuner.report import tables
from tuner.report.differences import Differences
from tuner.report.evidence import Evidence
from tuner.report.figures import accuracy, cost, parameters, series
from tuner.report.figures.canvas import Panel
from tuner.report.formats import Table


@dataclass
class Section:
    title: str
    text: str = ""
    panels: list[Panel] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    folded: list["Section"] = field(default_factory=list)  # shown on a click

    def __post_init__(self) -> None:
        self.tables = [table for table in self.tables if table.records]


def outline(evidence: Evidence, differences: Differences, headline: Panel) -> list[Section]:
    winners_against_naive = [each for each in differences.naive if each.model.row.role == "tuned"]
    return [
        Section(
            "Cost",
            panels=[headline, cost.progress(evidence), cost.totals(evidence)],
            tables=[tables.costs(evidence), tables.reference_times(evidence)],
        ),
        Section(
            "Accuracy",
            "Errors are in % of the normaliser. Skill is how far the error is below that of the naive "
            "forecast. Bias (nMBE) is actual minus forecast, so a positive one means forecasting too little.",
            [accuracy.default_against_tuned(evidence)],
            list(tables.scores(evidence)),
        ),
        Section(
            "Is it real?",
            tables.method(evidence, differences),
            [
                accuracy.gains(evidence, "gain-over-default", "default", differences.tuning),
                accuracy.gains(evidence, "gain-over-naive", "naive", winners_against_naive),
            ],
            [*tables.significance(differences), tables.seeds(evidence), tables.parts(evidence)],
        ),
        Section("Forecasts", panels=list(accuracy.forecasts(evidence))),
        Section(
            "Parameters",
            folded=[
                Section(each.name, "", list(parameters.panels(evidence, each)), [tables.parameters(each)])
                for each in sorted(evidence.searches, key=lambda each: each.models["tuned"].error)
            ],
        ),
        Section("Data", panels=list(series.panels(evidence)), tables=list(tables.data(evidence))),
        Section("Record", tables=[tables.record(evidence)]),
    ]
