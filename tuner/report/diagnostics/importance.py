"""Which inputs the winners lean on, as `tuner.tuning.importance` recorded it."""

from typing import Any

from matplotlib.axes import Axes

from tuner.report.diagnostics._case import Case
from tuner.report.diagnostics._scores import ratio
from tuner.report.figures import canvas
from tuner.report.figures.canvas import Panel
from tuner.report.sections.columns import COUNT, PERCENT, Column
from tuner.report.sections.section import Section
from tuner.report.sections.table import Table
from tuner.report.text import listed

DRAWN = 12


def section(case: Case) -> Section:
    measure = case.evidence.metric.upper()
    records: list[dict[str, Any]] = []
    panels, lacking = [], []
    for search in case.evidence.by_winner:
        winner, fact = search.models["tuned"], search.facts.get("importance")
        if not fact or fact["refit"] != winner.row.refit:
            lacking.append(search.name)
            continue
        total = sum(max(group["rise"], 0) for group in fact["groups"])
        own = [
            {"model": winner.name, **group, "share": 100 * ratio(max(group["rise"], 0), total)}
            | {"error": fact["error"], "rows": fact["rows"]}
            for group in sorted(fact["groups"], key=lambda group: -group["rise"])
        ]
        records += own
        panels.append(_panel(case, search.file_name, own[:DRAWN], canvas.colour(case.evidence, search)))
    text = (
        f"How much a winner's {measure} rises on a sample of validation rows when all the lags of one series "
        "are shuffled together. Series that repeat each other can each look more or less needed than it is."
    )
    if lacking:
        text += f" Not recorded for {listed(lacking)}: run the study again with importance in its evaluation."
    columns = {
        "inputs": Column("Inputs", COUNT),
        "rise": Column(f"Rise in {measure}"),
        "deviation": Column("Its standard deviation"),
        "share": Column("Share, %", PERCENT),
        "error": Column(f"{measure} unshuffled"),
        "rows": Column("Rows", COUNT),
    }
    note = f"In {case.unit}. The deviation is between shuffles. Shares are of the rises above zero."
    table = Table("permutation-importance", "Every series", note, records, columns)
    return Section("Permutation importance", text, panels, [table])


def _panel(case: Case, name: str, records: list[dict[str, Any]], color: str) -> Panel:
    labels, rises, deviations = ([each[key] for each in records] for key in ("series", "rise", "deviation"))

    def draw(axes: Axes) -> None:
        axes.barh(range(len(labels)), rises, 0.65, xerr=deviations, color=color, ecolor=canvas.INK)
        axes.set(xlabel=f"Rise in validation {case.evidence.metric.upper()}")
        canvas.rows(axes, labels)

    note, height = f"In {case.unit}. At most the {DRAWN} that matter most.", 1 + 0.24 * len(labels)
    title = records[0]["model"]
    return Panel(f"permutation-importance-{name}", title, note, draw, height, canvas.label_room(labels), 0.15)


PLUGIN = section
