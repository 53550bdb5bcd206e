"""The target by wind direction and speed together."""

import numpy as np
from matplotlib.axes import Axes

from tuner.report.diagnostics._case import Case, does_not_apply
from tuner.report.diagnostics._compass import ANGLES, NO_WIND, WIDTH, by_wind, compass, with_wind
from tuner.report.diagnostics._grid import grid
from tuner.report.figures.canvas import Panel
from tuner.report.sections.section import Section

TITLE = "Polar plot"
STEP, MOST_BANDS = 2, 13  # m/s, and up to where turbines stop


def section(case: Case) -> Section:
    if case.forecasts_speed:
        return does_not_apply(TITLE, "the target is itself a wind speed, which wind_rose shows")
    if (rows := with_wind(case)).empty:
        return does_not_apply(TITLE, NO_WIND)
    bands = min(int(rows["wind_speed"].max() // STEP) + 1, MOST_BANDS)
    means = by_wind(rows, STEP, bands, "mean")

    def draw(axes: Axes) -> None:
        polar, edges = compass(axes), np.append(ANGLES, 2 * np.pi) - WIDTH / 2
        cells = polar.pcolormesh(edges, STEP * np.arange(bands + 1), means.T, cmap="YlGnBu")
        polar.set_xlim(0, 2 * np.pi)
        polar.yaxis.set_major_formatter("{x:g} m/s")
        polar.figure.colorbar(cells, polar.inset_axes((0, 1.15, 1, 0.04)), location="top")

    note = f"The mean of the target in {case.unit}, over the {len(rows):,} rows of all ranges that have wind."
    panel = Panel("polar", "The target by direction and speed", note, draw, 4.5, 0.3, 1.05)
    return Section(TITLE, "", [panel], [grid("polar", "Means by direction and m/s", note, means)])


PLUGIN = section
