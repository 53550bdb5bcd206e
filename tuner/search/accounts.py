"""A search's accounts, which every loop keeps in the same way."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

from tuner.core.budget import Budget
from tuner.core.fits import VIEW, Curve, Deadline, Outcome, Params, at_counts
from tuner.core.problem import Problem
from tuner.errors import TunerError
from tuner.search.keys import FitKeys
from tuner.search.progress import Observer, Progress
from tuner.space import Candidate
from tuner.store.ledger import Ledger
from tuner.store.records import Step, Study
from tuner.strategies import Proposal, Strategy
from tuner.workers import MachineFault, WorkerLost

MAX_ATTEMPTS = 3
TRY_AGAIN = "a study with a new --name tries again and reuses the other fits"
# However short the budget, a study without a score may spend this long on a fit, so that it has a result.
FIRST_SCORE_SECONDS = 10
# A refit takes so many times as long as its fit did, since it also saves its model and forecasts every row.
REFIT_FACTOR = 1.5


@dataclass(eq=False)
class Pending:
    """A proposal whose result the strategy has not been told."""

    number: int
    proposal: Proposal
    key: str
    done: bool = False
    curve: Curve | None = None
    deadline: Deadline | None = None
    machine_faults: int = 0


class Accounts:
    """What a search has spent, what goes into the ledger, and how far it is."""

    def __init__(
        self,
        study: Study,
        problem: Problem,
        strategy: Strategy,
        budget: Budget,
        ledger: Ledger,
        observer: Observer,
        refitted_with: Params | None = None,
    ) -> None:
        self._refitted_with = refitted_with
        self.is_timed = budget.seconds is not None
        self._trained_seconds = self._trained_work = self._winner_seconds = 0.0
        self._study, self._strategy, self._budget = study, strategy, budget
        self._ledger, self._observer = ledger, observer
        self._keys = FitKeys(study.design, problem, strategy.space)
        self._began = time.perf_counter() - study.search_seconds
        # Work is charged in full when a fit is proposed, and what stopping saved is given back when it is
        # told. Both happen at fixed places in the sequence, so the search ends at the same proposal.
        self._charged = self._work_running = self._work_done = 0.0
        self._proposed = 0
        self._is_cut_short = False
        self._view: str | None = None
        self._charged_keys: set[str] = set()
        ledger.begin_search(study, budget, is_repeatable=not strategy.owns_loop and budget.seconds is None)
        self._read_steps()
        self._progress = Progress()
        for step in self.earlier.values():
            self._note(step)

    def _read_steps(self) -> None:
        self.earlier = {step.key: step for step in self._ledger.steps(self._study.id)}
        self._by_number = {step.number: step for step in self.earlier.values()}

    def settle_on(self, view: str) -> None:
        """For every later proposal, which may repeat a fit that this command has recorded."""
        self._view = view
        self._read_steps()

    # Replaying

    def candidate_of(self, step: Step) -> Candidate:
        return self._strategy.space.recorded(step.points[0], step.counts)

    def first_recorded(self) -> Candidate | None:
        return self.candidate_of(self._by_number[min(self._by_number)]) if self._by_number else None

    def recorded_next(self) -> Candidate | None:
        """What the next proposal was, if an earlier command got that far."""
        step = self._by_number.get(self._proposed)
        return self.candidate_of(step) if step and step.points[0].get(VIEW) == self._view else None

    def to_restore(self) -> list[Step]:
        """The steps that a strategy made, for one that cannot replay them."""
        own = (step for step in self.earlier.values() if step.key not in self._charged_keys)
        return [step for step in own if step.points[0].get(VIEW) == self._view]

    def stored(self, pending: Pending) -> list[tuple[int, Outcome]]:
        """Every run of this fit that the ledger holds, from any study."""
        return self._ledger.fits(pending.key)

    def answer_from_ledger(self, pending: Pending) -> bool:
        """Whether the fit need not run. An error counts only in the study that met it: its cause may pass."""
        fit, earlier = pending.proposal.fit, self.earlier.get(pending.key)
        if earlier and earlier.error:
            self.settle(pending, None)
            return True
        # It stops where it stopped then, even if the rule has changed. Without a rule it must reach its end.
        if fit.stop and earlier and earlier.number == pending.number:
            fit = replace(fit, counts=(*earlier.scores["trees"].tolist(), earlier.trees), stop=None)
        for fit_id, outcome in self.stored(pending):
            if (curve := fit.cut(outcome.curve)) is not None:
                if earlier and curve["trees"][-1] <= earlier.trees:
                    self.settle(pending, curve)
                else:
                    self.record(pending, fit_id, curve, None)
                return True
        return False

    # The budget

    def is_spent(self) -> bool:
        return self.out_of_time() or self._budget.used(fits=self._proposed, work=self._charged) >= 1

    def out_of_time(self) -> bool:
        """However short the time, a study gets to try one fit."""
        has_tried = self._progress.fits > 0 or self._is_cut_short
        return has_tried and self._seconds_left() <= self._refit_seconds()

    def deadline(self) -> Deadline | None:
        if not self.is_timed:
            return None
        left = self._seconds_left()
        grace = max(left, FIRST_SCORE_SECONDS) if self._progress.best_error is None else 0
        if self._refitted_with is not None:  # it may win, and must then be refitted in time
            left = min(left - self._refit_seconds(), left / (1 + REFIT_FACTOR))
        return Deadline(time.time() + left, grace)

    def _seconds_left(self) -> float:
        return (self._budget.seconds or math.inf) - self._seconds()

    def _refit_seconds(self) -> float:
        """The winner and the default are refitted side by side. The search keeps at least half the budget."""
        if self._refitted_with is None or not self._trained_work:
            return 0
        family = self._strategy.space.family
        trees: Any = self._refitted_with.get(family.count_parameter or "", family.default_count)
        beside = family.work(self._refitted_with, trees) * self._trained_seconds / self._trained_work
        return min(max(REFIT_FACTOR * self._winner_seconds, beside), (self._budget.seconds or 0) / 2)

    def charge(self, proposal: Proposal) -> Pending:
        proposal = replace(proposal, view=proposal.view or self._view)
        work, key = self._work(proposal), self._keys.of(proposal.fit.params)
        self._charged_keys.add(key)
        self._charged += work
        self._work_running += work
        self._proposed += 1
        return Pending(self._proposed - 1, proposal, key)

    def refund(self, told: Pending) -> None:
        self._charged -= self._work(told.proposal) - self._work(told.proposal, told.curve)

    # Results

    def lose(self, pending: Pending, lost: WorkerLost) -> bool:
        """Note a lost attempt, and say whether to make another. If not, the fit has failed."""
        if isinstance(lost, MachineFault):
            pending.machine_faults += 1
            if pending.machine_faults == MAX_ATTEMPTS:
                raise TunerError(f"A fit met {lost}. Once that is mended, the same command goes on.")
            return True
        if pending.deadline and time.time() > pending.deadline.at:
            self._drop(pending)
        elif self._ledger.add_lost_attempt(self._study.id, pending.key, str(lost)) < MAX_ATTEMPTS:
            return True
        else:
            self.record(pending, None, None, f"{lost}, {MAX_ATTEMPTS} times; {TRY_AGAIN}")
        return False

    def record_outcome(self, pending: Pending, outcome: Outcome) -> None:
        fit = pending.proposal.fit
        curve = fit.cut(outcome.curve)
        if curve is not None or outcome.error:
            self.record(pending, outcome, curve, outcome.error)
        elif len(at_counts(outcome.curve, fit.counts)):  # its time, or its first fold, ended it
            self.record(pending, outcome, outcome.curve, None)
        else:
            self._drop(pending)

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
        self._note(step, self.earlier.get(step.key))
        if not step.reused:
            self._progress.fits_run += 1
        self.settle(pending, curve)

    def _note(self, step: Step, replaced: Step | None = None) -> None:
        self._progress.add(step, replaced)
        if self.is_timed and len(step.scores):
            self._trained_seconds += step.shared_seconds
            self._trained_work += self._strategy.space.family.work(self.candidate_of(step).params, step.trees)
            if step.best_error == self._progress.best_error:
                self._winner_seconds = float(step.best["seconds"])

    def _drop(self, pending: Pending) -> None:
        """The time ran out before it had a score, which says nothing against it."""
        self._is_cut_short = True
        self.settle(pending, None)

    def settle(self, pending: Pending, curve: Curve | None) -> None:
        pending.done, pending.curve = True, curve
        self._work_running -= self._work(pending.proposal)
        self._work_done += self._work(pending.proposal, curve)
        self.report()

    def report(self) -> None:
        progress, design = self._progress, self._study.design
        spent = self._budget.used(progress.fits, self._seconds())
        if self._budget.work:
            to_do = self._work_running + max(self._budget.work - self._charged, 0)
            spent = self._work_done / (self._work_done + to_do)
        progress.share_done = min(max(spent, progress.fits / design.fits if design.fits else 0), 1)
        self._observer.progress(progress, design)

    def close(self) -> Progress:
        study = self._study
        if self._proposed < len(self.earlier):
            self._observer.notice("This study has already had a larger budget, and reports all of it.")
            self._ledger.begin_search(study, study.budget, is_repeatable=study.repeatable)
        if self._strategy.passed_over:
            self._ledger.mark_unrepeatable(study.id)
        self._ledger.set_search_seconds(study.id, self._seconds())
        if not self._progress.fits:
            raise TunerError(
                "The time ran out before any fit had a score. Give a larger --budget, or list fewer trees."
            )
        return self._progress

    def _work(self, proposal: Proposal, curve: Curve | None = None) -> float:
        if proposal.view and not self._view:
            return 0  # or trying the views could leave nothing for the search
        trees = proposal.candidate.counts[-1] if curve is None else int(curve["trees"][-1])
        return self._strategy.space.family.work(proposal.candidate.params, trees)

    def _seconds(self) -> float:
        return time.perf_counter() - self._began
