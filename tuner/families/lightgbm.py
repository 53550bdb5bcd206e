"""LightGBM."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tuner.core.fits import Matrix, Params, Rows
from tuner.core.metrics import Vector
from tuner.families._base import ImpossiblePairing, Inert, Watch
from tuner.families._booster import Booster
from tuner.families._kinds import ANYTHING, FLAG, FRACTION, POSITIVE, SIGNS, TREES, number, one_of, whole
from tuner.families._lightgbm_bins import (
    BINNING,
    FIXED_BINNING,
    SharedBins,
    bins_by_column,
    was_binned_wrongly,
)

_DROPOUT = ("drop_rate", "skip_drop", "max_drop")
_BYTES_PER_BIN = 16
_GOSS = ("top_rate", "other_rate")
_OBJECTIVE = one_of(
    *("regression", "regression_l1", "huber", "quantile", "poisson", "tweedie", "gamma", "fair", "mape"),
    aliases={
        **dict.fromkeys(["l2", "mse", "rmse", "regression_l2", "mean_squared_error"], "regression"),
        **dict.fromkeys(["l1", "mae", "mean_absolute_error"], "regression_l1"),
    },
)
_OBJECTIVES_OF = {
    "alpha": ("huber", "quantile"),
    "tweedie_variance_power": ("tweedie",),
    "poisson_max_delta_step": ("poisson",),
    "fair_c": ("fair",),
}
_MILD: Params = {"max_depth": -1, "subsample": 0.85, "colsample_bytree": 0.9, "reg_lambda": 1, "max_bin": 255}


class LightGBM(Booster):
    distributions = ("lightgbm",)
    takes_missing_values = True
    count_parameter = "n_estimators"
    default_count = 100
    model_file = "model.txt"
    parameters = {
        "n_estimators": TREES,
        "learning_rate": POSITIVE.default(0.1),
        "num_leaves": whole(2, 131_072).default(31),
        "max_depth": whole(-1).default(-1),
        "min_child_samples": whole(0).default(20),
        "min_child_weight": number().default(1e-3),
        "min_split_gain": number().default(0),
        "reg_alpha": number().default(0),
        "reg_lambda": number().default(0),
        "max_delta_step": number().default(0),
        "path_smooth": number().default(0),
        "subsample": FRACTION.default(1),
        "subsample_freq": whole(0).default(0),
        "colsample_bytree": FRACTION.default(1),
        "feature_fraction_bynode": FRACTION.default(1),
        "extra_trees": FLAG.default(False),
        "max_bin": whole(2).default(255),
        "min_data_in_bin": whole(1).default(3),
        "subsample_for_bin": whole(1).default(200_000),
        "linear_tree": FLAG.default(False),
        "linear_lambda": number().default(0),
        "objective": _OBJECTIVE.default("regression"),
        "alpha": POSITIVE.default(0.9),
        "tweedie_variance_power": number(1, 2, below=True),
        "poisson_max_delta_step": POSITIVE,
        "fair_c": POSITIVE,
        "monotone_constraints": SIGNS,
        "boosting_type": one_of("gbdt", "dart", "goss").default("gbdt"),
        "drop_rate": number(0, 1).default(0.1),
        "skip_drop": number(0, 1).default(0.5),
        "max_drop": whole(0).default(50),
        "top_rate": FRACTION.default(0.2),
        "other_rate": FRACTION.default(0.1),
    }
    aliases = {
        "num_iterations": "n_estimators",
        "num_boost_round": "n_estimators",
        "eta": "learning_rate",
        "min_data_in_leaf": "min_child_samples",
        "min_sum_hessian_in_leaf": "min_child_weight",
        "min_gain_to_split": "min_split_gain",
        "lambda_l1": "reg_alpha",
        "lambda_l2": "reg_lambda",
        "bagging_fraction": "subsample",
        "bagging_freq": "subsample_freq",
        "feature_fraction": "colsample_bytree",
        "colsample_bynode": "feature_fraction_bynode",
        "boosting": "boosting_type",
        "max_leaves": "num_leaves",
        "bin_construct_sample_cnt": "subsample_for_bin",
        "seed": "random_state",
        "num_threads": "n_jobs",
    }
    ignored_aliases = frozenset({"eta", "max_leaves"})
    fixed_parameters = dict.fromkeys(
        [
            *FIXED_BINNING,
            *("n_jobs", "deterministic", "force_col_wise", "force_row_wise", "histogram_pool_size"),
            *("bagging_seed", "feature_fraction_seed", "extra_seed", "drop_seed"),
            *("cat_smooth", "cat_l2", "max_cat_threshold", "max_cat_to_onehot", "min_data_per_group"),
            *("monotone_constraints_method", "monotone_penalty", "interaction_constraints", "feature_contri"),
            *("reg_sqrt", "uniform_drop", "xgboost_dart_mode"),
        ],
        ANYTHING,
    )
    unseeded = {"random_state": None}
    coupled = frozenset({"subsample", "subsample_freq", "num_leaves", "max_depth", "boosting_type"}).union(
        {"objective", "linear_tree", "linear_lambda"}, _OBJECTIVES_OF, _DROPOUT, _GOSS
    )
    quick_settings = {"learning_rate": 0.08, "extra_trees": True}
    starts = (
        {"learning_rate": 0.03, "num_leaves": 16, "max_depth": 6, "min_child_samples": 100, "max_bin": 255},
        {"learning_rate": 0.1, "num_leaves": 31, "max_depth": 6, "min_child_samples": 20, "max_bin": 255},
    )
    large_starts = (
        {"num_leaves": 128, "min_child_samples": 4, "extra_trees": True, **_MILD},
        {"num_leaves": 128, "min_child_samples": 6, "extra_trees": False, **_MILD},
    )

    def params_of(self, estimator: Any) -> Params | None:
        if isinstance(getattr(estimator, "monotone_constraints", None), str | dict):
            return None  # LightGBM itself does not read these as we do
        return super().params_of(estimator)

    def inert(self, params: Mapping[str, Any]) -> Iterator[Inert]:
        samples, repeats = params.get("subsample", 1) < 1, params.get("subsample_freq", 0) > 0
        if samples and not repeats:
            yield Inert("subsample", "has no effect unless subsample_freq is above 0")
        if repeats and not samples:
            yield Inert("subsample_freq", "has no effect while subsample is 1")

        depth = params.get("max_depth", -1)
        if 0 < depth < 17 and params.get("num_leaves", 31) > 2**depth:
            yield Inert("num_leaves", "has no effect beyond 2^max_depth", 2**depth)
        if depth == 0:
            yield Inert("max_depth", "of 0 means no limit, as -1 does")

        boosting, objective = params.get("boosting_type"), params.get("objective")
        if boosting == "goss" and params.get("top_rate", 0.2) + params.get("other_rate", 0.1) > 1:
            raise ImpossiblePairing("top_rate and other_rate add up to more than 1; lower one of them")
        if objective == "quantile" and params.get("alpha", 0.9) >= 1:
            raise ImpossiblePairing(
                "objective quantile needs an alpha below 1; give huber a space of its own"
            )
        if "monotone_constraints" in params and objective in ("regression_l1", "quantile", "mape"):
            raise ImpossiblePairing(
                f"objective {objective} takes no monotone_constraints; remove one of them"
            )

        if boosting == "goss" and samples and repeats:
            for name in ("subsample", "subsample_freq"):
                yield Inert(name, "does not apply to goss, which samples rows itself", is_refused=True)
        is_linear = params.get("linear_tree", False)
        if is_linear and objective == "regression_l1":
            is_linear = False
            yield Inert("linear_tree", "does not apply to objective regression_l1", is_refused=True)
        for names, acts, condition in [
            (_DROPOUT, boosting == "dart", "boosting_type is dart"),
            (_GOSS, boosting == "goss", "boosting_type is goss"),
            (["linear_lambda"], is_linear, "linear_tree is true"),
        ]:
            for name in names:
                if name in params and not acts:
                    yield Inert(name, f"has no effect unless {condition}")
        for name, objectives in _OBJECTIVES_OF.items():
            if name in params and objective not in objectives:
                yield Inert(name, f"has no effect unless objective is {' or '.join(objectives)}")

    def is_prefix(self, params: Mapping[str, Any]) -> bool:
        return params.get("boosting_type") != "dart"  # DART rescales its earlier trees

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        leaves = params.get("num_leaves", 31)
        columns = 0.3 + 0.7 * params.get("colsample_bytree", 1)
        return columns * (2.6 + 0.4 * leaves**0.5 + leaves * params.get("max_bin", 255) / 12_000)

    def estimator(self, params: Params, seed: int) -> Any:
        import lightgbm

        return lightgbm.LGBMRegressor(
            **_own_settings(params, seed) | self.with_signs(self.applicable(params))
        )

    def fit_revision(self, params: Params, rows: Rows) -> int:
        is_shared = self.count_parameter not in params
        return 1 if is_shared and was_binned_wrongly(params, rows) else 0

    def binning(self, params: Mapping[str, Any], rows: Rows) -> Params:
        return {name: params[name] for name in (*BINNING, *FIXED_BINNING) if name in params}

    def prepare(self, rows: Rows, binning: Params, seed: int) -> SharedBins:
        return SharedBins(rows, {"random_state": seed, **binning})

    def train(self, prepared: SharedBins, params: Params, seed: int, trees: int, watch: Watch) -> None:
        import lightgbm

        # The estimator always passes num_leaves. Left out, it would follow from max_depth.
        settings: dict[str, Any] = _own_settings(params, seed) | {"metric": "None", "num_leaves": 31}
        settings |= self.with_signs(params, prepared.rows)
        train, validation = prepared.datasets_for(params)
        if "histogram_pool_size" not in settings:
            _check_memory(settings["num_leaves"], sum(bins_by_column(train)))
        booster = lightgbm.Booster(settings, train)
        booster.add_valid(validation, "validation")

        def forecasts() -> Vector:
            # A custom metric is the one public way to the booster's running validation forecasts.
            return booster.eval_valid(lambda running, _: ("forecasts", running, False))[0][2]

        for _ in range(trees):
            booster.update()  # a round may add no tree; like the estimator, we still count it
            if watch(forecasts):
                break

    def save(self, estimator: Any, path: Path) -> None:
        estimator.booster_.save_model(path)

    def load(self, model: bytes) -> Callable[[Matrix], Vector]:
        import lightgbm

        return partial(lightgbm.Booster(model_str=model.decode()).predict, num_threads=1)


def _own_settings(params: Params, seed: int) -> dict[str, Any]:
    settings = {"random_state": seed, "n_jobs": 1, "verbose": -1, "deterministic": True}
    if not params.get("force_row_wise"):
        # Or LightGBM picks a layout by timing both, and in rare cases they give different trees.
        settings["force_col_wise"] = True
    return settings


def _check_memory(leaves: int, bins: int) -> None:
    """LightGBM makes a histogram for each of `num_leaves` at once, and crashes if they do not fit."""
    size = leaves * bins * _BYTES_PER_BIN
    try:
        np.empty(size, np.uint8)  # only reserved, so this takes no time
    except MemoryError:
        raise ValueError(
            f"num_leaves {leaves:,} needs {size / 1e9:.1f} GB of memory, more than there is; "
            "lower num_leaves or max_bin"
        ) from None


PLUGIN = LightGBM()
