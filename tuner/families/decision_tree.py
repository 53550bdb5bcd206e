"""scikit-learn's DecisionTreeRegressor."""

from collections.abc import Iterator, Mapping
from typing import Any

from tuner.core.fits import Params, Rows
from tuner.families._base import Inert
from tuner.families._kinds import one_of
from tuner.families._packed import PackedTrees
from tuner.families._trees import CRITERION, GROWTH, Packing, growth_cost, inert_split
from tuner.families._whole import Whole


class DecisionTree(Whole, Packing):
    parameters = {"criterion": CRITERION, "splitter": one_of("best", "random").default("best"), **GROWTH}
    coupled = frozenset({"min_samples_leaf", "min_samples_split"})
    starts = ({"max_depth": 8, "min_samples_leaf": 100, "max_features": 1.0, "splitter": "best"},)

    def inert(self, params: Mapping[str, Any]) -> Iterator[Inert]:
        return inert_split(params)

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        return growth_cost(params, is_random=params.get("splitter") == "random")

    def estimator(self, params: Params, seed: int) -> Any:
        from sklearn.tree import DecisionTreeRegressor

        return DecisionTreeRegressor(**params, random_state=seed)

    def fitted(self, estimator: Any, rows: Rows) -> PackedTrees:
        return PackedTrees.of(super().fitted(estimator, rows).tree_)


PLUGIN = DecisionTree()
