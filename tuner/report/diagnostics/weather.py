"""The target by wind, hour and month, and whether the ranges see the same weather."""

from itertools import combinations
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from scipy.stats import ks_2samp

from tuner.data.split import RANGES
from tuner.report import canvas
from tuner.report.canvas import BLUE, GREY, INK, ORANGE, WARNING, Panel
from tuner.report.diagnostics.scores import NO_SERIES
from tuner.report.evidence import Evidence
from tuner.report.sections import RATIO, Column, ReportTable, Section, grid_table, p_value

ALL, TEST = "measured, all rows", "measured, test rows"
ROSE_STEP, ROSE_BANDS = 3, 6  # m/s
POLAR_STEP, MOST_POLAR_BANDS = 2, 13  # m/s, and up to where turbines stop
POINTS = ["N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE", "S", "SSW", "SW", "WSW", "W", "WNW", "NW", "NNW"]
WIDTH = 2 * np.pi / len(POINTS)
ANGLES = WIDTH * np.arange(len(POINTS))
NO_WIND = "the data lacks a wind speed or a wind direction"
_SHIFT = {
    "mean": Column("Mean"),
    "other_mean": Column("The other's mean"),
    "d": Column("D", RATIO),
    "p": Column("p", p_value),
}


def power_curve(evidence: Evidence) -> Section:
    title = "Power curve"
    if evidence.forecasts_speed:
        return Section.not_applicable(title, "the target is itself a wind speed")
    if evidence.test["wind_speed"].isna().all():
        return Section.not_applicable(title, "the test range has no wind speed")
    means = profiles(evidence, (evidence.rows["wind_speed"] + 0.5) // 1).rename(columns=int)

    def draw(axes: Axes) -> None:
        canvas.dots(axes, evidence.test["wind_speed"], evidence.actual, ORANGE)
        draw_profiles(axes, evidence, means)
        axes.set(xlabel="Wind speed, m/s", ylabel="Target")

    note = f"In {evidence.target_unit}, by the wind speed of the same time, to the nearest m/s."
    best = evidence.phrase(evidence.best)
    caption = f"{note} Dots are test rows, lines are means, and the {evidence.noun}s those of {best}."
    panel = Panel("power-curve", "Against wind speed", caption, draw, 3.8, 0.8, wide_width=canvas.WIDE)
    table = grid_table(
        "power-curve", "Means by wind speed", f"{note} A model's means are over the test rows.", means
    )
    return Section(title, "", [panel], [table])


def means(evidence: Evidence) -> Section:
    title = "Hourly and monthly means"
    if not evidence.has_series:
        return Section.not_applicable(title, NO_SERIES)
    cycles, text = {"hour": range(24), "month": range(1, 13)}, f"By the clock of {evidence.timezone}."
    if evidence.step_seconds >= 86_400:
        del cycles["hour"]
        text += " Hourly means do not apply, since a row covers a day or more."
    times = evidence.rows["local_time"].dt
    means = {part: profiles(evidence, getattr(times, part)).reindex(columns=cycles[part]) for part in cycles}
    note = f"In {evidence.target_unit}. A model's means are over the test rows."
    tables = [grid_table(f"{part}ly-means", f"Means by {part}", note, each) for part, each in means.items()]
    return Section(title, text, [_cycle(evidence, *each) for each in means.items()], tables)


def _cycle(evidence: Evidence, part: str, means: pd.DataFrame) -> Panel:
    def draw(axes: Axes) -> None:
        draw_profiles(axes, evidence, means)
        ends = (means.columns[0] - 0.5, means.columns[-1] + 0.5)
        axes.set(xlabel=part.capitalize(), xticks=means.columns[:: len(means.columns) // 12], xlim=ends)

    note = f"In {evidence.target_unit}. The {evidence.noun}s are those of {evidence.phrase(evidence.best)}."
    return Panel(f"{part}ly-means", f"Means by {part}", note, draw, left=0.8)


def profiles(evidence: Evidence, bands: pd.Series) -> pd.DataFrame:
    """A column per band, which `bands` gives for each row. A model's means are over test rows."""
    means = {ALL: evidence.rows["target"].groupby(bands).mean()}
    tested = {TEST: evidence.actual} | {
        model.name: evidence.test_forecasts(model) for model in evidence.everything
    }
    means |= pd.DataFrame(tested, evidence.test.index).groupby(bands).mean().items()
    return pd.DataFrame(means).T.rename_axis("mean_of")


def draw_profiles(axes: Axes, evidence: Evidence, means: pd.DataFrame) -> None:
    for name, label, color, dashes in [
        (ALL, "all rows", GREY, ":"),
        (TEST, "test rows", INK, "-"),
        (evidence.best.name, f"their {evidence.noun}s", BLUE, "--"),
    ]:
        axes.plot(means.columns, means.loc[name], dashes, color=color, marker=".", label=label)
    axes.set(ylabel="Mean of the target")
    canvas.legend(axes)


def wind_rose(evidence: Evidence) -> Section:
    title = "Wind rose"
    if (rows := with_wind(evidence)).empty:
        return Section.not_applicable(title, NO_WIND)
    shares = 100 * by_wind(rows, ROSE_STEP, ROSE_BANDS, "size").fillna(0) / len(rows)

    def draw(axes: Axes) -> None:
        polar, bottoms = compass(axes), shares.cumsum(axis="columns") - shares
        colours = matplotlib.colormaps["YlGnBu"](np.linspace(0.2, 0.95, ROSE_BANDS))
        for band, color in zip(shares, colours, strict=True):
            polar.bar(ANGLES, shares[band], 0.9 * WIDTH, bottoms[band], color=color, label=band)
        polar.yaxis.set_major_formatter("{x:g} %")
        polar.legend(loc="lower center", bbox_to_anchor=(0.5, 1.1), ncols=3, title="m/s")

    note = f"In % of the {len(rows):,} rows of all ranges that have wind."
    panel = Panel("wind-rose", "Direction and speed", note, draw, 4.5, 0.3, 1.05)
    table = grid_table("wind-rose", "Shares by direction and m/s", note, shares)
    return Section(title, "", [panel], [table])


def polar(evidence: Evidence) -> Section:
    title = "Polar plot"
    if evidence.forecasts_speed:
        return Section.not_applicable(title, "the target is itself a wind speed, which wind_rose shows")
    if (rows := with_wind(evidence)).empty:
        return Section.not_applicable(title, NO_WIND)
    bands = min(int(rows["wind_speed"].max() // POLAR_STEP) + 1, MOST_POLAR_BANDS)
    means = by_wind(rows, POLAR_STEP, bands, "mean")

    def draw(axes: Axes) -> None:
        polar, edges = compass(axes), np.append(ANGLES, 2 * np.pi) - WIDTH / 2
        cells = polar.pcolormesh(edges, POLAR_STEP * np.arange(bands + 1), means.T, cmap="YlGnBu")
        polar.set_xlim(0, 2 * np.pi)
        polar.yaxis.set_major_formatter("{x:g} m/s")
        polar.figure.colorbar(cells, polar.inset_axes((0, 1.15, 1, 0.04)), location="top")

    note = f"The target's mean in {evidence.target_unit}, over all {len(rows):,} rows that have wind."
    panel = Panel("polar", "The target by direction and speed", note, draw, 4.5, 0.3, 1.05)
    return Section(title, "", [panel], [grid_table("polar", "Means by direction and m/s", note, means)])


def with_wind(evidence: Evidence) -> pd.DataFrame:
    return evidence.rows.dropna(subset=["wind_speed", "wind_direction"])


def by_wind(rows: pd.DataFrame, step: int, bands: int, summary: str) -> pd.DataFrame:
    """The target's `summary` for each compass point and band of `step` m/s. The last band has no end."""
    labels = [f"{step * band} to {step * (band + 1)}" for band in range(bands - 1)]
    labels.append(f"{step * (bands - 1)} and over")
    points = (np.radians(rows["wind_direction"]) / WIDTH + 0.5) // 1 % len(POINTS)
    speeds = (rows["wind_speed"] // step).clip(0, bands - 1)
    found = rows["target"].groupby([points.astype(int), speeds.astype(int)]).agg(summary).unstack()
    found = found.reindex(range(len(POINTS)), columns=range(bands))
    return pd.DataFrame(found.to_numpy(float), pd.Index(POINTS, name="direction"), labels)


def compass(axes: Axes) -> Any:
    """Polar axes in the place of these, with north at the top."""
    figure, place = axes.figure, axes.get_position()
    axes.remove()
    polar: Any = figure.add_axes(place.bounds, projection="polar")
    polar.set(theta_zero_location="N", theta_direction=-1, rlabel_position=112)
    polar.set_xticks(ANGLES[::2], POINTS[::2])
    polar.yaxis.set_major_locator(canvas.round_ticks(4))
    for label in polar.get_yticklabels():  # later ones copy these
        label.set(size=8, path_effects=[withStroke(linewidth=2.5, foreground="white")])
    polar.set_axisbelow(False)  # or the data would hide the rings' labels
    return polar


def shift(evidence: Evidence) -> Section:
    ranges = {name: evidence.rows[evidence.rows["split"] == name] for name in RANGES}
    if evidence.has_series and (months := evidence.recipe.split.held_out_months):
        test_range, held = ranges.pop("test"), evidence.test["local_time"].dt.month.isin(months).to_numpy()
        parts = {"test, other months": test_range[~held], "held-out months": test_range[held]}
        ranges |= {name: rows for name, rows in parts.items() if len(rows)}
    records = []
    for series in ["target"] if evidence.forecasts_speed else ["target", "wind_speed"]:
        known = {name: rows[series].dropna() for name, rows in ranges.items() if rows[series].count()}
        for one, other in combinations(known, 2):
            test = ks_2samp(known[one], known[other], method="asymp")
            records.append(
                {"series": series.replace("_", " "), "range": one, "against": other}
                | {"mean": known[one].mean(), "other_mean": known[other].mean()}
                | {"d": test.statistic, "p": test.pvalue}
            )
    note = (
        "D is the widest gap between two cumulative distributions, from 0 to 1. Judge by it: p takes the "
        "rows for independent, so on a time series it is usually too small."
    )
    table = ReportTable("shift", "Kolmogorov-Smirnov tests", note, records, _SHIFT)
    return Section("Distribution shift", "", [_distributions(evidence, ranges)], [table])


def _distributions(evidence: Evidence, ranges: dict[str, pd.DataFrame]) -> Panel:
    def draw(axes: Axes) -> None:
        shares = np.linspace(0, 1, 201)
        for (name, rows), color in zip(ranges.items(), (BLUE, ORANGE, GREY, WARNING), strict=False):
            axes.plot(rows["target"].quantile(shares), 100 * shares, color=color, label=name)
        axes.set(xlabel="Target", ylabel="Rows at or below it, %")
        canvas.legend(axes)

    return Panel("shift", "The target in each range", f"In {evidence.target_unit}.", draw, top=0.55)
