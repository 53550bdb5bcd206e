"""Optuna's tree-structured Parzen estimator."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tuner.core.fits import Curve
from tuner.space import Candidate
from tuner.strategies import Proposal, Strategy

if TYPE_CHECKING:
    from tuner.strategies._sampling import Sampling


class Tpe(Strategy):
    sampler: Any = None  # another of Optuna's, to take the place of TPE

    def suggest(self) -> Iterable[Candidate]:
        return self._sampling.suggest(self.proposed)

    def tell(self, proposal: Proposal, curve: Curve | None) -> None:
        self._sampling.learn(proposal.candidate, proposal.error(curve))

    @cached_property
    def _sampling(self) -> "Sampling":
        """Optuna is slow to import, and `auto` starts its first fits without it."""
        from tuner.strategies._sampling import Sampling

        return Sampling(self.space, self.seed, self.sampler)


PLUGIN = Tpe
