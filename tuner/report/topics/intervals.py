"""The prediction intervals, and how well they hold."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tuner.core.metrics import Array
from tuner.report import canvas
from tuner.report.canvas import BLUE, INK, Panel
from tuner.report.evidence import Evidence
from tuner.report.searches import ScoredModel
from tuner.report.sections import Finding, ReportTable, Section
from tuner.report.topics.forecasts import Stretch
from tuner.serving.intervals.quantiles import (
    DEFAULT_QUANTILES,
    Intervals,
    rate_quantiles,
    table_conditions,
)

BANDS = 6
LEAST_COVERAGE = 75  # percent, of the 80 that it aims at. Below it, an interval promises too much
MEASURES = ("pinball", "coverage", "width")


def _coverage(evidence: Evidence, model: ScoredModel, scores: dict[str, float]) -> Finding:
    return Finding(
        f"P10 to P90 covers {scores['test_coverage']:.1f} % of the test range.",
        f"It aims at 80 %. That is the interval around {evidence.phrase(model)}, and on average it is "
        f"{scores['test_width']:.2f} % of the normaliser wide.",
        is_reservation=scores["test_coverage"] < LEAST_COVERAGE,
    )


def sections(evidence: Evidence) -> list[Section]:
    rated = _rated(evidence)
    if not (rated and evidence.has_series):
        return []
    columns = [f"{prefix}_{name}" for prefix in ("val", "test") for name in MEASURES]
    records = [{"model": model.name} | {name: own[name] for name in columns} for model, own in rated.items()]
    note = (
        "Pinball loss is the mean over P10, P50 and P90; lower is better. Coverage and width are those of "
        "P10 to P90. The intervals were fitted with the validation range, so only the test range checks them."
    )
    best = next(iter(rated))
    quantiles = _quantiles(evidence, best)
    leading = ["model", "test_coverage", "test_width", "test_pinball"]
    scores = ReportTable("intervals", "Scores of the intervals", note, records, leading=leading)
    tables = [scores, _by_level(evidence, best, quantiles)]
    panels, findings = [fan(evidence, best, quantiles)], [_coverage(evidence, best, rated[best])]
    return [
        Section("Intervals", "Loss and width are in % of the normaliser.", panels, tables, findings=findings)
    ]


def _rated(evidence: Evidence) -> dict[ScoredModel, dict[str, float]]:
    """The scores of the models that have intervals, the best on validation first."""
    return {model: model.intervals["scores"] for model in evidence.contenders if model.intervals}


def _quantiles(evidence: Evidence, model: ScoredModel) -> Array:
    """Of the test rows."""
    assert model.intervals
    table = evidence.table
    now = table_conditions(evidence.test, table.series, evidence.recipe)
    intervals = Intervals.model_validate(model.intervals["intervals"])
    return intervals.quantiles(evidence.test_forecasts(model), now, DEFAULT_QUANTILES)


def _by_level(evidence: Evidence, model: ScoredModel, quantiles: Array) -> ReportTable:
    """By the model's own value. Bands of the actual one would collect the misses at both ends."""
    level, actual = evidence.level(evidence.test_forecasts(model)), evidence.test["target"].to_numpy()
    edges = canvas.round_edges(level, BANDS)
    inner = [f"{edge:zg}" for edge in edges[1:-1]] or [f"{edges[-1]:zg}"]
    names = [
        f"under {inner[0]}",
        *(f"from {low} to {high}" for low, high in pairwise(inner)),
        f"from {inner[-1]}",
    ]
    records: list[dict[str, Any]] = []
    for band, rows in pd.Series(level).groupby(np.digitize(level, edges[1:-1])).indices.items():
        rated = rate_quantiles(actual[rows], quantiles[rows], DEFAULT_QUANTILES, evidence.design.normaliser)
        records.append(
            {"level": names[band], "rows": len(rows)}
            | {f"test_{name}": value for name, value in rated.items()}
        )
    note = (
        f"The level is that of the {evidence.noun}, in {evidence.level_unit}. A band of few rows says little."
    )
    leading = ["level", "rows", "test_coverage", "test_width"]
    return ReportTable(
        "intervals-by-level", f"Coverage by level: {model.name}", note, records, leading=leading
    )


def fan(evidence: Evidence, model: ScoredModel, quantiles: Array) -> Panel:
    stretch = Stretch.typical(evidence)

    def draw(axes: Axes) -> None:
        low, high = (stretch.of(quantiles[:, end]) for end in (0, -1))
        shade: dict[str, Any] = {"color": BLUE, "alpha": 0.25, "label": "P10 to P90"}
        if evidence.is_shuffled:
            axes.vlines(low.index, low, high, linewidth=3, **shade)
        else:
            axes.fill_between(low.index, low, high, linewidth=0, **shade)
        stretch.plot(axes, evidence.test_forecasts(model), color=BLUE, linewidth=1, label=evidence.noun)
        stretch.plot(axes, evidence.test["target"], color=INK, linewidth=1.3, label="actual")
        stretch.label(axes)
        canvas.legend(axes)

    return Panel(
        "intervals",
        f"{stretch.length} with intervals: {model.name}",
        stretch.note,
        draw,
        wide_width=canvas.WIDE,
    )
