"""What helped: how each way of posing the problem did, with one quick setting of each model."""

import math
from itertools import chain
from typing import Any

from tuner.core.formulations import BASELINES, GROUPS, MERGED, Formulation
from tuner.core.metrics import skill
from tuner.report.evidence.records import Evidence, Search
from tuner.report.figures.formulations import what_helped
from tuner.report.sections.section import Finding, Section
from tuner.report.sections.table import Table
from tuner.report.text import counted, listed, relative


def findings(evidence: Evidence) -> list[Finding]:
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


def sections(evidence: Evidence) -> list[Section]:
    changes = {each: found for each in evidence.by_winner if (found := _changes(evidence, each))}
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
    chosen = Table("formulations", "The winners' formulations", note, records)
    note = f"The change in validation {evidence.measure} from the start. Below zero is better."
    tried = Table("formulations-tried", "Every formulation tried", note, [*chain(*changes.values())])
    panels = [what_helped(evidence, changes)]
    return [
        Section("What helped", text, panels, [chosen], [Section(tried.title, tables=[tried], is_open=False)])
    ]


def _changes(evidence: Evidence, search: Search) -> list[dict[str, Any]]:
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


def _winners_change(evidence: Evidence, search: Search) -> float:
    changes = {each["formulation"]: each["error_change"] for each in _changes(evidence, search)}
    return changes.get(search.formulation, math.nan)


def _in_words(name: str) -> str:
    formulation = Formulation.parse(name)
    groups = [meaning for group, meaning in GROUPS.items() if group in formulation.groups]
    return f"{BASELINES[formulation.baseline]}, given {listed([counted(formulation.depth, 'lag'), *groups])}"
