"""Ask and tell."""

import itertools
import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tuner.core.fits import VIEW, Curve, Fit, Params, StopRule, at_counts
from tuner.core.metrics import Metric
from tuner.space import Candidate, Space

# So many repeats in a row mean that a strategy, or a space with ranges, has nothing new left.
MAX_REPEATS = 1000


@dataclass(frozen=True)
class Proposal:
    candidate: Candidate
    stop: StopRule | None = None
    metric: Metric = "rmse"
    view: str | None = None

    @property
    def fit(self) -> Fit:
        return Fit(
            self.candidate.params | self._view_parameter, self.candidate.counts, self.stop, self.metric
        )

    @property
    def points(self) -> list[Params]:
        return [point | self._view_parameter for point in self.candidate.points]

    def error(self, curve: Curve | None) -> float:
        """The best of the listed counts that its fit reached, or infinity if it failed."""
        if curve is None:
            return math.inf
        return float(at_counts(curve, self.candidate.counts)[self.metric].min())

    @property
    def _view_parameter(self) -> Params:
        return {VIEW: self.view} if self.view else {}


class Strategy:
    """A subclass overrides `suggest` and `tell`.

    A search resumes by replay, so the same seed, asks and tells must give the same proposals: take all
    chance from `generator`.
    """

    # Whether proposals depend on results. If not, it is told none, and any number of fits may run at once.
    learns: ClassVar[bool] = True
    # Whether it runs to the end of the space when no budget is given.
    exhaustive: ClassVar[bool] = False
    # Whether Ray Tune runs the loop.
    owns_loop: ClassVar[bool] = False
    # Whether, under a time budget, it can be told each result as soon as it is there.
    takes_results_in_any_order: ClassVar[bool] = False
    # If set, a fit stops once it is unlikely to improve, or to get below this error.
    bar: float | None = None

    def __init__(self, space: Space, seed: int, metric: Metric = "rmse") -> None:
        self.space, self.seed, self.metric = space, seed, metric
        self.generator = np.random.default_rng(seed)
        self.proposed: set[str] = set()  # the candidates' identities
        # What it chose in a replay in place of the recorded fits: it has changed since, if there are any.
        self.passed_over: list[Candidate] = []
        self._draws = _shuffled(space, seed) if space.is_finite else _sampled(space, seed)

    @property
    def name(self) -> str:
        """That of its module, by which it is found."""
        return type(self).__module__.rpartition(".")[2]

    def window(self, parallel: int) -> int:
        """How many proposals may now be waiting for their results."""
        return parallel

    def suggest(self) -> Iterable[Candidate]:
        """Fits worth running next, best first. The first new one runs, or else one drawn at random."""
        return ()

    def tell(self, proposal: Proposal, curve: Curve | None) -> None:
        """Results come in the order of their proposals, but some asks later. A failed fit has no curve."""

    def ask(self, recorded: Candidate | None = None) -> Proposal | None:
        """The next fit, never the same twice, or None when the space is used up.

        In a replay it is the `recorded` one. The strategy still chooses, so that it draws the same numbers.
        """
        chosen = self._choose()
        if (
            recorded
            and chosen
            and recorded.identity not in self.proposed
            and recorded.identity != chosen.identity
        ):
            self.passed_over.append(chosen)
            chosen = recorded
        return self.propose(chosen) if chosen else None

    def _choose(self) -> Candidate | None:
        if len(self.proposed) == self.space.fits:
            return None
        draws = itertools.islice(self._draws, None if self.space.is_finite else MAX_REPEATS)
        for candidate in itertools.chain(
            itertools.islice(self.suggest(), MAX_REPEATS), draws, self.passed_over
        ):
            if candidate.identity not in self.proposed:
                return candidate
        return None

    def propose(self, candidate: Candidate) -> Proposal:
        self.proposed.add(candidate.identity)
        # A forest's curve is too noisy to tell where it will end.
        stop = None if self.bar is None or self.space.family.averages_its_trees else StopRule(self.bar)
        return Proposal(candidate, stop, self.metric)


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
