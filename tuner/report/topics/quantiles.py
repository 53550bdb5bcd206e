"""How well a schedule's quantiles hold: their scores, a reliability diagram and a fan chart."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tuner.report import canvas
from tuner.report.canvas import BLUE, GREY, INK, ORANGE, Panel, key
from tuner.report.evidence import ScheduleEvidence
from tuner.report.sections import SCHEDULE_COLUMNS, Finding, ReportTable, Section
from tuner.report.topics.intervals import LEAST_COVERAGE
from tuner.serving.schedules.scores import THIRDS, measures
from tuner.serving.schedules.spread import LEARNED, at_levels

LEVELS = [each / 100 for each in (1, *range(5, 100, 5), 99)]
FAN = {(0.01, 0.99): 0.12, (0.1, 0.9): 0.2, (0.3, 0.7): 0.3}  # each band's ends, and how dark it is
FAN_DAYS = 5


def section(evidence: ScheduleEvidence) -> Section:
    groups = {"sites": evidence.sites, "total": evidence.total}
    groups = {name: rows for name, rows in groups.items() if len(rows)}
    coverage = measures(evidence.sites)["coverage"]
    finding = Finding(
        f"P10 to P90 covers {coverage:.1f} % of the test range.",
        "It aims at 80 %. Both ends count as inside, so a calm is covered only if P10 is exactly zero.",
        is_reservation=coverage < LEAST_COVERAGE,
    )
    shares = {name: shares_below(evidence, rows) for name, rows in groups.items()}
    panels, tables = [_fan(evidence), _reliability(shares)], [_scores(groups)]
    table = _reliability_table(shares)
    folded = [Section(table.title, tables=[table], is_open=False)]
    return Section("Quantiles", "", panels, tables, folded, findings=[finding])


def _scores(groups: dict[str, pd.DataFrame]) -> ReportTable:
    records = []
    for name, rows in groups.items():
        thirds = rows.groupby(np.digitize(rows["forecast"], THIRDS))
        parts = {"all": rows} | {("low", "middle", "high")[third]: own for third, own in thirds}
        for level, own in parts.items():
            found = measures(own)
            scores = {f"test_{each}": found[each] for each in ("coverage", "width", "pinball")}
            records.append({"of": name, "level": level, "rows": len(own), **scores})
    note = (
        "The levels are the thirds of capacity in which the forecast lies. Coverage and width are those of "
        "P10 to P90. Width and pinball loss are in % of capacity."
    )
    return ReportTable("quantiles", "Scores of the quantiles", note, records, SCHEDULE_COLUMNS)


def shares_below(evidence: ScheduleEvidence, rows: pd.DataFrame) -> pd.DataFrame:
    """For each level, the percent of measurements `below` its quantile, and `at_or_below` it.

    The two differ where measurement and quantile are equal, as in a calm or at full output.
    """
    quantiles = at_levels(evidence.forecasts.loc[rows.index, LEARNED].to_numpy(), LEVELS)
    measured = rows["measured"].clip(0, 1).to_numpy()[:, None]
    shares = {
        "below": (measured < quantiles).mean(axis=0),
        "at_or_below": (measured <= quantiles).mean(axis=0),
    }
    return 100 * pd.DataFrame(shares, [round(100 * each) for each in LEVELS])


def _reliability_table(shares: dict[str, pd.DataFrame]) -> ReportTable:
    records = [
        {"of": name, "quantile": f"P{level:g}", **row}
        for name, own in shares.items()
        for level, row in own.to_dict("index").items()
    ]
    note = "A quantile holds if its level lies between the two shares."
    return ReportTable("reliability", "Measurements below each quantile", note, records, SCHEDULE_COLUMNS)


def _reliability(shares: dict[str, pd.DataFrame]) -> Panel:
    def draw(axes: Axes) -> None:
        axes.plot([0, 100], [0, 100], color=GREY, linewidth=1, linestyle="--", label="ideal")
        for (name, own), color in zip(shares.items(), (BLUE, ORANGE), strict=False):
            axes.fill_between(own.index, own["below"], own["at_or_below"], color=color, alpha=0.25, lw=0)
            axes.plot(own.index, own.mean(axis="columns"), marker=".", color=color, linewidth=1.3, label=name)
        axes.set(
            xlabel="Quantile's level, %", ylabel="Measurements below it, %", xlim=(0, 100), ylim=(0, 100)
        )
        canvas.legend(axes)

    note = (
        "Above the diagonal a quantile is too high. A measurement that equals it, as in a calm, counts half; "
        "the shade runs from counting none of those to counting all."
    )
    return Panel("reliability", "Reliability", note, draw, 4)


def typical_days(evidence: ScheduleEvidence) -> pd.DataFrame:
    """Of the total if there is one: the stretch with the median pinball loss, each step's latest forecast."""
    rows = evidence.total if len(evidence.total) else evidence.sites
    rows = rows[rows["site"] == rows["site"].iloc[0]]
    rows = rows.sort_values(["time", "issue_time"]).drop_duplicates("time", keep="last")
    length = max(pd.Timedelta(days=FAN_DAYS), 24 * evidence.schedule.step)
    stretch = (rows["time"] - rows["time"].iloc[0]) // length
    losses = rows.groupby(stretch)["pinball"].agg(["size", "mean"])
    fullest = losses[losses["size"] == losses["size"].max()].sort_values("mean")
    return rows[stretch == fullest.index[len(fullest) // 2]]


def _fan(evidence: ScheduleEvidence) -> Panel:
    rows = typical_days(evidence)
    learned = evidence.forecasts.loc[rows.index, LEARNED].to_numpy()
    steps = pd.date_range(rows["time"].iloc[0], rows["time"].iloc[-1], freq=evidence.schedule.step)
    shown = evidence.local(steps)
    keys = [key("measured", INK), key("forecast", BLUE)]

    def with_gaps(shares: np.ndarray) -> np.ndarray:
        return 100 * pd.DataFrame(shares, rows["time"]).reindex(steps).to_numpy()

    def draw(axes: Axes) -> None:
        bands = []
        for (low, high), alpha in FAN.items():
            ends = with_gaps(at_levels(learned, (low, high))).T
            label = f"P{100 * low:g} to P{100 * high:g}"
            bands.append(axes.fill_between(shown, *ends, color=BLUE, alpha=alpha, linewidth=0, label=label))
        axes.plot(shown, with_gaps(rows["forecast"].to_numpy()), color=BLUE, linewidth=1.3)
        axes.plot(shown, with_gaps(rows["measured"].to_numpy()), color=INK, linewidth=1.3)
        axes.set(ylabel="Output, % of capacity", ylim=(-2, 102))
        canvas.date_axis(axes)
        canvas.legend(axes, [*keys, *bands])

    note = (
        f"A typical stretch of the test range: the one with the median pinball loss. Each step shows the "
        f"last forecast issued for it, on the clock of {evidence.schedule.timezone or 'UTC'}."
    )
    title = "Forecasts of the total" if len(evidence.total) else "Forecasts"
    return Panel("fan-chart", title, note, draw, 3.6, top=0.55, wide_width=canvas.WIDE, wide_top=0.35)
