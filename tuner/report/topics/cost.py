"""What the searches and their models cost."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from tuner.report import canvas
from tuner.report.canvas import GREY, INK, Panel, colour, key
from tuner.report.searches import GOOD_WITHIN, FinishedSearch, SearchEvidence
from tuner.report.sections import Finding, ReportTable, Section
from tuner.report.summary import NEAR_BEST, fits_to_reach
from tuner.report.text import counted
from tuner.report.topics.tradeoff import CostAgainstAccuracy

# In percent of the lowest error.
MARGINS = {"fits_to_good": GOOD_WITHIN, "fits_to_close": NEAR_BEST, "fits_to_winner": 0}


def best_so_far(trials: pd.DataFrame, by: str = "found") -> pd.Series:
    """The lowest error at each improvement and at the end, by the search time or by the `fit`."""
    best = trials.groupby(by)["error"].min().cummin()
    return best[~best.duplicated().to_numpy() | (best.index == best.index[-1])]


@dataclass(frozen=True)
class Cost:
    """One-thread training time in seconds."""

    shared: float  # of the fits that the search used
    separate: float  # of its combinations, had each been fitted alone
    whole_space: float | None  # the same for the whole grid, if the time per count is typical of it


def cost(search: FinishedSearch) -> Cost:
    design, steps, trials = search.design, search.steps, search.trials
    shared = sum(step.shared_seconds for step in steps)
    mean = typical = float(trials["seconds"].mean())
    # Stopped fits score their small counts only, and the grid has all counts equally often.
    listed = design.space["parameters"].get(design.count_parameter)
    if listed and all(isinstance(count, int) for count in listed["values"]):
        typical *= np.mean(listed["values"]) / trials[design.count_parameter].astype(int).mean()
    return Cost(shared, mean * len(trials), design.combinations and typical * design.combinations)


def section(evidence: SearchEvidence) -> Section:
    costs = {search: cost(search) for search in evidence.searches}
    section = Section("Cost", tables=[_costs(evidence, costs), _reference_times(evidence)])
    if any(len(search.steps) > 1 for search in evidence.searches):
        needed = {search: fits_needed(search) for search in evidence.by_winner}
        section.findings.append(_budget_finding(needed))
        section.panels += [_budget(evidence, needed), _progress(evidence)]
        section.tables.append(_budget_table(needed))
    section.panels += [_totals(evidence, costs), *CostAgainstAccuracy(evidence).density_panels]
    if len(evidence.hosts) > 1:
        detail = "Times compare only within a host. Tables and figures mark where each was taken."
        section.findings.append(
            Finding(f"Times come from {len(evidence.hosts)} hosts.", detail, is_reservation=True)
        )
    return section


def fits_needed(search: FinishedSearch) -> dict[str, int]:
    needed = {column: fits_to_reach(search.steps, margin) for column, margin in MARGINS.items()}
    return needed | {"fits": len(search.steps)}


def _budget_finding(needed: dict[FinishedSearch, dict[str, int]]) -> Finding:
    good, close, winner, fits = pd.DataFrame(needed.values()).sum()
    subject = "The search came within 0.1 % of its"
    if len(needed) > 1:
        subject = "The searches came within 0.1 % of their"
    return Finding(
        f"{subject} lowest error after {close:,} of {counted(fits, 'fit')}.",
        f"Coming within {GOOD_WITHIN} % took {good:,}, and reaching it took {winner:,}.",
    )


def _budget_table(needed: dict[FinishedSearch, dict[str, int]]) -> ReportTable:
    records = [{"search": search.name, **fits} for search, fits in needed.items()]
    note = "Each search is held against its own lowest validation error. Another seed may need more or fewer."
    return ReportTable("budget-needed", "How much of the budget was needed", note, records)


def _budget(evidence: SearchEvidence, needed: dict[FinishedSearch, dict[str, int]]) -> Panel:
    keys, styles = _line_styles(evidence)

    def draw(axes: Axes) -> None:
        for search in needed:
            lowest = best_so_far(search.trials, by="fit")
            excess = 100 * (lowest - lowest.min()) / (abs(lowest.min()) or 1)
            fits = np.searchsorted(np.sort([step.number for step in search.steps]), excess.index) + 1
            axes.step(fits, excess, where="post", marker="o", ms=4, markevery=[-1], **styles[search])
        axes.set(xscale="log", xlabel="Fits (log scale)", ylabel="Above its lowest error, %")
        axes.set(xlim=(1, max(10, 1.3 * max(each["fits"] for each in needed.values()))))
        highest = np.clip(axes.get_ylim()[1], 0.2, 5 * GOOD_WITHIN)
        axes.set_ylim(-0.04 * highest, highest)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_locator(NullLocator())
        canvas.legend(axes, keys)

    top = canvas.legend_room(keys)
    note = "How far each search's best so far was above its final best, on validation. A dot marks its end."
    return Panel("budget-needed", "How much of the budget was needed", note, draw, 3.3 + top, 0.85, top)


def _line_styles(evidence: SearchEvidence) -> tuple[list[Line2D], dict[FinishedSearch, dict[str, Any]]]:
    """A legend, and each search's style: a colour for its model and dashes for its input set."""
    colours = canvas.palette(each.design.model for each in evidence.searches)
    sets = dict.fromkeys(each.design.input_set for each in evidence.searches)
    dashes = dict(zip(sets, cycle(["-", "--", ":", "-."])))
    keys = [key(model, color) for model, color in colours.items()]
    if len(sets) > 1:
        keys += [key(f"set {canvas.short(name, 10)}", GREY, linestyle=dashes[name]) for name in sets]
    styles = {
        each: {"color": colours[each.design.model], "linestyle": dashes[each.design.input_set]}
        for each in evidence.searches
    }
    return keys, styles


