"""What each parameter does to the error."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tuner.report.evidence.records import Evidence, Search
from tuner.report.figures import canvas
from tuner.report.figures.canvas import INK, Panel, colour


def slices(evidence: Evidence, search: Search, levels: dict[str, pd.Series]) -> Panel:
    errors, color = search.like_trials["error"], colour(evidence, search)
    lowest = {name: errors.groupby(column).min() for name, column in levels.items()}
    lines = sum(len(each) + 1.3 for each in lowest.values())

    def draw(axes: Axes) -> None:
        canvas.error_axis(axes, "x", pd.concat(lowest), f"Best validation {evidence.measure}, %")
        axes.set(yticks=[], ylim=(lines - 0.5, -0.8))
        # Plain text costs a fraction of what tick labels do.
        label = partial(
            axes.text, -0.02, transform=axes.get_yaxis_transform(), va="center", ha="right", size=8.5
        )
        top = 0.0
        for name, best in lowest.items():
            places = top + 1 + np.arange(len(best))
            label(top, name, weight="bold")
            for place, value in zip(places, best.index, strict=True):
                label(place, canvas.short(value))
            axes.plot(best, places, marker="o", markersize=4, linewidth=1.2, color=color)
            axes.plot(best.min(), places[best.argmin()], "*", color=color, ms=11, mec=INK, mew=0.7)
            top = places[-1] + 1.3

    left = canvas.label_room([*lowest, *(value for each in lowest.values() for value in each.index)])
    note = "The lowest error found at each value, whatever the other parameters. Stars mark the winner."
    title = f"Parameter slices: {search.name}"
    return Panel(f"slices-{search.file_name}", title, note, draw, 0.9 + 0.135 * lines, left, top=0.1)


def importance_bars(evidence: Evidence, search: Search, shares: pd.Series) -> Panel:
    names = list(shares.index)

    def draw(axes: Axes) -> None:
        axes.barh(range(len(names)), shares, 0.6, color=colour(evidence, search))
        axes.set(xlabel="Variance explained, %", xlim=(0, None))
        canvas.rows(axes, names)

    note = "Over the trials of this search, which need not cover the space evenly."
    name, title = f"importances-{search.file_name}", f"Parameter importances: {search.name}"
    return Panel(name, title, note, draw, 0.9 + 0.28 * len(names), canvas.label_room(names), top=0.1)
