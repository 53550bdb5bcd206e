"""Whether the ranges see the same weather."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import ks_2samp

from tuner.data.split import RANGES
from tuner.report.diagnostics._case import Case
from tuner.report.figures import canvas
from tuner.report.figures.canvas import BLUE, GREY, ORANGE, WARNING, Panel
from tuner.report.sections.columns import RATIO, Column, p_value
from tuner.report.sections.section import Section
from tuner.report.sections.table import Table

_COLUMNS = {
    "mean": Column("Mean"),
    "other_mean": Column("The other's mean"),
    "d": Column("D", RATIO),
    "p": Column("p", p_value),
}


def section(case: Case) -> Section:
    ranges = {name: case.rows[case.rows["split"] == name] for name in RANGES}
    if months := case.evidence.table.recipe["split"].get("held_out_months"):
        test_range, held = ranges.pop("test"), case.test["time"].dt.month.isin(months).to_numpy()
        parts = {"test, other months": test_range[~held], "held-out months": test_range[held]}
        ranges |= {name: rows for name, rows in parts.items() if len(rows)}
    records = []
    for series in ["target"] if case.forecasts_speed else ["target", "wind_speed"]:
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
    table = Table("shift", "Kolmogorov-Smirnov tests", note, records, _COLUMNS)
    return Section("Distribution shift", "", [_panel(case, ranges)], [table])


def _panel(case: Case, ranges: dict[str, pd.DataFrame]) -> Panel:
    def draw(axes: Axes) -> None:
        shares = np.linspace(0, 1, 201)
        for (name, rows), color in zip(ranges.items(), (BLUE, ORANGE, GREY, WARNING), strict=False):
            axes.plot(rows["target"].quantile(shares), 100 * shares, color=color, label=name)
        axes.set(xlabel="Target", ylabel="Rows at or below it, %")
        canvas.legend(axes)

    return Panel("shift", "The target in each range", f"In {case.unit}.", draw, top=0.55)


PLUGIN = section
