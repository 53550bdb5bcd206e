"""A study's result in brief."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tuner.data.formulations import FORMULATION
from tuner.data.references import REFERENCES, strongest
from tuner.store.comparisons import ComparisonRecord
from tuner.store.ledger import Ledger
from tuner.store.records import GIVEN, Reported, Step, Study, Tally

if TYPE_CHECKING:
    from tuner.store.blends import Blend

HEADLINE_ROLES = (*REFERENCES, "default", "tuned")
NEAR_BEST = 0.1  # percent of the error: about what another seed would change
FITS_TO_JUDGE = 10  # a shorter search cannot show that it has levelled off


def fits_to_reach(steps: list[Step], margin: float) -> int:
    """After how many fits, as they were proposed, a search was within so many percent of its best."""
    errors = {step.number: step.best_error for step in steps if len(step.scores)}
    best = min(errors.values())
    first = min(number for number, error in errors.items() if error <= best + abs(best) * margin / 100)
    return sum(step.number <= first for step in steps)


@dataclass(frozen=True)
class BudgetUse:
    fits_needed: int  # to come near the best error
    more_may_help: bool  # as the search had not levelled off, and the space has more

    @classmethod
    def of(cls, study: Study, steps: list[Step]) -> Self:
        needed = fits_to_reach(steps, NEAR_BEST)
        levelled_off = len(steps) >= FITS_TO_JUDGE and needed <= len(steps) / 2
        return cls(needed, not levelled_off and len(steps) < (study.design.fits or math.inf))


@dataclass(frozen=True)
class Summary(Tally):
    """A study as the commands and the Python calls read it."""

    study: Study
    reported: dict[str, Reported]
    interval_scores: dict[str, float]  # the winner's
    served: dict[str, Any] | None  # its `served_scores`
    ranges: dict[str, Any] | None  # as its table describes them
    schedule: str | None  # in words
    has_naive: bool  # a table of the user's without a baseline has only the mean
    # Only in the command that has just run it: how many fits that trained, its report, and what it needed.
    fits_run: int | None = None
    report: Path | None = None
    budget_use: BudgetUse | None = None

    @property
    def default_wins(self) -> bool:
        default, tuned = (
            self.reported[role].scores[f"val_n{self.study.design.metric}"] for role in ("default", "tuned")
        )
        return default < tuned

    @property
    def distinct(self) -> dict[str, Reported]:
        """The reported rows, without references that only repeat the mean."""
        repeats = () if self.has_naive else ("naive", "mix")
        return {role: row for role, row in self.reported.items() if role not in repeats}

    @property
    def reference(self) -> str:
        """The role that skill is measured against."""
        if not self.has_naive:
            return "mean"
        return strongest({role: row.scores for role, row in self.reported.items()}, self.study.design.metric)

    def document(self) -> dict[str, Any]:
        """For JSON."""
        study, design = self.study, self.study.design
        document = {
            "study": study.id,
            "name": study.name,
            "model": design.model,
            "set": design.input_set,
            "horizon_seconds": design.horizon_seconds,
            "schedule": self.schedule,
            "pooling": study.provenance["pooling"] if self.schedule else None,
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
            "search_seconds": study.search_seconds,
            "reference": self.reference if self.reported.keys() & REFERENCES else None,
            "intervals": self.interval_scores or None,
            "served": self.served,
            "ranges": self.ranges,
            **{role: _row(row) for role, row in self.reported.items()},
        }
        if self.fits_run is not None:
            document |= {"fits_run": self.fits_run, "fits_reused": self.fits - self.fits_run}
            if self.budget_use:
                document |= asdict(self.budget_use)
            document["report"] = self.report and str(self.report)
        return document


@dataclass(frozen=True)
class ComparisonSummary:
    """What a `tuner study` has just given."""

    record: ComparisonRecord
    studies: dict[str, Summary]  # by id
    for_blend: set[str]  # the linear models that were added to those asked for
    blend: "Blend | None"
    blend_name: str | None  # in commands
    report: Path | None

    def document(self) -> dict[str, Any]:
        """For JSON."""
        return {
            "id": self.record.id,
            "name": self.record.name,
            "studies": [each.document() for key, each in self.studies.items() if key not in self.for_blend],
            "blend": self.blend and blend_document(self.blend, self.studies),
            "report": self.report and str(self.report),
        }


def served_fact(winner: Reported) -> str:
    """The name under which a study records the errors of this model as it is served."""
    return f"served scores {winner.refit}"


def summarise(ledger: Ledger, study: Study) -> Summary:
    rows = ledger.reported(study.id)
    intervals = ledger.intervals(study.id, rows["tuned"]) if rows else None
    description = ledger.preparation(study.design.table)[0] if study.design.table else {}
    return Summary(
        **vars(ledger.tally(study.id)),
        study=replace(study, status="interrupted") if ledger.is_abandoned(study) else study,
        reported={role: rows[role] for role in HEADLINE_ROLES if role in rows},
        interval_scores=intervals["scores"] if intervals else {},
        served=ledger.facts(study.id).get(served_fact(rows["tuned"])) if rows else None,
        ranges=description.get("ranges"),
        schedule=description.get("schedule"),
        has_naive=study.design.input_set != GIVEN or bool(description.get("baseline")),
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
            "served": mixture.served,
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
    formulation = {FORMULATION: params.pop(FORMULATION)} if FORMULATION in params else {}
    return {**row.scores, **formulation, "params": params, **training}
