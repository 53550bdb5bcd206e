"""Least squares with a penalty on the weights."""

import numpy as np
from numpy.typing import NDArray

from tuner.core.metrics import Vector

MILD = 1e-3


def ridge(
    x: NDArray[np.floating], y: Vector, penalty: float = MILD, *, overwrite: bool = False
) -> tuple[Vector, float]:
    """The weights and the intercept. `penalty` is per row, on the weights of standardised columns.

    `overwrite` spares a copy of `x`, which must then be float64.
    """
    centre, varies = x.mean(axis=0, dtype=np.float64), np.ptp(x, axis=0) > 0
    z = np.subtract(x, centre, out=x if overwrite else None)
    moments = z.T @ z / len(z)
    spread = np.where(varies, np.sqrt(moments.diagonal()), 1)
    correlations = moments / np.outer(spread, spread) + penalty * np.eye(len(spread))
    weights = np.linalg.solve(correlations, z.T @ y / len(z) / spread) / spread
    return weights, float(y.mean() - centre @ weights)
