"""A study's result in brief."""

from dataclasses import dataclass, replace
from typing import Any

from tuner.store.ledger import Ledger
from tuner.store.records import Reported, Study

HEADLINE_ROLES = ("naive", "default", "tuned")


@dataclass(frozen=True)
class Summary:
    study: Study
    reported: dict[str, Reported]
    combinations: int
    fits: int
    fits_stopped: int
    failures: tuple[str, ...]

    @property
    def default_wins(self) -> bool:
        default, tuned = (
            self.reported[role].scores[f"val_n{self.study.design.metric}"] for role in ("default", "tuned")
        )
        return default < tuned

    def document(self) -> dict[str, Any]:
        """For JSON."""
        study, design = self.study, self.study.design
        return {
            "study": study.id,
            "name": study.name,
            "model": design.model,
            "set": design.input_set,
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
            **{role: _row(row) for role, row in self.reported.items()},
        }


def summarise(ledger: Ledger, study: Study) -> Summary:
    steps = ledger.steps(study.id)
    return Summary(
        study=replace(study, status="interrupted") if ledger.is_abandoned(study) else study,
        reported={role: row for role, row in ledger.reported(study.id).items() if role in HEADLINE_ROLES},
        combinations=sum(step.combinations for step in steps),
        fits=len(steps),
        fits_stopped=sum(0 < step.trees < step.counts[-1] for step in steps),
        failures=tuple(step.error for step in steps if step.error),
    )


def _row(row: Reported) -> dict[str, Any]:
    if row.refit is None:
        return row.scores
    training = {"train_seconds": row.train_seconds, "cpu_seconds": row.cpu_seconds, "engine": row.engine}
    return {**row.scores, "params": row.params, **training}
