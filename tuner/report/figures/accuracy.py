"""Each winner against its default and the references, in a row of its own."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from tuner.report.evidence.records import Evidence
from tuner.report.figures import canvas
from tuner.report.figures.canvas import GREY, INK, Panel, colour, key
from tuner.report.statistics.differences import Difference


def default_against_tuned(evidence: Evidence, prefix: str, title: str) -> Panel:
    searches = evidence.by_winner
    names, score = [each.name for each in searches], f"{prefix}_n{evidence.metric}"

    def draw(axes: Axes) -> None:
        colours, places = [colour(evidence, each) for each in searches], range(len(names))
        default, tuned = (
            [each.models[role].row.scores[score] for each in searches] for role in ("default", "tuned")
        )
        axes.axvline(evidence.reference.row.scores[score], color=GREY, linestyle="--", linewidth=1.2)
        axes.hlines(places, tuned, default, colours, linewidth=1.2)
        axes.scatter(default, places, 45, "white", marker="s", edgecolors=colours, linewidths=1.5, zorder=3)
        axes.scatter(tuned, places, 150, colours, marker="*", linewidths=0, zorder=4)
        axes.set(xlabel=f"{title.capitalize()} {evidence.measure}, %", xmargin=0.08)
        axes.xaxis.set_major_locator(canvas.round_ticks(4))
        canvas.rows(axes, names)
        keys = [key("default", "white", "s", mec=INK), key("tuned", INK, "*", ms=9)]
        canvas.legend(axes, [*keys, key(evidence.reference.row.role, GREY, linestyle="--")], 3)

    note = "In the order of the winners' validation errors. " * (len(names) > 1)
    note += f"The line is {evidence.phrase(evidence.reference)}."
    return _in_rows(f"default-against-tuned-{title}", f"Default against tuned: {title}", note, draw, names)


def gains(evidence: Evidence, name: str, other: str, pairs: list[Difference]) -> Panel:
    """Of the winners and the blend among these."""
    pairs = [each for each in pairs if each.model.row.role == "tuned" or each.model is evidence.blend]
    names = [each.model.family or each.model.name for each in pairs]

    def draw(axes: Axes) -> None:
        colours, places = [canvas.model_colour(evidence, each.model) for each in pairs], range(len(names))
        faces = np.where([each.is_significant for each in pairs], colours, "white")
        axes.axvline(0, color=INK, linewidth=1)
        axes.hlines(places, [each.low for each in pairs], [each.high for each in pairs], colours, linewidth=2)
        axes.scatter(
            [each.gain for each in pairs], places, 45, faces, edgecolors=colours, linewidths=1.5, zorder=3
        )
        axes.set(xlabel=f"Gain in test {evidence.measure}, %")
        axes.xaxis.set_major_locator(canvas.round_ticks(6))
        canvas.rows(axes, names)
        canvas.legend(axes, [key("significant", INK, "o"), key("not significant", "white", "o", mec=INK)], 2)

    note = "Bars are 95 % intervals, where the rows allow them. Right of the line, the tuned model is better."
    return _in_rows(name, f"Tuned against {other}", note, draw, names)


def _in_rows(name: str, title: str, note: str, draw: Callable[[Axes], None], labels: list[str]) -> Panel:
    return Panel(name, title, note, draw, 1.3 + 0.28 * len(labels), canvas.label_room(labels))
