"""How long a search will take, from a few short real fits scaled by the family's cost formula."""

import itertools
from dataclasses import dataclass, replace
from statistics import fmean

from tuner.budget import DEFAULT_WORK
from tuner.errors import TunerError
from tuner.fits import Fit, Job, Rows
from tuner.space import Space
from tuner.strategies import get_strategy
from tuner.workers.training import Trainer

SAMPLED_FITS = 200
TIMED_FITS = 4
TIMED_TREES = 25


@dataclass(frozen=True)
class Estimate:
    """Seconds. A space with ranges has no whole grid."""

    fit_seconds: float
    default_seconds: float
    grid_seconds: float | None


def estimate(space: Space, folds: tuple[Rows, ...], workers: int) -> Estimate:
    family = space.family
    proposals = iter(get_strategy("random")(space, 0).ask, None)
    sample = [proposal.fit for proposal in itertools.islice(proposals, SAMPLED_FITS)]
    trainer = Trainer(Job(family.name, folds, 0))
    seconds = work = 0.0
    for fit in sample[:TIMED_FITS]:
        outcome = trainer.fit(_shortened(fit, family.count_parameter))
        if not outcome.error:
            # The first tree's time holds the binning, which a search does once.
            first, last = outcome.curve[0], outcome.curve[-1]
            start_trees, start_seconds = (
                (first["trees"], first["seconds"]) if len(outcome.curve) > 1 else (0, 0)
            )
            seconds += float(last["seconds"] - start_seconds)
            work += family.work(fit.params, int(last["trees"] - start_trees))
    if not work:
        raise TunerError(f"Every trial fit failed. The last reason: {outcome.error}")

    fit_seconds = seconds / work * fmean(family.work(fit.params, fit.counts[-1]) for fit in sample)
    grid = space.fits * fit_seconds / min(workers, space.fits) if space.fits else None
    default = seconds / work * DEFAULT_WORK / workers
    return Estimate(fit_seconds, min(default, grid or default), grid)


def _shortened(fit: Fit, count_parameter: str) -> Fit:
    trees = min(fit.counts[-1], TIMED_TREES)
    params = fit.params | {count_parameter: trees} if count_parameter in fit.params else fit.params
    return replace(fit, params=params, counts=(trees,))
