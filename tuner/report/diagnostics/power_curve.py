"""The target against the wind speed of the same moment, as measured and as forecast."""

from matplotlib.axes import Axes

from tuner.report.diagnostics._case import Case, does_not_apply
from tuner.report.diagnostics._grid import grid
from tuner.report.diagnostics._profiles import draw_profiles, profiles
from tuner.report.figures import canvas
from tuner.report.figures.canvas import ORANGE, Panel
from tuner.report.sections.section import Section

TITLE = "Power curve"


def section(case: Case) -> Section:
    if case.forecasts_speed:
        return does_not_apply(TITLE, "the target is itself a wind speed")
    if case.test["wind_speed"].isna().all():
        return does_not_apply(TITLE, "the test range has no wind speed")
    means = profiles(case, (case.rows["wind_speed"] + 0.5) // 1).rename(columns=int)

    def draw(axes: Axes) -> None:
        canvas.dots(axes, case.test["wind_speed"], case.actual, ORANGE)
        draw_profiles(axes, case, means)
        axes.set(xlabel="Wind speed, m/s", ylabel="Target")

    note = f"In {case.unit}, by the wind speed of the same time, to the nearest m/s."
    best = case.evidence.phrase(case.best)
    caption = f"{note} Dots are test rows, lines are means, and the {case.noun}s those of {best}."
    panel = Panel("power-curve", "Against wind speed", caption, draw, 3.8, 0.8, wide=True)
    table = grid(
        "power-curve", "Means by wind speed", f"{note} A model's means are over the test rows.", means
    )
    return Section(TITLE, "", [panel], [table])


PLUGIN = section
