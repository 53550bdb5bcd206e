"""Each search's settings, and what its parameters do to the error."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tuner.core.fits import Params
from tuner.data.formulations import FORMULATION
from tuner.report import canvas
from tuner.report.canvas import INK, Panel, colour
from tuner.report.searches import FinishedSearch, ScoredModel, SearchEvidence
from tuner.report.sections import Finding, ReportTable, Section
from tuner.report.text import listed
from tuner.store.records import Design

BANDS = 6
# A winner this close to an end of a continuous range, as a share of the range, is on its edge.
EDGE_SHARE = 0.02
MIN_FITS_FOR_IMPORTANCE = 20


def section(evidence: SearchEvidence) -> Section:
    folded = [_of_search(evidence, each) for each in evidence.by_winner]
    return Section("Parameters", folded=folded, findings=_on_edge(evidence))


def _on_edge(evidence: SearchEvidence) -> list[Finding]:
    """Of the best winner alone: the others' edges are in their tables."""
    search = evidence.by_winner[0]
    ends = edges(search.design, search.models["tuned"].row.params)
    if not ends:
        return []
    values = listed([f"the {end} {name}" for name, end in ends.items()])
    detail = f"It has {values} on offer. Where a parameter allows it, a wider space may do better."
    return [Finding(f"The winner of {search.name} is on the edge of its space.", detail, is_reservation=True)]


def _of_search(evidence: SearchEvidence, search: FinishedSearch) -> Section:
    levels = parameter_levels(search.design, search.like_trials)
    importances = parameter_importances(levels, search.like_trials)
    panels = [slices(evidence, search, levels)] if levels else []
    if not importances.empty:
        panels.append(importance_bars(evidence, search, importances))
    tables = [_settings(search, importances)]
    return Section(search.name, "", panels, tables, is_open=search is evidence.by_winner[0])


def _settings(search: FinishedSearch, importances: pd.Series) -> ReportTable:
    design, winner = search.design, search.models["tuned"].row.params
    named = [each for each in search.models.values() if each.row.role != "default" and not each.is_reseeded]
    named = [each for each in named if each.row.params.keys() - {FORMULATION}]
    named.sort(key=lambda model: model.row.role != "tuned")
    settings = {_column_of(each): each.row.params for each in named}
    library = search.study.provenance.get("defaults", {})
    chosen = search.models["default"].row.params if "default" in search.models else {}
    # Where the experiment changed a default, a blank would claim that value for settings that lack it.
    unchanged = {name: library.get(name, "library's own") for name in chosen}
    ends = edges(design, winner)
    records = [
        {"parameter": name, "default": _setting(library | chosen, name, "library's own")}
        | {column: _setting(unchanged | params, name, "") for column, params in settings.items()}
        | {"edge_of_space": ends.get(name), "importance": importances.get(name)}
        | {"space": _dimension(design.space["parameters"].get(name))}
        for name in dict.fromkeys(name for params in (*settings.values(), chosen) for name in params)
        if name != FORMULATION
    ]
    note = "A blank setting is the default. " + (
        _why_no_importances(search)
        if importances.empty
        else "Importance is the share of the variance in the trials' ranks that a parameter explains and "
        "the others do not."
    )
    if search.formulation:
        note += f" Only the trials on the winner's formulation count: {search.formulation}."
    return ReportTable(f"parameters-{search.file_name}", f"Parameters of {search.name}", note, records)


def _why_no_importances(search: FinishedSearch) -> str:
    fits = search.like_trials["fit"].nunique()
    needed = _fits_for_importance(parameter_levels(search.design, search.like_trials))
    if fits < needed:
        return f"Importances need {needed} fits that scored a trial, and this search has {fits}."
    return "There are no importances, since the trials do not differ."


def _column_of(model: ScoredModel) -> str:
    """A name that the user chose gets an ending, so that it cannot take the place of another column."""
    is_ours = model.row.role.startswith(("default", "tuned"))
    return model.settings if is_ours else f"{model.settings}_settings"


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


def parameter_levels(design: Design, trials: pd.DataFrame) -> dict[str, pd.Series]:
    """Each parameter that varied, as ordered categories: its own values, or bands of them if it has many."""
    found = {}
    for name, dimension in design.space["parameters"].items():
        listed = dimension.get("values", [])
        order = float if _are_numbers(listed) else list(map(str, listed)).index
        column = trials[name].cat.remove_unused_categories()
        tried = sorted(column.cat.categories, key=order)
        labels = dict(zip(tried, tried, strict=True))
        if _are_numbers(listed) and (not listed or len(tried) > 2 * BANDS):
            for band in np.array_split(tried, min(BANDS, len(tried))):
                ends = dict.fromkeys(f"{float(end):.4g}" for end in (band[0], band[-1]))
                labels |= dict.fromkeys(band, " to ".join(ends))
        if len(names := list(dict.fromkeys(labels.values()))) > 1:
            found[name] = column.map(labels).astype("category").cat.set_categories(names)
    return found


