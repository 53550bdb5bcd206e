"""What a worker does: train a family on a problem's folds."""

import socket
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tuner.core.fits import Curve, Fit, Outcome, Params, Refit, Rows, Trained, identity, own_params
from tuner.core.problem import View
from tuner.errors import TunerError
from tuner.workers import Job, MachineFault, WorkerLost
from tuner.workers.scoring import Interrupt, Scoring, Stopwatch

# A space can have any number of binning settings, and each holds a copy of the data, about as large as the
# data at most. So many are kept, and fewer of a table that would take more bytes than this.
MAX_PREPARED, MAX_PREPARED_BYTES = 6, 2**29
BYTES_PER_VALUE = 4


@contextmanager
def _quietly() -> Iterator[None]:
    """Some commands train in their own process, where a library's warnings would reach the user."""
    with warnings.catch_warnings(action="ignore"):
        yield


class Trainer:
    """Trains one family on one problem, building each binned form of it once."""

    def __init__(self, job: Job) -> None:
        self._family, self._problem, self._seed = job.family, job.problem, job.seed
        self._family.load_library()
        self._folds: dict[View, list[Rows]] = {}
        self._prepared: dict[tuple[int, str], tuple[Any, Stopwatch]] = {}

    @staticmethod
    def of(job: Job) -> "Trainer":
        return job.trainer(job) if job.trainer else Trainer(job)

    def run(self, task: Fit | Refit) -> Outcome | Trained:
        return self.fit(task) if isinstance(task, Fit) else self.refit(task)

    @_quietly()
    def fit(self, fit: Fit, interrupt: Interrupt | None = None) -> Outcome:
        folds, error = self._folds_in(self._problem.view(fit.params)), None
        scoring = Scoring(fit, folds, self._problem.objective, interrupt)
        try:
            for number, rows in enumerate(folds):
                if not scoring.is_late:
                    self.train_fold(own_params(fit.params), fit.counts[-1], number, rows, scoring)
        except Exception as raised:
            error = _reason(raised)
        curve = scoring.curve()
        is_short = not scoring.is_interrupted and fit.cut(curve) is None
        if is_short and not error and not scoring.is_late:
            error = "the library ended the training early"
        return replace(self.outcome(fit, curve), error=error, folds=scoring.fold_curves())

    def outcome(self, fit: Fit, curve: Curve) -> Outcome:
        return Outcome(curve, self._family.engine(own_params(fit.params)), socket.gethostname())

    @_quietly()
    def refit(self, refit: Refit) -> Trained:
        self._prepared.clear()  # the estimator bins for itself, and needs the room
        problem, params, clock = self._problem, own_params(refit.params), Stopwatch()
        fold, view = problem.folds[refit.fold], problem.view(refit.params)
        try:
            model = self._saved(self._alone(params, refit.seed, problem.rows(fold, view), clock))
        except Exception as raised:
            raise TunerError(f"Training {self._family.name} on its own failed: {_reason(raised)}") from None
        x, forecasts = problem.viewed(problem.x_of(fold.scored) if refit.x is None else refit.x, view)
        if len(forecasts):
            # Through the saved file, so that the reported errors are those of the model that users get.
            forecasts += self._family.load(model)(x)
        engine = self._family.engine(params)
        return Trained(forecasts, model, clock.seconds, clock.cpu, engine, socket.gethostname())

    def _folds_in(self, view: View) -> list[Rows]:
        """A view's rows are a copy, so only the latest are kept, and only their binned forms."""
        if view not in self._folds:
            self._folds, self._prepared = {}, {}
            self._folds[view] = [self._problem.rows(fold, view) for fold in self._problem.folds]
        return self._folds[view]

    def train_fold(self, params: Params, trees: int, fold: int, rows: Rows, scoring: Scoring) -> None:
        if self._family.count_parameter in params:
            clock = Stopwatch()
            scoring.begin_fold(clock)
            scoring.score(trees, self._alone(params, self._seed, rows, clock).predict(rows.x_validation))
            return
        prepared, binning_time = self._prepare(params, fold, rows)
        self._family.compile(params, rows)
        clock = replace(binning_time)  # a copy, since other fits start from the same time
        scoring.begin_fold(clock)
        with clock.running():
            self._family.train(prepared, params, self._seed, trees, scoring.after_tree)

    def _alone(self, params: Params, seed: int, rows: Rows, clock: Stopwatch) -> Any:
        estimator = self._family.estimator(params, seed)
        self._family.compile(params, rows)
        with clock.running():
            return self._family.fitted(estimator, rows)

    def _saved(self, estimator: Any) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, self._family.model_file)
            self._family.save(estimator, path)
            return path.read_bytes()

    def _prepare(self, params: Params, fold: int, rows: Rows) -> tuple[Any, Stopwatch]:
        binning, problem = self._family.binning(params, rows), self._problem
        key = fold, identity(binning)
        if key not in self._prepared:
            size = BYTES_PER_VALUE * sum(problem.training_sizes) * rows.x_train.shape[1]
            kept = min(max(MAX_PREPARED_BYTES // size, 1), MAX_PREPARED) * len(problem.folds)
            while len(self._prepared) >= kept:
                del self._prepared[next(iter(self._prepared))]
            clock = Stopwatch()
            with clock.running():
                self._prepared[key] = self._family.prepare(rows, binning, self._seed), clock
        return self._prepared[key]


class InProcessWorker:
    """Trains each task as it is submitted. It starts at once, but a crash in a library ends the program."""

    size, backlog = 1, 2

    def __init__(self, job: Job) -> None:
        self._job = job

    @cached_property
    def _trainer(self) -> Trainer:
        return Trainer.of(self._job)

    def submit(self, task: Fit | Refit) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(self._trainer.run(task))
        except WorkerLost as lost:
            future.set_exception(lost)
        return future


def _reason(error: Exception) -> str:
    """One line about a library's own error. What the machine is to blame for is raised again."""
    if isinstance(error, MemoryError) or "bad_alloc" in str(error):
        raise MemoryError from error
    reason = f"{type(error).__name__}: {error}".strip().splitlines()[0]
    if isinstance(error, OSError):
        raise MachineFault(reason) from error
    return reason
