"""Learn a model's intervals from its errors on a table."""

from typing import Any

import numpy as np
import pandas as pd

from tuner.core.metrics import SCORE_PREFIXES, Array, Vector
from tuner.core.ridge import ridge
from tuner.data.table import Table
from tuner.serving.intervals.quantiles import (
    DEFAULT_QUANTILES,
    PERCENTILES,
    PLATEAU_BAND,
    Conditions,
    Intervals,
    is_covered,
    level_of,
    rate_quantiles,
    scale_terms,
    table_conditions,
)

MIN_IN_BAND = 50
LEAST_SCALE = 0.03  # of the mean scale
# A model that beats naive by so much more in training than in validation recalls its training rows.
RECALL = 1.15
STRETCHES = np.arange(0.7, 1.3, 0.01)


def rated_intervals(table: Table, forecasts: Vector) -> tuple[dict[str, Any], dict[str, float]]:
    """An `Intervals` as JSON, and scores such as `test_coverage`."""
    frame = table.frame
    now = table_conditions(frame, table.series, table.recipe)
    intervals = fit_intervals(frame, now, forecasts)
    quantiles = intervals.quantiles(forecasts, now, DEFAULT_QUANTILES)
    found: dict[str, float] = {}
    for split in ("validation", "test"):
        rows = frame["split"].eq(split).to_numpy()
        rated = rate_quantiles(
            frame["target"].to_numpy()[rows], quantiles[rows], DEFAULT_QUANTILES, table.normaliser
        )
        found |= {f"{SCORE_PREFIXES[split]}_{name}": value for name, value in rated.items()}
    return intervals.model_dump(), found


def fit_intervals(frame: pd.DataFrame, now: Conditions, forecasts: Vector) -> Intervals:
    """From the training and validation rows of a table."""
    target = frame["target"].to_numpy()
    training, validation = (frame["split"].eq(name).to_numpy() for name in ("train", "validation"))
    lowest, change = float(target[training].min()), np.abs(target - now.naive)
    span = (0, now.recipe.normaliser) if now.recipe.scale.wind_power else (lowest, target[training].max())
    usual = float(change[training].mean())
    terms = scale_terms(level_of(now, span)[training], now.moves[training], usual)
    weights, intercept = ridge(terms, change[training])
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
    centre, scale, band = intervals.centre_scale_band(forecasts, now)
    standard = (target - centre) / scale
    in_bands = (used & (band == each) for each in range(PLATEAU_BAND + 1))
    errors = np.array(
        [np.quantile(standard[rows if rows.sum() >= MIN_IN_BAND else used], PERCENTILES) for rows in in_bands]
    )

    median = errors[:, [50]]

    def stretched(factor: float) -> Array:
        return median + factor * (errors - median)

    def miscoverage(factor: float) -> float:
        ends = intervals.clipped(centre[:, None] + scale[:, None] * stretched(factor)[:, [10, 90]][band], now)
        return abs(is_covered(target, ends)[used].mean() - 0.8)

    # Calms and plateaus are covered more often than asked, which the other rows make up for.
    best = min(sorted(STRETCHES, key=lambda each: abs(each - 1)), key=miscoverage)
    return intervals.model_copy(update={"errors": stretched(best).tolist()})
