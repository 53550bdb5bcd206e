"""The one loop: ask, look up, run, record, tell."""

import itertools
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from tuner.budget import Budget
from tuner.fits import Curve, Outcome
from tuner.store.ledger import Ledger
from tuner.store.records import Step, Study
from tuner.strategies import Proposal, Strategy
from tuner.workers import WorkerLost, Workers

MAX_ATTEMPTS = 3
TRY_AGAIN = "a study with a new --name tries again and reuses the other fits"
TICK_SECONDS = 0.25


@dataclass
class Progress:
    """Where the whole study stands, except that `fits_run` counts this command's alone."""

    fits: int = 0
    fits_run: int = 0
    combinations: int = 0
    best_error: float | None = None
    share_done: float = 0

    def add(self, step: Step) -> None:
        self.fits += 1
        self.combinations += step.combinations
        if len(step.scores) and (self.best_error is None or step.best_error < self.best_error):
            self.best_error = step.best_error


@dataclass
class _Pending:
    """A proposal whose result the strategy has not been told."""

    number: int
    proposal: Proposal
    key: str
    done: bool = False
    curve: Curve | None = None


class Search:
    """Resuming is replaying: the same proposals come again, and the ledger answers those it has seen."""

    def __init__(
        self,
        study: Study,
        strategy: Strategy,
        budget: Budget,
        ledger: Ledger,
        workers: Workers,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self._study, self._strategy, self._budget = study, strategy, budget
        self._ledger, self._workers, self._on_progress = ledger, workers, on_progress
        self._untold: deque[_Pending] = deque()
        self._running: dict[Future[Outcome], _Pending] = {}
        self._began = time.perf_counter() - study.search_seconds
        # Work is charged in full when a fit is proposed, and what stopping saved is given back when it is
        # told. Both happen at fixed places in the sequence, so the search ends at the same proposal.
        self._charged = 0.0
        self._work_done = 0.0
        self._earlier = {step.key: step for step in ledger.steps(study.id)}
        self._progress = Progress()
        for step in self._earlier.values():
            self._progress.add(step)

    def run(self) -> Progress:
        for number in itertools.count():
            self._make_room()
            if self._out_of_time() or self._budget.used(fits=number, work=self._charged) >= 1:
                break
            proposal = self._strategy.ask()
            if proposal is None:
                break
            self._start(_Pending(number, proposal, self._study.design.fit_key(proposal.candidate.params)))
        while self._running:
            self._collect()
        if number < len(self._earlier):  # the study has outgrown this budget, so its record keeps the larger
            self._ledger.begin_search(self._study, self._study.budget)
        self._ledger.set_search_seconds(self._study.id, self._seconds())
        return self._progress

    def _make_room(self) -> None:
        """Proposal n sees exactly the results up to n - parallel, whatever order they came in."""
        while self._study.design.parallel and len(self._untold) >= self._study.design.parallel:
            while not self._untold[0].done:
                self._collect()
            told = self._untold.popleft()
            self._strategy.tell(told.proposal, told.curve)
            self._charged -= self._work(told.proposal) - self._work(told.proposal, told.curve)
        # One fit waits behind each running one, so that no worker waits for the driver.
        while len(self._running) >= 2 * self._workers.size:
            self._collect()

    def _start(self, pending: _Pending) -> None:
        self._charged += self._work(pending.proposal)
        if self._study.design.parallel:
            self._untold.append(pending)
        earlier = self._earlier.get(pending.key)
        if earlier and earlier.error:
            return self._settle(pending, None)
        fit = pending.proposal.fit
        for fit_id, outcome in self._ledger.fits(pending.key):
            curve = fit.cut(outcome.curve)
            if curve is not None or outcome.error:
                if not earlier:
                    self._record(pending, fit_id, curve, outcome.error)
                return self._settle(pending, curve)
        self._running[self._workers.submit(fit)] = pending
        return None

    def _collect(self) -> None:
        """Record whatever ends within a tick."""
        if self._out_of_time():
            for future in list(self._running):
                if future.cancel():
                    self._running.pop(future).done = True
        for future in wait(self._running, TICK_SECONDS, FIRST_COMPLETED).done:
            pending = self._running.pop(future)
            fit = pending.proposal.fit
            try:
                outcome = future.result()
            except WorkerLost as lost:
                if self._ledger.add_lost_attempt(self._study.id, pending.key, str(lost)) < MAX_ATTEMPTS:
                    self._running[self._workers.submit(fit)] = pending
                    continue
                curve = None
                self._record(pending, None, curve, f"{lost}, {MAX_ATTEMPTS} times; {TRY_AGAIN}")
            else:
                curve = fit.cut(outcome.curve)
                self._record(pending, outcome, curve, outcome.error)
            self._progress.fits_run += 1
            self._settle(pending, curve)
        self._report()

    def _record(
        self, pending: _Pending, fit: int | Outcome | None, curve: Curve | None, error: str | None
    ) -> None:
        candidate = pending.proposal.candidate
        step = self._ledger.add_step(
            self._study.id,
            pending.key,
            (candidate.params, fit) if isinstance(fit, Outcome) else fit,
            number=pending.number,
            points=candidate.points,
            counts=candidate.counts,
            trees=0 if curve is None else int(curve["trees"][-1]),
            error=error if curve is None else None,
            search_seconds=self._seconds(),
        )
        self._progress.add(step)

    def _settle(self, pending: _Pending, curve: Curve | None) -> None:
        pending.done, pending.curve = True, curve
        self._work_done += self._work(pending.proposal, curve)
        self._report()

    def _report(self) -> None:
        progress, fits = self._progress, self._study.design.fits
        spent = self._budget.used(progress.fits, self._seconds())
        if self._budget.work:
            running = sum(self._work(pending.proposal) for pending in self._running.values())
            spent = self._work_done / (self._work_done + running + max(self._budget.work - self._charged, 0))
        progress.share_done = min(max(spent, progress.fits / fits if fits else 0), 1)
        self._on_progress(progress)

    def _work(self, proposal: Proposal, curve: Curve | None = None) -> float:
        trees = proposal.candidate.counts[-1] if curve is None else int(curve["trees"][-1])
        return self._strategy.space.family.work(proposal.candidate.params, trees)

    def _seconds(self) -> float:
        return time.perf_counter() - self._began

    def _out_of_time(self) -> bool:
        """However short the time, a study gets one fit."""
        return self._progress.fits > 0 and self._budget.used(seconds=self._seconds()) >= 1


def run_search(
    study: Study,
    strategy: Strategy,
    budget: Budget,
    ledger: Ledger,
    workers: Workers,
    on_progress: Callable[[Progress], None],
) -> int:
    """Returns how many fits this call ran."""
    return Search(study, strategy, budget, ledger, workers, on_progress).run().fits_run
