"""A local worker's own side: first the job, then tasks, pickled over its standard input and output."""

import gc
import os
import pickle
import sys
import threading
import time
import warnings
from contextlib import suppress
from typing import Any

import psutil

from tuner.workers import Job
from tuner.workers.climbing import Climb, run_climb
from tuner.workers.training import Trainer


def serve(driver: int) -> None:
    threading.Thread(target=_end_with, args=(driver,), daemon=True).start()
    warnings.simplefilter("ignore")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # libraries chatter

    def answer(reply: object) -> Any:
        """Returns the next message."""
        pickle.dump(reply, replies)
        replies.flush()
        return pickle.load(sys.stdin.buffer)

    trainer = None
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the driver is gone
        message = pickle.load(sys.stdin.buffer)
        while True:
            reply: object = None
            try:
                if trainer is None:
                    trainer = _start(message)
                elif isinstance(message, Climb):
                    reply = run_climb(trainer, message, answer)
                else:
                    reply = trainer.run(message)
            except Exception as error:
                reply = error
            message = answer(reply)


def _start(job: Job) -> Trainer:
    gc.disable()  # importing a library leaves no garbage, and looking for it would delay the first fit
    trainer = Trainer.of(job)
    gc.freeze()
    gc.enable()
    return trainer


def _end_with(driver: int) -> None:
    """A driver that is killed cannot stop its workers, so they watch it.

    It need not be their parent: on Windows, a virtual environment's Python is a launcher of the real one.
    """
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(driver)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
