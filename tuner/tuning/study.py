"""One study from start to end: search, refit the default and the winner, and report."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tuner.core.formulations import AUTO
from tuner.core.options import SearchOptions
from tuner.data.folds import problem_of
from tuner.data.options import DataOptions
from tuner.data.recipe import Recipe
from tuner.data.table import Table
from tuner.report import diagnostics
from tuner.report.publishing import publish
from tuner.report.summary import Summary, summarise
from tuner.search.engine import ScoreViews, holding, search
from tuner.search.progress import Observer
from tuner.space import Space
from tuner.store.ledger import Ledger, StoredTable
from tuner.store.records import Reported, Study
from tuner.strategies import get_strategy
from tuner.tracking.background import Mirroring
from tuner.tuning.design import budget_of, record_of, table_design
from tuner.tuning.formulating import sweep
from tuner.tuning.importance import record_importance
from tuner.tuning.refitting import Refitter
from tuner.tuning.settings import default_setting
from tuner.workers import Job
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
    diagnostics.check(table.experiment.evaluation)
    defaults = default_setting(space.family, table.experiment)
    problem = problem_of(table)
    strategy = get_strategy(options.strategy)(space, options.seed, problem.objective.metric)
    budget = budget_of(options, table, strategy)
    design = table_design(table, problem, strategy, options.parallel)
    job = Job(space.family, problem, options.seed)

    with (
        open_workers(job, options, observer.notice, needs_ray=strategy.owns_loop) as workers,
        Ledger(options.store, create=True) as ledger,
    ):
        stored = StoredTable(
            table.description,
            Recipe.model_validate(table.recipe).model_dump(mode="json"),
            table.frame,
            table.series,
        )
        ledger.add_table(design.table, stored)
        study = ledger.add_study(design, options.name or None, record_of(table, space, options, data))
        with holding(study, ledger, observer) as study, mirroring(study, options, observer):
            fits_run = 0
            if study.status != "finished" or study.budget != budget:
                choose = partial(_formulation, table, ledger, study) if table.candidates else None
                fits_run = search(
                    problem,
                    strategy,
                    budget,
                    ledger,
                    workers,
                    study=study,
                    observer=observer,
                    choose_view=choose,
                ).fits_run
            observer.stage("Refitting the default and the winner")
            refitter = Refitter(ledger, study, table, problem, workers, observer)
            rows = refitter.headline(defaults)
            winner = rows[-1]
            refitter.add_intervals(winner)
            ledger.finish_study(study.id, rows)
            if comparisons:
                observer.stage("Fitting the comparisons")
                ledger.finish_study(study.id, rows + comparisons(refitter, winner))
            if "importance" in table.experiment.evaluation:
                observer.stage("Permuting the inputs")
                record_importance(ledger, study, table, problem, winner)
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


def mirroring(study: Study, options: SearchOptions, observer: Observer) -> AbstractContextManager[object]:
    return Mirroring(options.store.resolve(), study.id, observer.notice) if options.mlflow else nullcontext()


def _formulation(table: Table, ledger: Ledger, study: Study, score: ScoreViews) -> str:
    if table.input_set != AUTO:
        return table.first_formulation
    assert table.candidates
    found = sweep(table.candidates, score)
    if len(found.tried) >= len(ledger.facts(study.id).get("formulations", {}).get("tried", ())):
        ledger.set_fact(study.id, "formulations", {"chosen": found.chosen.name, "tried": found.tried})
    return found.chosen.name
