"""A fit that pauses at rungs, where someone else decides whether it goes on."""

import socket
from collections.abc import Callable
from dataclasses import dataclass, field

from tuner.fits import Fit, Outcome, Rows
from tuner.workers.training import Trainer, _Scorer


@dataclass(frozen=True)
class Climb:
    """`rungs` are listed tree counts below the last."""

    fit: Fit = field(repr=False)
    rungs: tuple[int, ...]


@dataclass(frozen=True)
class Paused:
    """What the fit gives if it ends at this rung. The answer is True to go on and False to end."""

    outcome: Outcome


class Climber(Trainer):
    def climb(self, climb: Climb, goes_on: Callable[[Paused], bool]) -> Outcome:
        engine = self._family.engine(climb.fit.params)

        def ends_here(trees: int, _: float) -> bool:
            if trees not in climb.rungs:
                return False
            return not goes_on(Paused(Outcome(self._scorer.curve(), engine, socket.gethostname())))

        return self.fit(climb.fit, ends_here)

    def _train(self, fit: Fit, rows: Rows, scorer: _Scorer) -> None:
        self._scorer = scorer
        super()._train(fit, rows, scorer)
