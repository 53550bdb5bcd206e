"""One study from start to end: search, refit the default and the winner, and report."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import Timeout

from tuner.core.budget import Budget
from tuner.core.fits import Job
from tuner.core.formulations import AUTO
from tuner.core.metrics import Metric
from tuner.core.options import SearchOptions
from tuner.data.folds import search_folds
from tuner.data.options import DataOptions
from tuner.data.table import Table
from tuner.report import diagnostics
from tuner.report.publishing import publish
from tuner.report.summary import Summary, summarise
from tuner.search.books import Books
from tuner.search.formulating import sweep
from tuner.search.loop import Search
from tuner.space import Space
from tuner.store.ledger import Ledger, StoredTable
from tuner.store.records import Reported, Study
from tuner.strategies import Strategy, get_strategy
from tuner.tracking.background import Mirroring
from tuner.tuning.design import budget_of, design_of, record_of
from tuner.tuning.importance import record_importance
from tuner.tuning.observer import Observer
from tuner.tuning.refitting import Refitter
from tuner.tuning.settings import default_setting
from tuner.workers import Workers
from tuner.workers.backends import open_workers

# More rows for a study to report, given its winner.
Comparisons = Callable[[Refitter, Reported], list[Reported]]


@dataclass(frozen=True)
class Tuned:
    summary: Summary
    fits_run: int
    report: Path | None

    def document(self) -> dict[str, Any]:
        """For JSON."""
        fits = {"fits_run": self.fits_run, "fits_reused": self.summary.fits - self.fits_run}
        return self.summary.document() | fits | {"report": self.report and str(self.report)}


def tune(
    table: Table,
    space: Space,
    options: SearchOptions,
    observer: Observer,
    comparisons: Comparisons | None = None,
    data: DataOptions | None = None,
) -> Tuned:
    """`data` is how the table was asked for, so that `tuner reproduce` can read the files again."""
    space.check_inputs(len(table.inputs))
    space.check_rows(table.folds[-1][0])
    diagnostics.check(table.experiment.evaluation)
    defaults = default_setting(space.family, table.experiment)
    metric: Metric = "mae" if table.experiment.metric == "nmae" else "rmse"
    strategy = get_strategy(options.strategy)(space, options.seed, metric)
    budget = budget_of(options, table, strategy)
    job = Job(space.family.name, search_folds(table), options.seed, table.candidates)
    design = design_of(table, job, options, strategy)

    with (
        open_workers(job, options, observer.notice, needs_ray=strategy.owns_loop) as workers,
        Ledger(options.store, create=True) as ledger,
    ):
        stored = StoredTable(table.description, table.recipe, table.frame, table.series)
        ledger.add_table(design.table, stored)
        study = ledger.add_study(design, options.name or None, record_of(table, space, options, data))
        with _alone(ledger, study, observer), Mirroring(ledger.store, study.id, observer.notice):
            study, fits_run = ledger.study(study.id), 0  # another process may have gone on with it
            with _marking_failure(ledger, study):
                if study.status != "finished" or study.budget != budget:
                    fits_run = _search(ledger, study, table, strategy, budget, workers, observer)
                observer.stage("Refitting the default and the winner")
                refitter = Refitter(ledger, study, table, workers)
                rows = refitter.headline(defaults)
                winner = rows[-1]
                refitter.add_intervals(winner)
                ledger.finish_study(study.id, rows)
            if comparisons:
                observer.stage("Fitting the comparisons")
                ledger.finish_study(study.id, rows + comparisons(refitter, winner))
            if "importance" in table.experiment.evaluation:
                observer.stage("Permuting the inputs")
                record_importance(ledger, study, table, winner)
            ledger.set_fact(study.id, "evaluation", {"names": table.experiment.evaluation})
            report = None
            if options.report:
                observer.stage("Writing the report")
                report = publish(ledger, [ledger.study(study.id)])
            observer.stage("Writing to MLflow")
        summary = summarise(ledger, ledger.study(study.id))
    if failures := summary.failures:
        observer.notice(f"{len(failures):,} of {summary.fits:,} fits failed. The first: {failures[0]}")
    return Tuned(summary, fits_run, report)


def _search(
    ledger: Ledger,
    study: Study,
    table: Table,
    strategy: Strategy,
    budget: Budget,
    workers: Workers,
    observer: Observer,
) -> int:
    """Until the budget is spent. Returns how many fits were trained now."""
    design = study.design
    observer.stage("Starting the workers")
    size = workers.size  # this starts Ray
    if design.parallel and size > design.parallel:
        observer.notice(f"{design.parallel} of {size} workers will be busy; --parallel {2 * size} uses all.")
    if strategy.owns_loop:
        study = replace(study, repeatable=False)
    ledger.begin_search(study, budget)
    books = Books(study, strategy, budget, ledger, lambda now: observer.progress(now, design))
    if table.candidates:
        observer.stage("Trying formulations")
        books.settle_on(_formulation(table, strategy, books, workers, ledger, study))
        if books.is_spent():
            observer.notice("Formulations took the whole budget. More would tune the model.")
    observer.stage("Searching")
    _loop(strategy)(strategy, design.parallel, books, workers).run()
    fits_run = books.close().fits_run
    if ledger.study(study.id).budget != budget:
        observer.notice("This study has already had a larger budget, and reports all of it.")
    return fits_run


def _formulation(
    table: Table, strategy: Strategy, books: Books, workers: Workers, ledger: Ledger, study: Study
) -> str:
    if table.input_set != AUTO:
        return table.first_formulation
    assert table.candidates
    found = sweep(table.candidates, strategy.space, strategy.metric, books, workers)
    if len(found.tried) >= len(ledger.facts(study.id).get("formulations", {}).get("tried", ())):
        ledger.set_fact(study.id, "formulations", {"chosen": found.chosen.name, "tried": found.tried})
    return found.chosen.name


def _loop(strategy: Strategy) -> Callable[..., Any]:
    """Ray Tune may be imported only once Ray runs."""
    if not strategy.owns_loop:
        return Search
    from tuner.search.ray_tune import TuneSearch

    return TuneSearch


@contextmanager
def _alone(ledger: Ledger, study: Study, observer: Observer) -> Iterator[None]:
    lock = ledger.lock(study.id)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        observer.notice(f"Study {study.id} is already running in another process. Waiting for it.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _marking_failure(ledger: Ledger, study: Study) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        ledger.end_search(study.id, "interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
        raise
