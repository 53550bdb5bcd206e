"""scikit-learn's nearest neighbours, on standardised inputs: KNeighborsRegressor with a k-d tree."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuner.core.metrics import Vector
from tuner.families._base import Inert
from tuner.families._kinds import number, one_of, whole
from tuner.families._standardised import STANDARDISE, Array, Regressor, Standardised, in_blocks

# With more inputs, comparing all pairs of rows is faster than a tree: 30 times at 50 inputs.
TREE_INPUTS = 20
# Far above the rounding of a squared distance, relative to the squares that it is made of.
TIE = 1e-11
_POWERS = {"manhattan": 1, "euclidean": 2, "chebyshev": math.inf}


def _power(params: Mapping[str, Any]) -> float:
    return _POWERS.get(params.get("metric", ""), params.get("p", 2))


class NeighboursRegressor(Regressor):
    def _learn(self, z: Array, y: Vector, row_weights: Vector | None) -> dict[str, Any]:
        if row_weights is not None:
            raise ValueError("nearest neighbours cannot be trained with weights")
        vars(self).pop("_tree", None)  # of an earlier fit
        return {"rows": z, "targets": y}

    def _forecast(self, z: Array) -> Vector:
        return in_blocks(self._mean, z, self.settings["n_neighbors"] * z.shape[1])

    def _mean(self, z: Array) -> Vector:
        nearest = np.sort(self._nearest(z))
        weights = None
        if self.settings["weights"] == "distance":
            distances = np.linalg.norm(self.learnt["rows"][nearest] - z[:, None], _power(self.settings), 2)
            is_same = distances == 0  # such rows take all the weight
            weights = np.where(is_same.any(axis=1, keepdims=True), is_same, 1 / (distances + is_same))
        return np.average(self.learnt["targets"][nearest], axis=1, weights=weights)

    def _nearest(self, z: Array) -> NDArray[np.intp]:
        count = self.settings["n_neighbors"]
        if z.shape[1] <= TREE_INPUTS or count >= len(self.learnt["rows"]):
            return self._tree.kneighbors(z, count, return_distance=False)
        distances, nearest = self._search("brute").kneighbors(z, count + 1)
        # How brute force breaks a tie depends on the threads and on the other rows, so the tree settles ties.
        last, beyond = distances[:, -2:].T ** 2
        if (tied := beyond - last <= TIE * (beyond + (z**2).sum(axis=1))).any():
            nearest[tied, :count] = self._tree.kneighbors(z[tied], count, return_distance=False)
        return nearest[:, :count]

    @cached_property
    def _tree(self) -> Any:
        return self._search("kd_tree")

    def _search(self, algorithm: str) -> Any:
        from sklearn.neighbors import NearestNeighbors

        return NearestNeighbors(algorithm=algorithm, p=_power(self.settings)).fit(self.learnt["rows"])


class Knn(Standardised):
    regressor = NeighboursRegressor
    library = "sklearn.neighbors"
    parameters = {
        "n_neighbors": whole(1, 1000).default(5),
        "weights": one_of("uniform", "distance").default("uniform"),
        "metric": one_of("minkowski", *_POWERS).default("minkowski"),
        "p": number(1, 10).default(2),
        **STANDARDISE,
    }
    coupled = frozenset({"metric", "p"})
    starts = ({"n_neighbors": 20, "weights": "distance", "p": 2},)

    def inert(self, params: Mapping[str, Any]) -> Iterator[Inert]:
        if "p" in params and params.get("metric") in _POWERS:
            yield Inert("p", "has no effect unless metric is minkowski")

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        """Nearly all of it is the forecast of the validation range."""
        distance = {1: 2, 2: 1, math.inf: 1}.get(_power(params), 10)
        return 200 + 900 * params.get("n_neighbors", 5) ** 0.25 * distance


PLUGIN = Knn()
