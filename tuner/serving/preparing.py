"""Prepare an export for several models, reading it as few times as their recipes allow."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tuner.core.fits import identity
from tuner.data.durations import spell
from tuner.data.log import listed
from tuner.data.reading.cells import Source
from tuner.data.reading.headers import MissingColumn
from tuner.data.recipe import Prepared, Recipe, apply_recipe, inputs_of
from tuner.errors import InputError

_ONLY_FOR_INPUTS = {"horizon", "input_set", "inputs", "auto", "scalers", "naive_curve"}


def prepare(recipes: Sequence[Recipe], data: Sequence[Source], known: Sequence[Source]) -> list[Prepared]:
    """For each recipe, what `apply_recipe` gives."""
    if not data:
        raise InputError("There is no data to forecast from. Name an export.")
    keys = [recipe.model_dump_json() for recipe in recipes]
    distinct = dict(zip(keys, recipes, strict=True))
    read: dict[str, tuple[Prepared, int]] = {}
    made: dict[str, Prepared] = {}
    # The farthest first, since its series has the slots of all the others.
    for key, recipe in sorted(distinct.items(), key=lambda each: -each[1].slots_ahead):
        if (reading := _reading(recipe)) in read:
            first, slots = read[reading]
            series = first.series.iloc[: slots + recipe.slots_ahead]
            made[key] = replace(first, series=series, inputs=inputs_of(series, recipe, first.advance)[0])
        else:
            made[key] = _applied(recipe, data, known)
            read[reading] = made[key], len(made[key].series) - recipe.slots_ahead
    key, recipe = max(distinct.items(), key=lambda each: each[1].history)
    if (given := len(made[key].series) - recipe.slots_ahead) < recipe.history:
        raise InputError(
            f"Too little history: the model needs {recipe.history} steps of {spell(recipe.table_step)} "
            f"for one forecast, and the data spans {given}. Export a longer period."
        )
    return [made[key] for key in keys]


def _reading(recipe: Recipe) -> str:
    """Equal for recipes that read and clean a file alike."""
    return identity(recipe.model_dump_json(exclude=_ONLY_FOR_INPUTS), recipe.further)


def _applied(recipe: Recipe, data: Sequence[Source], known: Sequence[Source]) -> Prepared:
    """Its errors give advice on options that a forecast does not have."""
    try:
        return apply_recipe(recipe, data, known)
    except MissingColumn as missing:
        raise InputError(
            f"{missing.file}: no column '{missing.name}', which the model needs. Export it under that "
            f"header. The file has: {listed(missing.headers)}."
        ) from missing
    except InputError as error:
        if not re.search(r" --(?!known\b)[a-z]", str(error)):
            raise
        raise InputError(
            f"{error} Options are settled when a model is tuned, so export this data as the study's was."
        ) from error
