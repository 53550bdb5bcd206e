"""The one exception to our own loop: Ray Tune runs `asha`, and we keep its accounts.

Import this only once Ray runs.
"""

import itertools
import tempfile
import warnings
from collections import deque
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.tune.execution import class_cache
from ray.tune.search import Searcher

from tuner.errors import InputError
from tuner.search.accounts import Accounts, Pending
from tuner.strategies.asha import Asha
from tuner.workers import WorkerLost
from tuner.workers.climbing import Climb
from tuner.workers.on_ray.pool import SAME_VERSIONS, RayWorkers
from tuner.workers.on_ray.settings import environment
from tuner.workers.on_ray.trainable import Climbing, Reached, TuneTrial

SETTINGS = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would pass an interrupted search off as a finished one
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # only a rung has an error to compare
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints even when told to be silent
    # The ledger is the record, so Tune need not keep its own.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
}


class TuneLoop:
    """Resuming is seeding: the strategy takes in the recorded fits, and goes on from there."""

    def __init__(self, strategy: Asha, window: int | None, accounts: Accounts, workers: RayWorkers) -> None:
        self._strategy, self._window, self._accounts, self._workers = strategy, window or 1, accounts, workers
        self._running: dict[str, Pending] = {}
        self._lost: deque[Pending] = deque()
        taken = {step.number for step in accounts.earlier.values()}
        self._numbers = (number for number in itertools.count() if number not in taken)

    def run(self) -> None:
        for step in self._accounts.to_restore():
            if self._accounts.is_spent():
                return
            pending = self._accounts.charge(self._strategy.propose(self._accounts.candidate_of(step)))
            self._accounts.settle(pending, None if step.error else step.scores)
            self._accounts.refund(pending)
            self._strategy.restore(pending.proposal, pending.curve)
        if self._accounts.is_spent():
            return
        self._workers.vacate()  # those that tried formulations would hold every CPU
        with (
            tempfile.TemporaryDirectory() as folder,
            environment(SETTINGS),
            warnings.catch_warnings(),
            # Tune would send our AWS keys to every node. And an actor with variables of its own starts
            # through a shell, which never succeeds if Python's path has a space. No setting stops either.
            patch.multiple(class_cache, DEFAULT_ENV_VARS={}, ENV_VARS_TO_PROPAGATE=()),
        ):
            warnings.simplefilter("ignore")
            tune.Tuner(
                tune.with_parameters(Climbing, arguments=self._workers.worker_arguments()),
                tune_config=tune.TuneConfig(
                    search_alg=_Proposing(self),
                    scheduler=self._strategy.scheduler,
                    num_samples=-1,
                    max_concurrent_trials=self._window,
                    reuse_actors=True,
                    trial_dirname_creator=lambda _: "trial",  # nothing is written there
                ),
                run_config=tune.RunConfig(
                    storage_path=folder,
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                    verbose=0,
                    callbacks=[_Recording(self)],
                ),
            ).fit()

    def suggest(self, trial_id: str) -> Any:
        """None means not now."""
        self._check_nodes()
        if len(self._running) >= self._workers.most:
            return None
        if self._lost:
            pending = self._lost.popleft()
        elif not self._accounts.is_spent() and (proposal := self._strategy.ask()):
            pending = self._accounts.charge(proposal)
            pending.number = next(self._numbers)
        else:
            # A running fit may yet be lost, or stop early and leave some of the budget.
            return None if self._running else Searcher.FINISHED
        self._running[trial_id] = pending
        climb = Climb(pending.proposal.fit, self._strategy.rungs(pending.proposal.candidate))
        return {"trial": TuneTrial(climb, self._accounts.stored(pending))}

    def collect(self, ended: list[Any]) -> None:
        for trial in ended:
            pending = self._running.pop(trial.trial_id)
            try:
                reached = self._result(trial)
            except WorkerLost as lost:
                if self._accounts.lose(pending, lost):
                    self._lost.append(pending)
                    continue
            else:
                self._accounts.record(pending, reached.fit, reached.curve, reached.error)
            self._accounts.refund(pending)
            self._strategy.tell(pending.proposal, pending.curve)
        self._accounts.report()

    def _result(self, trial: Any) -> Reached:
        if trial.status == trial.ERROR:
            self._workers.survey()
            self._check_nodes()
            raise WorkerLost("the worker or its Ray node died")
        if raised := trial.last_result.get("raised"):
            raise raised
        return trial.last_result.pop("reached")  # Tune keeps every trial to the end

    def _check_nodes(self) -> None:
        if refusals := self._workers.refusals:
            raise InputError(f"{refusals[0]} asha cannot leave a node out. {SAME_VERSIONS}")

    def __reduce__(self) -> tuple[Any, ...]:
        """Tune pickles its searcher and callbacks for a resumption of its own, which we never use."""
        return object, ()


class _Proposing(Searcher):
    def __init__(self, search: TuneLoop) -> None:
        super().__init__(metric="error", mode="min")
        self._search = search

    def suggest(self, trial_id: str) -> Any:
        return self._search.suggest(trial_id)

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        """The strategy is told once the result is in the ledger."""

    def save(self, checkpoint_path: str) -> None:
        """The ledger holds all that a resumption needs."""


class _Recording(tune.Callback):
    """Records between Tune's steps: within one, Tune would take a full disk for the trial's own failure."""

    def __init__(self, search: TuneLoop) -> None:
        self._search = search
        self._ended: list[Any] = []

    def on_trial_complete(self, trial: Any, **_: Any) -> None:
        self._ended.append(trial)

    on_trial_error = on_trial_complete

    def on_step_end(self, **_: Any) -> None:
        ended, self._ended = self._ended, []
        self._search.collect(ended)
