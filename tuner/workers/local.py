"""Worker processes on this machine."""

import os
import signal
import threading
import time
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from tuner.fits import Fit, Refit, Rows
from tuner.workers import WorkerLost
from tuner.workers.training import Trainer

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"
)


def available_cores() -> int:
    """Within this process's affinity and its container's limit."""
    return cpu_count()


class LocalWorkers:
    """Each worker is a pool of one process, fed by a thread, so that a crash costs only its own fit.

    Processes start with the first task: a search that finds everything in the ledger starts none.
    """

    def __init__(self, model: str, rows: Rows, seed: int, size: int) -> None:
        self.size = size
        self._job = model, rows, seed
        self._feeders = ThreadPoolExecutor(size)
        self._processes: dict[int, ProcessPoolExecutor] = {}
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._feeders.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._closed = True
            for process in self._processes.values():
                process.shutdown(kill_workers=True)

    def submit(self, task: Fit | Refit) -> Future[Any]:
        return self._feeders.submit(self._feed, task)

    def _feed(self, task: Fit | Refit) -> Any:
        feeder = threading.get_ident()
        try:
            with self._lock:
                if self._closed:
                    raise WorkerLost("the search has ended")
                if feeder not in self._processes:
                    self._processes[feeder] = self._start()
                running = self._processes[feeder].submit(_run, task)
            return running.result()
        except (BrokenProcessPool, MemoryError) as error:
            with self._lock:
                self._processes.pop(feeder).shutdown(kill_workers=True)
            cause = "ran out of memory" if isinstance(error, MemoryError) else "crashed or was killed"
            raise WorkerLost(f"the worker {cause}") from error

    def _start(self) -> ProcessPoolExecutor:
        process = ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=ONE_THREAD)
        # Ctrl-C is the driver's to handle. The worker inherits this thread's mask from its first instant.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        process.submit(_receive, *self._job)
        return process


_job: tuple[str, Rows, int]
_trainer: Trainer | None = None


def _serve(driver: int) -> None:
    threading.Thread(target=_end_with, args=(driver,), daemon=True).start()
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # standard output is for results, and libraries chatter


def _end_with(driver: int) -> None:
    """A driver that is killed cannot stop its workers, so they watch it."""
    while os.getppid() == driver:
        time.sleep(0.2)
    os._exit(1)


def _receive(model: str, rows: Rows, seed: int) -> None:
    global _job
    _job = model, rows, seed


def _run(task: Fit | Refit) -> Any:
    global _trainer
    _trainer = _trainer or Trainer(*_job)
    return _trainer.run(task)
