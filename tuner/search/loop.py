"""The one loop: ask, look up, run, record, tell."""

from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace

from tuner.core.fits import Outcome
from tuner.search.accounts import Accounts, Pending
from tuner.strategies import Strategy
from tuner.workers import WorkerLost, Workers

TICK_SECONDS = 0.25


class Loop:
    """Resuming is replaying: the recorded proposals come again, and the ledger answers them."""

    def __init__(self, strategy: Strategy, window: int | None, accounts: Accounts, workers: Workers) -> None:
        self._strategy, self._window, self._accounts, self._workers = strategy, window, accounts, workers
        self._untold: deque[Pending] = deque()
        self._running: dict[Future[Outcome], Pending] = {}

    def run(self) -> None:
        accounts = self._accounts
        while not accounts.is_spent() and (proposal := self._strategy.ask(accounts.recorded_next())):
            self._start(accounts.charge(proposal))
            self._make_room()
        while self._running:
            self._collect()

    def tell_the_rest(self) -> None:
        """After `run`, for a strategy whose last results matter."""
        while self._untold:
            self._tell_next()

    def _tell_next(self) -> None:
        while not self._untold[0].done:
            self._collect()
        self._tell(self._untold[0])

    def _tell(self, told: Pending) -> None:
        self._untold.remove(told)
        self._strategy.tell(told.proposal, told.curve)
        self._accounts.refund(told)

    def _wait_for_a_worker(self) -> None:
        """A search against the clock cannot be repeated anyway, so each proposal sees all that is known."""
        while len(self._running) >= max(self._workers.size, self._workers.backlog - self._workers.size):
            self._collect()
        for pending in [each for each in self._untold if each.done]:
            self._tell(pending)

    def _make_room(self) -> None:
        """Proposal n sees exactly the results up to n - window, whatever order they came in."""
        if self._accounts.is_timed and self._strategy.takes_results_in_any_order:
            self._wait_for_a_worker()
        while self._window and len(self._untold) >= self._strategy.window(self._window):
            self._tell_next()
        while self._running and len(self._running) >= self._workers.backlog:
            self._collect()

    def _start(self, pending: Pending) -> None:
        if self._window:
            self._untold.append(pending)
        if not self._accounts.answer_from_ledger(pending):
            self._submit(pending)

    def _submit(self, pending: Pending) -> None:
        pending.deadline = self._accounts.deadline()
        fit = replace(pending.proposal.fit, deadline=pending.deadline)
        self._running[self._workers.submit(fit)] = pending

    def _collect(self) -> None:
        """Record whatever ends within a tick."""
        accounts = self._accounts
        if accounts.out_of_time():
            for future in list(self._running):
                if future.cancel():
                    self._running.pop(future).done = True
        wait(self._running, TICK_SECONDS, FIRST_COMPLETED)
        for future in [each for each in self._running if each.done()]:
            pending = self._running.pop(future)
            try:
                accounts.record_outcome(pending, future.result())
            except WorkerLost as lost:
                if accounts.lose(pending, lost):
                    self._submit(pending)
        accounts.report()
