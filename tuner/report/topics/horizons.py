"""Skill against horizon, for a study that spans several."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from tuner.report import canvas
from tuner.report.canvas import GREY, INK, Panel, key
from tuner.report.evidence import Evidence
from tuner.report.sections import Finding, ReportTable, Section
from tuner.report.statistics import Differences, skills
from tuner.report.text import listed, period

MOST_IN_WORDS = 4
MOST_TICKS = 5


@dataclass(frozen=True)
class HorizonSkill:
    """Small, since many horizons' evidence would not fit in memory together."""

    seconds: float
    records: list[dict[str, Any]]  # of the blend and the best single model, the better on validation first
    lines: dict[str, dict[str, Any]]  # by family, the skills of its best winner; and the blend's

    @classmethod
    def of(cls, evidence: Evidence, differences: Differences) -> Self:
        seconds = evidence.design.horizon_seconds
        val, test = evidence.score_names
        records = [
            {"horizon": period(seconds), "model": each.model.name, val: each.model.error}
            | {test: each.model.row.scores[test], "reference": each.other.name}
            | {"test_skill_reference": each.gain, "gain_low": each.low, "gain_high": each.high}
            | {"verdict": each.verdict, "test_skill": skills(evidence, each.model)["test_skill"]}
            for each in differences.reference
            if each.model in (evidence.blend, evidence.ranking[0])
        ]
        models = {each.design.model: each.models["tuned"] for each in reversed(evidence.by_winner)}
        if evidence.blend:
            models["blend"] = evidence.blend
        return cls(seconds, records, {name: skills(evidence, model) for name, model in models.items()})


def _finding(horizons: Sequence[HorizonSkill]) -> Finding:
    best = [each.records[0] for each in horizons]
    beaten = sum(each["verdict"] == "better" for each in best) or "none"
    known = [each for each in best if not math.isnan(each["test_skill_reference"])]
    told = known if len(known) <= MOST_IN_WORDS else [known[0], known[-1]]
    gains = [f"{each['test_skill_reference']:+.2f} % at {each['horizon']}" for each in told]
    return Finding(
        f"The best model is shown to beat the strongest reference at {beaten} of the {len(best)} horizons.",
        (f"Its test skill is {listed(gains)}. " if gains else "")
        + f"The rest of this page is about {best[0]['horizon']}; each horizon has its own page.",
    )


def section(horizons: Sequence[HorizonSkill], measure: str) -> Section:
    note = (
        "The best single model and the blend, the better on validation first. Each horizon has its own "
        "models, its own strongest reference and its own test rows."
    )
    records = [record for each in horizons for record in each.records]
    panels = [
        skill_lines(horizons, measure, "test_skill_reference", "skill-by-horizon", "the strongest reference"),
        skill_lines(horizons, measure, "test_skill", "skill-over-naive-by-horizon", "naive"),
    ]
    leading = ["horizon", "model", "test_skill_reference", "verdict"]
    table = ReportTable("horizons", "Skill at each horizon", note, records, leading=leading)
    return Section("Horizons", "", panels, [table], findings=[_finding(horizons)])


def skill_lines(horizons: Sequence[HorizonSkill], measure: str, column: str, name: str, other: str) -> Panel:
    names = sorted({line for each in horizons for line in each.lines})
    colours = canvas.palette(each for each in names if each != "blend")
    styles: dict[str, dict[str, Any]] = {each: {"color": color, "lw": 1.2} for each, color in colours.items()}
    if "blend" in names:
        styles["blend"] = {"color": INK, "lw": 2.2}
    keys = [key(line, **style) for line, style in styles.items()]
    places = range(len(horizons))
    ticks = places[:: math.ceil(len(places) / MOST_TICKS)]

    def draw(axes: Axes) -> None:
        axes.axhline(0, color=GREY, linestyle="--", linewidth=1.2)
        for line, style in styles.items():
            values = np.array([each.lines.get(line, {}).get(column) for each in horizons], float)
            axes.plot(places, values, marker="o", markersize=4, **style)
        axes.set_xticks(ticks, [period(horizons[each].seconds) for each in ticks])
        axes.set(xlabel="Horizon (evenly spaced)", ylabel=f"Test skill in {measure}, %")
        canvas.legend(axes, keys)

    note = "Each family's winner, on its best input set. Above the dashed line, a model is the better."
    top = canvas.legend_room(keys)
    return Panel(name, f"Skill over {other}", note, draw, 3 + top, top=top)
