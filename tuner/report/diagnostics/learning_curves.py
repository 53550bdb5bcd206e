"""How each winner's validation error fell as it trained."""

from typing import Any

from matplotlib.axes import Axes

from tuner.report.diagnostics._case import Case, does_not_apply
from tuner.report.evidence.records import Search
from tuner.report.figures import canvas
from tuner.report.figures.canvas import GREY, INK, Panel
from tuner.report.sections.columns import COUNT, Column
from tuner.report.sections.section import Section
from tuner.report.sections.table import Table
from tuner.report.text import duration, listed

TITLE = "Learning curves"
CONVERGED_WITHIN = 0.01


def section(case: Case) -> Section:
    searches, measure = case.evidence.by_winner, case.evidence.metric.upper()
    found = {search: _landmarks(search) for search in searches if len(search.curve) > 1}
    if not found:
        return does_not_apply(TITLE, "each winner was scored only once, when its training had ended")
    text = "The validation error of each winner's fit, by tree or epoch."
    if whole := [search.name for search in searches if search not in found]:
        text += f" Scored only once, and so without a curve: {listed(whole)}."
    columns = {
        "trained": Column("Trained", COUNT),
        "chosen": Column("Chosen", COUNT),
        "best": Column("Best", COUNT),
        "lowest": Column(f"Lowest {measure}"),
        "converged": Column("Converged", COUNT),
        "converged_seconds": Column("Time to converge", duration),
    }
    note = (
        f"In {case.unit}. Only a count that the space lists can be chosen. A fit has converged at the first "
        f"scored count whose error is within {100 * CONVERGED_WITHIN:g} % of its lowest. If the best is the "
        "last, longer training may gain more."
    )
    table = Table("learning-curves", "Best count and convergence", note, [*found.values()], columns)
    return Section(TITLE, text, [_panel(case, *each) for each in found.items()], [table])


def _landmarks(search: Search) -> dict[str, Any]:
    counts, errors = search.curve["trees"], search.curve[search.design.metric]
    converged = (errors <= (1 + CONVERGED_WITHIN) * errors.min()).argmax()
    return {
        "model": search.name,
        "counted_in": search.design.count_parameter,
        "trained": counts[-1],
        "chosen": search.models["tuned"].row.params.get(search.design.count_parameter or ""),
        "best": counts[errors.argmin()],
        "lowest": errors.min(),
        "converged": counts[converged],
        "converged_seconds": float(search.curve["seconds"][converged]),
    }


def _panel(case: Case, search: Search, landmarks: dict[str, Any]) -> Panel:
    def draw(axes: Axes) -> None:
        errors = search.curve[search.design.metric]
        axes.plot(search.curve["trees"], errors, color=canvas.colour(case.evidence, search))
        axes.axvline(landmarks["converged"], color=GREY, linestyle="--", linewidth=1, label="converged")
        axes.plot(landmarks["best"], landmarks["lowest"], "*", color=INK, markersize=10, label="best")
        canvas.error_axis(axes, "y", errors, f"Validation {search.design.metric.upper()}")
        axes.set(xlabel=landmarks["counted_in"])
        axes.xaxis.set_major_locator(canvas.round_ticks(6, integer=True))
        canvas.legend(axes)

    note = f"In {case.unit}. The axis is stretched near the lowest error."
    return Panel(f"learning-curve-{search.file_name}", search.name, note, draw, left=0.8)


PLUGIN = section
