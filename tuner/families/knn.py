"""scikit-learn's KNeighborsRegressor, on standardised inputs."""

from collections.abc import Iterator, Mapping
from typing import Any

from tuner.families._base import Fold
from tuner.families._kinds import number, one_of, whole
from tuner.families._standardised import STANDARDISE, Array, Regressor, Standardised
from tuner.metrics import Vector


class NeighboursRegressor(Regressor):
    _index: Any = None

    def _learn(self, z: Array, y: Vector) -> dict[str, Any]:
        self._index = self._indexed(z, y)
        return {"rows": z, "targets": y}

    def _forecast(self, z: Array) -> Vector:
        if self._index is None:
            self._index = self._indexed(self.learnt["rows"], self.learnt["targets"])
        return self._index.predict(z)

    def _indexed(self, z: Array, y: Vector) -> Any:
        from sklearn.neighbors import KNeighborsRegressor

        # Brute force rounds a distance by the rows that are forecast with it, and so would break ties.
        own = self._own("n_neighbors", "weights", "metric", "p")
        return KNeighborsRegressor(**own, algorithm="kd_tree").fit(z, y)


class Knn(Standardised):
    name = "knn"
    revision = 1
    regressor = NeighboursRegressor
    library = "sklearn.neighbors"
    parameters = {
        "n_neighbors": whole(1, 1000).default(5),
        "weights": one_of("uniform", "distance").default("uniform"),
        "metric": one_of("minkowski", "euclidean", "manhattan", "chebyshev").default("minkowski"),
        "p": number(1).default(2),
        **STANDARDISE,
    }
    coupled = frozenset({"metric", "p"})
    starts = ({"n_neighbors": 20, "weights": "distance", "p": 2},)

    def folds(self, params: Mapping[str, Any]) -> Iterator[Fold]:
        if "p" in params and params.get("metric", "minkowski") != "minkowski":
            yield Fold("p", "has no effect unless metric is minkowski")

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        return 3000


PLUGIN = Knn()
