"""Optuna's tree-structured Parzen estimator."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from tuner.core.fits import Curve
from tuner.space import Candidate
from tuner.strategies import Proposal, Strategy

if TYPE_CHECKING:
    from tuner.strategies._parzen import Parzen


class Tpe(Strategy):
    def suggest(self) -> Iterable[Candidate]:
        return self._parzen.suggest(self.proposed)

    def tell(self, proposal: Proposal, curve: Curve | None) -> None:
        self._parzen.learn(proposal.candidate, proposal.error(curve))

    @cached_property
    def _parzen(self) -> "Parzen":
        """Optuna is slow to import, and `auto` starts its first fits without it."""
        from tuner.strategies._parzen import Parzen

        return Parzen(self.space, self.seed)


PLUGIN = Tpe
