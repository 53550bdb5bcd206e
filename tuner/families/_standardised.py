"""Models that depend on the scale of their inputs, and so standardise them first."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from tuner.core.fits import Matrix, Params
from tuner.core.metrics import Vector
from tuner.families._kinds import FLAG
from tuner.families._whole import Whole

Array = NDArray[np.float64]
STANDARDISE = {"standardise": FLAG.default(True)}
# So many numbers are held at a time while forecasting.
BLOCK = 2**22


def in_blocks(forecast: Callable[[Array], Vector], z: Array, numbers_per_row: int) -> Vector:
    step = BLOCK // numbers_per_row + 1
    return np.concatenate([np.empty(0), *(forecast(z[at : at + step]) for at in range(0, len(z), step))])


class Regressor(ABC):
    """`settings` has every parameter, and `learnt` all that a forecast needs, as plain arrays."""

    def __init__(self, settings: Mapping[str, Any], learnt: Mapping[str, Any] | None = None) -> None:
        self.settings, self.learnt = settings, dict(learnt or {})

    def fit(self, x: Matrix, y: Vector, sample_weight: Vector | None = None) -> Self:
        centre, spread = self._scale(_as_read(x))
        self.learnt = {"centre": centre, "spread": spread}
        self.learnt |= self._learn(self._standard(x), np.asarray(y, float), sample_weight)
        return self

    def predict(self, x: Matrix) -> Vector:
        return self._forecast(self._standard(x))

    @abstractmethod
    def _learn(self, z: Array, y: Vector, row_weights: Vector | None) -> dict[str, Any]: ...

    @abstractmethod
    def _forecast(self, z: Array) -> Vector: ...

    def _scale(self, values: Array | Vector) -> tuple[Any, Any]:
        """What to subtract, and what to divide by."""
        if not self.settings["standardise"]:
            return 0.0, 1.0
        return values.mean(axis=0), np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)

    def _standard(self, x: Matrix) -> Array:
        return (_as_read(x) - self.learnt["centre"]) / self.learnt["spread"]

    def _own(self, *names: str) -> dict[str, Any]:
        return {name: self.settings[name] for name in names}


def _as_read(x: Matrix) -> Array:
    """The table's float32 values, in one layout, so that sums do not depend on who passes them."""
    return np.ascontiguousarray(x, np.float32).astype(float)


class Standardised(Whole):
    distributions = ("scikit-learn",)
    model_file = "model.npz"
    aliases = {"standardize": "standardise"}
    regressor: ClassVar[type[Regressor]]
    library: ClassVar[str]

    def load_library(self) -> None:
        import_module(self.library)

    def estimator(self, params: Params, seed: int) -> Regressor:
        return self.regressor(self.defaults | params | {"random_state": seed})

    def save(self, estimator: Regressor, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, settings=json.dumps(estimator.settings), **estimator.learnt)

    def load(self, model: bytes) -> Callable[[Matrix], Vector]:
        learnt = dict(np.load(io.BytesIO(model)))
        return self.regressor(json.loads(learnt.pop("settings").item()), learnt).predict
