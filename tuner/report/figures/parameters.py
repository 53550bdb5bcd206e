"""What each parameter does to the error."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from tuner.report.evidence.records import Evidence, Search
from tuner.report.figures import canvas
from tuner.report.figures.canvas import INK, Panel, colour


def panels(evidence: Evidence, search: Search) -> Iterator[Panel]:
    if search.levels:
        yield _slices(evidence, search)
    if not search.importances.empty:
        yield _importances(evidence, search)


def _slices(evidence: Evidence, search: Search) -> Panel:
    errors = search.like_trials["error"]
    slices = {name: errors.groupby(column).min() for name, column in search.levels.items()}
    lines = sum(len(each) + 1.3 for each in slices.values())

    def draw(axes: Axes) -> None:
        canvas.error_axis(
            axes, "x", np.concatenate(list(slices.values())), f"Best validation {evidence.measure}, %"
        )
        axes.set(yticks=[], ylim=(lines - 0.5, -0.8))
        # Plain text costs a fraction of what tick labels do.
        label = partial(
            axes.text, -0.02, transform=axes.get_yaxis_transform(), va="center", ha="right", size=8.5
        )
        top = 0.0
        for name, best in slices.items():
            places = top + 1 + np.arange(len(best))
            label(top, name, weight="bold")
            for place, value in zip(places, best.index, strict=True):
                label(place, canvas.short(value))
            axes.plot(best, places, marker="o", markersize=4, linewidth=1.2, color=colour(evidence, search))
            axes.plot(
                best.min(),
                places[best.argmin()],
                "*",
                color=colour(evidence, search),
                ms=11,
                mec=INK,
                mew=0.7,
            )
            top = places[-1] + 1.3

    left = canvas.label_room([*slices, *(value for each in slices.values() for value in each.index)])
    note = "The lowest error found at each value, whatever the other parameters. Stars mark the winner."
    title = f"Parameter slices: {search.name}"
    return Panel(f"slices-{search.file_name}", title, note, draw, 0.9 + 0.135 * lines, left, top=0.1)


def _importances(evidence: Evidence, search: Search) -> Panel:
    shares = search.importances
    names = list(shares.index)

    def draw(axes: Axes) -> None:
        axes.barh(range(len(names)), shares, 0.6, color=colour(evidence, search))
        axes.set(xlabel="Variance explained, %", xlim=(0, None))
        canvas.rows(axes, names)

    note = "Over the trials of this search, which need not cover the space evenly."
    name, title = f"importances-{search.file_name}", f"Parameter importances: {search.name}"
    return Panel(name, title, note, draw, 0.9 + 0.28 * len(names), canvas.label_room(names), top=0.1)
