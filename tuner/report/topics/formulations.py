"""What helped: how each choice of inputs and baseline did, with one quick setting of each model."""

import math
import textwrap
from itertools import chain
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, SymmetricalLogLocator

from tuner.core.metrics import skill
from tuner.data.formulations import BASELINES, GROUPS, MERGED, Formulation
from tuner.report import canvas
from tuner.report.canvas import INK, Panel, colour, key
from tuner.report.searches import FinishedSearch, SearchEvidence
from tuner.report.sections import Finding, ReportTable, Section
from tuner.report.text import counted, listed, relative

LABEL_WIDTH = 22
# Changes beyond this, in percent, would squeeze the others together on a linear axis.
WIDE_CHANGE = 4


def _findings(evidence: SearchEvidence) -> list[Finding]:
    """Of the best search that compared formulations."""
    search = next((each for each in evidence.by_winner if _changes(evidence, each)), None)
    if search is None:
        return []
    changes, gain = _changes(evidence, search), -_winners_change(evidence, search)
    headline = f"No other formulation helped {search.name}."
    detail = f"Its winner learns {_in_words(search.formulation)}."
    if gain > 0:
        headline = f"Another formulation helped {search.name}."
        detail += f" On validation, with one quick setting, its error is {relative(gain)} that of the start."
    worst = max((each for each in changes if each["change"] != MERGED), key=lambda each: each["error_change"])
    if worst["error_change"] > 0:
        detail += f" The change that hurt most was “{worst['change']}”: {worst['error_change']:+.2f} %."
    return [Finding(headline, detail)]


def sections(evidence: SearchEvidence) -> list[Section]:
    changes = {search: _changes(evidence, search) for search in evidence.by_winner}
    changes = {search: found for search, found in changes.items() if found}
    if not changes:
        return []
    start = next(iter(changes.values()))[0]["formulation"]
    text = (
        f"Each search began by trying one quick setting of its model on several formulations. At the start "
        f"it learns {_in_words(start)}. Each other formulation changes one choice, and the last makes all "
        "the changes that helped. These are validation errors: a small change may be chance."
    )
    records = [
        {"search": each.name, "error_change": _winners_change(evidence, each)}
        | {"learns": _in_words(each.formulation), "formulation": each.formulation}
        for each in changes
    ]
    note = "The change is from the start, with the quick setting. --set takes a formulation's name."
    chosen = ReportTable("formulations", "The winners' formulations", note, records)
    note = f"The change in validation {evidence.measure} from the start. Below zero is better."
    tried = ReportTable("formulations-tried", "Every formulation tried", note, [*chain(*changes.values())])
    panels, folded = [what_helped(evidence, changes)], Section(tried.title, tables=[tried], is_open=False)
    return [Section("What helped", text, panels, [chosen], [folded], findings=_findings(evidence))]


def _changes(evidence: SearchEvidence, search: FinishedSearch) -> list[dict[str, Any]]:
    """The start first. Empty unless there is a start with some error, and something to compare with it."""
    tried = search.facts.get("formulations", {}).get("tried", [])
    if len(tried) < 2 or tried[0]["change"] != "start" or not tried[0]["error"]:
        return []
    return [
        {"search": search.name, "change": each["change"]}
        | {"error_change": -(skill(each["error"], tried[0]["error"]) or 0)}
        | {evidence.score_names[0]: evidence.percent(each["error"]), "formulation": each["formulation"]}
        for each in tried
    ]


def _winners_change(evidence: SearchEvidence, search: FinishedSearch) -> float:
    changes = {each["formulation"]: each["error_change"] for each in _changes(evidence, search)}
    return changes.get(search.formulation, math.nan)


def _in_words(name: str) -> str:
    formulation = Formulation.parse(name)
    groups = [meaning for group, meaning in GROUPS.items() if group in formulation.groups]
    if formulation.depth:
        groups.insert(0, counted(formulation.depth, "lag"))
    return f"{BASELINES[formulation.baseline]}, given {listed(groups or ['the weather'])}"


def what_helped(evidence: SearchEvidence, changes: dict[FinishedSearch, list[dict[str, Any]]]) -> Panel:
    names = list(dict.fromkeys(each["change"] for own in changes.values() for each in own[1:]))
    keys = [key(canvas.short(each.name), colour(evidence, each), "o") for each in changes]
    largest = max(abs(each["error_change"]) for own in changes.values() for each in own)

    def draw(axes: Axes) -> None:
        thickness = 0.75 / len(changes)
        for number, (search, own) in enumerate(changes.items()):
            places = [names.index(each["change"]) + thickness * (number + 0.5) - 0.375 for each in own[1:]]
            values = [each["error_change"] for each in own[1:]]
            axes.barh(places, values, thickness, color=colour(evidence, search))
        axes.axvline(0, color=INK, linewidth=1)
        canvas.rows(axes, names)
        axes.set_yticklabels([textwrap.fill(name, LABEL_WIDTH) for name in names], size=8.5)
        axes.use_sticky_edges = False
        axes.xaxis.set_major_locator(canvas.round_ticks(5))
        if largest > WIDE_CHANGE:
            axes.set_xscale("symlog", linthresh=1)
            axes.xaxis.set_major_locator(SymmetricalLogLocator(subs=[1, 3], linthresh=1, base=10))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_locator(NullLocator())
        axes.set(xlabel=f"Change in {evidence.measure}, %")
        canvas.legend(axes, keys)

    note = "On validation. Left of the line, the change helped. A bar to the right of a “without” means that "
    note += "those inputs help."
    if largest > WIDE_CHANGE:
        note += " Beyond 1 %, the axis is logarithmic."
    left = 0.3 + 0.065 * LABEL_WIDTH
    top, wide_top = (canvas.legend_room(keys, width - left - 0.3) for width in (canvas.NARROW, canvas.WIDE))
    height = 0.6 + top + len(names) * max(0.34, 0.06 * len(changes))
    return Panel(
        "what-helped",
        "What each change did",
        note,
        draw,
        height,
        left,
        top,
        wide_width=canvas.WIDE,
        wide_top=wide_top,
    )
