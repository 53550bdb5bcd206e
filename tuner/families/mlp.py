"""A small neural network. Its errors differ from a booster's, so the two blend well."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tuner.core.fits import Matrix
from tuner.core.metrics import Vector
from tuner.core.perceptron import Perceptron, Training
from tuner.families._kinds import POSITIVE, number, whole
from tuner.families._standardised import Array, Regressor, Standardised

# The forecast is the mean of these quantiles, which outliers move less than they move the mean itself.
LEVELS = (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95)
FARTHEST = 6  # standard deviations; a network would follow a wild input without limit


class MlpRegressor(Regressor):
    def _scale(self, values: Array | Vector) -> tuple[Any, Any]:
        """An input that never varied stays at zero, since nothing was learned about it."""
        return values.mean(axis=0), np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)

    def _standard(self, x: Matrix) -> Array:
        return super()._standard(x).clip(-FARTHEST, FARTHEST)

    def _learn(self, z: Array, y: Vector, row_weights: Vector | None) -> dict[str, Any]:
        units = self.settings["units"]
        network = Perceptron([z.shape[1], units, units // 2, len(LEVELS)])
        own = self._own("epochs", "learning_rate", "weight_decay", "input_noise", "batch_size")
        lowest, span = y.min(), np.ptp(y)
        training = Training(**own, seed=self.settings["random_state"])
        network.fit(z, (y - lowest) / (span or 1), LEVELS, training, row_weights)
        return {"sizes": np.array(network.sizes), "values": network.values, "lowest": lowest, "span": span}

    def _forecast(self, z: Array) -> Vector:
        quantiles = Perceptron(self.learnt["sizes"], self.learnt["values"]).quantiles(z)
        return self.learnt["lowest"] + self.learnt["span"] * quantiles.mean(axis=1)


class Mlp(Standardised):
    distributions = ("numpy",)
    takes_weights = True
    regressor = MlpRegressor
    library = "numpy"
    parameters = {
        "units": whole(2, 1024).default(64),  # in the first layer; the second has half as many
        "epochs": whole(1, 10_000).default(20),
        "learning_rate": POSITIVE.default(0.003),
        "weight_decay": number().default(0.1),
        "input_noise": number().default(0),
        "batch_size": whole(1).default(128),
    }
    starts = ({"units": 64, "epochs": 30, "learning_rate": 0.003, "weight_decay": 2, "input_noise": 0.3},)

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        per_batch, per_unit = 5000 / params.get("batch_size", 128), 0.4 * params.get("units", 64)
        return params.get("epochs", 20) * (per_batch + per_unit)


PLUGIN = Mlp()
