"""Skill against horizon, for a study that spans several."""

import math
from collections.abc import Sequence

from tuner.report.figures.horizons import skill_lines
from tuner.report.sections.section import Finding, Section
from tuner.report.sections.table import Table
from tuner.report.statistics.horizons import Horizon
from tuner.report.text import listed

MOST_IN_WORDS = 4


def finding(horizons: Sequence[Horizon]) -> Finding:
    best = [each.records[0] for each in horizons]
    beaten = sum(each["verdict"] == "better" for each in best) or "none"
    known = [each for each in best if not math.isnan(each["test_skill_reference"])]
    told = known if len(known) <= MOST_IN_WORDS else [known[0], known[-1]]
    gains = [f"{each['test_skill_reference']:+.2f} % at {each['horizon']}" for each in told]
    return Finding(
        f"The best model is shown to beat the strongest reference at {beaten} of the {len(best)} horizons.",
        (f"Its test skill is {listed(gains)}. " if gains else "")
        + f"The other findings here are for {best[0]['horizon']}; each horizon has its own page.",
    )


def section(horizons: Sequence[Horizon], measure: str) -> Section:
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
    table = Table("horizons", "Skill at each horizon", note, records, leading=leading)
    return Section("Horizons", "", panels, [table])
