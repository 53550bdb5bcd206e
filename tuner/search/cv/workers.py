"""Run `SearchCV`'s fits on joblib's threads or processes.

scikit-learn keeps those processes running from one search to the next, and they take the functions and
classes of a notebook. Our own would start anew for every search.
"""

import threading
import time
import uuid
import warnings
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import cloudpickle
from joblib import Parallel
from joblib.parallel import BatchedCalls, LokyBackend, ThreadingBackend
from sklearn import get_config
from sklearn.utils.parallel import delayed

from tuner.core.fits import Fit, Outcome, Refit, identity
from tuner.search.cv.training import CrossValidation, CrossValidator, Failure, FoldResult, RowsOf, pooled

# Folds that take less are not worth a task each.
QUICK_SECONDS = 0.02

_worker = threading.local()


@dataclass
class _Submitted:
    fit: Fit
    future: Future[Outcome]
    folds: dict[int, FoldResult] = field(default_factory=dict)


class JoblibWorkers:
    """A fit's folds are separate tasks where they can be, so that a few long fits keep every core busy."""

    def __init__(self, job: CrossValidation, n_jobs: int | None, prefers_threads: bool) -> None:
        self._job, self._token, self._here = job, uuid.uuid4().hex, CrossValidator(job)
        self._parallel = Parallel(n_jobs, prefer="threads" if prefers_threads else None)
        self._run = delayed(_run)()[0].with_config_and_warning_filters(get_config(), warnings.filters[:])
        self._folds = range(len(job.problem.folds))
        self._waiting: deque[tuple[_Submitted, range]] = deque()
        self._running, self._fold_seconds = 0, QUICK_SECONDS
        self._failures: dict[str, Future[Outcome]] = {}
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        # A Parallel call takes its tasks from one iterator, so ours go to the back end that it has set up.
        self._backend = self._parallel.__enter__()._backend
        self.size: int = self._parallel._effective_n_jobs()
        self.backlog = 2 * self.size
        self._backend.start_call()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._waiting.clear()
        if self._running:
            self._backend.abort_everything(ensure_ready=False)
        self._backend.stop_call()
        self._parallel.__exit__(None, None, None)

    def submit(self, task: Fit | Refit) -> Future[Any]:
        """A fit that has failed is not run again when the search asks for its details."""
        assert isinstance(task, Fit)
        if failed := self._failures.get(identity(task.params)):
            return failed
        submitted = _Submitted(task, Future())
        if self.size == 1:
            self._finish(submitted, self._here.fit(task))
            return submitted.future
        first_fold_leads = task.deadline or (task.stop and len(task.counts) > 1)
        with self._lock:
            if first_fold_leads or self._fold_seconds < QUICK_SECONDS:
                self._waiting.append((submitted, self._folds))
            else:
                self._waiting.extend((submitted, range(number, number + 1)) for number in self._folds)
            self._dispatch()
        return submitted.future

    def _dispatch(self) -> None:
        while self._waiting and self._running < self.backlog:
            submitted, numbers = self._waiting.popleft()
            if numbers[0] > 0 or submitted.future.set_running_or_notify_cancel():
                self._running += 1
                rows = self._here.rows if isinstance(self._backend, ThreadingBackend) else None
                task: Any = self._run, (self._job, self._token, submitted.fit, numbers, rows), {}
                call = BatchedCalls([task], self._backend.get_nested_backend(), self._before_pickling)
                self._backend.submit(call, callback=partial(self._collect, submitted, numbers))

    def _before_pickling(self) -> None:
        """As Parallel does: its processes get large arrays through files in a folder of this search."""
        if isinstance(self._backend, LokyBackend):
            self._backend._workers._temp_folder_manager.set_current_context(self._parallel._id)

    def _collect(self, submitted: _Submitted, numbers: range, reply: Any) -> None:
        """On one of joblib's threads."""
        with self._lock:
            self._running -= 1
            if submitted.future.done():
                return
            try:
                ((folds, self._fold_seconds),) = self._backend.retrieve_result_callback(reply)
                self._dispatch()
                submitted.folds |= dict(zip(numbers, folds, strict=False))
                if numbers == self._folds or len(submitted.folds) == len(self._folds):
                    in_order = [submitted.folds[number] for number in sorted(submitted.folds)]
                    self._finish(submitted, pooled(submitted.fit, in_order))
            except BaseException as error:  # it ends the search
                submitted.future.set_exception(error)

    def _finish(self, submitted: _Submitted, outcome: Outcome) -> None:
        if isinstance(outcome, Failure):
            self._failures[identity(submitted.fit.params)] = submitted.future
        submitted.future.set_result(outcome)


def _run(
    job: CrossValidation, token: str, fit: Fit, numbers: range, rows: RowsOf | None
) -> tuple[list[FoldResult], float]:
    """With the seconds per fold. Threads are given the `rows` that they share."""
    began = time.perf_counter()
    if not (job.family.may_share and job.family.boosters):
        validator = CrossValidator(job)
    else:
        # The worker keeps its binned data until the next search. A process may not keep joblib's files.
        if getattr(_worker, "token", None) != token:
            own = job if rows else cloudpickle.loads(cloudpickle.dumps(job))
            _worker.token, _worker.validator = token, CrossValidator(own, rows)
        validator = _worker.validator
    return validator.folds(fit, numbers), (time.perf_counter() - began) / len(numbers)
