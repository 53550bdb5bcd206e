"""How well quantiles hold."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tuner.core.metrics import Vector, percent
from tuner.serving.intervals.quantiles import Grid


def rate_quantiles(
    actual: Vector, quantiles: Grid, levels: Sequence[float], normaliser: float
) -> dict[str, float]:
    """In percent: the mean pinball loss, and the coverage and mean width of the outermost pair."""
    above, wanted = actual[:, None] - quantiles, np.asarray(levels)
    return {
        "pinball": percent(np.maximum(wanted * above, (wanted - 1) * above).mean(), normaliser),
        "coverage": 100 * float(is_covered(actual, quantiles).mean()),
        "width": percent((quantiles[:, -1] - quantiles[:, 0]).mean(), normaliser),
    }


def is_covered(actual: Vector, quantiles: Grid) -> NDArray[np.bool_]:
    return (quantiles[:, 0] <= actual) & (actual <= quantiles[:, -1])
