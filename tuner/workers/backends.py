"""Choose where fits run."""

from contextlib import AbstractContextManager

from tuner.fits import Job
from tuner.options import SearchOptions
from tuner.workers import Workers
from tuner.workers.local import LocalWorkers, available_cores


def open_workers(job: Job, options: SearchOptions) -> AbstractContextManager[Workers]:
    """Nothing starts before the first task."""
    return LocalWorkers(job, options.workers or available_cores())
