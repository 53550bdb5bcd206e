"""Which untried fits promise the most gain for their cost, by one model of errors and one of lengths."""

import math
from collections.abc import Container, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri
from threadpoolctl import ThreadpoolController

from tuner.families import Family
from tuner.space import Candidate
from tuner.strategies._cube import Array, UnitCube
from tuner.strategies._surrogate import Surrogate

# The models see at most so many results, the best half and the latest, which bounds a proposal's time.
MAX_HISTORY = 120
# A proposal is chosen from so many places near the best few results, and so many anywhere.
LEADERS, NEAR, ANYWHERE = 5, 140, 60
# The cost is worked out for the most promising of them only.
SHORTLIST = 40


class _Result(NamedTuple):
    place: Array
    error: float
    trees: int


class Advisor:
    def __init__(self, cube: UnitCube, family: Family) -> None:
        self._cube, self._family = cube, family
        self._errors, self._lengths = Surrogate(cube.feature_count), Surrogate(cube.feature_count)
        self._history: list[_Result] = []
        self._learnt = self._adapted_at = 0
        self._threads = ThreadpoolController()

    def learn(self, place: Array, error: float, trees: int) -> None:
        self._learnt += 1
        self._history.append(_Result(place, error, trees))
        if len(self._history) > MAX_HISTORY:
            del self._history[self._ranking()[MAX_HISTORY // 2 :].min()]

    def shortlist(self, running: Iterable[Array], visited: Container[bytes]) -> list[Candidate]:
        """Best first."""
        # More threads would take the workers' cores, and the sums could depend on their number.
        with self._threads.limit(limits=1):
            tried, _, trees = map(np.array, zip(*self._history, strict=True))
            # Ranks as normal scores, so that terrible fits do not hide the differences among good ones.
            ranking = self._ranking()
            scores = ndtri((ranking.argsort() + 0.5) / len(tried))
            lengths = np.log(trees) - np.log(trees).mean()
            known = self._cube.features(tried)
            if self._learnt >= 1.25 * self._adapted_at:
                self._adapted_at = self._learnt
                self._errors.adapt(known, scores)
                self._lengths.adapt(known, lengths)

            near = self._cube.near(tried[ranking[:LEADERS]], NEAR, moves=2)
            places = np.unique(np.vstack([near, self._cube.anywhere(ANYWHERE)]), axis=0)
            places = places[[place.tobytes() not in visited for place in places]]
            with_running = self._cube.features(np.vstack([tried, *running]))
            mean, deviation = self._errors.predict(with_running, scores, self._cube.features(places))
            gains = _expected_gain(scores.min() - mean, deviation)

            short = np.argsort(-gains, kind="stable")[:SHORTLIST]
            longer, _ = self._lengths.predict(known, lengths, self._cube.features(places[short]))
        candidates = [self._cube.candidate(place) for place in places[short]]
        costs = np.exp(longer) * [self._family.tree_cost(each.params) for each in candidates]
        return [candidates[index] for index in np.argsort(-gains[short] / costs, kind="stable")]

    def _ranking(self) -> NDArray[np.intp]:
        return np.argsort([result.error for result in self._history], kind="stable")


def _expected_gain(lead: Array, deviation: Array) -> Array:
    spreads = lead / deviation
    return lead * ndtr(spreads) + deviation * np.exp(-(spreads**2) / 2) / math.sqrt(2 * math.pi)
