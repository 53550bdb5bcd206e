"""One study from start to end: search, refit the default and the winner, and report."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

from tuner.core.options import SearchOptions
from tuner.core.problem import Problem
from tuner.data.formulations import AUTO
from tuner.data.table import Table
from tuner.report.publishing import publish
from tuner.report.summary import BudgetUse, Summary, served_fact, summarise
from tuner.search.engine import ScoreViews, holding, marking_failure, search, up_to_date
from tuner.search.progress import Observer
from tuner.serving.challenge import offer_winner
from tuner.serving.predictor import Request
from tuner.serving.replaying import can_replay, served_scores
from tuner.serving.saved import SavedModel
from tuner.serving.versions import can_forecast
from tuner.store.ledger import Ledger
from tuner.store.records import Reported, Study
from tuner.tracking.background import Mirroring
from tuner.tuning.beside_winner import rows_beside
from tuner.tuning.formulating import sweep
from tuner.tuning.importance import record_importance
from tuner.tuning.plan import Plan
from tuner.tuning.refitting import Refitter
from tuner.tuning.validation import validation_of
from tuner.workers import Job, Workers
from tuner.workers.backends import open_workers


def tune(plan: Plan, observer: Observer) -> Summary:
    options, strategy = plan.options, plan.strategy
    validation = validation_of(plan.table)
    job = Job(plan.space.family, validation.problem, options.seed)
    if (asked := plan.space.metric) and asked != strategy.metric:
        observer.notice(f"The space's file names the metric {asked}. To minimise it, give --metric n{asked}.")
    with (
        open_workers(job, options, observer.notice, needs_ray=strategy.owns_loop) as workers,
        Ledger(options.store, create=True) as ledger,
    ):
        ledger.add_table(plan.design.table, plan.stored_table())
        study = ledger.add_study(plan.design, options.name or None, plan.provenance())
        with holding(study, ledger, observer) as study:
            study = up_to_date(study, job.problem, plan.space, ledger, observer)
            # In this order, so that MLflow hears of a failure.
            with mirroring(study, options, observer), marking_failure(study, ledger):
                fits_run = 0
                if study.status != "finished" or study.budget != plan.budget:
                    fits_run = _search(plan, job.problem, study, ledger, workers, observer)
                _refit(plan, Refitter(ledger, study, validation, workers, observer))
                if options.name and not plan.is_in_comparison:
                    offer(options.name, plan, ledger, observer)
                report = None
                if options.report:
                    observer.stage("Writing the report")
                    report = publish(ledger, [ledger.study(study.id)])
                observer.stage("Writing to MLflow")
        summary = summarise(ledger, ledger.study(study.id))
        used = BudgetUse.of(study, ledger.steps(study.id))
    if failures := summary.failures:
        observer.notice(f"{len(failures):,} of {summary.fits:,} fits failed. The first: {failures[0]}")
    return replace(summary, fits_run=fits_run, report=report, budget_use=used)


def offer(name: str, plan: Plan, ledger: Ledger, observer: Observer) -> None:
    """Make the winner or the blend a version of its name."""
    if can_forecast(plan.design):
        asked = plan.table.experiment
        known = asked.known.data if asked.known else ()
        offer_winner(ledger, name, Request(asked.data, known, observer.news, observer.notice, asked.outages))


def mirroring(study: Study, options: SearchOptions, observer: Observer) -> AbstractContextManager[object]:
    return Mirroring(options.store.resolve(), study.id, observer.notice) if options.mlflow else nullcontext()


def _search(
    plan: Plan, problem: Problem, study: Study, ledger: Ledger, workers: Workers, observer: Observer
) -> int:
    """Returns how many fits were trained now."""
    table = plan.table
    choose_view = None
    if isinstance(table, Table) and table.candidates:
        choose_view = partial(_formulation, table, ledger, study)
    progress = search(
        problem,
        plan.strategy,
        plan.budget,
        ledger,
        workers,
        study=study,
        observer=observer,
        choose_view=choose_view,
        refitted_with=plan.defaults,
    )
    return progress.fits_run


def _formulation(table: Table, ledger: Ledger, study: Study, score: ScoreViews) -> str:
    if table.input_set != AUTO:
        return table.first_formulation
    assert table.candidates
    found = sweep(table.candidates, score)
    if len(found.tried) >= len(ledger.facts(study.id).get("formulations", {}).get("tried", ())):
        ledger.set_fact(study.id, "formulations", {"chosen": found.chosen.name, "tried": found.tried})
    return found.chosen.name


def _refit(plan: Plan, refitter: Refitter) -> None:
    """Train and record all that the study reports."""
    ledger, study, observer = refitter.ledger, refitter.study, refitter.observer
    observer.stage("Refitting the default and the winner")
    rows = refitter.headline(plan.defaults)
    winner = rows[-1]
    refitter.add_intervals(winner)
    ledger.finish_study(study.id, rows)
    if isinstance(plan.table, Table):
        _record_served_scores(ledger, study, winner, plan.table)
    if plan.named_settings is not None:
        observer.stage("Fitting the comparisons")
        ledger.finish_study(study.id, rows + rows_beside(winner, plan, refitter))
    evaluation = plan.table.experiment.evaluation
    if "importance" in evaluation and isinstance(plan.table, Table):
        observer.stage("Permuting the inputs")
        record_importance(ledger, study, plan.table, refitter.validation.problem, winner)
    ledger.set_fact(study.id, "evaluation", {"names": evaluation})


def _record_served_scores(ledger: Ledger, study: Study, winner: Reported, table: Table) -> None:
    if can_replay(table) and served_fact(winner) not in ledger.facts(study.id):
        saved = SavedModel.of_study(ledger, study, winner)
        scores = served_scores(saved, saved.card.horizons[0], {study.id: table})
        ledger.set_fact(study.id, served_fact(winner), scores)
