"""Race tuners on recorded curves. Two workers keep a simulated clock; deciding costs its real CPU time."""

import heapq
import itertools
import math
import time
from collections import deque
from collections.abc import Mapping

import numpy as np

from benchmarks._peers import Peer, Trial
from tuner.core.fits import Curve, at_counts, identity
from tuner.core.options import DEFAULT_PARALLEL
from tuner.space import Space
from tuner.strategies import Proposal, get_strategy

WORKERS = 2
# A fit's whole curve, by the identity of its parameters.
Curves = Mapping[str, Curve]
# Each new best error, with the moment at which it was known.
Trace = list[tuple[float, float]]


class Auto(Peer):
    """Our strategy, told its results as late as the search loop tells them."""

    name = "tuner auto"

    def __init__(self, space: Space, seed: int, curves: Curves) -> None:
        self._strategy, self._curves = get_strategy("auto")(space, seed), curves
        self._untold: deque[Proposal] = deque()
        self._running: set[str] = set()

    def ask(self) -> Trial | None:
        if len(self._untold) == DEFAULT_PARALLEL:
            if self._untold[0].candidate.identity in self._running:
                return None
            told = self._untold.popleft()
            self._strategy.tell(told, told.fit.cut(self._curves[told.candidate.identity]))
        if (proposal := self._strategy.ask()) is None:
            return None
        self._untold.append(proposal)
        self._running.add(proposal.candidate.identity)
        return Trial(proposal.fit, proposal.candidate.identity)

    def tell(self, trial: Trial) -> None:
        self._running.remove(trial.trial_id)


def best_error(curves: Curves, space: Space) -> float:
    return min(float(at_counts(curve, space.counts)["rmse"].min()) for curve in curves.values())


def race(peer: Peer, curves: Curves, seconds: float, floor: float = 0) -> Trace:
    """It ends early on reaching `floor`, the best that the curves hold."""
    running: list[tuple[float, int, Trial]] = []
    trace: Trace = []
    now, order = 0.0, itertools.count()
    while now < seconds and not (trace and trace[-1][1] <= floor):
        began = time.process_time()
        trial = peer.ask() if len(running) < WORKERS else None
        if trial:
            _run(peer, trial, curves[identity(trial.fit.params)])
            heapq.heappush(running, (now + time.process_time() - began + trial.seconds, next(order), trial))
        elif running:
            now, _, trial = heapq.heappop(running)
            peer.tell(trial)
            now += (time.process_time() - began) / WORKERS
            if not trace or trial.score < trace[-1][1]:
                trace.append((now, trial.score))
        else:
            break
    return trace


def _run(peer: Peer, trial: Trial, curve: Curve) -> None:
    for trees, error, trial.seconds in curve[["trees", "rmse", "cpu"]].tolist():
        trial.errors[trees] = error
        if peer.stops(trial, trees) or trial.fit.ends_at(trial.errors, trees):
            return


def error_at(traces: list[Trace], seconds: float) -> float:
    """The median over seeds of the best error so far."""
    known = ([error for moment, error in trace if moment <= seconds] for trace in traces)
    return float(np.median([min(errors, default=math.inf) for errors in known]))


def time_to(traces: list[Trace], error: float) -> float:
    """When the median over seeds first reaches `error`."""
    moments = sorted(moment for trace in traces for moment, _ in trace)
    return next((moment for moment in moments if error_at(traces, moment) <= error), math.inf)
