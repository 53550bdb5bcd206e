"""How long the searches took."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tuner.report.evidence.records import Evidence, Search
from tuner.report.figures import canvas
from tuner.report.figures.canvas import GREY, INK, Panel, colour, key
from tuner.report.statistics.searches import Cost, best_so_far


def progress(evidence: Evidence) -> Panel:
    curves = {each: best_so_far(each.trials) for each in evidence.searches}
    models = {each.design.model: colour(evidence, each) for each in curves}
    sets = list(dict.fromkeys(each.design.input_set for each in curves))
    dashes = {name: ["-", "--", ":", "-."][number % 4] for number, name in enumerate(sets)}
    keys = [key(model, color) for model, color in models.items()]
    keys += [key(f"set {canvas.short(name, 10)}", GREY, linestyle=dashes[name]) for name in sets if sets[1:]]

    def draw(axes: Axes) -> None:
        everything = pd.concat(curves.values())
        canvas.time_axis(axes, everything.index, "Search time, wall clock (log scale)")
        canvas.error_axis(axes, "y", everything, f"Best validation {evidence.measure}, %")
        for search, curve in curves.items():
            style = {"color": colour(evidence, search), "linestyle": dashes[search.design.input_set]}
            seconds = np.maximum(curve.index, canvas.SHORTEST_SECONDS)
            axes.step(seconds, curve, where="post", marker="o", markersize=4, markevery=[-1], **style)
        canvas.legend(axes, keys)

    top = canvas.legend_room(keys)
    note = _with_hosts(evidence, "A dot marks the end of a search.")
    return Panel("best-so-far", "Best so far", note, draw, 3.3 + top, left=0.85, top=top)


def totals(evidence: Evidence, costs: dict[Search, Cost]) -> Panel:
    names = [each.name for each in costs]
    seconds = np.array([[each.shared, each.separate, each.whole_space or np.nan] for each in costs.values()])

    def draw(axes: Axes) -> None:
        colours, places = [colour(evidence, each) for each in costs], range(len(names))
        canvas.time_axis(axes, seconds[np.isfinite(seconds)], "Training time (log scale)")
        canvas.rows(axes, names)
        axes.hlines(places, np.nanmin(seconds, axis=1), np.nanmax(seconds, axis=1), colours, linewidth=1.2)
        marks = [("o", 25, colours), ("o", 70, "white"), ("D", 70, "white")]
        for column, (marker, area, face) in reversed(list(zip(seconds.T, marks, strict=True))):
            axes.scatter(
                column, places, area, face, marker=marker, edgecolors=colours, linewidths=1.5, zorder=3
            )
        keys = [
            key("this search's shared fits", INK, "o"),
            key("its combinations, each alone", "white", "o", mec=INK),
        ]
        if np.isfinite(seconds[:, -1]).any():
            keys.append(key("the whole grid, each alone", "white", "D", mec=INK))
        canvas.legend(axes, keys, 1)

    note = _with_hosts(evidence, "Total time on one thread. Hollow marks are estimates.")
    height = 1.7 + 0.28 * len(names)
    return Panel("total-times", "Total training time", note, draw, height, canvas.label_room(names), top=0.75)


def _with_hosts(evidence: Evidence, note: str) -> str:
    return note + " These times come from several hosts, named in the table below." * (
        len(evidence.hosts) > 1
    )
