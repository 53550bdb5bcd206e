"""Compare a booster's settings at a high learning rate, and run only the best of them again at lower ones.

A lower rate nearly always gains a little and costs a lot, and seldom changes which settings are good. Screens
are points of the space like any other, so their scores are exact.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Any, Self

import numpy as np

from tuner.core.fits import StopRule
from tuner.space import Candidate, Space
from tuner.space.dimensions import Choices
from tuner.strategies._explorer import Explorer

RATE = "learning_rate"
SCREEN_RATE = 0.14
SCREEN_TREES = 300
SLOWER = 3  # each promotion divides the rate by so much, if the space has the trees for it
FIRST_GUESS = 0.98  # what a promotion makes of an error, until one has been seen
MOST_SCREENS = 48


@dataclass
class _Screened:
    candidate: Candidate
    error: float
    trees: int  # at which it had that error
    promotions: int  # that led to it
    is_promoted: bool = False


class Screening:
    def __init__(self, space: Space, rate: float, generator: np.random.Generator) -> None:
        self._space, self._rate = space, rate
        family = space.family
        at_this_rate = Space(family, space.dimensions | {RATE: Choices((rate,))})
        self._explorer = Explorer(at_this_rate, family.large_starts + family.starts, generator)
        self._results: list[_Screened] = []
        self._sources: dict[str, _Screened] = {}  # of the promotions, by their identities
        self._ratios: dict[int, list[float]] = {}  # of a promotion's error to its source's
        self._screens = 0
        self._best_screen = math.inf

    @classmethod
    def of(cls, space: Space, generator: np.random.Generator) -> Self | None:
        """None unless the space has a high rate, a lower one, and trees enough for that."""
        axis = space.axes.get(RATE)
        is_curve = space.family.is_boosted and space.coordinates.keys() == space.axes.keys()
        if axis is None or not is_curve or space.counts[-1] < SLOWER * SCREEN_TREES:
            return None
        rate, lower = (_nearest(space, each) for each in (SCREEN_RATE, SCREEN_RATE / SLOWER))
        return cls(space, rate, generator) if lower < 0.8 * rate else None

    @property
    def has_screens(self) -> bool:
        return self._screens < MOST_SCREENS

    @property
    def stop_rule(self) -> StopRule:
        return StopRule(self._best_screen, SCREEN_TREES)

    def is_screen(self, candidate: Candidate) -> bool:
        return candidate.points[0][RATE] == self._rate

    def starts(self) -> Iterator[Candidate]:
        return map(self._in_space, self._explorer.starts)

    def screens(self) -> Iterator[Candidate]:
        return map(self._in_space, self._explorer.suggest())

    def promotions(self, best: float) -> Iterator[Candidate]:
        """Those that can be expected to get below the `best` error, the most promising first."""
        if len(self._results) < len(self._explorer.starts):
            return
        waiting = (each for each in self._results if not each.is_promoted and self._expected(each) < best)
        for source in sorted(waiting, key=self._expected):
            source.is_promoted = True
            if slower := self._slower(source):
                self._sources[slower.identity] = source
                yield slower

    def begin(self, candidate: Candidate) -> None:
        if self.is_screen(candidate):
            self._screens += 1
            self._explorer.begin(candidate)

    def learn(self, candidate: Candidate, error: float, best_trees: int, trees: int) -> None:
        if self.is_screen(candidate):
            self._best_screen = min(self._best_screen, error)
            self._explorer.learn(candidate, error, trees)
        if source := self._sources.get(candidate.identity):
            self._ratios.setdefault(source.promotions, []).append(error / (source.error or 1))
        if source or self.is_screen(candidate):
            self._results.append(
                _Screened(candidate, error, best_trees, source.promotions + 1 if source else 0)
            )

    def _expected(self, result: _Screened) -> float:
        """Of its promotion. Each further one gains less."""
        guess = FIRST_GUESS ** (1 / SLOWER**result.promotions)
        return result.error * median([guess, *self._ratios.get(result.promotions, ())])

    def _slower(self, source: _Screened) -> Candidate | None:
        point: dict[str, Any] = source.candidate.points[0]
        # The trees that it needs grow as its rate falls.
        slowdown = min(SLOWER, self._space.counts[-1] / source.trees)
        rate = _nearest(self._space, point[RATE] / slowdown)
        return self._space.candidate_at(point | {RATE: rate}) if rate < 0.8 * point[RATE] else None

    def _in_space(self, screen: Candidate) -> Candidate:
        return self._space.candidate_at(screen.points[0])


def _nearest(space: Space, rate: float) -> Any:
    axis = space.axes[RATE]
    return axis.at(axis.position(rate))
