"""The one loop: ask, look up, run, record, tell."""

from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait

from tuner.core.fits import Outcome
from tuner.search.books import Books, Pending
from tuner.strategies import Strategy
from tuner.workers import WorkerLost, Workers

TICK_SECONDS = 0.25


class Search:
    """Resuming is replaying: the same proposals come again, and the ledger answers those it has seen."""

    def __init__(self, strategy: Strategy, window: int | None, books: Books, workers: Workers) -> None:
        self._strategy, self._window, self._books, self._workers = strategy, window, books, workers
        self._untold: deque[Pending] = deque()
        self._running: dict[Future[Outcome], Pending] = {}

    def run(self) -> None:
        while not self._books.is_spent() and (proposal := self._strategy.ask()):
            self._start(self._books.charge(proposal))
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
        told = self._untold.popleft()
        self._strategy.tell(told.proposal, told.curve)
        self._books.refund(told)

    def _make_room(self) -> None:
        """Proposal n sees exactly the results up to n - window, whatever order they came in."""
        while self._window and len(self._untold) >= self._window:
            self._tell_next()
        # One fit waits behind each running one, so that no worker waits for the driver.
        while self._running and len(self._running) >= 2 * self._workers.size:
            self._collect()

    def _start(self, pending: Pending) -> None:
        if self._window:
            self._untold.append(pending)
        earlier = self._books.earlier.get(pending.key)
        if earlier and earlier.error:
            return self._books.settle(pending, None)
        fit = pending.proposal.fit
        for fit_id, outcome in self._books.stored(pending):
            curve = fit.cut(outcome.curve)
            if curve is not None or outcome.error:
                if earlier and (curve is None or curve["trees"][-1] <= earlier.trees):
                    return self._books.settle(pending, curve)
                return self._books.record(pending, fit_id, curve, outcome.error)
        self._running[self._workers.submit(fit)] = pending
        return None

    def _collect(self) -> None:
        """Record whatever ends within a tick."""
        if self._books.out_of_time():
            for future in list(self._running):
                if future.cancel():
                    self._running.pop(future).done = True
        for future in wait(self._running, TICK_SECONDS, FIRST_COMPLETED).done:
            pending = self._running.pop(future)
            fit = pending.proposal.fit
            try:
                outcome = future.result()
            except WorkerLost as lost:
                if self._books.lose(pending, str(lost)):
                    self._running[self._workers.submit(fit)] = pending
            else:
                self._books.record(pending, outcome, fit.cut(outcome.curve), outcome.error)
        self._books.report()
