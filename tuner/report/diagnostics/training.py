"""How the winners trained, and what their inputs are worth."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from tuner.core.metrics import Vector
from tuner.data.formulations import view_for
from tuner.report import canvas
from tuner.report.canvas import GREY, INK, Panel
from tuner.report.diagnostics.scores import ratio
from tuner.report.evidence import Evidence
from tuner.report.searches import FinishedSearch
from tuner.report.sections import COUNT, PERCENT, Column, ReportTable, Section
from tuner.report.text import duration, listed

CONVERGED_WITHIN = 0.01
DRAWN = 12
EXACT = 1e8  # a factor beyond this measures only the rounding of the inputs


def learning_curves(evidence: Evidence) -> Section:
    title = "Learning curves"
    searches, measure = evidence.by_winner, evidence.metric.upper()
    found = {search: _landmarks(search) for search in searches if len(search.curve) > 1}
    if not found:
        return Section.not_applicable(title, "each winner was scored only once, when its training had ended")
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
        f"In {evidence.target_unit}. Only a count that the space lists can be chosen. A fit has converged "
        f"at the first scored count whose error is within {100 * CONVERGED_WITHIN:g} % of its lowest. If the "
        "best is the last, longer training may gain more."
    )
    table = ReportTable("learning-curves", "Best count and convergence", note, [*found.values()], columns)
    return Section(title, text, [_learning_curve(evidence, *each) for each in found.items()], [table])


def _landmarks(search: FinishedSearch) -> dict[str, Any]:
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


def _learning_curve(evidence: Evidence, search: FinishedSearch, landmarks: dict[str, Any]) -> Panel:
    def draw(axes: Axes) -> None:
        errors = search.curve[search.design.metric]
        axes.plot(search.curve["trees"], errors, color=canvas.colour(evidence, search))
        axes.axvline(landmarks["converged"], color=GREY, linestyle="--", linewidth=1, label="converged")
        axes.plot(landmarks["best"], landmarks["lowest"], "*", color=INK, markersize=10, label="best")
        canvas.error_axis(axes, "y", errors, f"Validation {search.design.metric.upper()}")
        axes.set(xlabel=landmarks["counted_in"])
        axes.xaxis.set_major_locator(canvas.round_ticks(6, integer=True))
        canvas.legend(axes)

    note = f"In {evidence.target_unit}. The axis shows the errors near the lowest."
    return Panel(f"learning-curve-{search.file_name}", search.name, note, draw, left=0.8)


def importance(evidence: Evidence) -> Section:
    measure = evidence.metric.upper()
    records: list[dict[str, Any]] = []
    panels, lacking = [], []
    for search in evidence.by_winner:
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
        panels.append(_rises(evidence, search.file_name, own[:DRAWN], canvas.colour(evidence, search)))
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
    note = (
        f"In {evidence.target_unit}. The deviation is between shuffles. Shares are of the rises above zero."
    )
    table = ReportTable("permutation-importance", "Every series", note, records, columns)
    return Section("Permutation importance", text, panels, [table])


def _rises(evidence: Evidence, name: str, records: list[dict[str, Any]], color: str) -> Panel:
    labels, rises, deviations = ([each[key] for each in records] for key in ("series", "rise", "deviation"))

    def draw(axes: Axes) -> None:
        axes.barh(range(len(labels)), rises, 0.65, xerr=deviations, color=color, ecolor=canvas.INK)
        axes.set(xlabel=f"Rise in validation {evidence.metric.upper()}")
        canvas.rows(axes, labels)

    note, height = f"In {evidence.target_unit}. At most the {DRAWN} that matter most.", 1 + 0.24 * len(labels)
    title = records[0]["model"]
    return Panel(f"permutation-importance-{name}", title, note, draw, height, canvas.label_room(labels), 0.15)


def collinearity(evidence: Evidence) -> Section:
    search = evidence.by_winner[0]
    about = search.description
    inputs = view_for(about["inputs"], about.get("candidates"), search.models["tuned"].row.params).inputs
    factors = inflation(_training_inputs(search, [*inputs]))
    records = [
        {"input": inputs[place], "vif": factors[place], "remark": _remark(factors[place])}
        for place in np.argsort(-factors, kind="stable")
    ]
    note = (
        "1 / (1 - R²), where R² is that of an input's linear regression on all the others. Over 10 is "
        "usually called high. Lags of one series are, which blurs a linear model's weights but need not harm "
        "its accuracy."
    )
    table = ReportTable("collinearity", "Variance inflation factors", note, records, {"vif": Column("VIF")})
    return Section("Collinearity", f"Of the inputs of {search.name}, on the training range.", [], [table])


def _training_inputs(search: FinishedSearch, names: list[str]) -> NDArray[np.floating]:
    frame = search.read_table(["split", *names]).frame
    return frame.loc[frame["split"] == "train", names].to_numpy()


def inflation(x: NDArray[np.floating]) -> Vector:
    """The diagonal of the inverse correlation matrix, which spares a regression for each column."""
    factors, varies = np.full(x.shape[1], np.nan), np.ptp(x, axis=0) > 0
    if varies.any():
        values, vectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(x[:, varies], rowvar=False)))
        factors[varies] = vectors**2 @ (1 / values.clip(min=1e-14))
    return np.where(factors > EXACT, np.inf, factors)


def _remark(factor: float) -> str | None:
    if np.isnan(factor):
        return "constant"
    return "a weighted sum of others" if np.isinf(factor) else None
