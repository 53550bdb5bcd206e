"""Ridge regression, whose weights may vary with the level of the first input."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from tuner.core.fits import Matrix
from tuner.core.metrics import Vector
from tuner.core.ridge import MILD, ridge
from tuner.families._kinds import FLAG, POSITIVE
from tuner.families._whole import Whole

# A long table's terms take gigabytes, so they are made for so many rows at a time.
BLOCK = 2**16


@dataclass
class LinearRegressor:
    """With `by_level`, each weight is a parabola in the first input: a farm moves most at half power."""

    alpha: float = MILD
    by_level: bool = False
    span: list[float] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    intercept: float = 0

    def fit(self, x: Matrix, y: Vector, sample_weight: Vector | None = None) -> Self:
        x = np.asarray(x, np.float32)
        self.span = [float(x[:, 0].min()), float(x[:, 0].max())]
        terms = np.empty((len(x), self._terms(x[:1]).size))
        for start in range(0, len(x), BLOCK):
            terms[start : start + BLOCK] = self._terms(x[start : start + BLOCK])
        weights, self.intercept = ridge(
            terms, np.asarray(y), self.alpha, row_weights=sample_weight, overwrite=True
        )
        self.weights = weights.tolist()
        return self

    def predict(self, x: Matrix) -> Vector:
        blocks = np.split(np.asarray(x, np.float32), range(BLOCK, len(x), BLOCK))
        weights = np.array(self.weights)
        return np.concatenate([self._terms(each) @ weights for each in blocks]) + self.intercept

    def _terms(self, x: Matrix) -> Matrix:
        if not self.by_level:
            return x
        level = np.interp(x[:, :1], self.span, [0, 1]).astype(np.float32)
        return np.hstack([x, x * level, x * level * (1 - level)])


class Linear(Whole):
    distributions = ("numpy",)
    is_linear = True
    takes_weights = True
    predicts_in_blocks = True
    model_file = "model.weights"
    parameters = {"alpha": POSITIVE.default(MILD), "by_level": FLAG.default(False)}
    starts = ({"alpha": MILD, "by_level": True},)

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        return 60 if params.get("by_level") else 15

    def estimator(self, params: Mapping[str, Any], seed: int) -> LinearRegressor:
        return LinearRegressor(**params)

    def save(self, estimator: LinearRegressor, path: Path) -> None:
        path.write_text(json.dumps(asdict(estimator)))

    def load(self, model: bytes) -> Callable[[Matrix], Vector]:
        return LinearRegressor(**json.loads(model)).predict


PLUGIN = Linear()
