"""A whole experiment: every model on every input set, default against tuned, a blend, and one report."""

import itertools
from dataclasses import replace

from tuner.core.budget import Budget
from tuner.core.options import SearchOptions
from tuner.data.table import Table
from tuner.report.publishing import publish
from tuner.report.summary import ComparisonSummary, Summary
from tuner.report.text import duration
from tuner.search.progress import Observer
from tuner.serving.replaying import can_replay, served_scores
from tuner.serving.saved import SavedModel
from tuner.store.blends import Blend
from tuner.store.comparisons import ComparisonRecord
from tuner.store.ledger import Ledger
from tuner.tuning.blending import mix
from tuner.tuning.estimating import estimate
from tuner.tuning.plan import Plan
from tuner.tuning.study import mirroring, offer, tune
from tuner.workers.local import available_cores


def compare(plans: list[Plan], options: SearchOptions, observer: Observer) -> ComparisonSummary:
    """`options` are those of the whole. Each plan has its own."""
    if any(plan.budget == Budget() and not plan.is_for_blend for plan in plans):
        _announce_grids(plans, options.workers or available_cores(), observer)
    record = ComparisonRecord(options.name or None, tuple(plan.study_id for plan in plans))
    with Ledger(options.store, create=True) as ledger:
        ledger.add_comparison(record)
        summaries = []
        for number, plan in enumerate(plans, 1):
            observer.news(f"Search {number} of {len(plans)}: {plan.title}")
            summaries.append(tune(plan, observer))
        studies = [summary.study for summary in summaries]
        blend = report = None
        if plans[0].table.experiment.blend and len(plans) > 1:
            observer.stage("Blending the winners")
            blend = _blend(ledger, record.name, plans, summaries)
            ledger.add_blend(blend)
            record = replace(record, blend=blend.id)
            ledger.add_comparison(record)
            if record.name:
                offer(record.name, plans[0], ledger, observer)
        if options.report:
            observer.stage("Writing the report")
            report = publish(ledger, studies)
        if blend or report:
            with mirroring(studies[-1], options, observer):
                observer.stage("Writing to MLflow")
        blend_name = ledger.blend_name(blend) if blend else None
    return ComparisonSummary(
        record,
        {summary.study.id: summary for summary in summaries},
        {plan.study_id for plan in plans if plan.is_for_blend},
        blend,
        blend_name,
        report,
    )


def _blend(ledger: Ledger, name: str | None, plans: list[Plan], summaries: list[Summary]) -> Blend:
    mixtures = []
    for _, pairs in itertools.groupby(zip(plans, summaries, strict=True), lambda pair: pair[0].horizon):
        own_plans, own_summaries = zip(*pairs, strict=True)
        mixtures.append(mix(ledger, [each.study for each in own_summaries], own_plans[0].table))
    blend = Blend(name=name, mixtures=tuple(mixtures))
    tables = {
        plan.study_id: plan.table
        for plan in plans
        if isinstance(plan.table, Table) and can_replay(plan.table)
    }
    if not tables:
        return blend
    saved = SavedModel.of_blend(ledger, blend)
    for mixture, horizon in zip(blend.mixtures, saved.card.horizons, strict=True):
        mixture.served = served_scores(saved, horizon, tables)
    return blend


def _announce_grids(plans: list[Plan], workers: int, observer: Observer) -> None:
    observer.stage("Estimating the time")
    seconds = sum(estimate(plan.space, plan.table, workers).grid_seconds or 0 for plan in plans)
    combinations = sum(plan.space.combinations or 0 for plan in plans if not plan.is_for_blend)
    observer.news(
        f"All {combinations:,} combinations take about {duration(seconds)} on {workers} workers, "
        "less what the store holds. After Ctrl-C, the same command continues."
    )
