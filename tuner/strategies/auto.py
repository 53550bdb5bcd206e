"""The default: start from settings that tend to work, go on with TPE, and stop hopeless fits."""

import math

from tuner.fits import Curve, StopRule, at_counts
from tuner.space import Space
from tuner.strategies._base import Proposal
from tuner.strategies.tpe import Tpe


class Auto(Tpe):
    def __init__(self, space: Space, seed: int) -> None:
        super().__init__(space, seed)
        self._starts = (space.nearest(start) for start in space.family.starts)
        self._best = math.inf

    def ask(self) -> Proposal | None:
        start = next(filter(self._claim, self._starts), None)
        proposal = Proposal(start) if start else super().ask()
        return Proposal(proposal.candidate, StopRule(self._best)) if proposal else None

    def tell(self, proposal: Proposal, curve: Curve | None) -> None:
        super().tell(proposal, curve)
        if curve is not None:
            self._best = min(self._best, float(at_counts(curve, proposal.candidate.counts)["rmse"].min()))


PLUGIN = Auto
