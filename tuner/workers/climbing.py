"""A fit that pauses at rungs, where someone else decides whether it goes on."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tuner.core.fits import Curve, Fit, Outcome
from tuner.workers.training import Trainer


@dataclass(frozen=True)
class Climb:
    """`rungs` are listed tree counts below the last."""

    fit: Fit = field(repr=False)
    rungs: tuple[int, ...]


@dataclass(frozen=True)
class Paused:
    """What the fit gives if it ends at this rung. The answer is True to go on and False to end."""

    outcome: Outcome


def run_climb(trainer: Trainer, climb: Climb, goes_on: Callable[[Paused], bool]) -> Outcome:
    def ends_here(trees: int, curve: Callable[[], Curve]) -> bool:
        return trees in climb.rungs and not goes_on(Paused(trainer.outcome(climb.fit, curve())))

    return trainer.fit(climb.fit, ends_here)
