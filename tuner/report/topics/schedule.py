"""A schedule's errors on the test range: beside the references, by lead, month and site, and in ramps."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tuner.core.metrics import skill
from tuner.report import canvas, statistics
from tuner.report.canvas import BLUE, GREY, INK, ORANGE, Panel, key, panel_of_rows
from tuner.report.evidence import ScheduleEvidence
from tuner.report.searches import ScoredModel
from tuner.report.sections import SCHEDULE_COLUMNS, Finding, Record, ReportTable, Section
from tuner.report.statistics import Difference, Losses
from tuner.report.text import counted, period, relative
from tuner.report.topics.significance import draw_gains
from tuner.serving.schedules.scores import errors_of, measures
from tuner.store.records import Reported

# By the column of the forecasts.
NAMES = {
    "forecast": "tuned",
    "default": "default",
    "naive": "power curve",
    "climatology": "climatology",
    "persistence": "persistence",
}
_LINES: dict[str, dict[str, Any]] = {
    "forecast": {"color": BLUE, "linewidth": 2, "zorder": 3},
    "default": {"color": ORANGE, "linewidth": 1.3},
    "naive": {"color": INK, "linewidth": 1.3, "linestyle": "--"},
    "climatology": {"color": GREY, "linewidth": 1.3, "linestyle": ":"},
    "persistence": {"color": GREY, "linewidth": 1.3, "linestyle": "-."},
}
MOST_SITES_DRAWN = 30
MOST_TICKS = 6
RAMP_TIME = pd.Timedelta(hours=3)
RAMP = 0.3  # of the capacity. A forecast foresees a ramp if it changes by half as much the same way


def differences(evidence: ScheduleEvidence) -> dict[str, Difference]:
    """The tuned forecast against each other column, on the rows that both have."""
    pairs = {column: _difference(evidence, column) for column in _others(evidence.sites)}
    return dict(zip(pairs, statistics.adjusted([*pairs.values()]), strict=True))


def _others(rows: pd.DataFrame) -> list[str]:
    return [column for column in NAMES if column != "forecast" and column in rows and rows[column].count()]


def _difference(evidence: ScheduleEvidence, other: str) -> Difference:
    """Sites share their weather, so all the rows of one time count as a single observation."""
    rows = evidence.sites.dropna(subset=other)
    by_time = rows[["forecast", other]].sub(rows["measured"], axis="index").pow(2).groupby(rows["time"]).sum()
    block = statistics.block_length(len(by_time), evidence.recipe.steps_back)
    ours, theirs = (Losses(_model(column), by_time[column].to_numpy(float), block) for column in by_time)
    return statistics.difference(ours, theirs, "rmse")


def _model(column: str) -> ScoredModel:
    return ScoredModel("", Reported(NAMES[column], {}, {}), np.nan, np.empty(0))


def skill_section(evidence: ScheduleEvidence, against: dict[str, Difference]) -> Section:
    trained = f"retrained every {evidence.retrain}" if evidence.retrain else "trained once"
    issues = counted(evidence.sites["issue_time"].nunique(), "forecast")
    text = (
        f"The test range has {issues}. The models were {trained}. Errors are in % of each site's capacity, "
        "over all measured rows. The default is the same model with the libraries' own settings, trained "
        "once. The power curve is applied to the forecast wind, climatology is a site's mean output, and "
        "persistence is the last measurement."
    )
    tables = [_scores("scores", "Errors on the test range", evidence.sites, against)]
    if len(evidence.total):
        tables.append(_scores("scores-total", "Errors of the sites' total", evidence.total, {}))
    panels = [_errors_panel(tables[0]), _gains(against)]
    return Section("Skill", text, panels, tables, findings=[_finding(against["naive"])])


def _finding(curve: Difference) -> Finding:
    detail = f"Its test nRMSE is {relative(curve.gain)} the power curve's."
    if curve.verdict == "better":
        return Finding("The forecast beats the power curve.", detail)
    if curve.verdict == "too few rows to tell":
        detail = "An earlier --test-from makes it longer."
        return Finding("The test range is too short to tell a gain from chance.", detail, is_reservation=True)
    return Finding("The forecast is not shown to beat the power curve.", detail, is_reservation=True)


def _scores(name: str, title: str, rows: pd.DataFrame, against: dict[str, Difference]) -> ReportTable:
    records = []
    for column in ("forecast", *_others(rows)):
        own = rows.dropna(subset=column)
        record: Record = {"model": NAMES[column], "rows": len(own)}
        record |= {f"test_{name}": value for name, value in errors_of(own, column).items()}
        if column != "forecast":
            record["tuned_gain"] = skill(errors_of(own, "forecast")["nrmse"], record["test_nrmse"])
        if found := against.get(column):
            record |= {"gain_low": found.low, "gain_high": found.high, "p_holm": found.p}
            record["tuned_is"] = found.verdict
        records.append(record)
    note = "The gain is how far the tuned forecast's nRMSE is below this one's, on the rows that both have."
    return ReportTable(
        name, title, note, records, SCHEDULE_COLUMNS, leading=["model", "test_nrmse", "tuned_gain"]
    )


def _errors_panel(scores: ReportTable) -> Panel:
    names, values = ([each[column] for each in scores.records] for column in ("model", "test_nrmse"))
    colours = {NAMES[column]: style["color"] for column, style in _LINES.items()}

    def draw(axes: Axes) -> None:
        bars = axes.barh(range(len(names)), values, 0.6, color=[colours[name] for name in names])
        axes.bar_label(bars, fmt="%.2f", padding=3)
        axes.set(xlabel="Test nRMSE, %", xmargin=0.2)
        canvas.rows(axes, names)

    return panel_of_rows("test-errors", "Tuned, default and the references", "", draw, names)


def _gains(against: dict[str, Difference]) -> Panel:
    names = [NAMES[column] for column in against]

    def draw(axes: Axes) -> None:
        draw_gains(axes, names, [*against.values()], [BLUE] * len(names))
        axes.set(xlabel="Gain in test nRMSE, %")

    note = "Bars are 95 % intervals from a block bootstrap. Right of the line, the tuned forecast is better."
    return panel_of_rows("gains", "What the tuned forecast gains over each", note, draw, names)


def errors_section(evidence: ScheduleEvidence) -> Section:
    rows = evidence.sites
    leads = (rows["time"] - rows["issue_time"]).dt.total_seconds() / 3600
    months = pd.Series(evidence.local(rows["issue_time"]).to_period("M"), rows.index)
    by_lead, by_month = _grouped(rows, leads.rename("lead_hours")), _grouped(rows, months.rename("month"))
    panels = [_by_lead(by_lead)] if len(by_lead) > 1 else []
    if len(by_month) > 1:
        panels.append(_by_month(by_month))
    tables = {"lead": by_lead, "month": by_month}
    if len(evidence.total):
        every = pd.concat([rows, evidence.total])
        tables["site"] = _grouped(every, every["site"], sort=False)
        panels.append(_by_site(tables["site"]))
    folded = [_folded_table(name, table) for name, table in tables.items()]
    return Section("Where the errors are", "", panels, folded=folded)


def _grouped(rows: pd.DataFrame, groups: pd.Series, sort: bool = True) -> pd.DataFrame:
    """For each group, the tuned forecast's scores, and the nRMSE of each other column under its name."""
    others = rows[_others(rows)].sub(rows["measured"], axis="index").pow(2).groupby(groups, sort=sort).mean()
    own = pd.DataFrame(
        {"rows": len(group), **measures(group)} for _, group in rows.groupby(groups, sort=sort)
    ).set_index(others.index)
    return own.assign(forecast=own["nrmse"]).join(100 * np.sqrt(others))


