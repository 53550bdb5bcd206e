"""CatBoost."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tuner.core.fits import Matrix, Params, Rows
from tuner.core.metrics import Vector
from tuner.families._base import Family, ImpossiblePairing, Inert, Watch
from tuner.families._kinds import FLAG, FRACTION, SIGNS, TREES, number, one_of, text, whole

_BINNING = ("border_count", "feature_border_type")
# From more rows, CatBoost samples to find its borders, and a fit draws another sample than `quantize` does.
_BORDER_SAMPLE = 200_000
_SHRINKAGE = ("model_shrink_rate", "langevin", "posterior_sampling", "monotone_constraints")
_ENDS_AUTOMATIC_RATE = ("l2_leaf_reg", "leaf_estimation_iterations", "leaf_estimation_method")


class CatBoost(Family):
    distributions = ("catboost",)
    is_boosted = True
    takes_weights = True
    predicts_in_blocks = True
    count_parameter = "iterations"
    default_count = 1000
    model_file = "model.cbm"
    parameters = {
        "iterations": TREES,
        "learning_rate": FRACTION,
        "depth": whole(1, 16).default(6),
        "l2_leaf_reg": number(),
        "border_count": whole(1, 65_535).default(254),
        "feature_border_type": one_of(
            "GreedyLogSum", "Median", "Uniform", "UniformAndQuantiles", "MaxLogSum", "MinEntropy"
        ).default("GreedyLogSum"),
        "random_strength": number().default(1),
        "rsm": FRACTION.default(1),
        "colsample_bylevel": FRACTION.default(1),
        "bootstrap_type": one_of("MVS", "Bayesian", "Bernoulli", "No"),
        "subsample": FRACTION,
        "bagging_temperature": number(),
        "grow_policy": one_of("SymmetricTree", "Depthwise", "Lossguide").default("SymmetricTree"),
        "min_data_in_leaf": whole(1).default(1),
        "max_leaves": whole(2, 65_536),
        "boosting_type": one_of("Plain", "Ordered").default("Plain"),
        "score_function": one_of("Cosine", "L2"),
        "loss_function": text(
            r"RMSE|MAE|Huber:delta=[\d.]+|Quantile(:alpha=[\d.]+)?",
            "one of RMSE, MAE, Huber:delta=D, Quantile:alpha=A",
        ).default("RMSE"),
        "leaf_estimation_iterations": whole(1),
        "leaf_estimation_method": one_of("Newton", "Gradient"),
        "model_shrink_rate": number(),
        "langevin": FLAG,
        "posterior_sampling": FLAG,
        "monotone_constraints": SIGNS,
    }
    aliases = {
        **dict.fromkeys(["n_estimators", "num_boost_round", "num_trees"], "iterations"),
        "eta": "learning_rate",
        "max_depth": "depth",
        "reg_lambda": "l2_leaf_reg",
        "max_bin": "border_count",
        "min_child_samples": "min_data_in_leaf",
        "num_leaves": "max_leaves",
        "objective": "loss_function",
    }
    coupled = frozenset({"bootstrap_type", "bagging_temperature", "grow_policy", "min_data_in_leaf"}).union(
        {"boosting_type", "loss_function", "leaf_estimation_method"}, _SHRINKAGE
    )
    quick_settings = {"learning_rate": 0.08}
    starts = (
        {"learning_rate": 0.05, "depth": 5, "l2_leaf_reg": 10, "border_count": 254, "subsample": 0.8},
        {"learning_rate": 0.12, "depth": 6, "l2_leaf_reg": 3, "border_count": 254, "subsample": 0.8},
    )

    def inert(self, params: Mapping[str, Any]) -> Iterator[Inert]:
        bootstrap, policy = params.get("bootstrap_type"), params.get("grow_policy", "SymmetricTree")
        if "subsample" in params and bootstrap in ("Bayesian", "No"):
            raise ImpossiblePairing(f"bootstrap_type {bootstrap} takes no subsample; use MVS or Bernoulli")
        if "bagging_temperature" in params and bootstrap in ("Bernoulli", "No"):
            raise ImpossiblePairing(f"bootstrap_type {bootstrap} takes no bagging_temperature; use Bayesian")
        if "max_leaves" in params and policy != "Lossguide":
            raise ImpossiblePairing("max_leaves needs grow_policy Lossguide; set that, or remove max_leaves")
        if params.get("boosting_type") == "Ordered" and policy != "SymmetricTree":
            raise ImpossiblePairing(f"boosting_type Ordered cannot have grow_policy {policy}; use Plain")
        if "monotone_constraints" in params and policy != "SymmetricTree":
            raise ImpossiblePairing(f"grow_policy {policy} takes no monotone_constraints; use SymmetricTree")
        if " " in params.get("monotone_constraints", ""):
            raise ImpossiblePairing("CatBoost cannot read monotone_constraints with spaces; remove them")
        if params.get("leaf_estimation_method") == "Newton" and params.get("loss_function", "").startswith(
            ("MAE", "Quantile")
        ):
            raise ImpossiblePairing(
                "leaf_estimation_method Newton needs a smooth loss_function; use Gradient"
            )
        if params.get("posterior_sampling") and (
            params.get("langevin") is False or "model_shrink_rate" in params
        ):
            raise ImpossiblePairing("posterior_sampling sets langevin and model_shrink_rate; remove those")
        if "rsm" in params and "colsample_bylevel" in params:
            raise ImpossiblePairing("rsm and colsample_bylevel are one parameter; keep one of them")

        if "bagging_temperature" in params and bootstrap != "Bayesian":
            yield Inert("bagging_temperature", "has no effect unless bootstrap_type is Bayesian")
        if "min_data_in_leaf" in params and policy == "SymmetricTree":
            yield Inert("min_data_in_leaf", "has no effect unless grow_policy is Depthwise or Lossguide")
        if "learning_rate" not in params and (cause := params.keys() & _ENDS_AUTOMATIC_RATE):
            yield Inert("learning_rate", f"is 0.03, not automatic, because {min(cause)} is set", 0.03)

    def is_prefix(self, params: Mapping[str, Any]) -> bool:
        # The automatic rate, and other losses' default number of leaf steps, depend on the tree count.
        # Shrinkage rescales the earlier trees.
        return (
            "learning_rate" in params
            and ("loss_function" not in params or "leaf_estimation_iterations" in params)
            and not any(params.get(name) for name in _SHRINKAGE)
        )

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        depth, borders = params.get("depth", 6), params.get("border_count", 254)
        columns = 0.4 + 0.6 * params.get("rsm", params.get("colsample_bylevel", 1))
        cost = 1.3 + borders / 750 + columns * (0.9 * depth + 2**depth * borders / 10_000)
        return cost * (0.8 + 0.4 * params.get("subsample", 0.8)) * (4 if "boosting_type" in params else 1)

    def estimator(self, params: Params, seed: int) -> Any:
        import catboost

        return catboost.CatBoostRegressor(
            **params, random_seed=seed, thread_count=1, logging_level="Silent", allow_writing_files=False
        )

    def binning(self, params: Mapping[str, Any], rows: Rows) -> Params:
        is_quantized = len(rows.y_train) <= _BORDER_SAMPLE
        return {name: params[name] for name in _BINNING if name in params and is_quantized}

    def prepare(self, rows: Rows, binning: Params, seed: int) -> Any:
        import catboost

        train = catboost.Pool(rows.x_train, rows.y_train, weight=rows.train_weights, thread_count=1)
        if train.num_row() <= _BORDER_SAMPLE:
            train.quantize(**binning)
        return train, catboost.Pool(rows.x_validation, rows.y_validation, thread_count=1)

    def train(self, prepared: Any, params: Params, seed: int, trees: int, watch: Watch) -> None:
        train, validation = prepared
        tap = _ValidationTap(validation.num_row(), watch)
        estimator = self.estimator({**params, "iterations": trees}, seed).set_params(eval_metric=tap)
        estimator.fit(train, eval_set=validation, use_best_model=False, callbacks=[tap])

    def save(self, estimator: Any, path: Path) -> None:
        estimator.save_model(str(path))

    def load(self, model: bytes) -> Callable[[Matrix], Vector]:
        import catboost

        return partial(catboost.CatBoostRegressor().load_model(blob=model).predict, thread_count=1)


class _ValidationTap:
    """A custom metric is the one way to CatBoost's running forecasts, and a callback the one way to stop."""

    no_jit = True  # or CatBoost imports numba, and warns that it cannot compile `evaluate`

    def __init__(self, rows: int, watch: Watch) -> None:
        self._forecasts = np.empty(rows)
        self._watch = watch

    def __deepcopy__(self, memo: object) -> "_ValidationTap":
        return self  # CatBoost copies its parameters, but the metric and the callback must stay one object

    def evaluate(self, approxes: Sequence[Vector], target: Vector, weight: object) -> tuple[float, float]:
        if len(target) == len(self._forecasts):  # the training rows come first, so a tie does no harm
            self._forecasts[:] = approxes[0]
        return 0.0, 1.0

    def get_final_error(self, error: float, weight: float) -> float:
        return error

    def is_max_optimal(self) -> bool:
        return False

    def after_iteration(self, info: object) -> bool:
        return not self._watch(lambda: self._forecasts)


PLUGIN = CatBoost()
