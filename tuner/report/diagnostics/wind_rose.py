"""Where the wind comes from, and how strong."""

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from tuner.report.diagnostics._case import Case, does_not_apply
from tuner.report.diagnostics._compass import ANGLES, NO_WIND, WIDTH, by_wind, compass, with_wind
from tuner.report.diagnostics._grid import grid
from tuner.report.figures.canvas import Panel
from tuner.report.sections.section import Section

TITLE = "Wind rose"
STEP, BANDS = 3, 6  # m/s


def section(case: Case) -> Section:
    if (rows := with_wind(case)).empty:
        return does_not_apply(TITLE, NO_WIND)
    shares = 100 * by_wind(rows, STEP, BANDS, "size").fillna(0) / len(rows)

    def draw(axes: Axes) -> None:
        polar, bottoms = compass(axes), shares.cumsum(axis="columns") - shares
        colours = matplotlib.colormaps["YlGnBu"](np.linspace(0.2, 0.95, BANDS))
        for band, color in zip(shares, colours, strict=True):
            polar.bar(ANGLES, shares[band], 0.9 * WIDTH, bottoms[band], color=color, label=band)
        polar.yaxis.set_major_formatter("{x:g} %")
        polar.legend(loc="lower center", bbox_to_anchor=(0.5, 1.1), ncols=3, title="m/s")

    note = f"In % of the {len(rows):,} rows of all ranges that have wind."
    panel = Panel("wind-rose", "Direction and speed", note, draw, 4.5, 0.3, 1.05)
    table = grid("wind-rose", "Shares by direction and m/s", note, shares)
    return Section(TITLE, "", [panel], [table])


PLUGIN = section
