"""A real search, with its ledger, without the refits that no peer makes."""

from dataclasses import dataclass

from tuner.core.options import SearchOptions
from tuner.data.folds import problem_of
from tuner.data.table import Table
from tuner.search import engine
from tuner.space import Space
from tuner.store.ledger import Ledger
from tuner.store.records import Step
from tuner.tuning.plan import Plan
from tuner.workers import Job
from tuner.workers.backends import open_workers


@dataclass(frozen=True)
class Searched:
    steps: list[Step]
    seconds: float
    training_seconds: float  # summed over the workers


def search(table: Table, space: Space, options: SearchOptions) -> Searched:
    problem, plan = problem_of(table), Plan(table, space, options)
    with (
        open_workers(Job(space.family, problem, options.seed), options) as workers,
        Ledger(options.store, create=True) as ledger,
    ):
        engine.search(problem, plan.strategy, plan.budget, ledger, workers)
        study = ledger.study()
        steps = ledger.steps(study.id)
        # From the first tree on: each curve also carries the binning, which a worker does only once.
        times = (outcome.curve["seconds"] for step in steps for _, outcome in ledger.fits(step.key))
        return Searched(steps, study.search_seconds, sum(float(each[-1] - each[0]) for each in times))
