"""Skill against horizon."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tuner.report.figures import canvas
from tuner.report.figures.canvas import GREY, INK, Panel, key
from tuner.report.statistics.horizons import Horizon
from tuner.report.text import period

MOST_TICKS = 5


def skill_lines(horizons: Sequence[Horizon], measure: str, column: str, name: str, other: str) -> Panel:
    names = sorted({line for each in horizons for line in each.lines})
    colours = canvas.palette(each for each in names if each != "blend")
    styles: dict[str, dict[str, Any]] = {each: {"color": color, "lw": 1.2} for each, color in colours.items()}
    styles |= {"blend": {"color": INK, "lw": 2.2}} if "blend" in names else {}
    keys = [key(line, **style) for line, style in styles.items()]
    places = range(len(horizons))
    ticks = places[:: math.ceil(len(places) / MOST_TICKS)]

    def draw(axes: Axes) -> None:
        axes.axhline(0, color=GREY, linestyle="--", linewidth=1.2)
        for line, style in styles.items():
            values = np.array([each.lines.get(line, {}).get(column) for each in horizons], float)
            axes.plot(places, values, marker="o", markersize=4, **style)
        axes.set_xticks(ticks, [period(horizons[each].seconds) for each in ticks])
        axes.set(xlabel="Horizon (evenly spaced)", ylabel=f"Test skill in {measure}, %")
        canvas.legend(axes, keys)

    note = "Each family's winner, on its best input set. Above the dashed line, a model is the better."
    top = canvas.legend_room(keys)
    return Panel(name, f"Skill over {other}", note, draw, 3 + top, top=top)
