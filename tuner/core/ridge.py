"""Least squares with a penalty on the weights."""

import numpy as np
from numpy.typing import NDArray

from tuner.core.metrics import Vector

MILD = 1e-3


def ridge(
    x: NDArray[np.floating],
    y: Vector,
    penalty: float = MILD,
    *,
    row_weights: Vector | None = None,
    overwrite: bool = False,
) -> tuple[Vector, float]:
    """The weights and the intercept. `penalty` is per row, on the weights of standardised columns.

    `overwrite` spares a copy of `x`, which must then be float64.
    """
    varies, level = np.ptp(x, axis=0) > 0, np.average(y, weights=row_weights)
    centre = x.mean(axis=0, dtype=np.float64) if row_weights is None else row_weights @ x / row_weights.sum()
    z = np.subtract(x, centre, out=x if overwrite else None)
    if row_weights is not None:
        root = np.sqrt(row_weights / row_weights.mean())
        z *= root[:, None]
        y = y * root
    moments = z.T @ z / len(z)
    spread = np.where(varies & (moments.diagonal() > 0), np.sqrt(moments.diagonal()), 1)
    correlations = moments / np.outer(spread, spread) + penalty * np.eye(len(spread))
    weights = np.linalg.solve(correlations, z.T @ y / len(z) / spread) / spread
    return weights, float(level - centre @ weights)
