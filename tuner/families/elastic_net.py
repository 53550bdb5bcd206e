"""scikit-learn's ElasticNet, on standardised inputs."""

from collections.abc import Mapping
from typing import Any

from tuner.core.metrics import Vector
from tuner.families._kinds import FLAG, POSITIVE, number, whole
from tuner.families._standardised import STANDARDISE, Array, Regressor, Standardised


class ElasticNetRegressor(Regressor):
    def _learn(self, z: Array, y: Vector, row_weights: Vector | None) -> dict[str, Any]:
        from sklearn.linear_model import ElasticNet

        # Lags are so alike that it takes thousands of passes. On the Gram matrix, these skip the rows.
        own = self._own("alpha", "l1_ratio", "fit_intercept", "positive", "max_iter", "tol")
        net = ElasticNet(**own, precompute=True).fit(z, y, row_weights)
        return {"weights": net.coef_, "intercept": net.intercept_}

    def _forecast(self, z: Array) -> Vector:
        return z @ self.learnt["weights"] + self.learnt["intercept"]


class ElasticNet(Standardised):
    is_linear = True
    takes_weights = True
    predicts_in_blocks = True
    regressor = ElasticNetRegressor
    library = "sklearn.linear_model"
    parameters = {
        "alpha": POSITIVE.default(1),
        "l1_ratio": number(0, 1).default(0.5),
        "fit_intercept": FLAG.default(True),
        "positive": FLAG.default(False),
        "max_iter": whole(1, 1_000_000).default(1000),
        "tol": POSITIVE.default(1e-4),
        **STANDARDISE,
    }
    starts = ({"alpha": 0.001, "l1_ratio": 0.5},)

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        return 35 + params.get("max_iter", 1000) / 1000


PLUGIN = ElasticNet()
