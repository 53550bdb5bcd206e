"""Errors in low, middling and high wind."""

import numpy as np
import pandas as pd

from tuner.report.diagnostics._case import Case, does_not_apply
from tuner.report.diagnostics._scores import by_group
from tuner.report.sections.section import Section

TITLE = "Wind regimes"
LOW, HIGH = 3, 8  # m/s
REGIMES = [f"under {LOW} m/s", f"{LOW} to {HIGH} m/s", f"over {HIGH} m/s", "wind unknown"]


def section(case: Case) -> Section:
    speed = case.test["wind_speed"]
    if speed.isna().all():
        return does_not_apply(TITLE, "the test range has no wind speed")
    codes = np.select([speed < LOW, speed <= HIGH, speed > HIGH], [0, 1, 2], 3)
    text = "By the wind speed that was measured together with the target."
    return Section(TITLE, text, [], [by_group(case, "regime", pd.Categorical.from_codes(codes, REGIMES))])


PLUGIN = section
