"""The values that a target can take."""

import math

import numpy as np

from tuner.core.metrics import Vector
from tuner.data.recipe import Recipe


def within_range(values: Vector, naive: Vector, recipe: Recipe, lowest: float = 0) -> Vector:
    """`lowest` is the training range's least value: idle turbines draw a little.

    Only a declared capacity is certain. Any other end gives way to the last measurement.
    """
    low: Vector | float = -math.inf
    high: Vector | float = math.inf
    if recipe.scale.wind_power or recipe.series_kinds["target"] in ("speed", "rainfall"):
        low = np.fmin(min(lowest, 0), naive)
    if recipe.scale.wind_power:
        high = recipe.normaliser if recipe.capacity else np.fmax(recipe.normaliser, naive)
    return np.clip(values, low, high)
