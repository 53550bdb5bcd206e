"""Errors by meteorological season, named by its months so that it holds in both hemispheres."""

import pandas as pd

from tuner.report.diagnostics._case import Case
from tuner.report.diagnostics._scores import by_group
from tuner.report.sections.section import Section

SEASONS = ["Dec to Feb", "Mar to May", "Jun to Aug", "Sep to Nov"]


def section(case: Case) -> Section:
    seasons = pd.Categorical.from_codes(case.test["time"].dt.month % 12 // 3, SEASONS)
    text = f"Those that the test range reaches, by the date in {case.timezone}."
    return Section("Seasons", text, [], [by_group(case, "season", seasons)])


PLUGIN = section
