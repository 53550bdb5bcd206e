"""The target's daily and yearly cycles, and whether the forecasts follow them."""

import pandas as pd
from matplotlib.axes import Axes

from tuner.report.diagnostics._case import Case
from tuner.report.diagnostics._grid import grid
from tuner.report.diagnostics._profiles import draw_profiles, profiles
from tuner.report.figures.canvas import Panel
from tuner.report.sections.section import Section


def section(case: Case) -> Section:
    cycles, text = {"hour": range(24), "month": range(1, 13)}, f"By the clock of {case.timezone}."
    if case.evidence.step_seconds >= 86_400:
        del cycles["hour"]
        text += " Hourly means do not apply, since a row covers a day or more."
    times = case.rows["time"].dt
    means = {part: profiles(case, getattr(times, part)).reindex(columns=cycles[part]) for part in cycles}
    note = f"In {case.unit}. A model's means are over the test rows."
    tables = [grid(f"{part}ly-means", f"Means by {part}", note, each) for part, each in means.items()]
    return Section("Hourly and monthly means", text, [_panel(case, *each) for each in means.items()], tables)


def _panel(case: Case, part: str, means: pd.DataFrame) -> Panel:
    def draw(axes: Axes) -> None:
        draw_profiles(axes, case, means)
        ends = (means.columns[0] - 0.5, means.columns[-1] + 0.5)
        axes.set(xlabel=part.capitalize(), xticks=means.columns[:: len(means.columns) // 12], xlim=ends)

    note = f"In {case.unit}. The {case.noun}s are those of {case.evidence.phrase(case.best)}."
    return Panel(f"{part}ly-means", f"Means by {part}", note, draw, left=0.8)


PLUGIN = section
