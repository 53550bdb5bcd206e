"""CatBoost."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tuner.core.fits import Matrix, Params, Rows
from tuner.core.metrics import Vector
from tuner.families._base import ImpossiblePairing, Inert, Watch
from tuner.families._booster import Booster
from tuner.families._kinds import ANYTHING, FLAG, FRACTION, SIGNS, TREES, number, one_of, text, whole

_BINNING = ("border_count", "feature_border_type")
# From more rows, CatBoost samples to find its borders, and a fit draws another sample than `quantize` does.
_BORDER_SAMPLE = 200_000
_SHRINKAGE = ("model_shrink_rate", "langevin", "posterior_sampling", "monotone_constraints")
_ENDS_AUTOMATIC_RATE = ("l2_leaf_reg", "leaf_estimation_iterations", "leaf_estimation_method")
# A user's estimator with one of these is left to quantize the data itself.
_READING = ("cat_features", "nan_mode", "ignored_features", "has_time", "per_float_feature_quantization")
# Below so many trees, CatBoost does not combine categories unless it is told to.
_FEW_TREES = 200


class CatBoost(Booster):
    distributions = ("catboost",)
    takes_missing_values = True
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
            r"RMSE|MAE|Huber:delta=[\d.]+|Quantile(:alpha=[\d.]+)?|Poisson|Tweedie:variance_power=[\d.]+",
            "one of RMSE, MAE, Huber:delta=D, Quantile:alpha=A, Poisson, Tweedie:variance_power=P",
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
        "random_state": "random_seed",
    }
    fixed_parameters = {
        **dict.fromkeys(["random_seed", "thread_count", *_READING], ANYTHING),
        **dict.fromkeys(["one_hot_max_size", "max_ctr_complexity", "model_size_reg", "mvs_reg"], ANYTHING),
        **dict.fromkeys(["boost_from_average", "leaf_estimation_backtracking"], ANYTHING),
        **dict.fromkeys(["sampling_frequency", "fold_len_multiplier", "feature_weights"], ANYTHING),
        "task_type": one_of("CPU"),
    }
    unseeded = {"random_seed": 0}
    coupled = frozenset({"bootstrap_type", "bagging_temperature", "grow_policy", "min_data_in_leaf"}).union(
        {"boosting_type", "loss_function", "leaf_estimation_method"}, _SHRINKAGE
    )
    quick_settings = {"learning_rate": 0.08}
    starts = (
        {"learning_rate": 0.05, "depth": 5, "l2_leaf_reg": 10, "border_count": 254, "subsample": 0.8},
        {"learning_rate": 0.12, "depth": 6, "l2_leaf_reg": 3, "border_count": 254, "subsample": 0.8},
    )
    large_starts = ({"depth": 8, "l2_leaf_reg": 1, "border_count": 254, "random_strength": 0},)

    def effective(self, params: Params) -> Params:
        acting = super().effective(params)
        trees: Any = params.get("iterations")
        if trees and "cat_features" in params:
            # With its default spelt out, the counts on either side of the limit can share a fit.
            acting.setdefault("max_ctr_complexity", 1 if trees < _FEW_TREES else 4)
        return acting

    def inert(self, params: Mapping[str, Any]) -> Iterator[Inert]:
        bootstrap, policy = params.get("bootstrap_type"), params.get("grow_policy", "SymmetricTree")
        if "monotone_constraints" in params and policy != "SymmetricTree":
            raise ImpossiblePairing(f"grow_policy {policy} takes no monotone_constraints; use SymmetricTree")
        if "rsm" in params and "colsample_bylevel" in params:
            raise ImpossiblePairing("rsm and colsample_bylevel are one parameter; keep one of them")

        refused = _refused(params)
        for name, reason in refused.items():
            yield Inert(name, reason, is_refused=True)
        if "bagging_temperature" in params and bootstrap != "Bayesian":
            reason = "has no effect unless bootstrap_type is Bayesian"
            yield Inert("bagging_temperature", reason, is_refused=bootstrap in ("Bernoulli", "No"))
        if "min_data_in_leaf" in params and policy == "SymmetricTree":
            yield Inert("min_data_in_leaf", "has no effect unless grow_policy is Depthwise or Lossguide")
        causes = (params.keys() - refused.keys()).intersection(_ENDS_AUTOMATIC_RATE)
        if causes and "learning_rate" not in params:
            yield Inert("learning_rate", f"is 0.03, not automatic, because {min(causes)} is set", 0.03)

    def is_prefix(self, params: Mapping[str, Any]) -> bool:
        # The automatic rate, other losses' number of leaf steps and the combining of categories have defaults
        # that depend on the tree count. Shrinkage rescales the earlier trees.
        return (
            "learning_rate" in params
            and ("loss_function" not in params or "leaf_estimation_iterations" in params)
            and ("cat_features" not in params or "max_ctr_complexity" in params)
            and not any(params.get(name) for name in _SHRINKAGE)
        )

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        depth, borders = params.get("depth", 6), params.get("border_count", 254)
        columns = 0.4 + 0.6 * params.get("rsm", params.get("colsample_bylevel", 1))
        cost = 1.3 + borders / 750 + columns * (0.9 * depth + 2**depth * borders / 10_000)
        return cost * (0.8 + 0.4 * params.get("subsample", 0.8)) * (4 if "boosting_type" in params else 1)

    def estimator(self, params: Params, seed: int) -> Any:
        import catboost

        ours = {
            "random_seed": seed,
            "thread_count": 1,
            "logging_level": "Silent",
            "allow_writing_files": False,
        }
        return catboost.CatBoostRegressor(**ours | self.with_signs(self.applicable(params)))

    def binning(self, params: Mapping[str, Any], rows: Rows) -> Params:
        if len(rows.y_train) > _BORDER_SAMPLE or not params.keys().isdisjoint(_READING):
            return {"cat_features": params.get("cat_features")}
        return {name: params[name] for name in _BINNING if name in params}

    def prepare(self, rows: Rows, binning: Params, seed: int) -> Any:
        import catboost

        pool = partial(catboost.Pool, cat_features=binning.get("cat_features"), thread_count=1)
        train = pool(rows.x_train, rows.y_train, weight=rows.train_weights)
        if "cat_features" not in binning:
            train.quantize(**binning)
        return train, pool(rows.x_validation, np.full(len(rows.y_validation), _ValidationTap.MARK))

    def train(self, prepared: Any, params: Params, seed: int, trees: int, watch: Watch) -> None:
        train, validation = prepared
        tap = _ValidationTap(watch, np.exp if _has_log_link(params) else np.array)
        estimator = self.estimator({**params, "iterations": trees}, seed)
        # Under the overfitting detector the tap sees the validation rows after every tree, while the long
        # period spares the training rows all metrics. CatBoost warns of just that, so its log is dropped.
        estimator.set_params(eval_metric=tap, od_type="Iter", od_wait=1, metric_period=trees)
        estimator.fit(train, eval_set=validation, use_best_model=False, log_cerr=io.StringIO())
        if tap.error:
            raise tap.error

    def save(self, estimator: Any, path: Path) -> None:
        estimator.save_model(str(path))

    def load(self, model: bytes) -> Callable[[Matrix], Vector]:
        import catboost

        loaded = catboost.CatBoostRegressor().load_model(blob=model)
        # Once loaded, it no longer undoes its link function unasked.
        output = "Exponent" if _has_log_link(loaded.get_all_params()) else "RawFormulaVal"
        return partial(loaded.predict, prediction_type=output, thread_count=1)


def _has_log_link(params: Mapping[str, Any]) -> bool:
    return params.get("loss_function", "RMSE").startswith(("Poisson", "Tweedie"))


def _refused(params: Mapping[str, Any]) -> dict[str, str]:
    """The parameters that belong to another alternative than the chosen one, each with the reason."""
    policy, refused = params.get("grow_policy", "SymmetricTree"), {}
    if params.get("bootstrap_type") in ("Bayesian", "No"):
        refused["subsample"] = "applies only if bootstrap_type is MVS or Bernoulli"
    if policy != "Lossguide":
        refused["max_leaves"] = "applies only if grow_policy is Lossguide"
    if params.get("boosting_type") == "Ordered" and policy != "SymmetricTree":
        refused["boosting_type"] = "is Plain unless grow_policy is SymmetricTree"
    is_smooth = not params.get("loss_function", "").startswith(("MAE", "Quantile"))
    if params.get("leaf_estimation_method") == "Newton" and not is_smooth:
        refused["leaf_estimation_method"] = "Newton does not apply to MAE or Quantile"
    if params.get("posterior_sampling"):
        refused["model_shrink_rate"] = "is set by posterior_sampling"
        if params.get("langevin") is False:
            refused["langevin"] = "is set by posterior_sampling"
    return {name: reason for name, reason in refused.items() if name in params}


class _ValidationTap:
    """A custom metric, which is the one way to CatBoost's running forecasts.

    It improves with every tree until the fit is to stop, and the overfitting detector then ends it. A
    callback could do that too, but CatBoost copies the whole history of its metrics for each call.
    """

    # The target of every validation row. It tells them from the training rows, which come first and last.
    MARK = np.float32(1.2345e-30)
    no_jit = True  # or CatBoost imports numba, and warns that it cannot compile `evaluate`

    def __init__(self, watch: Watch, to_forecasts: Callable[[Vector], Vector]) -> None:
        self._watch, self._to_forecasts = watch, to_forecasts
        self._trees, self._has_stopped = 0, False
        self.error: BaseException | None = None

    def __deepcopy__(self, memo: object) -> "_ValidationTap":
        return self  # CatBoost copies its parameters

    def evaluate(self, approxes: Sequence[Vector], target: Vector, weight: object) -> tuple[float, float]:
        if target[0] != self.MARK:
            return 0.0, 1.0
        if not self._has_stopped:  # the detector never ends a fit at its first tree
            self._trees += 1
            try:
                self._has_stopped = self._watch(lambda: self._to_forecasts(approxes[0]))
            except BaseException as error:  # CatBoost would turn it into text
                self.error, self._has_stopped = error, True
        return (0 if self._has_stopped else self._trees), 1.0

    def get_final_error(self, error: float, weight: float) -> float:
        return error

    def is_max_optimal(self) -> bool:
        return True


PLUGIN = CatBoost()