def parameter_importances(columns: dict[str, pd.Series], trials: pd.DataFrame) -> pd.Series:
    """Percent of the variance of the trials' ranks that each parameter explains and the others do not.

    On a whole grid these are the main effects of a functional ANOVA. Ranks keep a few hopeless settings from
    deciding the result. Empty if there are too few fits to separate the parameters.
    """
    fits = trials["fit"].nunique()
    if not columns or fits < _fits_for_importance(columns) or trials["error"].nunique() < 2:
        return pd.Series(dtype=float)
    codes = _merged_levels(columns, fits)
    owners = np.array([name for name, each in codes.items() for _ in range(each.max())])
    parts = [np.eye(each.max() + 1, dtype=bool)[each, 1:] for each in codes.values()]
    centred = np.column_stack([*parts, trials["error"].rank()])
    centred -= centred.mean(axis=0)  # in place, where np.cov would copy hundreds of megabytes
    moments = centred.T @ centred * (1 / (len(centred) - 1))

    def explained(used: Any) -> float:
        shared = moments[:-1, -1][used]
        weights = np.linalg.lstsq(moments[:-1, :-1][np.ix_(used, used)], shared)[0]
        return float(weights @ shared / moments[-1, -1])

    whole = explained(owners != "")
    by_chance = (1 - whole) / (fits - len(owners) - 1)  # what any one column would explain
    shares = {
        name: whole - explained(owners != name) - by_chance * np.sum(owners == name) for name in columns
    }
    return 100 * pd.Series(shares).clip(lower=0).sort_values(ascending=False)


def _fits_for_importance(columns: dict[str, pd.Series]) -> int:
    return max(MIN_FITS_FOR_IMPORTANCE, len(columns) + 2)


def _merged_levels(columns: dict[str, pd.Series], fits: int) -> dict[str, np.ndarray]:
    """Each trial's level, from 0. With few fits, neighbouring levels are merged, down to two."""
    sizes = {name: len(column.cat.categories) for name, column in columns.items()}
    most = max(sizes.values())
    while most > 2 and 2 * sum(min(size, most) - 1 for size in sizes.values()) > fits:
        most -= 1
    return {
        name: columns[name].cat.codes.to_numpy(int) * min(size, most) // size for name, size in sizes.items()
    }


def edges(design: Design, winner: Params) -> dict[str, str]:
    """The parameters whose winning value is the "lowest" or the "highest" that the space offers."""
    found = {}
    for name, dimension in design.space["parameters"].items():
        listed = dimension.get("values", [])
        if not _are_numbers(listed) or 0 < len(listed) < 3:  # one of two values is always an end
            continue
        ends = (min(listed), max(listed)) if listed else (dimension["min"], dimension["max"])
        numbers = np.array([*ends, winner[name]], float)
        low, high, value = np.log(numbers) if "log" in dimension.get("distribution", "") else numbers
        margin = 0 if listed else EDGE_SHARE * (high - low)
        if low < high and not low + margin < value < high - margin:
            found[name] = "lowest" if value <= low + margin else "highest"
    return found


def _are_numbers(listed: list[Any]) -> bool:
    """True also of a continuous range, which lists nothing."""
    return all(type(value) in (int, float) for value in listed)


def slices(evidence: SearchEvidence, search: FinishedSearch, levels: dict[str, pd.Series]) -> Panel:
    errors, color = search.like_trials["error"], colour(evidence, search)
    lowest = {name: errors.groupby(column).min() for name, column in levels.items()}
    lines = sum(len(each) + 1.3 for each in lowest.values())

    def draw(axes: Axes) -> None:
        canvas.error_axis(axes, "x", pd.concat(lowest), f"Best validation {evidence.error_label}")
        axes.set(yticks=[], ylim=(lines - 0.5, -0.8))
        # Plain text costs a fraction of what tick labels do.
        label = partial(
            axes.text, -0.02, transform=axes.get_yaxis_transform(), va="center", ha="right", size=8.5
        )
        top = 0.0
        for name, best in lowest.items():
            places = top + 1 + np.arange(len(best))
            label(top, name, weight="bold")
            for place, value in zip(places, best.index, strict=True):
                label(place, canvas.short(value))
            edge = axes.get_xlim()[1]
            beyond = places[best > edge]
            axes.plot(np.full(len(beyond), edge), beyond, ">", color=color, markersize=4, clip_on=False)
            axes.plot(best, places, marker="o", markersize=4, linewidth=1.2, color=color)
            axes.plot(best.min(), places[best.argmin()], "*", color=color, ms=11, mec=INK, mew=0.7)
            top = places[-1] + 1.3

    left = canvas.label_room([*lowest, *(value for each in lowest.values() for value in each.index)])
    note = (
        "The lowest error found at each value, whatever the other parameters. Stars mark the winner, and "
        "arrowheads errors beyond the plot."
    )
    title = f"Parameter slices: {search.name}"
    return Panel(f"slices-{search.file_name}", title, note, draw, 0.9 + 0.135 * lines, left, top=0.1)


def importance_bars(evidence: SearchEvidence, search: FinishedSearch, shares: pd.Series) -> Panel:
    names = list(shares.index)

    def draw(axes: Axes) -> None:
        axes.barh(range(len(names)), shares, 0.6, color=colour(evidence, search))
        axes.set(xlabel="Variance explained, %", xlim=(0, None))
        canvas.rows(axes, names)

    note = "Over the trials of this search, which need not cover the space evenly."
    name, title = f"importances-{search.file_name}", f"Parameter importances: {search.name}"
    return Panel(name, title, note, draw, 0.9 + 0.28 * len(names), canvas.label_room(names), top=0.1)
