"""Choose where fits run."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from tuner.core.budget import parse_seconds
from tuner.core.options import SearchOptions
from tuner.errors import InputError, suggestion
from tuner.workers import Job, Workers
from tuner.workers.local import LocalWorkers, available_cores
from tuner.workers.on_ray.joined import has_running_ray, joined_ray
from tuner.workers.on_ray.pool import RayWorkers
from tuner.workers.on_ray.private import private_ray
from tuner.workers.training import InProcessWorker

BACKENDS = ("local", "ray")
DEFAULT_FIT_LIMIT = "1h"


def open_workers(
    job: Job, options: SearchOptions, notice: Callable[[str], None] = lambda _: None, needs_ray: bool = False
) -> AbstractContextManager[Workers]:
    """Nothing starts before it is needed."""
    if (backend := options.backend.lower()) not in BACKENDS:
        raise InputError(f"There is no back end '{options.backend}'. {suggestion(backend, BACKENDS)}")
    limit = parse_seconds(options.fit_limit or DEFAULT_FIT_LIMIT)
    on_ray = backend == "ray" or needs_ray
    if options.ray_address or (on_ray and has_running_ray()):
        return RayWorkers(job, joined_ray(options.ray_address or "auto"), options.workers, limit, notice)
    if options.workers == 0 and not on_ray:
        return nullcontext(InProcessWorker(job))
    size = options.workers or available_cores()
    if on_ray:
        return RayWorkers(job, private_ray(size), size, limit, notice)
    return LocalWorkers(job, size, limit)
