"""Quantiles around any point forecast.

A quantile is the forecast plus a scale times a standard error. The scale is how much the target tends to
move, given its level and how much it has just moved. The standard errors are the model's own, in each band
of level, so that they are skewed near the ends of the range.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from tuner.core.metrics import Array, Vector, percent
from tuner.data.recipe import Recipe
from tuner.serving.blocks import map_blocks

DEFAULT_QUANTILES = (0.1, 0.5, 0.9)

# Stored intervals rely on these. Levels are shares of the target's range, and windows are in steps.
_KNOTS = (0, 0.005, 0.02, 0.06, 0.15, 0.3, 0.5, 0.7, 0.9, 0.98, 1)
_BAND_EDGES = (0.001, 0.05, 0.2, 0.5, 0.9, 0.99)
_WINDOWS = (2, 6, 36)
# Above this level, a farm that has moved by less than this sits on a plateau, which is a band of its own.
_PLATEAU_FROM, _PLATEAU_MOVE = 0.05, 0.003
PLATEAU_BAND = len(_BAND_EDGES) + 1
_MID_LEVEL = 0.6  # where output moves freely in both directions
BEYOND_HEADROOM = 1.5
PERCENTILES = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Conditions:
    """What is known when each forecast is issued."""

    recipe: Recipe
    naive: Vector
    moves: Array  # the mean absolute change in each window; NaN if it has no two readings in a row
    # Beyond the top of the training range, which therefore is no ceiling.
    is_beyond: NDArray[np.bool_] | bool = False

    @classmethod
    def at(cls, times: pd.Index | pd.Series, naive: Vector, series: pd.DataFrame, recipe: Recipe) -> Self:
        change = series["target"].diff().abs().shift(recipe.steps_back)
        moves = pd.concat([change.rolling(each, min_periods=1).mean() for each in _WINDOWS], axis="columns")
        return cls(recipe, naive, moves.bfill(axis="columns").loc[times].to_numpy())


class Intervals(BaseModel):
    lowest: float  # the target's least value in training
    span: tuple[float, float]  # its values at levels 0 and 1
    usual_move: float
    weights: list[float] = Field(repr=False)
    intercept: float
    least_scale: float
    errors: list[list[float]] = Field(default=[], repr=False)  # for each band, at each percentile

    def quantiles(self, forecasts: Vector, now: Conditions, levels: Sequence[float]) -> Array:
        """A column for each level. A higher level never gives a lower value."""
        centre, scale, band = self.centre_scale_band(forecasts, now)
        errors = np.array([np.interp(levels, PERCENTILES, each) for each in self.errors])[band]
        return self.clipped(centre[:, None] + scale[:, None] * errors, now)

    def clipped(self, values: Array, now: Conditions) -> Array:
        ceiling = np.where(now.is_beyond, BEYOND_HEADROOM * now.naive, now.naive)
        return within_range(values, now.naive[:, None], now.recipe, self.lowest, ceiling[:, None])

    def centre_scale_band(
        self, forecasts: Vector, now: Conditions
    ) -> tuple[Vector, Vector, NDArray[np.intp]]:
        level = np.where(now.is_beyond, _MID_LEVEL, level_of(now, self.span))

        def weighted(rows: slice) -> Vector:
            return scale_terms(level[rows], now.moves[rows], self.usual_move) @ self.weights

        scale = np.concatenate(map_blocks(weighted, len(level))) + self.intercept
        scale *= np.where(now.is_beyond, np.fmax(1, level_of(now, self.span)), 1)
        band = np.digitize(level, _BAND_EDGES)
        centre = forecasts
        if now.recipe.scale.wind_power:
            band[(level > _PLATEAU_FROM) & (now.moves[:, 0] < _PLATEAU_MOVE * self.span[1])] = PLATEAU_BAND
            # In a calm or on a plateau a farm mostly stays as it is, and the model's noise would miss that.
            centre = np.where(np.isin(band, (0, PLATEAU_BAND)), now.naive, forecasts)
        return centre, np.maximum(scale, self.least_scale), band


def table_conditions(frame: pd.DataFrame, series: pd.DataFrame, recipe: Recipe) -> Conditions:
    return Conditions.at(frame["time"], frame["naive"].to_numpy(), series, recipe)


def quantile_name(level: float) -> str:
    return f"p{100 * level:g}"


def level_of(now: Conditions, span: tuple[float, float]) -> Vector:
    return (now.naive - span[0]) / (span[1] - span[0] or 1)


def scale_terms(level: Vector, moves: Array, usual_move: float) -> Array:
    """A piecewise linear function of the level, alone and times each recent move."""
    hats = np.column_stack([np.interp(level, _KNOTS, peak) for peak in np.eye(len(_KNOTS))])
    moves = np.nan_to_num(moves, nan=usual_move)
    return np.hstack([hats, *(hats * move[:, None] for move in moves.T)])


def within_range(
    values: Vector, naive: Vector, recipe: Recipe, lowest: float = 0, ceiling: Vector | None = None
) -> Vector:
    """`lowest` is the training range's least value: idle turbines draw a little.

    Only a declared capacity is certain. Any other end gives way to the last measurement, or to `ceiling`.
    """
    low: Vector | float = -math.inf
    high: Vector | float = math.inf
    is_output = recipe.scale.wind_power or recipe.capacity
    if is_output or lowest == 0 or recipe.series_kinds["target"] in ("speed", "rainfall"):
        low = np.fmin(min(lowest, 0), naive)
    if recipe.capacity:
        high = recipe.normaliser
    elif recipe.scale.wind_power:
        high = np.fmax(recipe.normaliser, naive if ceiling is None else ceiling)
    return np.clip(values, low, high)


def rate_quantiles(
    actual: Vector, quantiles: Array, levels: Sequence[float], normaliser: float
) -> dict[str, float]:
    """In percent: the mean pinball loss, and the coverage and mean width of the outermost pair."""
    return {
        "pinball": percent(pinball_losses(actual, quantiles, levels).mean(), normaliser),
        "coverage": 100 * float(is_covered(actual, quantiles).mean()),
        "width": percent((quantiles[:, -1] - quantiles[:, 0]).mean(), normaliser),
    }


def pinball_losses(actual: Vector, quantiles: Array, levels: Sequence[float]) -> Array:
    above, wanted = actual[:, None] - quantiles, np.asarray(levels)
    return np.maximum(wanted * above, (wanted - 1) * above)


def is_covered(actual: Vector, quantiles: Array) -> NDArray[np.bool_]:
    return (quantiles[:, 0] <= actual) & (actual <= quantiles[:, -1])
