"""Rows by wind direction and speed, and the round plot that shows them."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from tuner.report.diagnostics._case import Case
from tuner.report.figures import canvas

POINTS = ["N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE", "S", "SSW", "SW", "WSW", "W", "WNW", "NW", "NNW"]
WIDTH = 2 * np.pi / len(POINTS)
ANGLES = WIDTH * np.arange(len(POINTS))
NO_WIND = "the data lacks a wind speed or a wind direction"


def with_wind(case: Case) -> pd.DataFrame:
    return case.rows.dropna(subset=["wind_speed", "wind_direction"])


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
