"""Grow the trees of scikit-learn's own `GradientBoostingRegressor`, for those who need that very class."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.ensemble._gb import set_huber_delta
from sklearn.tree import DecisionTreeRegressor
from sklearn.tree import _tree as compiled
from sklearn.utils import check_random_state

from tuner.exact.boosting import boost
from tuner.exact.columns import Columns
from tuner.exact.compiling import Array
from tuner.exact.estimator import EXACT, ExactGradientBoostingRegressor, can_weigh
from tuner.exact.losses import make_loss
from tuner.exact.tree import Tree

_TREE_PARAMETERS = ("max_depth", "min_samples_split", "min_samples_leaf", "max_features")
_LARGEST_SEED = 2**31 - 1


@contextmanager
def grown_by_the_engine(model: Any) -> Iterator[None]:
    """While it lasts, `model.fit` runs as ever but for the search of splits, so it sets every attribute.

    A model that the engine cannot train is left alone.
    """
    ours = ExactGradientBoostingRegressor(**model.get_params(deep=False) | {"verbose": 0})
    seed = model.random_state
    if ours.engine != EXACT or model.warm_start or isinstance(seed, np.random.RandomState):
        yield
        return
    # The loop and the engine draw their subsamples apart, so both need the same seed.
    model.random_state = check_random_state(None).randint(_LARGEST_SEED) if seed is None else seed
    model._fit_stage = _Stages(model, ours)
    try:
        yield
    finally:
        model.random_state = seed
        del model._fit_stage


class _Stages:
    """Takes the place of the model's method `_fit_stage`."""

    def __init__(self, model: Any, ours: ExactGradientBoostingRegressor) -> None:
        self._model, self._ours, self._original = model, ours, model._fit_stage
        self._trees: Iterator[Tree] | None = None

    def __call__(
        self,
        stage: int,
        X: Any,
        y: Array,
        outputs: Array,
        weights: Array,
        bag: Array,
        generator: Any,
        **more: Any,
    ) -> Any:
        model = self._model
        if stage == 0 and isinstance(X, np.ndarray) and can_weigh(weights) and np.ptp(outputs) == 0:
            self._x, columns = np.ascontiguousarray(X), Columns(X)
            loss = make_loss(model.loss, model.alpha, np.ascontiguousarray(y), weights)
            seeded = np.random.RandomState(model.random_state)
            self._trees = boost(
                columns, loss, outputs[0, 0], self._ours.rules(columns), seeded, model.n_estimators
            )
        if self._trees is None:
            return self._original(stage, X, y, outputs, weights, bag, generator, **more)

        if model.loss == "huber":
            set_huber_delta(model._loss, y, outputs, weights)
        gradients = -model._loss.gradient(y, outputs[:, 0])
        generator.randint(0, _LARGEST_SEED)  # the tree's seed, which the engine has drawn too
        tree = next(self._trees)
        converted = DecisionTreeRegressor(**{name: getattr(model, name) for name in _TREE_PARAMETERS})
        converted.n_features_in_, converted.n_outputs_ = tree.n_features, 1
        converted.max_features_, converted.random_state = model.max_features_, generator
        rows = bag & (weights > 0)
        converted.tree_ = _convert(tree, model.learning_rate, self._x[rows], gradients[rows], weights[rows])
        model.estimators_[stage, 0] = converted
        tree.add_to(outputs[:, 0], self._x)
        return outputs


def _convert(tree: Tree, learning_rate: float, X: Array, gradients: Array, weights: Array) -> Any:
    """With each node's rows, weight and impurity, which importances and explanations read."""
    ours = tree.nodes
    is_leaf = np.isinf(ours["threshold"])
    left = ours["left"].astype(np.intp)
    nodes = np.zeros(len(ours), compiled.NODE_DTYPE)
    nodes["left_child"] = np.where(is_leaf, compiled.TREE_LEAF, left)
    nodes["right_child"] = np.where(is_leaf, compiled.TREE_LEAF, left + 1)
    nodes["feature"] = np.where(is_leaf, compiled.TREE_UNDEFINED, ours["feature"].astype(np.intp))
    nodes["threshold"] = np.where(is_leaf, compiled.TREE_UNDEFINED, ours["threshold"])
    values = (ours["value"] / learning_rate).reshape(-1, 1, 1)
    state = {"max_depth": tree.depth, "node_count": len(nodes), "nodes": nodes, "values": values}
    converted = compiled.Tree(tree.n_features, np.ones(1, np.intp), 1)
    converted.__setstate__(state)

    leaves = converted.apply(X)
    terms = (None, weights, weights * gradients, weights * gradients**2)
    totals = np.column_stack([np.bincount(leaves, term, len(nodes)) for term in terms])
    for parent in np.flatnonzero(~is_leaf)[::-1]:  # children come after their parents
        totals[parent] = totals[left[parent]] + totals[left[parent] + 1]
    count, weight, total, squares = totals.T
    nodes["n_node_samples"], nodes["weighted_n_node_samples"] = count, weight
    nodes["impurity"] = squares / weight - (total / weight) ** 2
    converted.__setstate__(state)
    return converted