def _costs(evidence: SearchEvidence, costs: dict[FinishedSearch, Cost]) -> ReportTable:
    records = []
    for search, cost in costs.items():
        records.append(
            {"search": search.name, "combinations": len(search.trials), "fits": len(search.steps)}
            | {"fits_reused": sum(step.reused for step in search.steps)}
            | {"fits_failed": sum(bool(step.error) for step in search.steps)}
            | {"train_seconds": search.models["tuned"].seconds}
            | {"search_seconds": search.study.search_seconds}
            | {"reused_seconds": search.models["tuned"].reused_seconds or None, "shared_seconds": cost.shared}
            | {"separate_seconds": cost.separate, "whole_space_seconds": cost.whole_space}
            | {"engine": _names(step.engine for step in search.steps)}
            | {"host": _names(step.host for step in search.steps)}
        )
    if (blend := evidence.blend) and evidence.mixture:
        spent = evidence.mixture.search_seconds
        records.append({"search": blend.name, "train_seconds": blend.seconds, "search_seconds": spent})
    note = (
        "The training time is the winner's. The wall clock covers all workers, and a reused fit takes none "
        "of it: its worth is its training time divided by the workers. The other times are one-thread "
        "training, with the binning counted for every fit. A combination's time is read off the fit that it "
        "shares with others."
    )
    if any(cost.whole_space for cost in costs.values()):
        note += " The whole grid is scaled up from the combinations that were scored, so it is too low if "
        note += "the search preferred quick settings."
    if blend:
        note += " The blend took all the searches that it was offered, and no fit of its own."
    leading = ["search", "combinations", "fits", "search_seconds"]
    return ReportTable("search-costs", "What the searches cost", note, records, leading=leading)


def _names(names: Iterable[str | None]) -> str:
    return ", ".join(sorted({name for name in names if name}))


def _reference_times(evidence: SearchEvidence) -> ReportTable:
    records = []
    for search in evidence.searches:
        fact = search.facts.get("reference_time", {})
        for role in ("default", "tuned"):
            if role not in fact:
                continue
            model = search.models[role]
            # A larger budget may have found another winner since.
            if role == "tuned" and fact["refit"] != model.row.refit:
                continue
            timed, trees, alone = fact[role]["timed_trees"], fact[role]["trees"], "measured alone"
            how = alone if timed == trees else f"extrapolated from the first {timed} of {trees} trees"
            records += [
                {"model": model.name, "engine": model.row.engine, "train_seconds": model.seconds}
                | {"timing": alone, "host": model.row.host},
                {"model": model.name, "engine": fact["library"], "train_seconds": fact[role]["seconds"]}
                | {"timing": how, "host": fact["host"]},
            ]
    note = "The same settings and rows, on one thread, in the library that tuner's engine stands in for."
    return ReportTable("reference-times", "Time in the reference library", note, records)


def _progress(evidence: SearchEvidence) -> Panel:
    curves = {each: best_so_far(each.trials) for each in evidence.searches}
    keys, styles = _line_styles(evidence)

    def draw(axes: Axes) -> None:
        everything = pd.concat(curves.values())
        canvas.time_axis(axes, everything.index, "Search time, wall clock (log scale)")
        canvas.error_axis(axes, "y", everything, f"Best validation {evidence.error_label}")
        for search, curve in curves.items():
            seconds = np.maximum(curve.index, canvas.SHORTEST_SECONDS)
            axes.step(
                seconds, curve, where="post", marker="o", markersize=4, markevery=[-1], **styles[search]
            )
        canvas.legend(axes, keys)

    top = canvas.legend_room(keys)
    note = "A dot marks the end of a search."
    return Panel("best-so-far", "Best so far", note, draw, 3.3 + top, left=0.85, top=top)


def _totals(evidence: SearchEvidence, costs: dict[FinishedSearch, Cost]) -> Panel:
    names = [each.name for each in costs]
    seconds = np.array([[each.shared, each.separate, each.whole_space or np.nan] for each in costs.values()])

    def draw(axes: Axes) -> None:
        colours, places = [colour(evidence, each) for each in costs], range(len(names))
        canvas.time_axis(axes, seconds[np.isfinite(seconds)], "Training time (log scale)")
        canvas.rows(axes, names)
        axes.hlines(places, np.nanmin(seconds, axis=1), np.nanmax(seconds, axis=1), colours, linewidth=1.2)
        marks = [("o", 25, colours), ("o", 70, "white"), ("D", 70, "white")]
        for column, (marker, area, face) in reversed(list(zip(seconds.T, marks, strict=True))):
            axes.scatter(
                column, places, area, face, marker=marker, edgecolors=colours, linewidths=1.5, zorder=3
            )
        keys = [
            key("this search's shared fits", INK, "o"),
            key("its combinations, each alone", "white", "o", mec=INK),
        ]
        if np.isfinite(seconds[:, -1]).any():
            keys.append(key("the whole grid, each alone", "white", "D", mec=INK))
        canvas.legend(axes, keys, 1)

    note = "Total time on one thread. Hollow marks are estimates."
    height = 1.7 + 0.28 * len(names)
    return Panel("total-times", "Total training time", note, draw, height, canvas.label_room(names), top=0.75)
