"""Families that are trained in one piece, with no trees or epochs to count."""

from tuner.core.fits import Params, Rows
from tuner.families._base import Family, Watch


class Whole(Family):
    """Its curve has one point, at a count of 1, and its `tree_cost` is that of a whole fit."""

    count_parameter = None
    default_count = 1

    def train(self, prepared: Rows, params: Params, seed: int, trees: int, watch: Watch) -> None:
        estimator = self.fitted(self.estimator(params, seed), prepared)
        watch(lambda: estimator.predict(prepared.x_validation))
