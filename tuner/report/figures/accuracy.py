"""How the forecasts did on the test range."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tuner.report.evidence.records import Evidence, Model
from tuner.report.figures import canvas
from tuner.report.figures.canvas import GREY, INK, ORANGE, Panel, colour, key
from tuner.report.figures.series import date_axis, day_steps, level_label
from tuner.report.statistics.differences import Difference
from tuner.report.text import roughly

MIN_BAND_ROWS = 10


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
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        canvas.rows(axes, names)
        keys = [key("default", "white", "s", mec=INK), key("tuned", INK, "*", ms=9)]
        canvas.legend(axes, [*keys, key(evidence.reference.row.role, GREY, linestyle="--")], 3)

    note = (
        f"In the order of the winners' validation errors. The line is {evidence.phrase(evidence.reference)}."
    )
    height = 1.3 + 0.28 * len(names)
    return Panel(
        f"default-against-tuned-{title}",
        f"Default against tuned: {title}",
        note,
        draw,
        height,
        canvas.label_room(names),
    )


def gains(evidence: Evidence, name: str, other: str, pairs: list[Difference]) -> Panel:
    """Of the winners and the blend among these."""
    pairs = [each for each in pairs if each.model.row.role == "tuned" or each.model is evidence.blend]
    names = [each.model.family or each.model.name for each in pairs]

    def draw(axes: Axes) -> None:
        colours, places = (
            [canvas.model_colour(evidence, each.model) for each in pairs],
            range(len(names)),
        )
        faces = [
            color if each.verdict in ("better", "worse") else "white"
            for each, color in zip(pairs, colours, strict=True)
        ]
        axes.axvline(0, color=INK, linewidth=1)
        axes.hlines(places, [each.low for each in pairs], [each.high for each in pairs], colours, linewidth=2)
        axes.scatter(
            [each.gain for each in pairs], places, 45, faces, edgecolors=colours, linewidths=1.5, zorder=3
        )
        axes.set(xlabel=f"Gain in test {evidence.measure}, %")
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        canvas.rows(axes, names)
        canvas.legend(axes, [key("significant", INK, "o"), key("not significant", "white", "o", mec=INK)], 2)

    note = "Bars are 95 % intervals, where the rows allow them. Right of the line, the tuned model is better."
    return Panel(
        name, f"Tuned against {other}", note, draw, 1.3 + 0.28 * len(names), canvas.label_room(names)
    )


def forecasts(evidence: Evidence) -> Iterator[Panel]:
    """Of the search whose winner is best on validation."""
    search = evidence.by_winner[0]
    styles = {evidence.naive: GREY, search.models["default"]: ORANGE, search.models["tuned"]: canvas.BLUE}
    yield _against_actual(evidence, evidence.naive, GREY)
    yield _against_actual(evidence, search.models["tuned"], canvas.BLUE)
    yield _trace(evidence, styles, search.name)
    for name in dict.fromkeys(each.design.input_set for each in evidence.searches):
        yield _by_condition(evidence, name)


def _against_actual(evidence: Evidence, model: Model, color: str) -> Panel:
    noun = evidence.noun.capitalize()

    def draw(axes: Axes) -> None:
        actual, forecast = (
            evidence.level(evidence.test["target"]),
            evidence.level(model.forecasts[evidence.is_test]),
        )
        canvas.dots(axes, actual, forecast, color)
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
        rows = pd.DataFrame({"slot": slots, "error": np.abs(evidence.test_errors(evidence.naive))})
        windows = rows.groupby((slots - slots.min()) // steps).agg(
            size=("slot", "size"), first=("slot", "min"), last=("slot", "max"), error=("error", "mean")
        )
        fullest = windows[windows["size"] == windows["size"].max()].sort_values("error")
        first, last = fullest[["first", "last"]].iloc[len(fullest) // 2]
        return cls(evidence, index[first : last + 1])

    @property
    def length(self) -> str:
        seconds = len(self.times) * self.evidence.table.description["step_seconds"]
        return "One day" if seconds == 86_400 else roughly(seconds)

    @property
    def note(self) -> str:
        return (
            f"From {self.times[0]:%Y-%m-%d %H:%M}. A typical stretch of the test range: of the fullest, the "
            "one in which naive has its median error."
        )

    def of(self, values: Any) -> pd.Series:
        """From a value for each test row."""
        every = pd.Series(self.evidence.level(np.asarray(values)), self.evidence.test["time"])
        return every.reindex(self.times).tz_localize(None)

    def plot(self, axes: Axes, values: Any, **style: Any) -> None:
        """A line alone would not show a value between two gaps."""
        axes.plot(self.of(values), marker="." * self.evidence.is_interleaved, **style)

    def label(self, axes: Axes) -> None:
        date_axis(axes)
        axes.set(ylabel=level_label(self.evidence, "Target"))


def _trace(evidence: Evidence, styles: dict[Model, str], search: str) -> Panel:
    stretch = Stretch.typical(evidence)

    def draw(axes: Axes) -> None:
        stretch.plot(axes, evidence.test["target"], color=INK, linewidth=1.6, label="actual")
        for model, color in styles.items():
            style = {"linestyle": "-" if model.family else ":", "label": model.row.role}
            stretch.plot(axes, model.forecasts[evidence.is_test], color=color, linewidth=1, **style)
        stretch.label(axes)
        canvas.legend(axes, columns=4)

    return Panel("trace", f"{stretch.length} of {evidence.noun}s: {search}", stretch.note, draw, wide=True)


def _by_condition(evidence: Evidence, input_set: str) -> Panel:
    """By wind speed; for data without it, by the level of the target."""
    test, series = evidence.test, evidence.table.series
    windy = "wind_speed" in series and series["wind_speed"].reindex(test["time"]).notna().any()
    condition = series["wind_speed"].reindex(test["time"]) if windy else evidence.level(test["target"])
    ends = condition.agg(["min", "max"])
    count = min(16, 2 + len(test) // (2 * MIN_BAND_ROWS))
    edges = np.array(MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(*ends))
    bands = pd.cut(condition.to_numpy(), edges, labels=(edges[1:] + edges[:-1]) / 2, include_lowest=True)
    own = [each for each in evidence.searches if each.design.input_set == input_set]
    lines: dict[Model, dict[str, Any]] = {
        evidence.reference: {"color": GREY, "linestyle": "--", "label": evidence.reference.row.role}
    }
    lines |= {
        each.models["tuned"]: {"color": colour(evidence, each), "label": each.design.model} for each in own
    }
    keys = [key(**style) for style in lines.values()]
    fewest = min(MIN_BAND_ROWS, len(test) // 5, bands.value_counts().max())

    def draw(axes: Axes) -> None:
        for model, style in lines.items():
            errors = pd.Series(np.abs(evidence.test_errors(model))).groupby(bands, observed=False)
            means = errors.mean().where(errors.size() >= fewest)
            axes.plot(means.index.astype(float), means, marker=".", linewidth=1.3, **style)
        axes.set(xlabel="Wind speed" if windy else level_label(evidence, "Actual"), ylabel="Test nMAE, %")
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        canvas.legend(axes, keys)

    what = "wind speed" if windy else "level"
    name = f"error-by-{what.replace(' ', '-')}-{quote(input_set, safe='')}"
    note = (
        f"The tuned models, by what was measured at the target's own time, in bands of {fewest} rows or more."
    )
    top = canvas.legend_room(keys)
    return Panel(name, f"Error by {what}, set {input_set}", note, draw, 2.95 + top, top=top)
