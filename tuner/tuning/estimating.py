"""How long a search will take, from a few short real fits scaled by the family's cost formula."""

import itertools
import time
from dataclasses import dataclass, replace
from statistics import fmean

from tuner.core.fits import VIEW, Fit, Params
from tuner.data.given import AnyTable
from tuner.data.table import Table
from tuner.errors import TunerError
from tuner.families import Family
from tuner.space import Space
from tuner.strategies import get_strategy
from tuner.tuning.plan import default_budget
from tuner.tuning.validation import validation_of
from tuner.workers import Job
from tuner.workers.training import Trainer

SAMPLED_FITS = 200
TIMED_FITS = 4
TIMED_TREES = 25
# Slow trees are timed in smaller numbers: about so many seconds of them for each fit, by the cost formula.
TIMED_SECONDS = 1
# Once a fit has been timed, no other is begun after so many seconds.
ENOUGH_SECONDS = 3


@dataclass(frozen=True)
class Estimate:
    """Seconds. A space with ranges has no whole grid."""

    fit_seconds: float
    default_seconds: float
    grid_seconds: float | None


def estimate(space: Space, table: AnyTable, workers: int) -> Estimate:
    family, problem = space.family, validation_of(table).problem
    space.check_rows(max(problem.training_sizes))
    view: Params = {VIEW: table.first_formulation} if isinstance(table, Table) and table.candidates else {}
    proposals = iter(get_strategy("random")(space, 0).ask, None)
    sample = [proposal.fit for proposal in itertools.islice(proposals, SAMPLED_FITS)]
    trainer = Trainer(Job(family, problem))
    seconds = work = 0.0
    enough = time.perf_counter() + ENOUGH_SECONDS
    for fit in sample[:TIMED_FITS]:
        began = time.perf_counter()
        if work and began > enough:
            break
        outcome = trainer.fit(_shortened(replace(fit, params=fit.params | view), family))
        if outcome.error:
            continue
        if family.count_parameter is None:  # forecasting may be most of its cost
            seconds += time.perf_counter() - began
            work += family.work(fit.params, 1)
        else:
            # The first tree's time holds the binning, which a search does once.
            first, last = outcome.curve[0], outcome.curve[-1]
            trees, taken = int(last["trees"]), float(last["seconds"])
            if len(outcome.curve) > 1:
                trees -= int(first["trees"])
                taken -= float(first["seconds"])
            seconds += taken
            work += family.work(fit.params, trees)
    if not work:
        raise TunerError(f"Every trial fit failed. The last reason: {outcome.error}")

    fit_seconds = seconds / work * fmean(family.work(fit.params, fit.counts[-1]) for fit in sample)
    grid = space.fits * fit_seconds / min(workers, space.fits) if space.fits else None
    budget = default_budget(table)
    if budget.fits:
        default = budget.fits * fit_seconds / workers
    else:
        default = (budget.work or 0) * seconds / work / workers
    return Estimate(fit_seconds, min(default, grid or default), grid)


def _shortened(fit: Fit, family: Family) -> Fit:
    affordable = max(int(TIMED_SECONDS / family.work(fit.params, 1)), 1)
    trees = min(fit.counts[-1], TIMED_TREES, affordable)
    params = {name: trees if name == family.count_parameter else value for name, value in fit.params.items()}
    return replace(fit, params=params, counts=(trees,))
