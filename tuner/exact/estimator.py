"""The scikit-learn estimator: parameters, the choice of engine, prediction and saving."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from tuner.exact import storage
from tuner.exact.boosting import LARGEST_TARGET, boost
from tuner.exact.columns import Columns
from tuner.exact.compiling import Array
from tuner.exact.growing import Rules
from tuner.exact.losses import best_constant, make_loss
from tuner.exact.tree import Tree

OnTree = Callable[[Tree], bool]

EXACT, SCIKIT_LEARN = "exact", "scikit-learn"
# Any other value of one of these hands the training to scikit-learn.
_ENGINE_NEEDS = {
    "min_weight_fraction_leaf": 0,
    "min_impurity_decrease": 0,
    "max_leaf_nodes": None,
    "n_iter_no_change": None,
    "ccp_alpha": 0,
    "verbose": 0,
}


class ExactGradientBoostingRegressor(RegressorMixin, BaseEstimator):
    """scikit-learn's `GradientBoostingRegressor`, with the same parameters and a much faster exact search.

    The two give the same model, except where splits tie or features are sampled.

    Attributes:
        baseline_: The prediction before the first tree.
        trees_: The fitted trees.
        engine_: What trained them: `engine`, or "scikit-learn" if the sample weights were beyond the engine.
    """

    _parameter_constraints = GradientBoostingRegressor._parameter_constraints

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        criterion: str = "deprecated",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: str | None = None,
        random_state: int | np.random.RandomState | None = None,
        max_features: float | str | None = None,
        alpha: float = 0.9,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.subsample = subsample
        self.criterion = criterion
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_depth = max_depth
        self.min_impurity_decrease = min_impurity_decrease
        self.init = init
        self.random_state = random_state
        self.max_features = max_features
        self.alpha = alpha
        self.verbose = verbose
        self.max_leaf_nodes = max_leaf_nodes
        self.warm_start = warm_start
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.ccp_alpha = ccp_alpha

    @property
    def engine(self) -> str:
        """What trains a model with these parameters: "exact" or "scikit-learn"."""
        supported = all(getattr(self, name) == value for name, value in _ENGINE_NEEDS.items())
        return EXACT if supported else SCIKIT_LEARN

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        self._check_parameters()
        matrix, target = validate_data(self, X, y, dtype=np.float32, y_numeric=True)
        return self._train(Columns(matrix), target, sample_weight, None)

    def fit_columns(
        self,
        columns: Columns,
        y: ArrayLike,
        on_tree: OnTree | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit on inputs that are already sorted. `on_tree` gets each tree, and stops the fit with True."""
        self._check_parameters()
        validate_data(self, columns.matrix, skip_check_array=True)
        return self._train(columns, y, sample_weight, on_tree)

    def predict(self, X: ArrayLike) -> Array:
        *_, predictions = self._running_predictions(X)
        return predictions

    def staged_predict(self, X: ArrayLike) -> Iterator[Array]:
        """Yield the predictions after each tree."""
        for predictions in self._running_predictions(X):
            yield predictions.copy()

    @property
    def n_estimators_(self) -> int:
        """The number of trees, which is below `n_estimators` if the fit was stopped."""
        check_is_fitted(self)
        return len(self.trees_)

    @property
    def feature_importances_(self) -> Array:
        """Each input's share of the decrease in squared error, or all zeros if no tree has a split."""
        check_is_fitted(self)
        nodes = np.concatenate([tree.nodes for tree in self.trees_])
        gains = np.bincount(nodes["feature"], nodes["gain"], minlength=self.n_features_in_)
        return gains / gains.sum() if gains.any() else gains

    def save(self, path: str | Path) -> None:
        """Write the model to one file at exactly `path`. A generator given as `random_state` is left out."""
        check_is_fitted(self)
        parameters = self.get_params()
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = None
        description = {
            "parameters": parameters,
            "baseline": self.baseline_,
            "engine": self.engine_,
            "feature_names": list(getattr(self, "feature_names_in_", [])),
        }
        storage.write(Path(path), description, self.trees_)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        description, trees = storage.read(Path(path))
        model = cls(**description["parameters"])
        model.baseline_, model.engine_, model.trees_ = description["baseline"], description["engine"], trees
        model.n_features_in_ = trees[0].n_features
        if description["feature_names"]:
            model.feature_names_in_ = np.array(description["feature_names"], dtype=object)
        return model

    def _check_parameters(self) -> None:
        self._validate_params()
        if self.init not in (None, "zero"):
            raise ValueError(
                f"init={self.init!r} is not supported: the model starts from one number. "
                "Use None or 'zero', or fit that estimator's residuals."
            )
        if self.warm_start:
            raise ValueError(
                "warm_start=True is not supported. Fit the largest n_estimators once and use staged_predict."
            )

    def _train(
        self, columns: Columns, y: ArrayLike, sample_weight: ArrayLike | None, on_tree: OnTree | None
    ) -> Self:
        target, weights = _check_target(y, columns.n_rows), None
        if sample_weight is not None:
            weights = _check_sample_weight(sample_weight, columns.matrix, dtype=np.float64)
        if self.engine == EXACT and (weights is None or can_weigh(weights)):
            return self._train_exactly(columns, target, weights, on_tree)
        return self._train_with_scikit_learn(columns.matrix, target, weights, on_tree)

    def _train_exactly(
        self, columns: Columns, y: Array, weights: Array | None, on_tree: OnTree | None
    ) -> Self:
        self.engine_, self.trees_ = EXACT, list[Tree]()
        self.baseline_ = 0.0 if self.init == "zero" else best_constant(self.loss, self.alpha, y, weights)
        loss = make_loss(self.loss, self.alpha, y, weights)
        generator = check_random_state(self.random_state)
        with closing(
            boost(columns, loss, self.baseline_, self.rules(columns), generator, self.n_estimators)
        ) as trees:
            for tree in trees:
                if self._keep(tree, on_tree):
                    break
        return self

    def _train_with_scikit_learn(
        self, X: Array, y: Array, weights: Array | None, on_tree: OnTree | None
    ) -> Self:
        def monitor(stage: int, model: Any, _: Any) -> bool:
            self.baseline_ = 0.0 if self.init == "zero" else float(model.init_.constant_.item())
            tree = Tree.from_scikit_learn(model.estimators_[stage, 0].tree_, self.learning_rate)
            return self._keep(tree, on_tree)

        self.engine_, self.trees_ = SCIKIT_LEARN, []
        # scikit-learn 1.11 drops `criterion`, so it is passed on only if it was set.
        parameters = {name: value for name, value in self.get_params().items() if value != "deprecated"}
        GradientBoostingRegressor(**parameters).fit(X, y, weights, monitor)
        return self

    def _keep(self, tree: Tree, on_tree: OnTree | None) -> bool:
        """Add a tree to the model, and say whether to stop."""
        self.trees_.append(tree)
        return on_tree is not None and on_tree(tree)

    def rules(self, columns: Columns) -> Rules:
        """Resolve fractions and names to counts, as scikit-learn does."""
        n_rows = columns.n_rows
        min_leaf = _row_count(self.min_samples_leaf, n_rows)
        return Rules(
            learning_rate=float(self.learning_rate),
            max_depth=int(min(self.max_depth or n_rows, n_rows)),
            min_leaf=min_leaf,
            min_split=max(_row_count(self.min_samples_split, n_rows), 2 * min_leaf),
            max_features=_feature_count(self.max_features, columns.n_features),
            n_in_bag=max(1, int(self.subsample * n_rows)),
        )

    def _running_predictions(self, X: ArrayLike) -> Iterator[Array]:
        """Yield one and the same array after adding each tree to it."""
        check_is_fitted(self)
        matrix = validate_data(self, X, dtype=np.float32, order="C", reset=False)
        predictions = np.full(len(matrix), self.baseline_)
        for tree in self.trees_:
            tree.add_to(predictions, matrix)
            yield predictions


