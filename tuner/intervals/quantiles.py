"""Quantiles around any point forecast.

A quantile is the forecast plus a scale times a standard error. The scale is how much the target tends to
move, given its level and how much it has just moved. The standard errors are the model's own, in each band
of level, so that they are skewed near the ends of the range.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from tuner.core.metrics import Vector, percent
from tuner.core.ridge import ridge
from tuner.data.recipe import Recipe
from tuner.intervals.physical import within_range

Grid = NDArray[np.floating]

DEFAULT_QUANTILES = (0.1, 0.5, 0.9)

# Stored intervals rely on these. Levels are shares of the target's range, and windows are in steps.
_KNOTS = (0, 0.005, 0.02, 0.06, 0.15, 0.3, 0.5, 0.7, 0.9, 0.98, 1)
_BAND_EDGES = (0.001, 0.05, 0.2, 0.5, 0.9, 0.99)
_WINDOWS = (2, 6, 36)
# Above this level, a farm that has moved by less than this sits on a plateau, which is a band of its own.
_PLATEAU_FROM, _PLATEAU_MOVE = 0.05, 0.003
_PLATEAU = len(_BAND_EDGES) + 1
_PERCENTILES = np.linspace(0, 1, 101)

MIN_IN_BAND = 50
LEAST_SCALE = 0.03  # of the mean scale
# A model that beats naive by so much more in training than in validation recalls its training rows.
RECALL = 1.15
STRETCHES = np.arange(0.7, 1.3, 0.01)


@dataclass(frozen=True)
class Conditions:
    """What is known when each forecast is issued."""

    recipe: Recipe
    naive: Vector
    moves: Grid  # the mean absolute change in each window; NaN if it has no two readings in a row

    @classmethod
    def at(cls, times: pd.Index | pd.Series, naive: Vector, series: pd.DataFrame, recipe: Recipe) -> Self:
        change = series["target"].diff().abs().shift(recipe.steps_back)
        moves = pd.concat([change.rolling(each, min_periods=1).mean() for each in _WINDOWS], axis="columns")
        return cls(recipe, naive, moves.bfill(axis="columns").loc[times].to_numpy())


class Intervals(BaseModel):
    lowest: float  # the target's least value in training
    span: tuple[float, float]  # its values at levels 0 and 1
    usual_move: float
    weights: list[float]
    intercept: float
    least_scale: float
    errors: list[list[float]] = []  # for each band, at each percentile

    def quantiles(self, forecasts: Vector, now: Conditions, levels: Sequence[float]) -> Grid:
        """A column for each level. A higher level never gives a lower value."""
        centre, scale, band = self.frame_of(forecasts, now)
        errors = np.array([np.interp(levels, _PERCENTILES, each) for each in self.errors])[band]
        return self.clipped(centre[:, None] + scale[:, None] * errors, now)

    def clipped(self, values: Grid, now: Conditions) -> Grid:
        return within_range(values, now.naive[:, None], now.recipe, self.lowest)

    def frame_of(self, forecasts: Vector, now: Conditions) -> tuple[Vector, Vector, NDArray[np.intp]]:
        """Each row's centre, scale and band."""
        level = _level(now, self.span)
        scale = _terms(level, now, self.usual_move) @ self.weights + self.intercept
        band = np.digitize(level, _BAND_EDGES)
        centre = forecasts
        if now.recipe.scale.wind_power:
            band[(level > _PLATEAU_FROM) & (now.moves[:, 0] < _PLATEAU_MOVE * self.span[1])] = _PLATEAU
            # In a calm or on a plateau a farm mostly stays as it is, and the model's noise would miss that.
            centre = np.where(np.isin(band, (0, _PLATEAU)), now.naive, forecasts)
        return centre, np.maximum(scale, self.least_scale), band


def table_conditions(frame: pd.DataFrame, series: pd.DataFrame, recipe: Recipe) -> Conditions:
    return Conditions.at(frame["time"], frame["naive"].to_numpy(), series, recipe)


def fit_intervals(frame: pd.DataFrame, now: Conditions, forecasts: Vector) -> Intervals:
    """From the training and validation rows of a table."""
    target = frame["target"].to_numpy()
    training, validation = (frame["split"].eq(name).to_numpy() for name in ("train", "validation"))
    lowest, change = float(target[training].min()), np.abs(target - now.naive)
    span = (0, now.recipe.normaliser) if now.recipe.scale.wind_power else (lowest, target[training].max())
    usual = float(change[training].mean())
    weights, intercept = ridge(_terms(_level(now, span), now, usual)[training], change[training])
    intervals = Intervals(
        lowest=lowest,
        span=span,
        usual_move=usual,
        weights=weights.tolist(),
        intercept=intercept,
        least_scale=LEAST_SCALE * usual or 1,
    )

    missed = np.abs(target - forecasts)
    recalls = (
        missed[validation].sum() * change[training].sum()
        > RECALL * missed[training].sum() * change[validation].sum()
    )
    used = validation if recalls else training | validation
    centre, scale, band = intervals.frame_of(forecasts, now)
    standard = (target - centre) / scale
    in_bands = (used & (band == each) for each in range(_PLATEAU + 1))
    errors = np.array(
        [
            np.quantile(standard[rows if rows.sum() >= MIN_IN_BAND else used], _PERCENTILES)
            for rows in in_bands
        ]
    )

    def stretched(factor: float) -> Grid:
        return errors[:, [50]] + factor * (errors - errors[:, [50]])

    def miscoverage(factor: float) -> float:
        ends = intervals.clipped(centre[:, None] + scale[:, None] * stretched(factor)[:, [10, 90]][band], now)
        return abs(_covered(target, ends)[used].mean() - 0.8)

    # Calms and plateaus are covered more often than asked, which the other rows make up for.
    best = min(sorted(STRETCHES, key=lambda each: abs(each - 1)), key=miscoverage)
    return intervals.model_copy(update={"errors": stretched(best).tolist()})


def rate_quantiles(
    actual: Vector, quantiles: Grid, levels: Sequence[float], normaliser: float
) -> dict[str, float]:
    """In percent: the mean pinball loss, and the coverage and mean width of the outermost pair."""
    above, wanted = actual[:, None] - quantiles, np.asarray(levels)
    return {
        "pinball": percent(np.maximum(wanted * above, (wanted - 1) * above).mean(), normaliser),
        "coverage": 100 * float(_covered(actual, quantiles).mean()),
        "width": percent((quantiles[:, -1] - quantiles[:, 0]).mean(), normaliser),
    }


def quantile_name(level: float) -> str:
    return f"p{100 * level:g}"


def _covered(actual: Vector, quantiles: Grid) -> NDArray[np.bool_]:
    return (quantiles[:, 0] <= actual) & (actual <= quantiles[:, -1])


def _level(now: Conditions, span: tuple[float, float]) -> Vector:
    return (now.naive - span[0]) / (span[1] - span[0] or 1)


def _terms(level: Vector, now: Conditions, usual_move: float) -> Grid:
    """A piecewise linear function of the level, alone and times each recent move."""
    hats = np.column_stack([np.interp(level, _KNOTS, peak) for peak in np.eye(len(_KNOTS))])
    moves = np.nan_to_num(now.moves, nan=usual_move)
    return np.hstack([hats, *(hats * move[:, None] for move in moves.T)])
