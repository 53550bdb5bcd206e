"""A real search, with its ledger and its MLflow mirror, ended before the refits that no peer makes."""

from contextlib import suppress
from dataclasses import dataclass

from tuner.core.options import SearchOptions
from tuner.data.table import Table
from tuner.space import Space
from tuner.store.ledger import Ledger
from tuner.store.records import Step
from tuner.tuning.observer import Observer
from tuner.tuning.study import tune


@dataclass(frozen=True)
class Searched:
    steps: list[Step]
    seconds: float
    training_seconds: float  # summed over the workers


class _SearchOver(Exception):
    pass


class _SearchOnly(Observer):
    def stage(self, activity: str) -> None:
        if activity.startswith("Refitting"):
            raise _SearchOver


def search(table: Table, space: Space, options: SearchOptions) -> Searched:
    with suppress(_SearchOver):
        tune(table, space, options, _SearchOnly())
    with Ledger(options.store) as ledger:
        study = ledger.study()
        steps = ledger.steps(study.id)
        # From the first tree on: each curve also carries the binning, which a worker does only once.
        times = (outcome.curve["seconds"] for step in steps for _, outcome in ledger.fits(step.key))
        return Searched(steps, study.search_seconds, sum(float(each[-1] - each[0]) for each in times))
