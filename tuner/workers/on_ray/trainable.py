"""A fit as Ray Tune sees it: each step is a climb to the next rung. Import this only once Ray runs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import ray
from ray.tune import Trainable

from tuner.core.fits import Curve, Outcome, at_counts
from tuner.workers import WorkerLost
from tuner.workers.climbing import Climb, Paused
from tuner.workers.on_ray.node import NodeWorker


@dataclass(frozen=True)
class TuneTrial:
    """`stored` are the ledger's runs of the same fit, by id."""

    climb: Climb
    stored: list[tuple[int, Outcome]] = field(repr=False)


@dataclass(frozen=True)
class Reached:
    """What to record if the trial ends here: a stored fit's id or a fresh outcome. A failure has no curve."""

    fit: int | Outcome
    curve: Curve | None
    error: str | None


class Climbing(Trainable):
    def setup(self, config: dict[str, Any], arguments: tuple[Any, ...]) -> None:
        job, *others = arguments
        self._worker = NodeWorker(ray.get(job), *others)
        self._is_paused = False
        self.reset_config(config)

    def reset_config(self, config: dict[str, Any]) -> bool:
        self._results = self._climb(config["trial"])
        return True

    def step(self) -> dict[str, Any]:
        try:
            return next(self._results)
        except Exception as error:  # the actor itself is sound, and can be reused
            self._is_paused = False
            return {"raised": error, "done": True}

    def cleanup(self) -> None:
        self._worker.close()

    def _climb(self, trial: TuneTrial) -> Iterator[dict[str, Any]]:
        """Stored curves answer as far as they go, and only a fit that gets further is trained."""
        fit, rungs = trial.climb.fit, trial.climb.rungs
        reply: Paused | Outcome | None = None
        for index, trees in enumerate((*rungs, fit.counts[-1])):
            so_far = replace(fit, counts=tuple(count for count in fit.counts if count <= trees))
            answers = (
                Reached(number, curve, None)
                for number, outcome in trial.stored
                if (curve := so_far.cut(outcome.curve)) is not None
            )
            if reply or not (reached := next(answers, None)):
                reply = self._worker.send(True) if reply else self._begin(Climb(fit, rungs[index:]))
                self._is_paused = isinstance(reply, Paused)
                outcome = reply.outcome if isinstance(reply, Paused) else reply
                reached = Reached(outcome, so_far.cut(outcome.curve), outcome.error)
            if reached.curve is None or trees not in rungs:
                yield {"reached": reached, "done": True}
            else:
                error = float(at_counts(reached.curve, fit.counts)[fit.metric].min())
                yield {"reached": reached, "trees": trees, "error": error}

    def _begin(self, climb: Climb) -> Paused | Outcome:
        if self._is_paused:  # Tune ended the last trial at a rung
            with suppress(WorkerLost):
                self._worker.send(False)
        return self._worker.run(climb)
