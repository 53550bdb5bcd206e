"""Families that are trained in one piece, with no trees or epochs to count."""

from collections.abc import Iterator, Mapping
from typing import Any

from tuner.core.fits import Params, Rows
from tuner.families._base import Family, Fold, Watch


class Whole(Family):
    """Its curve has one point, at a count of 1, and its `tree_cost` is that of a whole fit."""

    count_parameter = None
    default_count = 1
    coupled = frozenset[str]()

    def folds(self, params: Mapping[str, Any]) -> Iterator[Fold]:
        return iter(())

    def likely_trees(self, params: Mapping[str, Any]) -> int:
        return 1

    def prepare(self, rows: Rows, binning: Params, seed: int) -> Rows:
        return rows

    def train(self, prepared: Rows, params: Params, seed: int, trees: int, watch: Watch) -> None:
        estimator = self.fitted(self.estimator(params, seed), prepared)
        watch(lambda: estimator.predict(prepared.x_validation))
