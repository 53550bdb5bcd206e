"""A preparation with nothing left to infer: what a study records, and how it applies to any file."""

from tuner.data.recipe.applying import Prepared, apply_recipe
from tuner.data.recipe.definition import Recipe, further_columns
from tuner.data.recipe.steps import cleaned_series, has_inputs, inputs_of, joined_sites

__all__ = [
    "Prepared",
    "Recipe",
    "apply_recipe",
    "cleaned_series",
    "further_columns",
    "has_inputs",
    "inputs_of",
    "joined_sites",
]
