"""Blend the winners of searches that forecast the same rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tuner.core.metrics import Vector
from tuner.data.given import AnyTable
from tuner.store.blends import Member, Mixture
from tuner.store.ledger import Ledger
from tuner.store.records import Study
from tuner.tuning.validation import validation_of

LEAST_WEIGHT = 0.01  # a lighter member would cost its time and change nothing


def mix(ledger: Ledger, studies: Sequence[Study], table: AnyTable) -> Mixture:
    validation = validation_of(table)
    rows = [ledger.reported(study.id)["tuned"] for study in studies]
    forecasts = np.column_stack([ledger.refit(row.refit).forecasts for row in rows])
    errors = validation.validation_errors(forecasts)
    weights = simplex_weights(errors)
    kept = np.flatnonzero(weights >= min(LEAST_WEIGHT, weights.max()))
    weights = simplex_weights(errors[:, kept])
    blended = forecasts[:, kept] @ weights
    intervals, interval_scores = validation.intervals(blended)
    return Mixture(
        studies=tuple(study.id for study in studies),
        members=tuple(
            Member(study=studies[index].id, row=rows[index], weight=weight)
            for index, weight in zip(kept.tolist(), weights, strict=True)
        ),
        scores=validation.scores(blended) | interval_scores,
        intervals=intervals,
        search_seconds=sum(study.search_seconds for study in studies),
    )


def simplex_weights(errors: NDArray[np.floating]) -> Vector:
    """The non-negative weights that sum to one and give the columns' least squared error.

    The error grows with the square of the weights' sum, so a row that merely asks for a sum of one finds
    the right proportions exactly.
    """
    from scipy.optimize import nnls

    scaled = errors / (np.linalg.norm(errors) or 1)
    weights, _ = nnls(np.vstack([scaled, np.ones(errors.shape[1])]), np.append(np.zeros(len(errors)), 1))
    return weights / weights.sum()
