"""Worker processes on this machine.

Each is a plain subprocess with a thread that feeds it. In the pools of joblib and of the standard library,
one crash ends every running task without saying which caused it, and joblib also restarts a worker whose
memory grows, as ours does by design when it keeps binned data.
"""

import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self

import cloudpickle
from joblib import cpu_count

from tuner.core.fits import Fit, Refit
from tuner.workers import Job, WorkerLost
from tuner.workers.climbing import Climb

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"
)
# For importing and compiling, which are no part of a fit's time.
START_SECONDS = 600
# A fit watches its own deadline between trees. One that is so much later is ended from outside.
OVERRUN_SECONDS = 1


def available_cores() -> int:
    """Within this process's affinity and its container's limit."""
    return cpu_count()


class WorkerProcess:
    """One worker, replaced when it dies. A task that takes longer than `limit` seconds kills it."""

    def __init__(self, job: Job, limit: float) -> None:
        self._job, self._limit = job, limit
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._ended = False

    def start(self) -> None:
        """Also replaces a process that died while idle, so that no task is blamed for that."""
        with self._lock:
            if self._ended:
                raise WorkerLost("the search has ended")
            if self._process and self._process.poll() is None:
                return
            self.close()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tuner.workers.process", str(os.getpid())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | ONE_THREAD,
                # Ctrl-C is the driver's to handle. Windows has its own way to say so.
                process_group=0,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        self._exchange(self._job, START_SECONDS, f"the worker did not start within {START_SECONDS} s")

    def run(self, task: Fit | Refit | Climb) -> Any:
        self.start()
        self._seconds_left = self._limit
        if isinstance(task, Fit) and task.deadline:
            now = time.time()
            self._seconds_left = min(self._limit, task.deadline.without_score(now) - now + OVERRUN_SECONDS)
        return self.send(task)

    def send(self, message: object) -> Any:
        """Go on with the current task, in what is left of its time."""
        began = time.monotonic()
        too_slow = f"the fit ran past the --fit-limit of {self._limit:g} s"
        reply = self._exchange(message, self._seconds_left, too_slow)
        self._seconds_left -= time.monotonic() - began
        return reply

    def end(self) -> None:
        """For any thread: a task in flight is lost, and no other starts."""
        with self._lock:
            self._ended = True
            if self._process:
                self._process.kill()

    def close(self) -> None:
        if process := self._process:
            with suppress(BrokenPipeError), process:
                process.kill()
            process.wait()

    def _exchange(self, message: object, seconds: float, too_slow: str) -> Any:
        process, deadline = self._process, time.monotonic() + seconds
        assert process
        assert process.stdin
        assert process.stdout
        # Only a kill from outside ends a hang in native code.
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), process.kill)
        timer.daemon = True
        timer.start()
        try:
            # cloudpickle takes a notebook's functions, and protocol 5 sends arrays without a copy.
            cloudpickle.dump(message, process.stdin, protocol=5)
            process.stdin.flush()
            reply = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            self.close()
            code = process.returncode
            how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            died = f"the worker crashed or was killed ({how})"
            raise WorkerLost(too_slow if time.monotonic() >= deadline else died) from error
        finally:
            timer.cancel()
        if isinstance(reply, Exception):
            self.close()
            raise WorkerLost("the worker ran out of memory") if isinstance(reply, MemoryError) else reply
        return reply


class LocalWorkers:
    """Processes start with the first task: a search that finds everything in the ledger starts none."""

    def __init__(self, job: Job, size: int, limit: float = math.inf) -> None:
        self.size, self.backlog = size, 2 * size
        self._feeders = ThreadPoolExecutor(size)
        self._processes = [WorkerProcess(job, limit) for _ in range(size)]
        self._idle = list(self._processes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._feeders.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.end()
        self._feeders.shutdown()
        for process in self._processes:
            process.close()

    def submit(self, task: Fit | Refit) -> Future[Any]:
        return self._feeders.submit(self._feed, task)

    def _feed(self, task: Fit | Refit) -> Any:
        process = self._idle.pop()  # the one used last, which is already running
        try:
            return process.run(task)
        finally:
            self._idle.append(process)
