"""Run one search for `SearchCV`, and read its trials back from the ledger."""

import itertools
import math
import sys
from contextlib import AbstractContextManager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from joblib import effective_n_jobs

from tuner.core.budget import Budget
from tuner.core.fits import Fit, Params
from tuner.core.options import DEFAULT_PARALLEL, SearchOptions
from tuner.errors import TunerError
from tuner.search.cv.fingerprint import fingerprint
from tuner.search.cv.spaces import GridSpace
from tuner.search.cv.training import LOSS, CrossValidation, Failure, Result, result_of
from tuner.search.cv.workers import JoblibWorkers
from tuner.search.engine import holding, marking_failure, search
from tuner.search.progress import Observer, Progress
from tuner.store.ledger import Ledger, MemoryLedger
from tuner.store.provenance import provenance
from tuner.store.records import Design, Reported, Step, Study, best_step
from tuner.strategies import Strategy
from tuner.strategies.random import Random
from tuner.workers import WorkerLost, Workers

# So many fits tell whether a search shares its fits.
SAMPLED_FITS = 12


class Trial(NamedTuple):
    """A combination, with its result on each fold."""

    params: dict[str, Any]
    results: list[Result]


def run_search(
    job: CrossValidation,
    strategy: Strategy,
    budget: Budget,
    options: SearchOptions,
    n_jobs: int | None,
    store: str | PathLike[str] | None,
) -> list[Trial]:
    """A grid's trials come in GridSearchCV's order, and any others as they were proposed."""
    observer = _Printer(job)
    with Ledger(Path(store), create=True) if store else MemoryLedger() as ledger:
        design = _design(job, strategy, is_stored=bool(store))
        added = ledger.add_study(design, options.name, provenance() | {"caveat": None} if store else {})
        with (
            holding(added, ledger, observer) as study,
            marking_failure(study, ledger),
            _workers(job, strategy, options, n_jobs) as workers,
        ):
            search(job.problem, strategy, budget, ledger, workers, study=study, observer=observer)
            steps = sorted(ledger.steps(study.id), key=lambda step: step.number)
            results = {step.key: _results(job, step, strategy, study, ledger, workers) for step in steps}
            _finish(job, study, steps, ledger)
    if isinstance(space := strategy.space, GridSpace):
        places = ((results.get(design.fit_key(params), {}), count) for params, count in space.places)
        listed = zip(space.listed, places, strict=True)
        return [Trial(params, by_count[count]) for params, (by_count, count) in listed if count in by_count]
    return [
        Trial(job.family.values(design.combination(point, count)), folds)
        for step in steps
        for point in step.points
        for count, folds in results[step.key].items()
    ]


def _design(job: CrossValidation, strategy: Strategy, is_stored: bool) -> Design:
    family, space, problem = job.family, strategy.space, job.problem
    rows, sampler = "", getattr(strategy, "sampler", None)
    if is_stored:
        data = (
            problem.x,
            problem.y,
            [tuple(fold) for fold in problem.folds],
            job.fit_params,
            job.score_params,
        )
        scoring = (job.scorer, job.leading_scorer, job.scores_training, job.error_score)
        rows = fingerprint(data, scoring, family.template, family.objects)
    return Design(
        model=family.name,
        model_version=family.version,
        space=space.document(),
        count_parameter=family.count_parameter,
        combinations=space.combinations,
        fits=space.fits,
        strategy=type(sampler).__name__ if sampler else strategy.name,
        seed=strategy.seed,
        parallel=DEFAULT_PARALLEL if strategy.learns else None,
        rows=rows,
        metric=LOSS,
        source="SearchCV",
        target=str(getattr(problem.y, "name", None) or "y"),
    )


def _workers(
    job: CrossValidation, strategy: Strategy, options: SearchOptions, n_jobs: int | None
) -> AbstractContextManager[Workers]:
    if options.backend == "ray" or options.ray_address or strategy.owns_loop:
        from tuner.workers.backends import open_workers

        size = effective_n_jobs(n_jobs) if n_jobs else None
        return open_workers(job, replace(options, workers=size, fit_limit="365d"), needs_ray=True)

    # Threads start at once and need no copy of the data, but only shared fits are known to be safe in them.
    fits = (each.fit for each in itertools.islice(iter(Random(strategy.space, 0).ask, None), SAMPLED_FITS))
    sample = [job.family.shared_along(fit.params, fit.counts) for fit in fits]
    shared = [each for each in sample if each]
    if len(shared) < len(sample):
        return JoblibWorkers(job, n_jobs, prefers_threads=False)
    if any(each.booster.name == "catboost" for each in shared):  # its log is global, so it needs processes
        threads: Params = {} if n_jobs else {"thread_count": -1}
        return JoblibWorkers(replace(job, threads=threads), n_jobs, prefers_threads=False)
    has_own_threads = any("n_jobs" in each.params for each in shared)
    return JoblibWorkers(job, n_jobs or (None if has_own_threads else -1), prefers_threads=True)


def _results(
    job: CrossValidation, step: Step, strategy: Strategy, study: Study, ledger: Ledger, workers: Workers
) -> dict[int, list[Result]]:
    """By tree count, and then by fold."""
    if not step.error:
        folds = ledger.fold_curves(study.id, step)
    else:
        candidate = strategy.space.recorded(step.points[0], step.counts)
        try:
            outcome = workers.submit(Fit(candidate.params, candidate.counts, metric=LOSS)).result()
        except WorkerLost as lost:
            raise TunerError(f"A fit of {step.points[0]} cannot be run: {lost}.") from lost
        if isinstance(outcome, Failure):
            return outcome.results
        folds = outcome.curve[None] if outcome.folds is None else outcome.folds
    return {int(rows["trees"][0]): list(map(result_of, rows)) for rows in folds.T}


def _finish(job: CrossValidation, study: Study, steps: list[Step], ledger: Ledger) -> None:
    best = best_step(steps)
    if best and math.isfinite(best.best_error):
        scores = {f"val_{LOSS}": best.best_error, "val_score": job.perfect_score - best.best_error}
        ledger.finish_study(study.id, [Reported("tuned", best.best_params(study.design), scores)])
    else:
        ledger.end_search(study.id, "failed")


class _Printer(Observer):
    def __init__(self, job: CrossValidation) -> None:
        self._job, self._fits = job, 0

    def notice(self, message: str) -> None:
        print(message, file=sys.stderr)

    def progress(self, progress: Progress, design: Design) -> None:
        if self._job.verbose and progress.best_error is not None and progress.fits > self._fits:
            self._fits = progress.fits
            print(
                f"{progress.share_done:4.0%}: {progress.fits} fits have scored {progress.combinations} "
                f"combinations. The best score is {self._job.perfect_score - progress.best_error:.6g}."
            )
