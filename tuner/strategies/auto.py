"""The default: run the fit that promises the most gain for its cost, and stop it once it is hopeless."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tuner.core.fits import Curve, outlook
from tuner.core.metrics import Metric
from tuner.families import Family
from tuner.space import Candidate, Space
from tuner.strategies import Proposal
from tuner.strategies._layout import Array, Layout
from tuner.strategies.tpe import Tpe

if TYPE_CHECKING:
    from tuner.strategies._advisor import Advisor

# Before the first result, a proposal is the cheapest of so many places near the family's starts.
OPENING = 4
# Once it has enough results, TPE makes some proposals, in case the advisor wrote off a region too soon.
TPE_FROM, TPE_EVERY = 10, 5


class Auto(Tpe):
    bar: float = math.inf

    def __init__(self, space: Space, seed: int, metric: Metric = "rmse") -> None:
        super().__init__(space, seed, metric)
        self._layout = Layout(space, self.generator)
        self._starts = [space.nearest(start) for start in space.family.starts]
        self._running: deque[Array] = deque()
        self._visited: set[bytes] = set()

    def suggest(self) -> Iterator[Candidate]:
        told = len(self.proposed) - len(self._running)
        if told < TPE_FROM or len(self.proposed) % TPE_EVERY:
            yield from self._starts
            yield from self._advisor.shortlist(self._running, self._visited) if told else self._opening()
        yield from super().suggest()

    def propose(self, candidate: Candidate) -> Proposal:
        self._running.append(place := self._layout.place(candidate))
        self._visited.add(place.tobytes())
        return super().propose(candidate)

    def tell(self, proposal: Proposal, curve: Curve | None) -> None:
        super().tell(proposal, curve)
        error, end = proposal.error(curve), proposal.candidate.counts[-1]
        self.bar = min(self.bar, error)
        trees = end if curve is None else int(curve["trees"][-1])
        if curve is not None and proposal.stop and trees < end and proposal.stop.looks_at(trees):
            # A slow learner that was cut short would have ended between where it was and its outlook.
            errors = dict(curve[["trees", self.metric]].tolist())
            error = min(error, (errors[trees] + outlook(errors, trees, end)) / 2)
        self._advisor.learn(self._running.popleft(), error, trees)

    @cached_property
    def _advisor(self) -> "Advisor":
        """SciPy is slow to import, and the first fits start without it."""
        from tuner.strategies._advisor import Advisor

        return Advisor(self._layout, self.space.family)

    def _opening(self) -> list[Candidate]:
        places = self._layout.near([self._layout.place(start) for start in self._starts], OPENING, moves=4)
        return sorted(map(self._layout.candidate, places), key=self._likely_work)

    def _likely_work(self, candidate: Candidate) -> float:
        family = self.space.family
        return family.work(
            candidate.params, min(candidate.counts[-1], _likely_trees(family, candidate.params))
        )


def _likely_trees(family: Family, params: Mapping[str, Any]) -> int:
    """Where a curve tends to flatten: in boosting, at a learning rate x trees of about 10."""
    return math.ceil(10 / params.get("learning_rate", 0.1)) if family.is_boosted else family.default_count


PLUGIN = Auto
