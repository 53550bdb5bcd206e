"""The default: run the fit that promises the most gain for its cost, and stop it once it is hopeless."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri
from threadpoolctl import ThreadpoolController

from tuner.core.fits import Curve, outlook
from tuner.core.metrics import Metric
from tuner.space import Candidate, Space
from tuner.strategies._base import Proposal
from tuner.strategies._layout import Layout
from tuner.strategies._surrogate import Array, Surrogate
from tuner.strategies.tpe import Tpe

# The models see at most so many results, the best half and the latest, which bounds a proposal's time.
MAX_HISTORY = 120
# A proposal is chosen from so many places near the best few results, and so many anywhere.
LEADERS, NEAR, ANYWHERE = 5, 140, 60
# The cost is worked out for the most promising of them only.
SHORTLIST = 40
# Before the first result, it is the cheapest of so many places near the family's starts.
OPENING = 4
# Once it has enough results, TPE makes some proposals, in case the surrogate wrote off a region too soon.
TPE_FROM, TPE_EVERY = 10, 5


class _Result(NamedTuple):
    place: Array
    error: float
    trees: int


class Auto(Tpe):
    def __init__(self, space: Space, seed: int, metric: Metric = "rmse") -> None:
        super().__init__(space, seed, metric)
        self._layout = Layout(self._dimensions, seed)
        self._starts = [space.nearest(start) for start in space.family.starts]
        inputs = self._layout.features(self._layout.anywhere(1)).shape[1]
        self._errors, self._lengths = Surrogate(inputs), Surrogate(inputs)
        self._history: list[_Result] = []
        self._untold: deque[Array] = deque()
        self._visited: set[bytes] = set()
        self._best, self._told, self._adapted_at = math.inf, 0, 0
        self._threads = ThreadpoolController()

    def ask(self) -> Proposal | None:
        if len(self._proposed) == self.space.fits:
            return None
        candidate = None
        if self._told < TPE_FROM or len(self._proposed) % TPE_EVERY:
            # More threads would take the workers' cores, and the sums could depend on their number.
            with self._threads.limit(limits=1):
                candidate = next(filter(self._claim, self._in_order_of_promise()), None)
        if candidate is None:
            if (proposal := super().ask()) is None:
                return None
            candidate = proposal.candidate
        self._untold.append(place := self._place(candidate))
        self._visited.add(place.tobytes())
        return Proposal(candidate, self._stop_above(self._best), self.metric)

    def tell(self, proposal: Proposal, curve: Curve | None) -> None:
        super().tell(proposal, curve)
        error, end = self._error(proposal, curve), proposal.candidate.counts[-1]
        self._best, self._told = min(self._best, error), self._told + 1
        trees = end if curve is None else int(curve["trees"][-1])
        if curve is not None and trees < end:
            # A slow learner that was cut short would have ended between where it was and its outlook.
            errors = dict(curve[["trees", self.metric]].tolist())
            error = min(error, (errors[trees] + outlook(errors, trees, end)) / 2)
        self._history.append(_Result(self._untold.popleft(), error, trees))
        if len(self._history) > MAX_HISTORY:
            del self._history[self._ranking()[MAX_HISTORY // 2 :].min()]

    def _in_order_of_promise(self) -> Iterator[Candidate]:
        yield from self._starts
        if self._history:
            yield from self._by_gain_for_cost()
        else:
            places = self._layout.near([self._place(start) for start in self._starts], OPENING, moves=4)
            yield from sorted(map(self._candidate, places), key=self._likely_work)

    def _by_gain_for_cost(self) -> Iterator[Candidate]:
        tried, _, trees = map(np.array, zip(*self._history, strict=True))
        # Ranks as normal scores, so that terrible fits do not hide the differences among good ones.
        ranking = self._ranking()
        scores, lengths = ndtri((ranking.argsort() + 0.5) / len(tried)), np.log(trees) - np.log(trees).mean()
        known = self._layout.features(tried)
        if self._told >= 1.25 * self._adapted_at:
            self._adapted_at = self._told
            self._errors.adapt(known, scores)
            self._lengths.adapt(known, lengths)

        near = self._layout.near(tried[ranking[:LEADERS]], NEAR, moves=2)
        places = np.unique(np.vstack([near, self._layout.anywhere(ANYWHERE)]), axis=0)
        places = places[[place.tobytes() not in self._visited for place in places]]
        with_running = self._layout.features(np.vstack([tried, *self._untold]))
        mean, deviation = self._errors.predict(with_running, scores, self._layout.features(places))
        gains = _expected_gain(scores.min() - mean, deviation)

        short = np.argsort(-gains, kind="stable")[:SHORTLIST]
        longer, _ = self._lengths.predict(known, lengths, self._layout.features(places[short]))
        candidates = [self._candidate(place) for place in places[short]]
        costs = np.exp(longer) * [self.space.family.tree_cost(each.params) for each in candidates]
        return (candidates[index] for index in np.argsort(-gains[short] / costs, kind="stable"))

    def _ranking(self) -> NDArray[np.intp]:
        return np.argsort([result.error for result in self._history], kind="stable")

    def _likely_work(self, candidate: Candidate) -> float:
        family = self.space.family
        return family.work(candidate.params, min(candidate.counts[-1], family.likely_trees(candidate.params)))

    def _place(self, candidate: Candidate) -> Array:
        return self._layout.place(self._point(candidate))

    def _candidate(self, place: Array) -> Candidate:
        return self._candidate_at(self._layout.point(place))


def _expected_gain(lead: Array, deviation: Array) -> Array:
    spreads = lead / deviation
    return lead * ndtr(spreads) + deviation * np.exp(-(spreads**2) / 2) / math.sqrt(2 * math.pi)


PLUGIN = Auto
