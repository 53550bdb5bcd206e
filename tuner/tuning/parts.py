"""From an experiment to its searches."""

import itertools
import re
from dataclasses import dataclass, replace
from datetime import timedelta

from tuner.core.bundled import EXPERIMENTS
from tuner.core.fits import Params
from tuner.core.options import SearchOptions
from tuner.data.durations import spell
from tuner.data.experiment import load_experiment
from tuner.data.options import DataOptions
from tuner.data.settings import Experiment
from tuner.data.table import Table, load_table
from tuner.errors import InputError
from tuner.space import Space
from tuner.strategies import get_strategy
from tuner.tuning.settings import checked_setting, choose_space, default_setting

DEFAULT_EXPERIMENT = EXPERIMENTS / "study.yaml"
BLENDS_LINEAR = "linear"
OWN_ROLES = re.compile(r"naive|mean|mix|blend|study|fit|superseded|(default|tuned).*")


@dataclass(frozen=True)
class Part:
    """One search of an experiment, with the named settings that it reports too."""

    data: DataOptions | None  # None if it was not read from the user's files
    table: Table
    space: Space
    named: dict[str, Params]
    is_for_blend: bool = False  # the linear model that was added to those asked for


def plan_parts(data: DataOptions, search: SearchOptions, model: str | None) -> list[Part]:
    """Everything is read and checked here, before any training. Horizons come one after the other."""
    data = replace(data, experiment=data.experiment or DEFAULT_EXPERIMENT)
    experiment = load_experiment(data)
    models = [model] if model or search.space else dict.fromkeys(experiment.models)
    given = [choose_space(name, search.space, experiment) for name in models]
    for space in given:
        get_strategy(search.strategy)(space, search.seed)
        default_setting(space.family, experiment)

    parts = []
    by_horizon = _scenarios(data, experiment)
    for scenarios in by_horizon:
        tables = [(each, load_table(each)) for each in scenarios]
        if not all(table.frame["time"].equals(tables[0][1].frame["time"]) for _, table in tables):
            raise InputError(
                f"{data.experiment}: auto needs the wind speed and direction, so it has fewer rows than the "
                "declared sets. Add them to one of those, or run auto on its own."
            )
        own = []
        try:
            for named, (each, table) in itertools.product(given, tables):
                space = choose_space(named.family.name, search.space, table.experiment)
                own.append(Part(each, table, space, _named_settings(table, space)))
        except InputError as error:
            raise InputError(f"{data.experiment}: {error}") from error
        is_one_plain_search = len(by_horizon) == len(own) == 1 and not own[0].table.candidates
        if experiment.blend and not is_one_plain_search and not any(each.family.is_linear for each in given):
            each, table = tables[0]
            linear = choose_space(BLENDS_LINEAR, None, table.experiment)
            parts.append(Part(each, table, linear, {}, is_for_blend=True))
        parts += own
    return parts


def _scenarios(data: DataOptions, experiment: Experiment) -> list[list[DataOptions]]:
    """The tables to search, grouped by horizon."""
    sets = [experiment.set] if experiment.set else list(experiment.sets) or [experiment.input_set]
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
            key = f"settings.{name}.{space.family.name}.{table.input_set}"
            named[name] = checked_setting(params, space.family, key)
    return named
