"""A whole experiment: every model on every input set, default against tuned, and one report."""

import itertools
import re
import socket
import time
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from tuner.blending import mix
from tuner.bundled import EXPERIMENTS
from tuner.data.durations import spell
from tuner.data.experiment import load_experiment
from tuner.data.options import DataOptions
from tuner.data.settings import Experiment
from tuner.data.table import Table, load_table
from tuner.default_spaces import default_space
from tuner.errors import InputError
from tuner.fits import Params
from tuner.folds import search_folds
from tuner.formulations import pose
from tuner.options import SearchOptions
from tuner.planning import estimate
from tuner.refitting import Refitter, untuned
from tuner.report.publishing import publish
from tuner.report.summary import Summary, blend_document
from tuner.space import Space, load_space, parse_space
from tuner.store.blends import Blend
from tuner.store.ledger import Ledger
from tuner.store.mirroring import Mirroring
from tuner.store.records import Reported
from tuner.strategies import get_strategy
from tuner.tuning import Observer, Tuned, tune

DEFAULT_EXPERIMENT = EXPERIMENTS / "study.yaml"
BLENDS_LINEAR = "linear"
# The library that an engine of ours stands in for takes minutes per model, so only its first trees are timed.
REFERENCE_TREES = 3
# Tried for the default, up to the space's largest. Its high learning rate often does best with few trees.
DEFAULT_COUNTS = (10, 20, 30, 50, 100, 200, 400)
OWN_ROLES = re.compile(r"naive|mean|mix|blend|study|fit|superseded|(default|tuned).*")


@dataclass(frozen=True)
class Part:
    """One search of an experiment, with the named settings that it reports too."""

    data: DataOptions
    table: Table
    space: Space
    named: dict[str, Params]
    is_for_blend: bool = False  # the linear model that was added to those asked for


@dataclass(frozen=True)
class Compared:
    results: list[Tuned]
    for_blend: list[Tuned]
    blend: Blend | None
    report: Path | None

    @property
    def summaries(self) -> dict[str, Summary]:
        return {each.summary.study.id: each.summary for each in (*self.results, *self.for_blend)}

    def document(self) -> dict[str, Any]:
        """For JSON."""
        return {
            "studies": [each.document() for each in self.results],
            "blend": self.blend and blend_document(self.blend, self.summaries),
            "report": self.report and str(self.report),
        }


def plan_parts(data: DataOptions, search: SearchOptions, model: str | None) -> list[Part]:
    """Everything is read and checked here, before any training. Horizons come one after the other."""
    data = replace(data, experiment=data.experiment or DEFAULT_EXPERIMENT)
    experiment = load_experiment(data)
    models = [model] if model or search.space else dict.fromkeys(experiment.models)
    given = [load_space(name, search.space) for name in models]
    for space in given:
        get_strategy(search.strategy)(space, search.seed)

    parts = []
    by_horizon = _scenarios(data, experiment)
    for scenarios in by_horizon:
        tables = [(each, load_table(each)) for each in scenarios]
        own = []
        try:
            for shipped, (each, table) in itertools.product(given, tables):
                space = shipped if search.space else default_space(shipped.family.name, table.experiment)
                own.append(Part(each, table, space, _named_settings(table, space)))
        except InputError as error:
            raise InputError(f"{data.experiment}: {error}") from error
        is_one_plain_search = len(by_horizon) == len(own) == 1 and not own[0].table.candidates
        if experiment.blend and not is_one_plain_search and not any(each.family.is_linear for each in given):
            each, table = tables[0]
            parts.append(Part(each, table, default_space(BLENDS_LINEAR, table.experiment), {}, True))
        parts += own
    return parts


def _scenarios(data: DataOptions, experiment: Experiment) -> list[list[DataOptions]]:
    """The tables to search, grouped by horizon."""
    sets = [experiment.set] if experiment.set else list(experiment.sets)
    pairs = list(itertools.product(sets, experiment.horizons or [experiment.horizon]))
    if experiment.scenarios and not data.horizon:
        listed = [
            (each.set, each.horizon)
            for each in experiment.scenarios
            if each.set in sets or not experiment.set
        ]
        pairs = list(listed) or pairs
    horizons = sorted({horizon for _, horizon in pairs}, key=lambda horizon: horizon or timedelta(0))
    return [
        [
            replace(data, input_set=name, horizon=None if horizon is None else spell(horizon))
            for name, own in dict.fromkeys(pairs)
            if own == horizon
        ]
        for horizon in horizons
    ]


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
    return sum(estimate(part.space, part.table, workers).grid_seconds or 0 for part in parts)


