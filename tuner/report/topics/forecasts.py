"""The forecasts themselves, on the test range."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tuner.report import canvas
from tuner.report.canvas import BLUE, GREY, INK, ORANGE, Panel, colour, date_axis, day_steps, key, level_label
from tuner.report.evidence import Evidence
from tuner.report.searches import ScoredModel
from tuner.report.text import roughly

MIN_BAND_ROWS = 10


def panels(evidence: Evidence) -> Iterator[Panel]:
    """Of the search whose winner is best on validation."""
    search = evidence.by_winner[0]
    styles = {evidence.naive: GREY, search.models["default"]: ORANGE, search.models["tuned"]: BLUE}
    if evidence.naive.row.role == "naive":  # and not a constant
        yield _against_actual(evidence, evidence.naive, GREY)
    yield _against_actual(evidence, search.models["tuned"], BLUE)
    if evidence.has_series:
        yield _trace(evidence, styles, search.name)
    for name in dict.fromkeys(each.design.input_set for each in evidence.searches):
        yield _by_condition(evidence, name)


def _against_actual(evidence: Evidence, model: ScoredModel, color: str) -> Panel:
    noun = evidence.noun.capitalize()

    def draw(axes: Axes) -> None:
        actual = evidence.level(evidence.test["target"])
        canvas.dots(axes, actual, evidence.level(evidence.test_forecasts(model)), color)
        ends = [actual.min(), actual.max()]
        axes.plot(ends, ends, color=INK, linewidth=0.8)
        axes.set(xlabel=level_label(evidence, "Actual"), ylabel=level_label(evidence, noun))

    name, title = f"{evidence.noun}-against-actual-{model.row.role}", f"{noun} against actual: {model.name}"
    return Panel(name, title, "Every test row.", draw, 3.7, top=0.15)


@dataclass(frozen=True)
class Stretch:
    """A part of the test range that is short enough to show each value."""

    evidence: Evidence
    times: pd.DatetimeIndex

    @classmethod
    def typical(cls, evidence: Evidence) -> Self:
        index, steps = evidence.table.series.index, day_steps(evidence)
        slots = index.get_indexer(evidence.test["time"])
        rows = pd.DataFrame({"slot": slots, "error": np.abs(evidence.test_residuals(evidence.naive))})
        windows = rows.groupby((slots - slots.min()) // steps).agg(
            size=("slot", "size"), first=("slot", "min"), last=("slot", "max"), error=("error", "mean")
        )
        fullest = windows[windows["size"] == windows["size"].max()].sort_values("error")
        first, last = fullest[["first", "last"]].iloc[len(fullest) // 2]
        return cls(evidence, index[first : last + 1])

    @property
    def length(self) -> str:
        seconds = len(self.times) * self.evidence.step_seconds
        return "One day" if seconds == 86_400 else roughly(seconds)

    @property
    def note(self) -> str:
        return (
            f"From {self.times[0]:%Y-%m-%d %H:%M %Z}. A typical stretch of the test range: of the fullest, "
            "the one in which naive has its median error."
        )

    def of(self, values: Any) -> pd.Series:
        """From a value for each test row."""
        every = pd.Series(self.evidence.level(np.asarray(values)), self.evidence.test["time"])
        return every.reindex(self.times).tz_localize(None)

    def plot(self, axes: Axes, values: Any, **style: Any) -> None:
        """A line alone would not show a value between two gaps."""
        axes.plot(self.of(values), marker="." if self.evidence.is_shuffled else "", **style)

    def label(self, axes: Axes) -> None:
        date_axis(axes)
        axes.set(ylabel=level_label(self.evidence, "Target"))


def _trace(evidence: Evidence, styles: dict[ScoredModel, str], search: str) -> Panel:
    stretch = Stretch.typical(evidence)

    def draw(axes: Axes) -> None:
        stretch.plot(axes, evidence.test["target"], color=INK, linewidth=1.6, label="actual")
        for model, color in styles.items():
            style = {"linestyle": "-" if model.family else ":", "label": model.row.role}
            stretch.plot(axes, evidence.test_forecasts(model), color=color, linewidth=1, **style)
        stretch.label(axes)
        canvas.legend(axes, columns=4)

    return Panel(
        "trace", f"{stretch.length} of {evidence.noun}s: {search}", stretch.note, draw, wide_width=canvas.WIDE
    )


def _by_condition(evidence: Evidence, input_set: str) -> Panel:
    """By wind speed; for data without it, by the level of the target."""
    test = evidence.test
    windy = test["wind_speed"].notna().any()
    condition = test["wind_speed"] if windy else evidence.level(test["target"])
    count = min(16, 2 + len(test) // (2 * MIN_BAND_ROWS))
    edges = canvas.round_edges(condition, count)
    bands = pd.cut(condition.to_numpy(), edges, labels=(edges[1:] + edges[:-1]) / 2, include_lowest=True)
    own = [each for each in evidence.searches if each.design.input_set == input_set]
    lines: dict[ScoredModel, dict[str, Any]] = {
        evidence.reference: {"color": GREY, "linestyle": "--", "label": evidence.reference.row.role}
    }
    lines |= {
        each.models["tuned"]: {"color": colour(evidence, each), "label": each.design.model} for each in own
    }
    keys = [key(**style) for style in lines.values()]
    fewest = min(MIN_BAND_ROWS, len(test) // 5, bands.value_counts().max())

    def draw(axes: Axes) -> None:
        for model, style in lines.items():
            errors = pd.Series(evidence.percent(np.abs(evidence.test_residuals(model)))).groupby(
                bands, observed=False
            )
            means = errors.mean().where(errors.size() >= fewest)
            axes.plot(means.index.astype(float), means, marker=".", linewidth=1.3, **style)
        axes.set(
            xlabel="Wind speed, m/s" if windy else level_label(evidence, "Actual"), ylabel="Test nMAE, %"
        )
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        canvas.legend(axes, keys)

    what = "wind speed" if windy else "level"
    name = f"error-by-{what.replace(' ', '-')}-{quote(input_set, safe='')}"
    note = f"The tuned models, by the measured {what}, in bands of {fewest} rows or more."
    title = f"Error by {what}, set {input_set}" if evidence.has_series else f"Error by {what}"
    top = canvas.legend_room(keys)
    return Panel(name, title, note, draw, 2.95 + top, top=top)
