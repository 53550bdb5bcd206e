"""How the forecasts did on the test range."""

import math
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tuner.report.differences import Difference
from tuner.report.evidence import Evidence, Model
from tuner.report.figures import canvas
from tuner.report.figures.canvas import GREY, INK, ORANGE, Panel, colour, key
from tuner.report.figures.series import date_axis, day_steps
from tuner.report.text import duration

MIN_BAND_ROWS = 10


def default_against_tuned(evidence: Evidence, prefix: str, title: str) -> Panel:
    searches = evidence.by_winner
    names, score = [each.name for each in searches], f"{prefix}_n{evidence.metric}"

    def draw(axes: Axes) -> None:
        colours, places = [colour(evidence, each) for each in searches], range(len(names))
        default, tuned = (
            [each.models[role].row.scores[score] for each in searches] for role in ("default", "tuned")
        )
        axes.axvline(evidence.naive.row.scores[score], color=GREY, linestyle="--", linewidth=1.2)
        axes.hlines(places, tuned, default, colours, linewidth=1.2)
        axes.scatter(default, places, 45, "white", marker="s", edgecolors=colours, linewidths=1.5, zorder=3)
        axes.scatter(tuned, places, 150, colours, marker="*", linewidths=0, zorder=4)
        axes.set(xlabel=f"{title.capitalize()} {evidence.measure}, %", xmargin=0.08)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        canvas.rows(axes, names)
        keys = [key("default", "white", "s", mec=INK), key("tuned", INK, "*", ms=9)]
        canvas.legend(axes, [*keys, key("naive", GREY, linestyle="--")])

    note = "In the order of the winners' validation errors."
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
    names = [each.model.family for each in pairs]

    def draw(axes: Axes) -> None:
        colours, places = (
            [colour(evidence, evidence.search_of(each.model)) for each in pairs],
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
        canvas.legend(axes, [key("significant", INK, "o"), key("not significant", "white", "o", mec=INK)])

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
    def draw(axes: Axes) -> None:
        actual, forecast = (
            evidence.percent(evidence.test["target"]),
            evidence.percent(model.forecasts[evidence.is_test]),
        )
        canvas.dots(axes, actual, forecast, color)
        ends = [actual.min(), actual.max()]
        axes.plot(ends, ends, color=INK, linewidth=0.8)
        axes.set(xlabel="Actual, % of the normaliser", ylabel="Forecast, %")

    name, title = f"forecast-against-actual-{model.row.role}", f"Forecast against actual: {model.name}"
    return Panel(name, title, "Every test row.", draw, 3.7, top=0.15)


def _trace(evidence: Evidence, styles: dict[Model, str], search: str) -> Panel:
    test, series = evidence.test, evidence.table.series
    slots = series.index.get_indexer(test["time"])
    steps = day_steps(evidence)
    windows = (
        pd.Series(np.abs(evidence.test_errors(evidence.naive))).groupby(slots // steps).agg(["size", "mean"])
    )
    fullest = windows[windows["size"] == windows["size"].max()].sort_values("mean")
    start = fullest.index[len(fullest) // 2] * steps
    times = series.index[start : start + steps]

    def draw(axes: Axes) -> None:
        def plot(values: Any, **style: Any) -> None:
            trace = pd.Series(np.asarray(values), test["time"]).reindex(times)
            axes.plot(times.tz_localize(None), evidence.percent(trace), **style)

        plot(test["target"], color=INK, linewidth=1.6, label="actual")
        for model, color in styles.items():
            dashes = ":" if model is evidence.naive else "-"
            plot(
                model.forecasts[evidence.is_test],
                color=color,
                linewidth=1,
                linestyle=dashes,
                label=model.row.role,
            )
        date_axis(axes)
        axes.set(ylabel="% of the normaliser")
        canvas.legend(axes)

    seconds = steps * evidence.table.description["step_seconds"]
    span = "One day" if seconds == 86_400 else duration(seconds)
    note = (
        f"From {times[0]:%Y-%m-%d %H:%M}. A typical stretch of the test range: one in which the naive "
        "forecast has its median error."
    )
    return Panel("trace", f"{span} of forecasts: {search}", note, draw, wide=True)


def _by_condition(evidence: Evidence, input_set: str) -> Panel:
    """By wind speed; for data without it, by the level of the target."""
    test, series = evidence.test, evidence.table.series
    windy = "wind_speed" in series
    condition = series["wind_speed"].reindex(test["time"]) if windy else evidence.percent(test["target"])
    ends = condition.fillna(0).agg(["min", "max"])
    count = min(16, 2 + len(test) // (2 * MIN_BAND_ROWS))
    edges = np.array(MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(*ends))
    bands = pd.cut(condition.to_numpy(), edges, labels=(edges[1:] + edges[:-1]) / 2, include_lowest=True)
    own = [each for each in evidence.searches if each.design.input_set == input_set]
    lines: dict[Model, dict[str, Any]] = {
        evidence.naive: {"color": GREY, "linestyle": "--", "label": "naive"}
    }
    lines |= {
        each.models["tuned"]: {"color": colour(evidence, each), "label": each.design.model} for each in own
    }
    fewest = min(MIN_BAND_ROWS, bands.value_counts().max())

    def draw(axes: Axes) -> None:
        for model, style in lines.items():
            errors = pd.Series(np.abs(evidence.test_errors(model))).groupby(bands, observed=False)
            means = errors.mean().where(errors.size() >= fewest)
            axes.plot(means.index.astype(float), means, marker=".", linewidth=1.3, **style)
        axes.set(xlabel="Wind speed" if windy else "Actual, % of the normaliser", ylabel="Test nMAE, %")
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        canvas.legend(axes, columns=3)

    what = "wind speed" if windy else "level"
    name = f"error-by-{what.replace(' ', '-')}-{quote(input_set, safe='')}"
    note = f"The tuned models, by what was measured at the time forecast, in bands of {fewest} rows or more."
    return Panel(
        name, f"Error by {what}, set {input_set}", note, draw, top=0.15 + 0.2 * math.ceil(len(lines) / 3)
    )
