"""What the page holds, in reading order."""

from collections.abc import Sequence

from tuner.report import diagnostics
from tuner.report.evidence.records import Evidence
from tuner.report.figures import forecasts
from tuner.report.figures.canvas import Panel
from tuner.report.sections import (
    accuracy,
    answer,
    cautions,
    cost,
    data,
    formulations,
    horizons,
    intervals,
    parameters,
    record,
    significance,
)
from tuner.report.sections.section import Finding, Section
from tuner.report.statistics.differences import Differences
from tuner.report.statistics.horizons import Horizon


def opening(evidence: Evidence, differences: Differences, summed_up: Sequence[Horizon]) -> list[Finding]:
    return [
        *answer.findings(evidence, differences),
        *formulations.findings(evidence),
        *intervals.findings(evidence),
        *([horizons.finding(summed_up)] if summed_up else []),
        *cautions.findings(evidence),
    ]


def outline(
    evidence: Evidence, differences: Differences, headline: Panel, summed_up: Sequence[Horizon]
) -> list[Section]:
    asked_for = diagnostics.sections(evidence)
    return [
        *([horizons.section(summed_up, evidence.measure)] if summed_up else []),
        cost.section(evidence, headline),
        accuracy.section(evidence),
        significance.section(evidence, differences),
        *formulations.sections(evidence),
        Section(f"{evidence.noun.capitalize()}s", panels=[*forecasts.panels(evidence)]),
        *intervals.sections(evidence),
        *([Section("Diagnostics", folded=asked_for)] if asked_for else []),
        parameters.section(evidence),
        data.section(evidence),
        record.section(evidence),
    ]
