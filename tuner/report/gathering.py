"""Read the evidence from the ledger, for studies that may be ranked together."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tuner.core.fits import digest
from tuner.core.metrics import scores
from tuner.core.options import DEFAULT_STORE
from tuner.data.formulations import FORMULATION
from tuner.data.references import references
from tuner.errors import InputError
from tuner.report.evidence import SCORED_COLUMNS, Evidence, ScheduleEvidence
from tuner.report.searches import FinishedSearch, ScoredModel, SearchEvidence
from tuner.report.summary import served_fact
from tuner.serving.saved import SavedModel
from tuner.serving.schedules.backtesting import latest_backtest
from tuner.store.blends import Blend, Mixture
from tuner.store.ledger import Ledger, StoredTable
from tuner.store.records import GIVEN, Design, Reported, Step, Study, best_step


def gather_searches(ledger: Ledger, studies: Sequence[Study], blend: Blend | None = None) -> SearchEvidence:
    """Of one horizon."""
    searches, ids = _searches(ledger, studies), {study.id for study in studies}
    found = SearchEvidence(searches=searches, store_option=_store_option(ledger.store))
    mixture = next((each for each in (blend.mixtures if blend else ()) if ids >= set(each.studies)), None)
    if not (blend and mixture):
        return found
    blended = _blended(ledger, mixture, searches)
    return replace(found, blend=blended, mixture=mixture, blend_name=ledger.blend_name(blend))


def gather(ledger: Ledger, studies: Sequence[Study], blend: Blend | None = None) -> Evidence:
    design = studies[0].design
    found = gather_searches(ledger, studies, blend)
    table = _scored_table(ledger, design.table, design.input_set)
    return Evidence(**_fields(replace(found, references=_references(table, design))), table=table)


def _scored_table(ledger: Ledger, key: str, input_set: str) -> StoredTable:
    if input_set != GIVEN:
        return ledger.table(key, SCORED_COLUMNS)
    table = ledger.table(key)  # which may have no times
    return replace(table, frame=table.frame.filter(SCORED_COLUMNS))


def gather_schedule(ledger: Ledger, studies: Sequence[Study], blend: Blend | None = None) -> ScheduleEvidence:
    found = gather_searches(ledger, studies, blend)
    if blend and found.blend:
        served, saved = found.blend, SavedModel.of_blend(ledger, blend)
    else:
        served = found.by_winner[0].models["tuned"]
        saved = SavedModel.of_study(ledger, found.by_winner[0].study, served.row)
    row = replace(ledger.reported(studies[0].id)["naive"], role="power curve")
    curve = ScoredModel("", row, row.scores[found.score_names[0]], np.empty(0))
    backtest = latest_backtest(ledger, saved)
    return ScheduleEvidence(
        **_fields(replace(found, references={row.role: curve})),
        recipe=saved.card.first_member.recipe,
        served=served,
        forecasts=backtest.forecasts,
        retrain=backtest.record.retrain,
    )


def _fields(evidence: SearchEvidence) -> dict[str, Any]:
    return {field.name: getattr(evidence, field.name) for field in fields(evidence)}


def _searches(ledger: Ledger, studies: Sequence[Study]) -> list[FinishedSearch]:
    for study, what in zip(studies, mismatches(ledger, studies[0], studies), strict=True):
        if what:
            raise incomparable(studies[0], study, what)
    return [_search(ledger, study, name) for study, name in zip(studies, _names(studies), strict=True)]


def _store_option(store: Path) -> str:
    if store == DEFAULT_STORE.resolve():
        return ""
    return str(store.relative_to(Path.cwd()) if store.is_relative_to(Path.cwd()) else store)


def _references(table: StoredTable, design: Design) -> dict[str, ScoredModel]:
    """From the table, since a study may have recorded naive alone."""
    found, frame = {}, table.frame
    for role, (params, forecasts) in references(frame).items():
        row = Reported(role, params, scores(frame, design.normaliser, forecasts))
        found[role] = ScoredModel("", row, row.scores[f"val_n{design.metric}"], forecasts)
    if design.input_set == GIVEN and not table.description["baseline"]:
        return {"naive": found["mean"]}  # without a baseline, all three are the mean
    return found


def _blended(ledger: Ledger, mixture: Mixture, searches: list[FinishedSearch]) -> ScoredModel:
    members, design = mixture.members, searches[0].design
    reused = sum(each.models["tuned"].reused_seconds for each in searches if each.study.id in mixture.studies)
    parts = [each.weight * ledger.refit(each.row.refit).forecasts for each in members]
    row = Reported(
        "blend",
        {},
        {name: mixture.scores[name] for name in members[0].row.scores},
        host=", ".join(sorted({each.row.host or "" for each in members})),
        train_seconds=mixture.train_seconds,
    )
    error = row.scores[f"val_n{design.metric}"]
    intervals = mixture.model_dump(include={"intervals", "scores"})
    return ScoredModel(
        "", row, error, np.sum(parts, axis=0), mixture.search_seconds, reused, intervals, mixture.served
    )


def _names(studies: Sequence[Study]) -> list[str]:
    """As short as tells them apart."""
    several_sets = len({study.design.input_set for study in studies}) > 1
    names = [study.design.model for study in studies]
    if several_sets:
        names = [f"{study.design.model} set {study.design.input_set}" for study in studies]
    return [
        f"{name} ({study.name_or_id})" if names.count(name) > 1 else name
        for name, study in zip(names, studies, strict=True)
    ]


def _search(ledger: Ledger, study: Study, name: str) -> FinishedSearch:
    rows = ledger.reported(study.id)
    if not rows:
        raise InputError(f"Study {study.name_or_id} has not finished. Run its command again first.")
    design, facts, steps = study.design, ledger.facts(study.id), ledger.steps(study.id)
    workers = facts.get("workers", {}).get("count") or study.provenance["hardware"]["cores"]
    # Every row has the winner's formulation, so even the default took the search for that.
    formulating = _first_fits(steps) if "formulations" in facts else []
    best = best_step(steps)
    assert best
    models = {}
    if not design.table:  # its winner was refitted outside the ledger, so the best trial stands for it
        row = replace(rows["tuned"], host=best.host, train_seconds=float(best.best["seconds"]))
        reused = _reused_seconds(steps, workers)
        models["tuned"] = ScoredModel(name, row, best.best_error, np.empty(0), study.search_seconds, reused)
    for role, row in rows.items():
        if not row.refit:
            continue
        model = ScoredModel(name, row, row.scores[f"val_n{design.metric}"], ledger.refit(row.refit).forecasts)
        if role == "tuned":
            models[role] = replace(
                model,
                search_seconds=study.search_seconds,
                reused_seconds=_reused_seconds(steps, workers),
                intervals=ledger.intervals(study.id, row),
                served=facts.get(served_fact(row)),
            )
        else:
            models[role] = replace(
                model,
                search_seconds=max((step.search_seconds for step in formulating), default=0),
                reused_seconds=_reused_seconds(formulating, workers),
            )
    whole = max((fit.curve for _, fit in ledger.fits(best.key)), key=len)
    curve = whole[whole["trees"] <= best.trees]
    description = ledger.preparation(design.table)[0] if design.table else {}
    return FinishedSearch(
        study, name, steps, models, facts, description, partial(ledger.table, design.table), curve
    )


def _first_fits(steps: list[Step]) -> list[Step]:
    """Of each formulation."""
    return list({step.points[0][FORMULATION]: step for step in reversed(steps)}.values())


def _reused_seconds(steps: Iterable[Step], workers: int) -> float:
    """What the reused fits would have taken. Or a model would seem cheap because another study paid."""
    return sum(step.shared_seconds for step in steps if step.reused) / workers


def mismatches(ledger: Ledger, one: Study, others: Sequence[Study]) -> Iterator[str | None]:
    """For each of the others, the words that complete "They differ in ...", or None."""
    is_one_table = all(other.design.table == one.design.table for other in others)

    @cache
    def delay_and_rows(key: str, input_set: str) -> tuple[object, object]:
        if is_one_table:  # it equals itself, and may take seconds to read
            return None, None
        table = _scored_table(ledger, key, input_set)
        rows = pd.util.hash_pandas_object(table.frame, index=False)
        return table.description["delay_seconds"], digest(rows.to_numpy())

    def basis(study: Study) -> dict[str, object]:
        if not (one.design.table and study.design.table):
            return {"their rows, folds or scorer": study.design.rows}
        delay, rows = delay_and_rows(study.design.table, study.design.input_set)
        return {
            "whether they use future values": study.design.uses_future_values,
            "their horizon": (study.design.horizon_seconds, delay),
            "the rows that they score": rows,
            "their folds": study.provenance["folds"],
            "their normaliser": study.design.normaliser,
            "the metric that they minimise": study.design.metric,
        }

    common = basis(one)
    for other in others:
        yield next((what for what, value in basis(other).items() if value != common.get(what)), None)


def incomparable(one: Study, other: Study, what: str) -> InputError:
    return InputError(
        f"Studies {one.name_or_id} and {other.name_or_id} cannot be ranked together: they differ "
        f"in {what}. Report them one at a time."
    )
