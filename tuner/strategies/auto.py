"""The default: start from settings that tend to work, go on with TPE, and stop hopeless fits."""

import math

from tuner.fits import Curve, StopRule
from tuner.metrics import Metric
from tuner.space import Space
from tuner.strategies._base import Proposal
from tuner.strategies.tpe import Tpe


class Auto(Tpe):
    def __init__(self, space: Space, seed: int, metric: Metric = "rmse") -> None:
        super().__init__(space, seed, metric)
        self._starts = (space.nearest(start) for start in space.family.starts)
        self._best = math.inf

    def ask(self) -> Proposal | None:
        start = next(filter(self._claim, self._starts), None)
        proposal = Proposal(start) if start else super().ask()
        return Proposal(proposal.candidate, StopRule(self._best), self.metric) if proposal else None

    def tell(self, proposal: Proposal, curve: Curve | None) -> None:
        super().tell(proposal, curve)
        self._best = min(self._best, self._error(proposal, curve))


PLUGIN = Auto
