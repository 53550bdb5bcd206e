"""The data itself."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from tuner.metrics import Vector
from tuner.report.evidence import Evidence
from tuner.report.figures import canvas
from tuner.report.figures.canvas import BLUE, GREY, ORANGE, WARNING, Panel
from tuner.report.text import duration

LAGS = 360
OVERVIEW_POINTS = 400
_LEVEL = "Target, % of the normaliser"


def panels(evidence: Evidence) -> Iterator[Panel]:
    yield _overview(evidence)
    series = evidence.table.series
    kept = series["target"].mask(series["low_output"] | series["abnormal"])
    changed = series["target_as_read"].notna() & (kept != series["target_as_read"])
    if changed.any():
        yield _cleaning(evidence, kept, changed)
    yield _autocorrelation(evidence)
    if "wind_speed" in series:
        yield _against_wind(evidence)


def day_steps(evidence: Evidence) -> int:
    """A day, unless that is too few steps to show a shape or too many to see one."""
    return int(np.clip(86_400 // evidence.table.description["step_seconds"], 24, 1440))


def date_axis(axes: Axes) -> None:
    locator = AutoDateLocator(minticks=3, maxticks=7)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.margins(x=0)


def autocorrelation(values: Vector, lags: int) -> Vector:
    """Pearson's, at lags from 1, over the pairs that the gaps leave."""
    known = np.isfinite(values).astype(float)
    centred = np.nan_to_num(values - np.nanmean(values))
    spectra = np.fft.rfft([known, centred, centred**2], 2 ** (len(values) + lags).bit_length())

    def sums(earlier: int, later: int) -> Vector:
        """Over pairs, of the product of these powers of the two values."""
        return np.fft.irfft(spectra[earlier].conj() * spectra[later])[1 : lags + 1]

    pairs, first, second = sums(0, 0).round(), sums(1, 0), sums(0, 1)
    spread = (pairs * sums(2, 0) - first**2) * (pairs * sums(0, 2) - second**2)
    return (pairs * sums(1, 1) - first * second) / np.sqrt(
        np.where((pairs > 2) & (spread > 0), spread, np.nan)
    )


def _overview(evidence: Evidence) -> Panel:
    target = evidence.percent(evidence.table.series["target"]).tz_localize(None)
    steps = -(-len(target) // OVERVIEW_POINTS)
    spans = target.groupby(np.arange(len(target)) // steps).agg(["min", "mean", "max"])

    def draw(axes: Axes) -> None:
        times = target.index[::steps]
        axes.fill_between(times, spans["min"], spans["max"], color=BLUE, alpha=0.2, linewidth=0)
        axes.plot(times, spans["mean"], color=BLUE, linewidth=0.9, label="mean")
        frame = evidence.table.frame
        for name, color in [("validation", ORANGE), ("test", GREY)]:
            ends = frame["time"][frame["split"] == name].dt.tz_localize(None).agg(["min", "max"])
            axes.axvspan(*ends, color=color, alpha=0.22, linewidth=0, label=name, zorder=0)
        axes.set(ylabel=_LEVEL)
        date_axis(axes)
        canvas.legend(axes)

    span = duration(steps * evidence.table.description["step_seconds"])
    note = f"Mean, lowest and highest over each {span}. All that comes before validation is for training."
    return Panel("series", "The series and its ranges", note, draw, wide=True)


def _cleaning(evidence: Evidence, kept: pd.Series, changed: pd.Series) -> Panel:
    steps = 2 * day_steps(evidence)
    # Half changed shows both the fault and what surrounds it.
    shares = changed.groupby(np.arange(len(changed)) // steps).mean()
    start = (shares[shares > 0] - 0.5).abs().idxmin() * steps
    window = slice(start, start + steps)

    def draw(axes: Axes) -> None:
        as_read, used = (
            evidence.percent(each.iloc[window]).tz_localize(None)
            for each in (evidence.table.series["target_as_read"], kept)
        )
        axes.plot(as_read, color=GREY, linewidth=0.7, label="as read")
        axes.plot(used, color=BLUE, linewidth=1.2, label="as scored")
        axes.plot(as_read[used.isna()], ".", color=WARNING, markersize=4, label="left out")
        axes.set(ylabel=_LEVEL)
        date_axis(axes)
        canvas.legend(axes)

    note = f"One stretch. In all, {changed.sum():,} readings of the target were left out or changed."
    return Panel("cleaning", "Cleaning", note, draw)


def _autocorrelation(evidence: Evidence) -> Panel:
    target, step = evidence.table.series["target"], evidence.table.description["step_seconds"]
    lags = min(max(LAGS, 2 * evidence.steps_ahead), len(target) // 2)
    found = autocorrelation(target.to_numpy(float), lags)
    size, unit = (86_400, "days") if lags * step > 5 * 86_400 else (3600, "hours")

    def draw(axes: Axes) -> None:
        axes.plot(np.arange(1, lags + 1) * step / size, found, color=BLUE)
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.set(xlabel=f"Lag, {unit}", ylabel="Correlation", xmargin=0)

    note = f"Of the target. At a lag of one step it is {found[0]:.4f}." if np.isfinite(found[0]) else ""
    return Panel("autocorrelation", "Autocorrelation", note, draw)


def _against_wind(evidence: Evidence) -> Panel:
    series = evidence.table.series
    earlier = duration(evidence.steps_ahead * evidence.table.description["step_seconds"])

    def draw(axes: Axes) -> None:
        speed, target = series["wind_speed"].shift(evidence.steps_ahead), evidence.percent(series["target"])
        low = series["low_output"] | series["abnormal"]
        canvas.dots(axes, speed[~low], target[~low], BLUE)
        as_read = evidence.percent(series["target_as_read"])
        canvas.dots(axes, speed[low], as_read[low], WARNING)
        axes.set(xlabel=f"Wind speed {earlier} before", ylabel=_LEVEL)
        if low.any():
            canvas.legend(axes, [canvas.key("kept", BLUE, "."), canvas.key("left out", WARNING, ".")])

    note = "Each value of the target against the newest wind that its forecast may use."
    return Panel("output-against-wind", "Output against wind speed", note, draw)
