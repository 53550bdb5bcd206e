"""A whole experiment: every model on every input set, default against tuned, and one report."""

import re
import socket
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tuner.bundled import EXPERIMENTS
from tuner.data.experiment import load_experiment
from tuner.data.options import DataOptions
from tuner.data.table import Table, load_table
from tuner.errors import InputError
from tuner.fits import Params
from tuner.folds import search_folds
from tuner.options import SearchOptions
from tuner.planning import estimate
from tuner.refitting import Refitter
from tuner.report.publishing import publish
from tuner.space import Space, load_space, parse_space
from tuner.store.ledger import Ledger
from tuner.store.mirroring import Mirroring
from tuner.store.records import Reported
from tuner.strategies import get_strategy
from tuner.tuning import Observer, Tuned, tune

DEFAULT_EXPERIMENT = EXPERIMENTS / "study.yaml"
MORE_SEEDS = 2
# The library that an engine of ours stands in for takes minutes per model, so only its first trees are timed.
REFERENCE_TREES = 3
# Tried for the default, up to the space's largest. Its high learning rate often does best with few trees.
DEFAULT_COUNTS = (10, 20, 30, 50, 100, 200, 400)
OWN_ROLES = re.compile(r"naive|study|fit|superseded|(default|tuned).*")


@dataclass(frozen=True)
class Part:
    """One search of an experiment, with the named settings that it reports too."""

    data: DataOptions
    table: Table
    space: Space
    named: dict[str, Params]


def plan_parts(data: DataOptions, search: SearchOptions, model: str | None, every_set: bool) -> list[Part]:
    """Everything is read and checked here, before any training."""
    data = replace(data, experiment=data.experiment or DEFAULT_EXPERIMENT)
    experiment = load_experiment(data)
    models = [model] if model or search.space else dict.fromkeys(experiment.models)
    spaces = [load_space(name, search.space) for name in models]
    for space in spaces:
        get_strategy(search.strategy)(space, search.seed)
    sets = [replace(data, input_set=name) for name in experiment.sets] if every_set else [data]
    tables = [(each, load_table(each)) for each in sets]
    try:
        return [
            Part(each, table, space, _named_settings(table, space))
            for space in spaces
            for each, table in tables
        ]
    except InputError as error:
        raise InputError(f"{data.experiment}: {error}") from error


def _named_settings(table: Table, space: Space) -> dict[str, Params]:
    """An experiment that names none reports the paper's."""
    settings = (
        table.experiment.settings or load_experiment(DataOptions(experiment=DEFAULT_EXPERIMENT)).settings
    )
    named = {}
    for name, by_model in settings.items():
        if OWN_ROLES.fullmatch(name) or not re.fullmatch(r"\w+", name):
            raise InputError(f"settings.{name}: choose another name, of letters, digits and underscores.")
        if params := by_model.get(space.family.name, {}).get(table.input_set):
            try:
                checked = parse_space(
                    {"parameters": {key: [each] for key, each in params.items()}}, space.family
                )
            except InputError as error:
                raise InputError(f"settings.{name}.{space.family.name}.{table.input_set}: {error}") from error
            named[name] = {key: dimension.at(0) for key, dimension in checked.dimensions.items()}
    return named


def grid_seconds(parts: list[Part], workers: int) -> float:
    """An estimate for all the grids, from an empty store."""
    return sum(estimate(part.space, search_folds(part.table), workers).grid_seconds or 0 for part in parts)


def run_parts(
    parts: list[Part], search: SearchOptions, observer: Observer
) -> tuple[list[Tuned], Path | None]:
    """Returns each part's result, and the report on them all."""
    results = []
    for number, part in enumerate(parts, 1):
        model, input_set = part.space.family.name, part.table.input_set
        observer.notice(f"Search {number} of {len(parts)}: {model}, set {input_set}")
        options = replace(search, report=False, name=search.name and f"{search.name}-{model}-{input_set}")
        results.append(
            tune(part.table, part.space, options, observer, partial(_comparisons, part), part.data)
        )
    if not search.report:
        return results, None
    observer.stage("Writing the report")
    with Ledger(search.store) as ledger:
        studies = [ledger.study(result.summary.study.id) for result in results]
        report = publish(ledger, studies)
        with Mirroring(ledger.store, studies[-1].id, observer.notice):
            observer.stage("Attaching the report in MLflow")
    return results, report


def _comparisons(part: Part, refitter: Refitter, winner: Reported) -> list[Reported]:
    design, space = refitter.study.design, part.space
    wanted = {name: (params, design.seed) for name, params in part.named.items()}
    for offset in range(1, MORE_SEEDS + 1):
        seed = (design.seed + offset) % 2**31
        wanted |= {f"default_seed_{seed}": ({}, seed), f"tuned_seed_{seed}": (winner.params, seed)}

    lengths: dict[str, tuple[Params, int]] = {"default": ({}, design.seed)}
    for count in (*(count for count in DEFAULT_COUNTS if count < space.counts[-1]), space.counts[-1]):
        if count != space.family.default_count:
            lengths[f"default_count_{count}"] = {design.count_parameter: count}, design.seed
    rows = refitter.rows(wanted | lengths)
    best_length = min(rows[len(wanted) :], key=lambda row: row.scores[f"val_n{design.metric}"])

    _time_reference(part, refitter, winner)
    return [*rows[: len(wanted)], replace(best_length, role="default_count")]


def _time_reference(part: Part, refitter: Refitter, winner: Reported) -> None:
    family, study = part.space.family, refitter.study
    if refitter.ledger.facts(study.id).get("reference_time", {}).get("refit") == winner.refit:
        return
    fact: dict[str, Any] = {"refit": winner.refit, "host": socket.gethostname()}
    for role, params in [("default", {}), ("tuned", winner.params)]:
        trees: Any = params.get(family.count_parameter, family.default_count)
        timed = min(trees, REFERENCE_TREES)
        reference = family.reference({**params, family.count_parameter: timed}, study.design.seed)
        if reference is None:
            return
        fact["library"], estimator = reference
        folds, began = search_folds(part.table), time.perf_counter()
        for rows in folds:
            estimator.fit(rows.x_train, rows.y_train)
        seconds = (time.perf_counter() - began) * trees / timed
        fact[role] = {"seconds": seconds, "timed_trees": timed, "trees": trees}
    refitter.ledger.set_fact(study.id, "reference_time", fact)
