"""A study's result in brief."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from tuner.core.formulations import FORMULATION
from tuner.core.references import REFERENCES, strongest
from tuner.store.ledger import Ledger
from tuner.store.records import Reported, Study, Tally

if TYPE_CHECKING:
    from tuner.store.blends import Blend

HEADLINE_ROLES = (*REFERENCES, "default", "tuned")


@dataclass(frozen=True)
class Summary(Tally):
    study: Study
    reported: dict[str, Reported]
    interval_scores: dict[str, float]  # the winner's

    @property
    def default_wins(self) -> bool:
        default, tuned = (
            self.reported[role].scores[f"val_n{self.study.design.metric}"] for role in ("default", "tuned")
        )
        return default < tuned

    @property
    def reference(self) -> str:
        """The role that skill is measured against."""
        return strongest({role: row.scores for role, row in self.reported.items()}, self.study.design.metric)

    def document(self) -> dict[str, Any]:
        """For JSON."""
        study, design = self.study, self.study.design
        return {
            "study": study.id,
            "name": study.name,
            "model": design.model,
            "set": design.input_set,
            "horizon_seconds": design.horizon_seconds,
            "strategy": design.strategy,
            "seed": design.seed,
            "status": study.status,
            "repeatable": study.repeatable,
            "uses_future_values": design.uses_future_values,
            "caveat": study.provenance["caveat"],
            "combinations": self.combinations,
            "space_combinations": design.combinations,
            "fits": self.fits,
            "fits_failed": len(self.failures),
            "seconds": study.seconds,
            "reference": self.reference if self.reported else None,
            "intervals": self.interval_scores or None,
            **{role: _row(row) for role, row in self.reported.items()},
        }


def summarise(ledger: Ledger, study: Study) -> Summary:
    rows = ledger.reported(study.id)
    intervals = ledger.intervals(study.id, rows["tuned"]) if rows else None
    return Summary(
        **vars(ledger.tally(study.id)),
        study=replace(study, status="interrupted") if ledger.is_abandoned(study) else study,
        reported={role: rows[role] for role in HEADLINE_ROLES if role in rows},
        interval_scores=intervals["scores"] if intervals else {},
    )


def blend_document(blend: "Blend", summaries: Mapping[str, Summary]) -> dict[str, Any]:
    """For JSON. `summaries` holds its studies, by id."""

    def member(study: Study, weight: float) -> dict[str, Any]:
        return {
            "study": study.id,
            "model": study.design.model,
            "set": study.design.input_set,
            "weight": weight,
        }

    horizons = [
        {
            "horizon_seconds": summaries[mixture.studies[0]].study.design.horizon_seconds,
            **mixture.scores,
            "train_seconds": mixture.train_seconds,
            "search_seconds": mixture.search_seconds,
            "members": [member(summaries[each.study].study, each.weight) for each in mixture.members],
        }
        for mixture in blend.mixtures
    ]
    return {"id": blend.id, "name": blend.name, "horizons": horizons}


def _row(row: Reported) -> dict[str, Any]:
    if row.refit is None:
        return row.scores
    training = {"train_seconds": row.train_seconds, "cpu_seconds": row.cpu_seconds, "engine": row.engine}
    params = dict(row.params)
    posed = {FORMULATION: params.pop(FORMULATION)} if FORMULATION in params else {}
    return {**row.scores, **posed, "params": params, **training}
