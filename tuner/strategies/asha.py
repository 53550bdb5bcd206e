"""Asynchronous successive halving, with Ray Tune's own scheduler and searcher. Tune runs the loop."""

import itertools
import math
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from tuner.core.fits import Curve, at_counts
from tuner.core.metrics import Metric
from tuner.errors import InputError
from tuner.space import Candidate, Space
from tuner.strategies._base import Proposal
from tuner.strategies.random import Random
from tuner.strategies.tpe import MAX_TRIES, Tpe

# An early error says little about the final one, so each rung keeps half and not Tune's quarter.
REDUCTION = 2
SAMPLED_FOR_CURVES = 200


class Asha(Tpe):
    """Ray is imported only once it runs, since importing it earlier would fix its network settings."""

    owns_loop = True

    def __init__(self, space: Space, seed: int, metric: Metric = "rmse") -> None:
        sample = itertools.islice(iter(Random(space, seed).ask, None), SAMPLED_FOR_CURVES)
        if not any(space.family.is_prefix(each.candidate.params) for each in sample):
            raise InputError(
                f"asha stops fits along their curves, and {space.family.name} gives no curve in this space: "
                "a shorter run is not the start of a longer one. Use --strategy tpe."
            )
        super().__init__(space, seed, metric)
        self._trial_ids = map(str, itertools.count())
        self._suggested: dict[str, str] = {}

    @cached_property
    def scheduler(self) -> Any:
        """It reads `trees` and `error` from the results at the rungs."""
        from ray.tune.schedulers import ASHAScheduler

        first, last = self.space.counts[0], self.space.counts[-1]
        return ASHAScheduler("trees", "error", "min", last, first, REDUCTION, stop_last_trials=False)

    @cached_property
    def _searcher(self) -> Any:
        from ray.tune.search.optuna import OptunaSearch

        return OptunaSearch(self._distributions, "error", "min", sampler=self._sampler)

    def rungs(self, candidate: Candidate) -> tuple[int, ...]:
        """Listed counts, so that a stopped fit has a score: the first, and the first past each doubling."""
        first, rungs = self.space.counts[0], dict[int, int]()
        for count in candidate.counts[:-1]:
            rungs.setdefault((count // first).bit_length(), count)
        return tuple(rungs.values())

    def ask(self) -> Proposal | None:
        for trial_id in itertools.islice(self._trial_ids, MAX_TRIES if self._distributions else 0):
            candidate = self._decode(self._searcher.suggest(trial_id))
            if self._claim(candidate):
                self._suggested[candidate.identity] = trial_id
                return Proposal(candidate, metric=self.metric)
            self._searcher.on_trial_complete(trial_id, error=True)
        drawn = self._draw()
        return Proposal(drawn, metric=self.metric) if drawn else None

    def tell(self, proposal: Proposal, curve: Curve | None) -> None:
        """In any order."""
        error = self._error(proposal, curve)
        if trial_id := self._suggested.pop(proposal.candidate.identity, None):
            self._searcher.on_trial_complete(trial_id, {"error": error})
        elif self._distributions:
            self._searcher.add_evaluated_point(self._encode(proposal.candidate), error)

    def restore(self, proposal: Proposal, curve: Curve | None) -> None:
        """Take in a fit from before an interruption: the searcher's history, and the bar at each rung."""
        self._claim(proposal.candidate)
        self.tell(proposal, curve)
        if curve is None:
            return
        trial, best = SimpleNamespace(trial_id=proposal.candidate.identity), math.inf
        self.scheduler.on_trial_add(None, trial)
        rungs = self.rungs(proposal.candidate)
        for trees, error in at_counts(curve, proposal.candidate.counts)[["trees", self.metric]].tolist():
            best = min(best, error)
            if trees in rungs:
                self.scheduler.on_trial_result(None, trial, {"trees": trees, "error": best})


PLUGIN = Asha
