"""Ask and tell."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from tuner.core.fits import Curve, Fit, Params, StopRule, at_counts
from tuner.core.formulations import FORMULATION
from tuner.core.metrics import Metric
from tuner.space import Candidate, Space

# So many repeats in a row mean that a space with ranges has nothing new left.
MAX_REPEATS = 1000


@dataclass(frozen=True)
class Proposal:
    candidate: Candidate
    stop: StopRule | None = None
    metric: Metric = "rmse"
    formulation: str | None = None

    @property
    def fit(self) -> Fit:
        return Fit(self.candidate.params | self._posed, self.candidate.counts, self.stop, self.metric)

    @property
    def points(self) -> list[Params]:
        return [point | self._posed for point in self.candidate.points]

    @property
    def _posed(self) -> Params:
        return {FORMULATION: self.formulation} if self.formulation else {}


class Strategy(ABC):
    """Never proposes a fit twice. Given the same seed, asks and tells, it proposes the same fits."""

    # Whether proposals depend on results. If not, any number of them may run at once.
    learns: ClassVar[bool] = False
    # Whether it runs to the end of the space when no budget is given.
    exhaustive: ClassVar[bool] = False
    # Whether another library runs the loop, in place of ask and tell.
    owns_loop: ClassVar[bool] = False

    def __init__(self, space: Space, seed: int, metric: Metric = "rmse") -> None:
        self.space, self.metric = space, metric
        self._proposed: set[str] = set()
        self._draws = _shuffled(space, seed) if space.is_finite else _sampled(space, seed)

    @abstractmethod
    def ask(self) -> Proposal | None:
        """The next fit, or None when the space is used up."""

    def tell(self, proposal: Proposal, curve: Curve | None) -> None:  # noqa: B027
        """Results come in the order of their proposals. A failed fit has no curve."""

    def _stop_above(self, bar: float) -> StopRule | None:
        """A forest's curve is too noisy to tell where it will end."""
        return None if self.space.family.averages else StopRule(bar)

    def _error(self, proposal: Proposal, curve: Curve | None) -> float:
        """The best of the listed counts that a fit reached."""
        if curve is None:
            return math.inf
        return float(at_counts(curve, proposal.candidate.counts)[self.metric].min())

    def _claim(self, candidate: Candidate) -> bool:
        """Note a candidate as proposed. False if it already was."""
        is_new = candidate.identity not in self._proposed
        self._proposed.add(candidate.identity)
        return is_new

    def _draw(self) -> Candidate | None:
        """Claim a candidate at random."""
        for repeats, candidate in enumerate(self._draws):
            if self._claim(candidate):
                return candidate
            if repeats > MAX_REPEATS and not self.space.is_finite:
                break
        return None


def _shuffled(space: Space, seed: int) -> Iterator[Candidate]:
    """Every fit once, in random order: Fisher-Yates, remembering only the places that it has swapped."""
    generator, fits = random.Random(seed), space.fits or 0
    swapped: dict[int, int] = {}
    for place in range(fits):
        other = generator.randrange(place, fits)
        yield space.candidate_number(swapped.get(other, other))
        swapped[other] = swapped.pop(place, place)


def _sampled(space: Space, seed: int) -> Iterator[Candidate]:
    generator = random.Random(seed)
    while True:
        point = {name: axis.at(generator.random()) for name, axis in space.axes.items()}
        yield space.candidate(point, generator.choice(space.counts))
