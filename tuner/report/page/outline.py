"""What the report holds, in reading order."""

from collections.abc import Sequence
from dataclasses import replace

from tuner.report import diagnostics
from tuner.report.evidence.records import Evidence
from tuner.report.figures import accuracy, cost, parameters, series
from tuner.report.figures.canvas import Panel
from tuner.report.sections import formulations, horizons, intervals, tables
from tuner.report.sections.answer import Finding, cautions, findings
from tuner.report.sections.horizons import Horizon
from tuner.report.sections.section import Section
from tuner.report.statistics.differences import Differences


def opening(evidence: Evidence, differences: Differences, summed_up: Sequence[Horizon]) -> list[Finding]:
    across = [horizons.finding(summed_up)] if summed_up else []
    more = [*formulations.findings(evidence), *intervals.findings(evidence)]
    return [*findings(evidence, differences), *more, *across, *cautions(evidence)]


def outline(
    evidence: Evidence, differences: Differences, headline: Panel, summed_up: Sequence[Horizon]
) -> list[Section]:
    noun, reference = evidence.noun, evidence.phrase(evidence.reference)
    against = {
        "default": ("default", differences.tuning),
        "reference": (reference, differences.stronger),
        "naive": ("naive", differences.naive),
    }
    tests = list(tables.significance(evidence, differences))
    asked_for = diagnostics.sections(evidence, {each.study.id: each.facts for each in evidence.searches})
    asked_for = [replace(each, is_open=True) for each in asked_for]
    return [
        *([horizons.section(summed_up, evidence.measure)] if summed_up else []),
        Section(
            "Cost",
            panels=[headline, cost.progress(evidence), cost.totals(evidence)],
            tables=[tables.costs(evidence), tables.reference_times(evidence)],
        ),
        Section(
            "Accuracy",
            f"Errors are in % of the normaliser. Skill is how far the error is below that of {reference}, "
            f"the strongest reference on validation. Naive is {evidence.naive_meaning}, and its weight in "
            f"the mix is {evidence.references['mix'].row.params['naive_weight']:.3f}. Bias (nMBE) is actual "
            f"minus {noun}, so a positive one means that the {noun}s are too low.",
            [
                accuracy.default_against_tuned(evidence, *each)
                for each in [("val", "validation"), ("test", "test")]
            ],
            [*tables.scores(evidence), tables.members(evidence)],
        ),
        Section(
            "Is it real?",
            tables.method(evidence, differences),
            [
                accuracy.gains(evidence, f"gain-over-{name}", other, pairs)
                for name, (other, pairs) in against.items()
                if pairs
            ],
            [*tests[:1], tables.parts(evidence), tables.seeds(evidence)],
            [Section(each.title, tables=[each], is_open=len(each.records) < 8) for each in tests[1:]],
        ),
        *formulations.sections(evidence),
        Section(f"{noun.capitalize()}s", panels=list(accuracy.forecasts(evidence))),
        *intervals.sections(evidence),
        *([Section("Diagnostics", folded=asked_for)] if asked_for else []),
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
