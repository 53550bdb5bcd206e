"""What was read, and how it was cleaned and split."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tuner.core.metrics import Vector
from tuner.report import canvas
from tuner.report.canvas import BLUE, GREY, ORANGE, WARNING, Panel, date_axis, day_steps, level_label
from tuner.report.evidence import Evidence
from tuner.report.searches import SearchEvidence
from tuner.report.sections import Finding, Record, ReportTable, Section
from tuner.report.text import MONTH_SECONDS, left_out, roughly

LAGS = 360
OVERVIEW_POINTS = 400


def section(evidence: Evidence) -> Section:
    panels = [*_panels(evidence)] if evidence.has_series else []
    return Section("Data", "", panels, [*tables(evidence)], findings=[*_findings(evidence)])


def _findings(evidence: Evidence) -> Iterator[Finding]:
    if evidence.is_shuffled:
        yield Finding(
            "The split is shuffled, so these errors are too low for a new period.",
            "The test rows lie among the training rows in time, and neighbours resemble each other.",
            is_reservation=True,
        )


def tables(evidence: SearchEvidence) -> Iterator[ReportTable]:
    about = evidence.searches[0].description
    items = {
        "file": evidence.design.source,
        **{f"{role.replace('_', ' ')} column": name for role, name in about["columns"].items() if name},
        "validation folds": len(evidence.searches[0].study.provenance["folds"] or about["folds"]),
    }
    if "schedule" not in about:
        source = about.get("normaliser_source", "").replace("_", " ")
        items["normaliser"] = f"{evidence.design.normaliser:,.6g}" + (f" ({source})" if source else "")
    for each in evidence.searches:
        kind = "candidates" if each.formulation else "inputs"
        items[f"{kind} of set {each.design.input_set}"] = ", ".join(each.description["inputs"])
    records: list[Record] = [{"item": item, "value": str(value)} for item, value in items.items()]
    yield ReportTable("data", "What was read", "", records)

    records = [
        {"range": name, **_period(each), "rows": each["rows"]}
        | {"measured": each.get("measured"), "left_out": left_out(each.get("left_out", {})) or None}
        for name, each in about["ranges"].items()
    ]
    yield ReportTable("ranges", "Ranges", "Every model is scored on the same rows.", records)

    records = [
        {"site": name, **_period(each), "rows": each["rows"]} | {"capacity": f"{each['capacity']:,.6g}"}
        for name, each in about.get("sites", {}).items()
    ]
    yield ReportTable("sites", "Sites", "A site's errors are in % of its capacity.", records)

    records = [{"rule": rule, "count": count} for rule, count in about["cleaning"].items() if count]
    yield ReportTable("cleaning", "Cleaning", "The values or rows that each rule touched.", records)

    records = [{"notice": notice} for notice in about["notices"]]
    yield ReportTable("notices", "Notices", "What tuner said as it read the data.", records)


def _period(extent: dict[str, Any]) -> Record:
    ends = {"from": "start", "to": "end"}
    return {
        word: f"{pd.Timestamp(extent[end]):%Y-%m-%d %H:%M %Z}" for word, end in ends.items() if end in extent
    }


def _panels(evidence: Evidence) -> Iterator[Panel]:
    yield _overview(evidence)
    series = evidence.table.series
    kept = series["target"].mask(series["low_output"] | series["abnormal"])
    changed = series["target_as_read"].notna() & (kept != series["target_as_read"])
    if changed.any():
        yield _cleaning(evidence, kept, changed)
    yield _autocorrelation(evidence)
    if "wind_speed" in series:
        yield _against_wind(evidence)


def _overview(evidence: Evidence) -> Panel:
    target = evidence.level(evidence.table.series["target"]).tz_localize(None)
    steps = math.ceil(len(target) / OVERVIEW_POINTS)
    spans = target.groupby(np.arange(len(target)) // steps).agg(["min", "mean", "max"])
    shades = {} if evidence.is_shuffled else {"validation": ORANGE, "test": GREY}

    def draw(axes: Axes) -> None:
        times = target.index[::steps]
        axes.fill_between(times, spans["min"], spans["max"], color=BLUE, alpha=0.2, linewidth=0)
        axes.plot(times, spans["mean"], color=BLUE, linewidth=0.9, label="mean" if steps > 1 else "target")
        for name, color in shades.items():
            ends = (evidence.ranges[end][name].tz_localize(None) for end in ("start", "end"))
            axes.axvspan(*ends, color=color, alpha=0.22, linewidth=0, zorder=0, label=name)
        axes.set(ylabel=level_label(evidence, "Target"))
        date_axis(axes)
        canvas.legend(axes)

    span = roughly(steps * evidence.step_seconds)
    note = f"Mean, lowest and highest over each {span}. " if steps > 1 else ""
    note += (
        "The training rows come from the unshaded part."
        if shades
        else "Every range has rows from all through it."
    )
    return Panel("series", "The series and its ranges", note, draw, wide_width=canvas.WIDE)


def _cleaning(evidence: Evidence, kept: pd.Series, changed: pd.Series) -> Panel:
    steps = 2 * day_steps(evidence)
    # Half changed shows both the fault and what surrounds it.
    shares = changed.groupby(np.arange(len(changed)) // steps).mean()
    start = (shares[shares > 0] - 0.5).abs().idxmin() * steps
    window = slice(start, start + steps)

    def draw(axes: Axes) -> None:
        as_read, used = (
            evidence.level(each.iloc[window]).tz_localize(None)
            for each in (evidence.table.series["target_as_read"], kept)
        )
        axes.plot(as_read, color=GREY, linewidth=0.7, label="as read")
        axes.plot(used, color=BLUE, linewidth=1.2, label="as scored")
        axes.plot(as_read[used.isna()], ".", color=WARNING, markersize=4, label="left out")
        axes.set(ylabel=level_label(evidence, "Target"))
        date_axis(axes)
        canvas.legend(axes)

    note = f"One stretch. In all, {changed.sum():,} readings of the target were left out or changed."
    return Panel("cleaning", "Cleaning", note, draw)


def _autocorrelation(evidence: Evidence) -> Panel:
    target, step = evidence.table.series["target"], evidence.step_seconds
    lags = min(max(LAGS, 2 * evidence.recipe.steps_back), len(target) // 2)
    found = autocorrelation(target.to_numpy(float), lags)
    size, unit = (86_400, "days") if lags * step > 5 * 86_400 else (3600, "hours")
    size, unit = (MONTH_SECONDS, "months") if step == MONTH_SECONDS else (size, unit)

    def draw(axes: Axes) -> None:
        axes.plot(np.arange(1, lags + 1) * step / size, found, color=BLUE)
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.set(xlabel=f"Lag, {unit}", ylabel="Correlation", xmargin=0)

    note = f"Of the target. At a lag of one step it is {found[0]:.4f}." if np.isfinite(found[0]) else ""
    return Panel("autocorrelation", "Autocorrelation", note, draw)


def _against_wind(evidence: Evidence) -> Panel:
    series = evidence.table.series
    seconds = evidence.recipe.slots_ahead * evidence.step_seconds
    when = f"{roughly(seconds)} before" if seconds else "at the same time"

    def draw(axes: Axes) -> None:
        speed = series["wind_speed"].shift(evidence.recipe.slots_ahead)
        target = evidence.level(series["target"])
        low = series["low_output"] | series["abnormal"]
        canvas.dots(axes, speed[~low], target[~low], BLUE)
        as_read = evidence.level(series["target_as_read"])
        canvas.dots(axes, speed[low], as_read[low], WARNING)
        axes.set(xlabel=f"Wind speed {when}, m/s", ylabel=level_label(evidence, "Target"))
        if low.any():
            canvas.legend(axes, [canvas.key("kept", BLUE, "."), canvas.key("left out", WARNING, ".")])

    note = f"Each value of the target against the newest wind that its {evidence.noun} may use."
    title = f"{'Output' if evidence.is_output else 'Target'} against wind speed"
    return Panel("output-against-wind", title, note, draw)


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
