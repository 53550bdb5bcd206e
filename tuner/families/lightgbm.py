"""LightGBM."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from tuner.core.fits import Matrix, Params, Rows
from tuner.core.metrics import Vector
from tuner.families._base import Family, ImpossiblePairing, Inert, Watch
from tuner.families._kinds import FLAG, FRACTION, POSITIVE, TREES, number, one_of, whole

_BINNING = ("max_bin", "min_data_in_bin", "subsample_for_bin", "linear_tree")
_DROPOUT = ("drop_rate", "skip_drop", "max_drop")
_GOSS = ("top_rate", "other_rate")


class LightGBM(Family):
    distributions = ("lightgbm",)
    is_boosted = True
    takes_weights = True
    predicts_in_blocks = True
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
        "objective": one_of("regression", "regression_l1", "huber", "quantile").default("regression"),
        "alpha": POSITIVE.default(0.9),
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
    }
    coupled = frozenset({"subsample", "subsample_freq", "num_leaves", "max_depth", "boosting_type"}).union(
        {"objective", "alpha", "linear_tree", "linear_lambda"}, _DROPOUT, _GOSS
    )
    quick_settings = {"learning_rate": 0.08, "extra_trees": True}
    starts = (
        {"learning_rate": 0.03, "num_leaves": 16, "max_depth": 6, "min_child_samples": 100, "max_bin": 255},
        {"learning_rate": 0.1, "num_leaves": 31, "max_depth": 6, "min_child_samples": 20, "max_bin": 255},
    )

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

        boosting = params.get("boosting_type")
        if boosting == "goss" and samples and repeats:
            raise ImpossiblePairing("boosting_type goss samples rows itself; remove subsample, or goss")
        if boosting == "goss" and params.get("top_rate", 0.2) + params.get("other_rate", 0.1) > 1:
            raise ImpossiblePairing("top_rate and other_rate add up to more than 1; lower one of them")
        if params.get("linear_tree") and params.get("objective") == "regression_l1":
            raise ImpossiblePairing("linear_tree cannot have objective regression_l1; remove one of the two")
        if params.get("objective") == "quantile" and params.get("alpha", 0.9) >= 1:
            raise ImpossiblePairing(
                "objective quantile needs an alpha below 1; give huber a space of its own"
            )
        for names, active, condition in [
            (_DROPOUT, boosting == "dart", "boosting_type is dart"),
            (_GOSS, boosting == "goss", "boosting_type is goss"),
            (["alpha"], params.get("objective") in ("huber", "quantile"), "objective is huber or quantile"),
            (["linear_lambda"], params.get("linear_tree"), "linear_tree is true"),
        ]:
            if not active:
                yield from (
                    Inert(name, f"has no effect unless {condition}") for name in names if name in params
                )

    def is_prefix(self, params: Mapping[str, Any]) -> bool:
        return params.get("boosting_type") != "dart"  # DART rescales its earlier trees

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        leaves = params.get("num_leaves", 31)
        columns = 0.3 + 0.7 * params.get("colsample_bytree", 1)
        return columns * (2.6 + 0.4 * leaves**0.5 + leaves * params.get("max_bin", 255) / 12_000)

    def estimator(self, params: Params, seed: int) -> Any:
        import lightgbm

        return lightgbm.LGBMRegressor(**params, random_state=seed, n_jobs=1, verbose=-1)

    def binning(self, params: Mapping[str, Any], rows: Rows) -> Params:
        binning = {name: params[name] for name in _BINNING if name in params}
        # On its own, LightGBM drops a column that cannot fill two leaves, which shifts its column sampling.
        # Only where no column comes near that can fits with different leaf sizes share their bins.
        leaf = params.get("min_child_samples", 20)
        if 8 * leaf > rows.fewest_distinct_from_median or params.get("max_bin", 255) < 8:
            return {**binning, "min_child_samples": leaf}
        return {**binning, "feature_pre_filter": False}

    def prepare(self, rows: Rows, binning: Params, seed: int) -> Any:
        import lightgbm

        settings = {**binning, "seed": seed, "num_threads": 1, "verbose": -1}
        train = lightgbm.Dataset(
            rows.x_train, rows.y_train, weight=rows.train_weights, params=settings
        ).construct()
        return (
            settings,
            train,
            train.create_valid(rows.x_validation, rows.y_validation, params=settings).construct(),
        )

    def train(self, prepared: Any, params: Params, seed: int, trees: int, watch: Watch) -> None:
        import lightgbm

        settings, train, validation = prepared
        repeatable = {"deterministic": True, "force_col_wise": True}
        # The estimator always passes num_leaves. Left out, it would follow from max_depth.
        booster = lightgbm.Booster(
            {"num_leaves": 31, **params, **settings, **repeatable, "metric": "None"}, train
        )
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


PLUGIN = LightGBM()