def run_parts(parts: list[Part], search: SearchOptions, observer: Observer) -> Compared:
    several_horizons = len({_horizon(part) for part in parts}) > 1
    done: list[tuple[Part, Tuned]] = []
    for number, part in enumerate(parts, 1):
        model, input_set = part.space.family.name, part.table.input_set
        horizon = [_horizon(part)] * several_horizons
        observer.notice(
            ", ".join([f"Search {number} of {len(parts)}: {model}", f"set {input_set}", *horizon])
        )
        name = search.name and "-".join([search.name, model, input_set, *horizon])
        options = replace(search, report=False, name=name)
        if part.is_for_blend:
            options = replace(options, strategy="grid", space=None)
        comparisons = None if part.is_for_blend else partial(_comparisons, part)
        done.append((part, tune(part.table, part.space, options, observer, comparisons, part.data)))

    with Ledger(search.store) as ledger:
        groups = [list(group) for _, group in itertools.groupby(done, lambda each: _horizon(each[0]))]
        studies = [[ledger.study(tuned.summary.study.id) for _, tuned in group] for group in groups]
        blend = report = None
        if parts[0].table.experiment.blend and len(parts) > 1:
            observer.stage("Blending the winners")
            mixtures = (
                mix(ledger, own, group[0][0].table) for own, group in zip(studies, groups, strict=True)
            )
            ledger.add_blend(blend := Blend(name=search.name, mixtures=tuple(mixtures)))
        if search.report:
            observer.stage("Writing the report")
            report = publish(ledger, [study for own in studies for study in own])
        if blend or report:
            with Mirroring(ledger.store, studies[-1][-1].id, observer.notice):
                observer.stage("Writing to MLflow")
    return Compared(
        [tuned for part, tuned in done if not part.is_for_blend],
        [tuned for part, tuned in done if part.is_for_blend],
        blend,
        report,
    )


def _horizon(part: Part) -> str:
    return str(part.table.recipe["horizon"])


def _comparisons(part: Part, refitter: Refitter, winner: Reported) -> list[Reported]:
    design, space = refitter.study.design, part.space
    default = untuned(winner.params)
    wanted = {name: (default | params, design.seed) for name, params in part.named.items()}
    for offset in range(1, part.table.experiment.seeds):
        seed = (design.seed + offset) % 2**31
        wanted |= {f"default_seed_{seed}": (default, seed), f"tuned_seed_{seed}": (winner.params, seed)}

    lengths: dict[str, tuple[Params, int]] = {"default": (default, design.seed)}
    for count in (*(count for count in DEFAULT_COUNTS if count < space.counts[-1]), space.counts[-1]):
        if count != space.family.default_count:
            lengths[f"default_count_{count}"] = default | space.family.counted(count), design.seed
    rows = refitter.rows(wanted | lengths)
    best_length = min(rows[len(wanted) :], key=lambda row: row.scores[f"val_n{design.metric}"])

    _time_reference(part, refitter, winner)
    return [*rows[: len(wanted)], replace(best_length, role="default_count")]


def _time_reference(part: Part, refitter: Refitter, winner: Reported) -> None:
    family, study = part.space.family, refitter.study
    if refitter.ledger.facts(study.id).get("reference_time", {}).get("refit") == winner.refit:
        return
    fact: dict[str, Any] = {"refit": winner.refit, "host": socket.gethostname()}
    posed = pose(part.table.inputs, part.table.candidates, winner.params)
    for role, params in [("default", {}), ("tuned", posed.params)]:
        trees: Any = params.get(family.count_parameter or "", family.default_count)
        timed = min(trees, REFERENCE_TREES)
        reference = family.reference(params | family.counted(timed), study.design.seed)
        if reference is None:
            return
        fact["library"], estimator = reference
        folds, began = [rows.posed(posed) for rows in search_folds(part.table)], time.perf_counter()
        for rows in folds:
            estimator.fit(rows.x_train, rows.y_train)
        seconds = (time.perf_counter() - began) * trees / timed
        fact[role] = {"seconds": seconds, "timed_trees": timed, "trees": trees}
    refitter.ledger.set_fact(study.id, "reference_time", fact)
