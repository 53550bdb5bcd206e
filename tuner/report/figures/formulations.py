"""What each change of formulation did to the error."""

import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, SymmetricalLogLocator

from tuner.report.evidence.records import Evidence, Search
from tuner.report.figures import canvas
from tuner.report.figures.canvas import INK, Panel, colour, key

LABEL_WIDTH = 22
# Changes beyond this, in percent, would squeeze the others together on a linear axis.
WIDE_CHANGE = 4


def what_helped(evidence: Evidence, changes: dict[Search, list[dict[str, Any]]]) -> Panel:
    names = list(dict.fromkeys(each["change"] for own in changes.values() for each in own[1:]))
    keys = [key(canvas.short(each.name), colour(evidence, each), "o") for each in changes]
    largest = max(abs(each["error_change"]) for own in changes.values() for each in own)

    def draw(axes: Axes) -> None:
        thickness = 0.75 / len(changes)
        for number, (search, own) in enumerate(changes.items()):
            places = [names.index(each["change"]) + thickness * (number + 0.5) - 0.375 for each in own[1:]]
            values = [each["error_change"] for each in own[1:]]
            axes.barh(places, values, thickness, color=colour(evidence, search))
        axes.axvline(0, color=INK, linewidth=1)
        canvas.rows(axes, names)
        axes.set_yticklabels([textwrap.fill(name, LABEL_WIDTH) for name in names], size=8.5)
        axes.use_sticky_edges = False
        axes.xaxis.set_major_locator(canvas.round_ticks(5))
        if largest > WIDE_CHANGE:
            axes.set_xscale("symlog", linthresh=1)
            axes.xaxis.set_major_locator(SymmetricalLogLocator(subs=[1, 3], linthresh=1, base=10))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_locator(NullLocator())
        axes.set(xlabel=f"Change in {evidence.measure}, %")
        canvas.legend(axes, keys)

    note = "On validation. Left of the line, the change helped. A bar to the right of a “without” means that "
    note += "those inputs help." + " Beyond 1 %, the axis is logarithmic." * (largest > WIDE_CHANGE)
    left = 0.3 + 0.065 * LABEL_WIDTH
    top, wide_top = (canvas.legend_room(keys, width - left - 0.3) for width in (canvas.NARROW, canvas.WIDE))
    height = 0.6 + top + len(names) * max(0.34, 0.06 * len(changes))
    return Panel(
        "what-helped", "What each change did", note, draw, height, left, top, wide=True, wide_top=wide_top
    )