def _folded_table(name: str, groups: pd.DataFrame) -> Section:
    records = [
        {
            str(groups.index.name): f"{label:g}" if isinstance(label, float) else str(label),
            "rows": row["rows"],
        }
        | {f"test_{each}": row[each] for each in ("nrmse", "nmae", "nmbe", "pinball", "coverage")}
        | {f"{each}_nrmse": row[each] for each in NAMES if each != "forecast" and each in row}
        | {"test_skill": skill(row["nrmse"], row["naive"])}
        for label, row in groups.to_dict("index").items()
    ]
    note = "Of the tuned forecast, unless a column names another. Coverage is that of P10 to P90."
    table = ReportTable(f"error-by-{name}", f"Error by {name}", note, records, SCHEDULE_COLUMNS)
    return Section(table.title, tables=[table], is_open=False)


def _lines(name: str, note: str, groups: pd.DataFrame, places: pd.Index, label: str) -> Panel:
    columns = [column for column in NAMES if column in groups]
    keys = [key(NAMES[column], **_LINES[column]) for column in columns]

    def draw(axes: Axes) -> None:
        for column in columns:
            axes.plot(places, groups[column], marker="." if len(groups) < 15 else "", **_LINES[column])
        axes.set(xlabel=label, ylabel="Test nRMSE, %", ylim=(0, 1.05 * axes.get_ylim()[1]))
        canvas.legend(axes, keys)

    top = canvas.legend_room(keys)
    return Panel(f"error-by-{name}", f"Error by {name}", note, draw, 3 + top, top=top)


def _by_lead(groups: pd.DataFrame) -> Panel:
    return _lines("lead", "The lead is the time from the issue to the step.", groups, groups.index, "Lead, h")


