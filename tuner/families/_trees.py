"""What scikit-learn's tree and its forests share."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tuner.core.fits import Matrix, Params, Rows
from tuner.core.metrics import Vector
from tuner.errors import InputError
from tuner.families._base import Family, ImpossiblePairing, Inert, Watch
from tuner.families._kinds import FRACTION, NOTHING, TREES, number, one_of, whole
from tuner.families._packed import BYTES_PER_LEAF, PackedTrees

# A model is one cell of the ledger, and SQLite holds up to a billion bytes in a row.
MAX_LEAVES = 900_000_000 // BYTES_PER_LEAF
# The bundled farm, which the cost formula describes.
FARM_ROWS, FARM_INPUTS = 83_000, 19

_SHARE = number(0, 1, above=True, below=True)
GROWTH = {
    "max_depth": (whole(1) | NOTHING).default(None),
    "min_samples_leaf": (whole(1) | _SHARE).default(1),
    "min_samples_split": (whole(2) | _SHARE).default(2),
    "max_features": (whole(1) | FRACTION | one_of("sqrt", "log2") | NOTHING).default(None, 1.0),
    "max_leaf_nodes": (whole(2) | NOTHING).default(None),
    "min_impurity_decrease": number().default(0),
    "min_weight_fraction_leaf": number(0, 0.5).default(0),
    "ccp_alpha": number().default(0),
}
CRITERION = one_of("squared_error", "absolute_error", "poisson").default("squared_error")
FOREST = {
    "n_estimators": TREES,
    "criterion": CRITERION,
    **GROWTH,
    "max_samples": (whole(1) | FRACTION | NOTHING).default(None, 1.0),
}


def inert_split(params: Mapping[str, Any]) -> Iterator[Inert]:
    leaf, split = params.get("min_samples_leaf", 1), params.get("min_samples_split", 2)
    if isinstance(leaf, int) and isinstance(split, int) and 2 < split <= 2 * leaf:
        yield Inert("min_samples_split", "has no effect up to twice min_samples_leaf")


def growth_cost(params: Mapping[str, Any], *, is_random: bool, bootstrap: bool = False) -> float:
    """A tree's cost: its rows, times its levels, times the inputs that each split tries."""
    rows = _distinct(params.get("max_samples"), FARM_ROWS) if bootstrap else FARM_ROWS
    leaves = min(
        rows / _count(params.get("min_samples_leaf", 1), FARM_ROWS), params.get("max_leaf_nodes") or rows
    )
    levels = min(1.3 * math.log2(max(leaves, 2)), params.get("max_depth") or math.inf)
    drawn = params.get("max_features") or 1.0
    inputs = 4 if isinstance(drawn, str) else min(_count(drawn, FARM_INPUTS), FARM_INPUTS)
    cost = rows * levels * (inputs + 1) * (1e-5 if is_random else 7e-5)
    return 5 + cost * (5 if params.get("criterion") == "absolute_error" else 1)


def _count(setting: float, total: int) -> float:
    """scikit-learn reads a float as a share."""
    return max(setting * total, 1) if isinstance(setting, float) else setting


def _distinct(max_samples: float | None, rows: int) -> float:
    """How many different rows a bootstrap sample holds."""
    return -rows * math.expm1(-_count(max_samples or 1.0, rows) / rows)


class Packing(Family):
    """A family whose `fitted` gives PackedTrees."""

    distributions = ("scikit-learn",)
    takes_weights = True
    model_file = "model.npz"

    def save(self, estimator: PackedTrees, path: Path) -> None:
        estimator.write(path)

    def load(self, model: bytes) -> Callable[[Matrix], Vector]:
        return PackedTrees.read(model).predict


class Forest(Packing):
    count_parameter = "n_estimators"
    default_count = 100
    averages_its_trees = True
    predicts_in_blocks = True
    coupled = frozenset({"min_samples_leaf", "min_samples_split", "bootstrap", "max_samples"})
    regressor: ClassVar[str]  # in sklearn.ensemble
    is_random: ClassVar[bool]  # whether thresholds are drawn rather than searched

    def inert(self, params: Mapping[str, Any]) -> Iterator[Inert]:
        if params.get("max_samples") is not None and not self._bootstraps(params):
            raise ImpossiblePairing("max_samples needs bootstrap to be true; set that, or remove max_samples")
        return inert_split(params)

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        return growth_cost(params, is_random=self.is_random, bootstrap=self._bootstraps(params))

    def check_size(self, values: Mapping[str, Sequence[Any]], rows: int) -> None:
        each: dict[str, Any] = {name: [value] for name, value in self.defaults.items()} | dict(values)
        drawn = max(_distinct(size, rows) for size in each["max_samples"]) if all(each["bootstrap"]) else rows
        leaves = max(each["n_estimators"]) * min(
            max(drawn / min(_count(size, rows) for size in each["min_samples_leaf"]), 1),
            max(2.0 ** min(depth or 64, 64) for depth in each["max_depth"]),
            max(most or rows for most in each["max_leaf_nodes"]),
        )
        if leaves > MAX_LEAVES:
            fix = "Lower n_estimators or max_depth, or raise min_samples_leaf."
            raise InputError(
                f"{self.name} with {max(each['n_estimators']):,} trees on {rows:,} rows can grow "
                f"{leaves:,.0f} leaves, and a stored model holds {MAX_LEAVES:,}. "
                + (fix if values else "That is its default, which every study fits: use a shorter series.")
            )

    def estimator(self, params: Params, seed: int) -> Any:
        return getattr(import_module("sklearn.ensemble"), self.regressor)(**params, random_state=seed)

    def fitted(self, estimator: Any, rows: Rows) -> PackedTrees:
        self.check_size({name: [value] for name, value in estimator.get_params().items()}, len(rows.y_train))
        return PackedTrees.joined([PackedTrees.of(tree.tree_) for tree in _one_by_one(estimator, rows)])

    def train(self, prepared: Rows, params: Params, seed: int, trees: int, watch: Watch) -> None:
        total = np.zeros(len(prepared.y_validation))
        unscored: list[Any] = []
        grown = 0

        def forecasts() -> Vector:
            while unscored:
                total[:] += unscored.pop(0).predict(prepared.x_validation)
            return total / grown

        for tree in _one_by_one(self.estimator({**params, "n_estimators": trees}, seed), prepared):
            unscored.append(tree)
            grown += 1
            if watch(forecasts):
                break

    def _bootstraps(self, params: Mapping[str, Any]) -> bool:
        return params.get("bootstrap", self.parameters["bootstrap"].defaults[0])


def _one_by_one(forest: Any, rows: Rows) -> Iterator[Any]:
    """The forest's own trees, without the gigabytes that it takes to hold them all.

    A forest draws one seed per tree, so forests of one tree that share its generator draw the same.
    """
    generator = np.random.RandomState(forest.random_state)
    single = type(forest)(**forest.get_params() | {"n_estimators": 1, "random_state": generator})
    for _ in range(forest.n_estimators):
        yield single.fit(rows.x_train, rows.y_train, rows.train_weights).estimators_[0]
