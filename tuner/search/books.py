"""A search's accounts, which every loop keeps in the same way."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from tuner.core.budget import Budget
from tuner.core.fits import Curve, Outcome
from tuner.core.formulations import FORMULATION
from tuner.store.ledger import Ledger
from tuner.store.records import Step, Study
from tuner.strategies import Proposal, Strategy

MAX_ATTEMPTS = 3
TRY_AGAIN = "a study with a new --name tries again and reuses the other fits"


@dataclass
class Progress:
    """Where the whole study stands, except that `fits_run` counts this command's alone."""

    fits: int = 0
    fits_run: int = 0
    combinations: int = 0
    best_error: float | None = None
    share_done: float = 0

    def add(self, step: Step, replaced: Step | None = None) -> None:
        self.fits += replaced is None
        self.combinations += step.combinations - (replaced.combinations if replaced else 0)
        if len(step.scores) and (self.best_error is None or step.best_error < self.best_error):
            self.best_error = step.best_error


@dataclass
class Pending:
    """A proposal whose result the strategy has not been told."""

    number: int
    proposal: Proposal
    key: str
    done: bool = False
    curve: Curve | None = None


class Books:
    """A search's accounts: what it has spent, what goes into the ledger, and how far it is."""

    def __init__(
        self,
        study: Study,
        strategy: Strategy,
        budget: Budget,
        ledger: Ledger,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self._study, self._family, self._budget = study, strategy.space.family, budget
        self._ledger, self._on_progress = ledger, on_progress
        self._began = time.perf_counter() - study.search_seconds
        # Work is charged in full when a fit is proposed, and what stopping saved is given back when it is
        # told. Both happen at fixed places in the sequence, so the search ends at the same proposal.
        self._charged = self._work_running = self._work_done = 0.0
        self.proposed = 0
        self._formulation: str | None = None
        self._charged_keys: set[str] = set()
        self.earlier = {step.key: step for step in ledger.steps(study.id)}
        self.progress = Progress()
        for step in self.earlier.values():
            self.progress.add(step)

    def settle_on(self, formulation: str) -> None:
        """For every later proposal, which may repeat a fit that this command has recorded."""
        self._formulation = formulation
        self.earlier = {step.key: step for step in self._ledger.steps(self._study.id)}

    def to_restore(self) -> list[Step]:
        """The steps that a strategy made, for one that cannot replay them."""
        own = (step for step in self.earlier.values() if step.key not in self._charged_keys)
        return [step for step in own if step.points[0].get(FORMULATION) == self._formulation]

    def is_spent(self) -> bool:
        return self.out_of_time() or self._budget.used(fits=self.proposed, work=self._charged) >= 1

    def out_of_time(self) -> bool:
        """However short the time, a study gets one fit."""
        return self.progress.fits > 0 and self._budget.used(seconds=self._seconds()) >= 1

    def charge(self, proposal: Proposal) -> Pending:
        proposal = replace(proposal, formulation=proposal.formulation or self._formulation)
        work, key = self._work(proposal), self._study.design.fit_key(proposal.fit.params)
        self._charged_keys.add(key)
        self._charged += work
        self._work_running += work
        self.proposed += 1
        return Pending(self.proposed - 1, proposal, key)

    def refund(self, told: Pending) -> None:
        self._charged -= self._work(told.proposal) - self._work(told.proposal, told.curve)

    def stored(self, pending: Pending) -> list[tuple[int, Outcome]]:
        """Every run of this fit that the ledger holds, from any study."""
        return self._ledger.fits(pending.key)

    def lose(self, pending: Pending, reason: str) -> bool:
        """Note a lost attempt, and say whether to make another. If not, the fit has failed."""
        if self._ledger.add_lost_attempt(self._study.id, pending.key, reason) < MAX_ATTEMPTS:
            return True
        self.record(pending, None, None, f"{reason}, {MAX_ATTEMPTS} times; {TRY_AGAIN}")
        return False

    def record(
        self, pending: Pending, fit: int | Outcome | None, curve: Curve | None, error: str | None
    ) -> None:
        """`fit` is a stored fit's id, a fresh outcome, or None if every attempt was lost."""
        proposal = pending.proposal
        step = self._ledger.add_step(
            self._study.id,
            pending.key,
            (proposal.fit.params, fit) if isinstance(fit, Outcome) else fit,
            number=pending.number,
            points=proposal.points,
            counts=proposal.candidate.counts,
            trees=0 if curve is None else int(curve["trees"][-1]),
            error=error if curve is None else None,
            search_seconds=self._seconds(),
        )
        self.progress.add(step, self.earlier.get(step.key))
        self.progress.fits_run += not step.reused
        self.settle(pending, curve)

    def settle(self, pending: Pending, curve: Curve | None) -> None:
        pending.done, pending.curve = True, curve
        self._work_running -= self._work(pending.proposal)
        self._work_done += self._work(pending.proposal, curve)
        self.report()

    def report(self) -> None:
        progress, fits = self.progress, self._study.design.fits
        spent = self._budget.used(progress.fits, self._seconds())
        if self._budget.work:
            to_do = self._work_running + max(self._budget.work - self._charged, 0)
            spent = self._work_done / (self._work_done + to_do)
        progress.share_done = min(max(spent, progress.fits / fits if fits else 0), 1)
        self._on_progress(progress)

    def close(self) -> Progress:
        if self.proposed < len(self.earlier):  # the study has outgrown this budget, and keeps the larger
            self._ledger.begin_search(self._study, self._study.budget)
        self._ledger.set_search_seconds(self._study.id, self._seconds())
        return self.progress

    def _work(self, proposal: Proposal, curve: Curve | None = None) -> float:
        if proposal.formulation and not self._formulation:
            return 0  # or trying formulations could leave nothing for the search
        trees = proposal.candidate.counts[-1] if curve is None else int(curve["trees"][-1])
        return self._family.work(proposal.candidate.params, trees)

    def _seconds(self) -> float:
        return time.perf_counter() - self._began
