"""Worker processes on this machine.

Each is a plain subprocess with a thread that feeds it. In the pools of joblib and of the standard library,
one crash ends every running task without saying which caused it, and joblib also restarts a worker whose
memory grows, as ours does by design when it keeps binned data.
"""

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self

from joblib import cpu_count

from tuner.fits import Fit, Job, Refit
from tuner.workers import WorkerLost

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"
)


def available_cores() -> int:
    """Within this process's affinity and its container's limit."""
    return cpu_count()


class _Process:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tuner.workers.process", str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD,
            process_group=0,  # Ctrl-C is the driver's to handle
        )

    def call(self, message: object) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        try:
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()
            reply = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise WorkerLost("the worker crashed or was killed") from error
        if isinstance(reply, MemoryError):
            raise WorkerLost("the worker ran out of memory")
        if isinstance(reply, Exception):
            raise reply
        return reply

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self.kill()


class LocalWorkers:
    """Processes start with the first task: a search that finds everything in the ledger starts none."""

    def __init__(self, job: Job, size: int) -> None:
        self.size = size
        self._job = job
        self._feeders = ThreadPoolExecutor(size)
        self._processes: dict[int, _Process] = {}
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._feeders.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._closed = True
            for process in self._processes.values():
                process.kill()
        self._feeders.shutdown()
        for process in self._processes.values():
            process.close()

    def submit(self, task: Fit | Refit) -> Future[Any]:
        return self._feeders.submit(self._feed, task)

    def _feed(self, task: Fit | Refit) -> Any:
        feeder = threading.get_ident()
        with self._lock:
            if self._closed:
                raise WorkerLost("the search has ended")
            if is_new := feeder not in self._processes:
                self._processes[feeder] = _Process()
            process = self._processes[feeder]
        try:
            if is_new:
                process.call(self._job)
            return process.call(task)
        except Exception:
            with self._lock:
                self._processes.pop(feeder).close()
            raise