def _by_month(groups: pd.DataFrame) -> Panel:
    panel = _lines("month", "By the month of the issue time.", groups, pd.RangeIndex(len(groups)), "")
    ticks = range(0, len(groups), math.ceil(len(groups) / MOST_TICKS))

    def draw(axes: Axes) -> None:
        panel.draw(axes)
        axes.set_xticks(ticks, [groups.index[each].strftime("%b\n%Y") for each in ticks])

    return replace(panel, draw=draw)


def _by_site(groups: pd.DataFrame) -> Panel:
    shown = groups.sort_values("forecast", ascending=False)
    note = "The worst first. The total's errors partly cancel."
    if len(shown) > MOST_SITES_DRAWN:
        shown = pd.concat([shown.head(MOST_SITES_DRAWN // 2), shown.tail(MOST_SITES_DRAWN // 2)])
        note += f" Only the {MOST_SITES_DRAWN // 2} at each end are drawn; the table has them all."
    marks = {"naive": ("|", INK, INK), "default": ("o", "white", ORANGE), "forecast": ("o", BLUE, BLUE)}
    names = list(map(str, shown.index))

    def draw(axes: Axes) -> None:
        axes.hlines(range(len(names)), shown["forecast"], shown["naive"], GREY, linewidth=0.8)
        for column, (marker, face, edge) in marks.items():
            if column in shown:
                style: dict[str, Any] = {"mfc": face, "mec": edge, "mew": 1.5, "label": NAMES[column]}
                axes.plot(shown[column], range(len(names)), marker, **style)
        axes.set(xlabel="Test nRMSE, %", xmargin=0.08)
        axes.xaxis.set_major_locator(canvas.round_ticks(5))
        canvas.rows(axes, names)
        canvas.legend(axes)

    return panel_of_rows("error-by-site", "Error by site", note, draw, names)


def ramps_section(evidence: ScheduleEvidence) -> Section:
    step = pd.Timedelta(evidence.schedule.step)
    length = step * max(1, round(RAMP_TIME / step))
    changes, window = changes_over(length, evidence.sites), period(length.total_seconds())
    text = (
        f"A ramp is a change of at least {100 * RAMP:g} % of a site's capacity in {window}, within one "
        "forecast. It is foreseen if the forecast changes the same way by at least half as much in the same "
        "hours. A false alarm is a forecast ramp that the measurements do not bear out in that sense."
    )
    records = [*ramp_records(changes)]
    if not records:
        return Section("Ramps")
    note = "Each step at which such a change ends counts once, so a long ramp counts several times."
    table = ReportTable("ramps", "How ramps were forecast", note, records, SCHEDULE_COLUMNS)
    return Section("Ramps", text, [_changes_panel(changes, window)], [table])


def changes_over(window: pd.Timedelta, rows: pd.DataFrame) -> pd.DataFrame:
    """Of the measurement and of each forecast, over each `window` that lies within one issued forecast."""
    columns = [column for column in ("measured", "forecast", "default", "naive") if column in rows]
    keys = ["site", "issue_time", "time"]
    earlier = rows.assign(time=rows["time"] + window).set_index(keys)[columns]
    return (rows.set_index(keys)[columns] - earlier).dropna()


def ramp_records(changes: pd.DataFrame) -> Iterator[Record]:
    for direction, sign in [("up", 1), ("down", -1)]:
        measured = sign * changes["measured"]
        if not (is_ramp := measured >= RAMP).any():
            continue
        for column in changes.columns.drop("measured"):
            forecast = sign * changes[column]
            yield {
                "model": NAMES[column],
                "direction": direction,
                "ramps": int(is_ramp.sum()),
                "foreseen": 100 * (forecast[is_ramp] >= RAMP / 2).mean(),
                "alarms": int((forecast >= RAMP).sum()),
                "false_alarms": 100 * (measured[forecast >= RAMP] < RAMP / 2).mean(),
            }


def _changes_panel(changes: pd.DataFrame, window: str) -> Panel:
    bands = (100 * changes).groupby((10 * changes["measured"]).round())
    means = bands.mean()[bands.size() >= 5]

    def draw(axes: Axes) -> None:
        axes.axvspan(-100 * RAMP, 100 * RAMP, color=GREY, alpha=0.1, linewidth=0)
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        for column in means.columns.drop("measured"):
            axes.plot(means["measured"], means[column], marker=".", label=NAMES[column], **_LINES[column])
        axes.set(xlabel=f"Measured change in {window}, % of capacity", ylabel="Mean forecast change, %")
        canvas.legend(axes)

    note = "A perfect forecast would follow the diagonal. Ramps lie outside the shaded part."
    return Panel("ramps", "Forecast change against measured change", note, draw, 3.6, 0.8)
