"""Each search's settings, and what its parameters do to the error."""

from typing import Any

import pandas as pd

from tuner.core.formulations import FORMULATION
from tuner.report.evidence.records import Evidence, Search
from tuner.report.figures.parameters import importance_bars, slices
from tuner.report.sections.section import Section
from tuner.report.sections.table import Table
from tuner.report.statistics import searches


def section(evidence: Evidence) -> Section:
    return Section("Parameters", folded=[_of_search(evidence, each) for each in evidence.by_winner])


def _of_search(evidence: Evidence, search: Search) -> Section:
    levels = searches.levels(search.design, search.like_trials)
    importances = searches.importances(levels, search.like_trials)
    panels = [slices(evidence, search, levels)] if levels else []
    panels += [] if importances.empty else [importance_bars(evidence, search, importances)]
    tables = [_settings(search, importances)]
    return Section(search.name, "", panels, tables, is_open=search is evidence.by_winner[0])


def _settings(search: Search, importances: pd.Series) -> Table:
    design, winner = search.design, search.models["tuned"].row.params
    named = [each for each in search.models.values() if each.row.role != "default" and not each.is_reseeded]
    named = [each for each in named if each.row.params.keys() - {FORMULATION}]
    named.sort(key=lambda model: model.row.role != "tuned")
    # A setting that the user named has an ending, so that it cannot take the place of another column.
    settings = {
        each.settings + "_settings" * (not each.row.role.startswith(("default", "tuned"))): each.row.params
        for each in named
    }
    library, chosen = search.study.provenance.get("defaults", {}), search.models["default"].row.params
    # Where the experiment changed a default, a blank would claim that value for settings that lack it.
    unchanged = {name: library.get(name, "library's own") for name in chosen}
    ends = searches.edges(design, winner)
    records = [
        {"parameter": name, "default": _setting(library | chosen, name, "library's own")}
        | {column: _setting(unchanged | params, name, "") for column, params in settings.items()}
        | {"edge_of_space": ends.get(name), "importance": importances.get(name)}
        | {"space": _dimension(design.space["parameters"].get(name))}
        for name in dict.fromkeys(name for params in (*settings.values(), chosen) for name in params)
        if name != FORMULATION
    ]
    note = "A blank setting is the default. " + (
        "This search has too few fits to give the parameters' importances."
        if importances.empty
        else "Importance is the share of the variance in the trials' ranks that a parameter explains and "
        "the others do not."
    )
    if search.formulation:
        note += f" Only the trials on the winner's formulation count: {search.formulation}."
    return Table(f"parameters-{search.file_name}", f"Parameters of {search.name}", note, records)


def _setting(params: dict[str, Any], name: str, otherwise: str) -> Any:
    value = params.get(name, otherwise)
    return "None" if value is None else value


def _dimension(dimension: dict[str, Any] | None) -> str:
    if dimension is None:
        return ""
    if "values" not in dimension:
        return f"{dimension['min']:g} to {dimension['max']:g}"
    values = list(map(str, dimension["values"]))
    return ", ".join(values if len(values) <= 10 else [*values[:3], "...", values[-1]])
