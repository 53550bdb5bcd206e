"""Asynchronous successive halving, with Ray Tune's scheduler on TPE's proposals. Tune runs the loop."""

import itertools
import math
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from tuner.core.fits import Curve, at_counts
from tuner.core.metrics import Metric
from tuner.errors import InputError
from tuner.space import Candidate, Space
from tuner.strategies import Proposal
from tuner.strategies.random import Random
from tuner.strategies.tpe import Tpe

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

    @cached_property
    def scheduler(self) -> Any:
        """It reads `trees` and `error` from the results at the rungs."""
        from ray.tune.schedulers import ASHAScheduler

        return ASHAScheduler(
            time_attr="trees",
            metric="error",
            mode="min",
            grace_period=self.space.counts[0],
            max_t=self.space.counts[-1],
            reduction_factor=REDUCTION,
            stop_last_trials=False,
        )

    def rungs(self, candidate: Candidate) -> tuple[int, ...]:
        """Listed counts, so that a stopped fit has a score: the first, and the first past each doubling."""
        first, rungs = self.space.counts[0], dict[int, int]()
        for count in candidate.counts[:-1]:
            rungs.setdefault((count // first).bit_length(), count)
        return tuple(rungs.values())

    def restore(self, proposal: Proposal, curve: Curve | None) -> None:
        """Take in a fit from before an interruption: TPE's history, and the bar at each rung."""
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
