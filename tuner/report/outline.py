"""What the report holds, in reading order."""

from tuner.report import tables
from tuner.report.differences import Differences
from tuner.report.evidence import Evidence
from tuner.report.figures import accuracy, cost, parameters, series
from tuner.report.figures.canvas import Panel
from tuner.report.section import Section


def outline(evidence: Evidence, differences: Differences, headline: Panel) -> list[Section]:
    winners_against_naive = [each for each in differences.naive if each.model.row.role == "tuned"]
    tests = list(tables.significance(differences))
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
            [
                accuracy.default_against_tuned(evidence, *each)
                for each in [("val", "validation"), ("test", "test")]
            ],
            list(tables.scores(evidence)),
        ),
        Section(
            "Is it real?",
            tables.method(evidence, differences),
            [
                accuracy.gains(evidence, "gain-over-default", "default", differences.tuning),
                accuracy.gains(evidence, "gain-over-naive", "naive", winners_against_naive),
            ],
            [*tests[:1], tables.parts(evidence), tables.seeds(evidence)],
            [Section(each.title, tables=[each], is_open=len(each.records) < 8) for each in tests[1:]],
        ),
        Section("Forecasts", panels=list(accuracy.forecasts(evidence))),
        Section(
            "Parameters",
            folded=[
                Section(
                    each.name,
                    "",
                    list(parameters.panels(evidence, each)),
                    [tables.parameters(each)],
                    is_open=each is evidence.by_winner[0],
                )
                for each in evidence.by_winner
            ],
        ),
        Section(
            "Data",
            panels=list(series.panels(evidence)),
            tables=list(tables.data(evidence)),
        ),
        Section("Record", tables=[tables.record(evidence)]),
    ]
