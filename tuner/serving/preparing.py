"""Prepare an export for several models, reading it as few times as their recipes allow."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal

import pandas as pd

from tuner.core.fits import identity
from tuner.data.durations import spell
from tuner.data.log import listed
from tuner.data.reading.headers import MissingColumn
from tuner.data.recipe import Prepared, Recipe, apply_recipe, inputs_of
from tuner.errors import InputError
from tuner.serving.predictor import Request

_ONLY_FOR_INPUTS = {"horizon", "input_set", "inputs", "auto", "weather_inputs", "scalers", "naive_curve"}
_TUNING_OPTION = re.compile(r" --(?!known[ .,])[a-z]")


def prepare(recipes: Mapping[str, Recipe], request: Request) -> Iterator[tuple[list[str], Prepared]]:
    """The studies that share a recipe, and what `apply_recipe` gives for it, one recipe at a time."""
    if not request.data:
        raise InputError("There is no data to forecast from. Name an export with --data.")
    neediest = max(recipes.values(), key=lambda recipe: recipe.history)
    read: dict[str, tuple[Prepared, int]] = {}  # without inputs, and with the number of slots in the data

    def prepared(recipe: Recipe) -> Prepared:
        if (reading := _reading(recipe)) in read:
            first, slots = read[reading]
            series = first.series.iloc[: slots + recipe.slots_ahead]
            return replace(first, series=series, inputs=inputs_of(series, recipe, first.weather)[0])
        first = applied(recipe, request, request.moment)
        slots = len(first.series) - recipe.slots_ahead
        if slots < neediest.history:
            raise InputError(
                f"Too little history: the model needs {neediest.history} steps of {spell(recipe.table_step)} "
                f"for one forecast, and the data spans {slots}. Export a longer period."
            )
        read[reading] = replace(first, inputs=pd.DataFrame()), slots
        return first

    sharing: dict[str, list[str]] = {}
    # The farthest first, since its series has the slots of all the others.
    for study in sorted(recipes, key=lambda study: -recipes[study].slots_ahead):
        sharing.setdefault(recipes[study].model_dump_json(), []).append(study)
    for studies in sharing.values():
        yield studies, prepared(recipes[studies[0]])


def _reading(recipe: Recipe) -> str:
    """Equal for recipes that read and clean a file alike."""
    return identity(recipe.model_dump_json(exclude=_ONLY_FOR_INPUTS), recipe.further)


def applied(recipe: Recipe, request: Request, at: pd.Timestamp | Literal["latest"] | None) -> Prepared:
    """Its errors give advice on options that a forecast does not have."""
    try:
        return apply_recipe(recipe, request.data, request.known, at=at, outages=request.outages(recipe))
    except MissingColumn as missing:
        raise InputError(
            f"{missing.file}: no column '{missing.name}', which the model needs. Export it under that "
            f"header. The file has: {listed(missing.headers)}."
        ) from missing
    except InputError as error:
        cause, *advice = re.split(r"(?<=\.) (?=[A-Z])", str(error))
        kept = [sentence for sentence in advice if not _TUNING_OPTION.search(sentence)]
        if kept == advice:
            raise
        raise InputError(" ".join([cause, *kept, "Export this data as the study's was."])) from error
