"""From an experiment to its searches."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tuner.core.bundled import EXPERIMENTS
from tuner.core.fits import Params
from tuner.core.options import SearchOptions
from tuner.data.durations import spell
from tuner.data.experiment import by_horizon, load_experiment
from tuner.data.given import AnyTable, table_for
from tuner.data.options import DataOptions
from tuner.data.table import Table, build_table
from tuner.errors import InputError
from tuner.families import Family, get_family
from tuner.space import Space, parse_space
from tuner.store.comparisons import study_name
from tuner.tuning.plan import Plan
from tuner.tuning.settings import checked_setting, choose_space, is_wide

DEFAULT_EXPERIMENT = EXPERIMENTS / "study.yaml"
BLENDS_LINEAR = "linear"
OWN_ROLES = re.compile(r"naive|mean|mix|blend|study|fit|superseded|(default|tuned).*")


def plan_search(
    data: DataOptions, options: SearchOptions, model: str | None, parameters: Mapping[str, Any] | None = None
) -> Plan:
    """`parameters` take the place of a space file."""
    experiment = load_experiment(data)
    if parameters is None:
        space = choose_space(model, options.space, experiment)  # a mistake in it shows first
    elif model:
        space = parse_space({"parameters": parameters}, get_family(model))
    else:
        raise InputError("Name a model, as in tune('lightgbm', ...).")
    if experiment.pooling == "both":
        raise InputError("--pooling both takes two searches and a blend. Run tuner study, or choose one.")
    return Plan(table_for(data, experiment), space, options, data)


def plan_comparison(data: DataOptions, options: SearchOptions, model: str | None) -> list[Plan]:
    """Horizons come one after the other."""
    experiment = load_experiment(data)
    if not data.experiment and not experiment.is_schedule:
        data = replace(data, experiment=DEFAULT_EXPERIMENT)
        experiment = load_experiment(data)
    space_names_the_model = options.space and not is_wide(options.space)
    models = [model] if model or space_names_the_model else dict.fromkeys(experiment.models)
    families = [choose_space(name, options.space, experiment).family for name in models]
    if data.table:
        return _plan_given(table_for(data, experiment), data, options, families)
    if experiment.is_schedule:
        return _plan_schedule(build_table(experiment), data, options, [family.name for family in families])
    groups = by_horizon(experiment)

    def plan(table: Table, model: str, *, is_for_blend: bool = False) -> Plan:
        declared = table.experiment.horizon
        # The options that `tuner reproduce` needs to make this one table.
        asked = replace(
            data, input_set=table.input_set, horizon=None if declared is None else spell(declared)
        )
        horizon = asked.horizon if len(groups) > 1 else None
        name = options.name and study_name(options.name, model, table.input_set, horizon)
        own = replace(options, report=False, name=name)
        if is_for_blend:
            own = replace(own, strategy="grid", space=None)
        try:
            space = choose_space(model, own.space, table.experiment)
            named = None if is_for_blend else _named_settings(table, space)
        except InputError as error:
            raise InputError(f"{data.experiment}: {error}") from error
        return Plan(table, space, own, asked, named, horizon, is_for_blend)

    plans = []
    for experiments in groups:
        tables = [build_table(each) for each in experiments]
        first = tables[0]
        if not all(table.frame["time"].equals(first.frame["time"]) for table in tables[1:]):
            raise InputError(
                f"{data.experiment}: auto needs the wind speed and direction, so it has fewer rows than the "
                "declared sets. Add them to one of those, or run auto on its own."
            )
        is_one_plain_search = len(groups) == len(families) == len(tables) == 1 and not first.candidates
        if experiment.blend and not is_one_plain_search and not any(each.is_linear for each in families):
            plans.append(plan(first, BLENDS_LINEAR, is_for_blend=True))
        plans += [plan(table, family.name) for family in families for table in tables]
    return plans


def _plan_given(
    table: AnyTable, data: DataOptions, options: SearchOptions, families: list[Family]
) -> list[Plan]:
    """Of several models, those that cannot take the table's empty cells are left out."""
    has_gaps = table.frame[list(table.inputs)].isna().any(axis=None)
    able = [family for family in families if family.takes_missing_values or not has_gaps] or families
    plans = []
    for family in able:
        name = options.name and study_name(options.name, family.name, table.input_set, None)
        space = choose_space(family.name, options.space, table.experiment)
        plans.append(Plan(table, space, replace(options, report=False, name=name), data, named_settings={}))
    return plans


def _plan_schedule(table: Table, data: DataOptions, options: SearchOptions, models: list[str]) -> list[Plan]:
    """One table serves every lead, so there is only a search for each model, alone or pooled."""
    poolings = [table.experiment.pooling]
    if poolings == ["both"]:
        poolings = ["alone", "pooled"] if len(table.description["sites"]) > 1 else ["alone"]
    plans = []
    for model, pooling in itertools.product(models, poolings):
        own = replace(table, experiment=table.experiment.model_copy(update={"pooling": pooling}))
        suffix = pooling if pooling == "pooled" else None
        name = options.name and study_name(options.name, model, table.input_set, suffix)
        if len(models) == len(poolings) == 1:
            name = options.name  # there is no blend to bear it
        space = choose_space(model, options.space, own.experiment)
        plans.append(Plan(own, space, replace(options, report=False, name=name), data))
    return plans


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