def _row_count(setting: float, n_rows: int) -> int:
    return min(int(setting), n_rows + 1) if isinstance(setting, Integral) else math.ceil(setting * n_rows)


def _feature_count(setting: float | str | None, n_features: int) -> int:
    if setting is None:
        return n_features
    if isinstance(setting, str):
        return max(1, int(math.sqrt(n_features) if setting == "sqrt" else math.log2(n_features)))
    return (
        min(int(setting), n_features) if isinstance(setting, Integral) else max(1, int(setting * n_features))
    )


def can_weigh(weights: Array) -> bool:
    """Whether no weight is negative, or so small that it vanishes in their sum."""
    return bool(weights[weights != 0].min() > np.finfo(np.float64).eps * np.abs(weights).sum())


def _check_target(y: ArrayLike, n_rows: int) -> Array:
    target = column_or_1d(check_array(y, dtype=np.float64, ensure_2d=False, input_name="y"), warn=True)
    if len(target) != n_rows:
        raise ValueError(f"y has {len(target)} values, but the inputs have {n_rows} rows.")
    if np.abs(target).max() > LARGEST_TARGET:
        raise ValueError(f"y has values beyond {LARGEST_TARGET:g} in size. Rescale it.")
    return np.ascontiguousarray(target)


def warm_up(weighted: bool = False) -> None:
    """Load the kernels from the cache, or compile them, so that no later fit or prediction waits for that.

    Fits with sample weights have a kernel of their own, which `weighted` loads instead.
    """
    X, y, weights = [[0.0], [1.0]], [0.0, 1.0], [1.0, 2.0] if weighted else None
    ExactGradientBoostingRegressor(n_estimators=1, random_state=0).fit(X, y, weights).predict(X)
