"""What all the figures share: their look, their axes, and how they become files."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import cycle
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from tuner.core.metrics import Vector
from tuner.report.evidence import Evidence
from tuner.report.searches import FinishedSearch, ScoredModel, SearchEvidence
from tuner.report.text import duration

INK, GREY, PALE, WARNING = "#1c2430", "#6b7583", "#e4e8ed", "#b42318"
BLUE, ORANGE = "#0072b2", "#e69f00"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = {"gbdt": BLUE, "xgboost": ORANGE, "lightgbm": "#009e73", "catboost": "#cc79a7"}
# No more can be told apart by everyone, so these differ in lightness as well as in hue.
_MORE_COLOURS = [
    *("#7f3b08", "#d55e00", "#9bb81f", "#882255", "#14532d", "#f4a6b8"),
    *("#3fd0c0", "#c9b27c", "#b79cf2", "#e6d200", "#5b4bb7", "#56b4e9"),
]
NARROW, WIDE = 4.6, 9.4  # inches
_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,  # a dollar in a name stays text
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.color": PALE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "tuner",
}
_TICK_SECONDS = [
    *(1, 60, 3600, 0.01, 432_000, 0.1, 10, 600, 36_000, 0.001, 4_320_000),
    *(0.003, 0.03, 0.3, 3, 30, 180, 1800, 10_800, 86_400),
]
SHORTEST_SECONDS = 0.001
# Left blank, so that the same results give the same file.
_METADATA = {"svg": ["Creator", "Date", "Format", "Type"], "png": ["Software"], "pdf": ["CreationDate"]}


@dataclass(frozen=True)
class Panel:
    """Sizes are in inches. Margins are given because matplotlib would draw everything twice to find them."""

    name: str  # of its file
    title: str
    note: str
    draw: Callable[[Axes], None]
    height: float = 3.3
    left: float = 0.7
    top: float = 0.35
    wide_width: float | None = None  # of a second drawing, for wide screens
    wide_top: float | None = None  # in that drawing, where a legend takes fewer rows

    def render(self, caveat: str, width: float = NARROW, kind: str = "svg", heading: str = "") -> bytes:
        """A `heading` is for a figure that travels without its page."""
        # After a reset, since the user's own style could move the plot or need LaTeX.
        with matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has more fonts
            top = self.wide_top if width == self.wide_width and self.wide_top else self.top
            height = self.height - self.top + top + (0.3 if caveat or heading else 0)
            figure = Figure((width, height))
            size = ((width - self.left - 0.3) / width, (self.height - self.top - 0.55) / height)
            axes = figure.add_axes((self.left / width, 0.55 / height, *size))
            axes.patch.set_gid(f"plot-{self.name}-{width}")
            self.draw(axes)
            line: dict[str, Any] = {"y": 1 - 0.06 / height, "va": "top", "weight": "bold"}
            figure.text(self.left / width, s=short(heading, 45 if caveat else 70), **line)
            figure.text(0.99, s=caveat, ha="right", color=WARNING, **line)
            file = BytesIO()
            figure.savefig(file, format=kind, dpi=170, metadata=dict.fromkeys(_METADATA[kind]))
        return file.getvalue()


def palette(models: Iterable[str]) -> dict[str, str]:
    names = list(dict.fromkeys(models))
    colours = _COLOURS | dict(zip(sorted(set(names) - _COLOURS.keys()), cycle(_MORE_COLOURS)))
    return {name: colours[name] for name in names}


def colour(evidence: SearchEvidence, search: FinishedSearch) -> str:
    return palette(each.design.model for each in evidence.searches)[search.design.model]


def model_colour(evidence: SearchEvidence, model: ScoredModel) -> str:
    """That of its search. The blend has none."""
    return colour(evidence, evidence.search_of(model)) if model.family else INK


def key(label: str, color: str = INK, marker: str = "", **style: Any) -> Line2D:
    """An entry for a legend: a marker, or else a line."""
    return Line2D(
        [], [], **{"linestyle": "" if marker else "-", **style}, label=label, color=color, marker=marker
    )


def legend(axes: Axes, handles: Sequence[Any] | None = None, columns: int | None = None) -> None:
    """Above the plot, where it hides nothing; by default in as many columns as fit."""
    handles = handles or axes.get_legend_handles_labels()[0]
    columns = columns or _columns(handles, inches(axes)[0])
    spacing = {"columnspacing": 1.1, "handletextpad": 0.4, "handlelength": 1.5, "borderpad": 0}
    axes.legend(handles=handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, **spacing)


def legend_room(handles: Sequence[Any], width: float = NARROW - 1.2) -> float:
    """The inches that a legend needs above a plot of this width."""
    return 0.15 + 0.2 * math.ceil(len(handles) / _columns(handles, width))


def _columns(handles: Sequence[Any], width: float) -> int:
    """The fewest rows, filled evenly. A legend may run on into the right margin."""
    widths = np.array([0.38 + 0.068 * len(each.get_label()) for each in handles])
    counts = range(1, len(handles) + 1)
    fitting = [n for n in counts if sum(map(max, np.array_split(widths, n))) <= width + 0.3] or [1]
    return min(fitting, key=lambda n: math.ceil(len(handles) / n))


def dots(axes: Axes, x: Any, y: Any, color: str) -> None:
    """The more there are, the smaller and fainter."""
    size, alpha = (np.interp(math.log10(len(x) + 1), [2, 5], ends) for ends in ([8, 3], [0.9, 0.2]))
    axes.plot(x, y, ".", color=color, markersize=size, markeredgewidth=0, alpha=alpha, rasterized=True)


def short(name: str, length: int = 24) -> str:
    printable = "".join(each if each.isprintable() else " " for each in name)
    return printable if len(name) <= length else f"{printable[: length - 8]}…{printable[-7:]}"


def label_room(labels: Sequence[str]) -> float:
    return 0.3 + 0.078 * max(len(short(label)) for label in labels)


def rows(axes: Axes, labels: Sequence[str]) -> None:
    """A row for each label, from the top."""
    axes.set_yticks(range(len(labels)), [short(label) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")


def round_ticks(most: int, integer: bool = False) -> MaxNLocator:
    return MaxNLocator(most, steps=[1, 2, 5, 10], integer=integer)


def round_edges(values: Any, most: int) -> Vector:
    """Of bands that cover these values."""
    return np.array(round_ticks(most).tick_values(values.min(), values.max()))


def time_limits(seconds: Any) -> tuple[float, float]:
    low, high = max(np.min(seconds), SHORTEST_SECONDS) / 1.4, max(np.max(seconds), SHORTEST_SECONDS) * 1.4
    if high < 10 * low:  # room for two ticks
        return math.sqrt(low * high / 10), math.sqrt(low * high * 10)
    return low, high


def time_axis(axes: Axes, seconds: Any, label: str) -> None:
    low, high = time_limits(seconds)
    # The round times first, then those between them, each only where its label has room.
    ticks: list[float] = []
    least_gap = 0.6 * math.log(high / low) / inches(axes)[0]
    for at in _TICK_SECONDS:
        if low <= at <= high and all(abs(math.log(at / other)) > least_gap for other in ticks):
            ticks.append(at)
    axes.set_xscale("log")
    axes.set_xticks(ticks, [duration(at) for at in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlim=(low, high), xlabel=label)


def error_axis(axes: Axes, which: str, errors: Any, label: str) -> None:
    """Linear, and near the lowest error: the contest is close, and the far losers may run off the plot."""
    best, usual, worst = np.quantile(errors, [0, 0.5, 1])
    span = min(worst - best, max(0.02 * abs(best), 4 * (usual - best))) or 0.01 * abs(best) or 1
    axes.set(**{f"{which}lim": (best - 0.06 * span, best + 1.06 * span), f"{which}label": label})
    getattr(axes, f"{which}axis").set_major_locator(round_ticks(3 if which == "x" else 6))


def is_near(reference: float, errors: Sequence[float]) -> bool:
    """Whether a plot of these errors can also show the reference's, without squeezing them together."""
    lowest, highest = min(errors), max(errors)
    return reference <= highest + max(highest - lowest, 0.03 * abs(highest))


def inches(axes: Axes) -> Any:
    return np.divide(axes.bbox.size, axes.figure.dpi)


def day_steps(evidence: Evidence) -> int:
    """A day, unless that is too few steps to show a shape or too many to see one."""
    return int(np.clip(86_400 // evidence.step_seconds, 24, 1440))


def level_label(evidence: Evidence, what: str) -> str:
    return f"{what}, {short(evidence.level_unit)}"


def date_axis(axes: Axes) -> None:
    locator = AutoDateLocator(minticks=3, maxticks=max(6, round(inches(axes)[0] / 0.75)))
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.margins(x=0)


def panel_of_rows(name: str, title: str, note: str, draw: Callable[[Axes], None], labels: list[str]) -> Panel:
    return Panel(name, title, note, draw, 1.3 + 0.28 * len(labels), label_room(labels))
