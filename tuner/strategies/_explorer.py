"""Choose untried fits in a space: near some starts at first, and then by what the results so far suggest."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tuner.core.fits import Params
from tuner.space import Candidate, Space
from tuner.strategies._cube import Array, UnitCube

if TYPE_CHECKING:
    from tuner.strategies._advisor import Advisor

# Before the first result, a suggestion is the cheapest of so many places near the starts.
OPENING = 4


class Explorer:
    def __init__(self, space: Space, starts: Sequence[Params], generator: np.random.Generator) -> None:
        self._space, self._cube = space, UnitCube(space, generator)
        self.starts = [space.nearest(start) for start in starts]
        self._running: dict[str, Array] = {}
        self._visited: set[bytes] = set()
        self.results = 0

    def suggest(self) -> Iterator[Candidate]:
        if self.results:
            yield from self._advisor.shortlist(self._running.values(), self._visited)
        else:
            places = self._cube.near([self._cube.place(start) for start in self.starts], OPENING, moves=4)
            yield from sorted(map(self._cube.candidate, places), key=self._likely_work)

    def begin(self, candidate: Candidate) -> None:
        place = self._running[candidate.identity] = self._cube.place(candidate)
        self._visited.add(place.tobytes())

    def learn(self, candidate: Candidate, error: float, trees: int) -> None:
        self.results += 1
        self._advisor.learn(self._running.pop(candidate.identity), error, trees)

    @cached_property
    def _advisor(self) -> "Advisor":
        """SciPy is slow to import, and the first fits start without it."""
        from tuner.strategies._advisor import Advisor

        return Advisor(self._cube, self._space.family)

    def _likely_work(self, candidate: Candidate) -> float:
        return self._space.family.work(candidate.params, likely_trees(self._space, candidate))


def likely_trees(space: Space, candidate: Candidate) -> int:
    """Where a curve tends to flatten: in boosting, at a learning rate x trees of about 10."""
    rate: Any = candidate.params.get("learning_rate", 0.1)
    trees = math.ceil(10 / rate) if space.family.is_boosted else space.family.default_count
    return min(trees, candidate.counts[-1])
