"""What the first page needs of each horizon."""

from dataclasses import dataclass
from typing import Any, Self

from tuner.report.evidence.records import Evidence
from tuner.report.statistics.differences import Differences, skills
from tuner.report.text import period


@dataclass(frozen=True)
class Horizon:
    """Small, since many horizons' evidence would not fit in memory together."""

    seconds: float
    records: list[dict[str, Any]]  # of the blend and the best single model, the better on validation first
    lines: dict[str, dict[str, Any]]  # by family, the skills of its best winner; and the blend's

    @classmethod
    def of(cls, evidence: Evidence, differences: Differences) -> Self:
        seconds, val, test = evidence.design.horizon_seconds, *evidence.score_names
        records = [
            {"horizon": period(seconds), "model": each.model.name, val: each.model.error}
            | {test: each.model.row.scores[test], "reference": each.other.name}
            | {"test_skill_reference": each.gain, "gain_low": each.low, "gain_high": each.high}
            | {"verdict": each.verdict, "test_skill": skills(evidence, each.model)["test_skill"]}
            for each in differences.reference
            if each.model in (evidence.blend, evidence.ranking[0])
        ]
        models = {each.design.model: each.models["tuned"] for each in reversed(evidence.by_winner)}
        models |= {"blend": evidence.blend} if evidence.blend else {}
        return cls(seconds, records, {name: skills(evidence, model) for name, model in models.items()})
