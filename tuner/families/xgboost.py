"""XGBoost."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tuner.core.fits import Matrix, Params, Rows
from tuner.core.metrics import Vector
from tuner.families._base import ImpossiblePairing, Inert, Watch
from tuner.families._booster import Booster
from tuner.families._kinds import (
    ANYTHING,
    FLAG,
    FRACTION,
    NOTHING,
    POSITIVE,
    SIGNS,
    TREES,
    number,
    one_of,
    whole,
)

_DROPOUT = ("rate_drop", "skip_drop", "one_drop")
_OBJECTIVE_OF = {
    "huber_slope": "reg:pseudohubererror",
    "quantile_alpha": "reg:quantileerror",
    "tweedie_variance_power": "reg:tweedie",
}
_OBJECTIVES = ("reg:squarederror", "reg:absoluteerror", *_OBJECTIVE_OF.values(), "count:poisson", "reg:gamma")
# How the estimator reads its data.
_READING = ("missing", "enable_categorical", "feature_types")


class XGBoost(Booster):
    distributions = ("xgboost", "xgboost-cpu")
    takes_missing_values = True
    count_parameter = "n_estimators"
    default_count = 100
    model_file = "model.ubj"
    parameters = {
        "n_estimators": TREES,
        "learning_rate": POSITIVE.default(0.3),
        "max_depth": (whole(0) | NOTHING).default(6, None),
        "max_leaves": whole(0).default(0),
        "min_child_weight": number().default(1),
        "gamma": number().default(0),
        "reg_alpha": number().default(0),
        "reg_lambda": number().default(1),
        "max_delta_step": number().default(0),
        "subsample": FRACTION.default(1),
        "colsample_bytree": FRACTION.default(1),
        "colsample_bylevel": FRACTION.default(1),
        "colsample_bynode": FRACTION.default(1),
        "max_bin": whole(2).default(256),
        "tree_method": one_of("hist", "approx", "exact", aliases={"auto": "hist"}).default("hist"),
        "grow_policy": one_of("depthwise", "lossguide").default("depthwise"),
        "num_parallel_tree": whole(1).default(1),
        "monotone_constraints": SIGNS,
        "objective": one_of(*_OBJECTIVES).default("reg:squarederror"),
        "huber_slope": POSITIVE.default(1),
        "quantile_alpha": number(0, 1, above=True, below=True),
        "tweedie_variance_power": number(1, 2, below=True),
        "booster": one_of("gbtree", "dart").default("gbtree"),
        "rate_drop": number(0, 1).default(0),
        "skip_drop": number(0, 1).default(0),
        "one_drop": FLAG.default(False),
    }
    aliases = {
        "eta": "learning_rate",
        "alpha": "reg_alpha",
        "lambda": "reg_lambda",
        "min_split_loss": "gamma",
        "num_boost_round": "n_estimators",
        "seed": "random_state",
        "nthread": "n_jobs",
    }
    signs_type = tuple
    ignored_aliases = frozenset({"num_boost_round"})
    fixed_parameters = {
        **dict.fromkeys(["random_state", "n_jobs", *_READING], ANYTHING),
        **dict.fromkeys(["base_score", "max_cat_to_onehot", "max_cat_threshold"], ANYTHING),
        **dict.fromkeys(["scale_pos_weight", "validate_parameters", "max_cached_hist_node"], ANYTHING),
        "interaction_constraints": ANYTHING,
        "sampling_method": one_of("uniform"),
        "device": one_of("cpu"),
    }
    coupled = frozenset(
        {"tree_method", "max_bin", "max_depth", "colsample_bynode", "objective", "booster"}
    ).union(_DROPOUT, _OBJECTIVE_OF)
    quick_settings = {"learning_rate": 0.08}
    starts = (
        {"learning_rate": 0.03, "max_depth": 4, "min_child_weight": 100, "subsample": 0.8, "reg_lambda": 1},
        {"learning_rate": 0.1, "max_depth": 5, "min_child_weight": 20, "subsample": 0.8, "reg_lambda": 1},
    )
    large_starts = ({"max_depth": 9, "min_child_weight": 3, "subsample": 0.8, "reg_lambda": 1},)

    def effective(self, params: Params) -> Params:
        acting = super().effective(params)
        if params.get("objective") == "count:poisson" and "max_delta_step" in params:
            acting["max_delta_step"] = params["max_delta_step"]  # its default is 0.7 there, so 0 must stay
        return acting

    def inert(self, params: Mapping[str, Any]) -> Iterator[Inert]:
        if params.get("tree_method") == "exact":
            if params.get("max_depth") == 0:
                raise ImpossiblePairing("tree_method exact needs a max_depth above 0; remove one of the two")
            if params.get("colsample_bynode", 1) < 1:
                yield Inert("colsample_bynode", "does not apply to tree_method exact", is_refused=True)
            if "enable_categorical" in params:
                raise ImpossiblePairing("tree_method exact takes no categories; use hist")
            if "max_bin" in params:
                yield Inert("max_bin", "has no effect with tree_method exact")
        if params.get("objective") == "reg:quantileerror" and "quantile_alpha" not in params:
            raise ImpossiblePairing("objective reg:quantileerror needs quantile_alpha; add it, such as [0.5]")
        for name, objective in _OBJECTIVE_OF.items():
            if name in params and params.get("objective") != objective:
                yield Inert(name, f"has no effect unless objective is {objective}")
        # Later versions drop trees whichever booster is named.
        if params.get("booster") != "dart" and " 3.2." in self.version:
            yield from (
                Inert(name, "has no effect unless booster is dart") for name in _DROPOUT if name in params
            )

    def is_prefix(self, params: Mapping[str, Any]) -> bool:
        return params.keys().isdisjoint({"booster", *_DROPOUT})  # dropout rescales the earlier trees

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        depth = min(params.get("max_depth", 6) or 14, 14)
        cost = 1 + 0.3 * depth + 2 ** (depth / 2) * params.get("max_bin", 256) / 1500
        return cost * params.get("num_parallel_tree", 1) * (15 if "tree_method" in params else 1)

    def estimator(self, params: Params, seed: int) -> Any:
        import xgboost

        ours = {"random_state": seed, "n_jobs": 1, "verbosity": 0}
        return xgboost.XGBRegressor(**ours | self.with_signs(self.applicable(params)))

    def binning(self, params: Mapping[str, Any], rows: Rows) -> Params:
        bins = {"tree_method": params.get("tree_method", "hist"), "max_bin": params.get("max_bin", 256)}
        return bins | {name: params[name] for name in _READING if name in params}

    def prepare(self, rows: Rows, binning: Params, seed: int) -> Any:
        import xgboost

        estimator = self.estimator(binning, seed)
        reading = {name: getattr(estimator, name) for name in _READING} | {"nthread": 1}
        data = {"data": rows.x_train, "label": rows.y_train, "weight": rows.train_weights, **reading}
        validation = xgboost.DMatrix(rows.x_validation, rows.y_validation, **reading)
        if binning["tree_method"] != "hist":
            # Under approx, a matrix keeps the bins of the fit before, so each fit makes its own.
            return rows, lambda: xgboost.DMatrix(**data), validation
        binned = xgboost.QuantileDMatrix(**data, max_bin=binning["max_bin"])
        return rows, lambda: binned, validation

    def train(self, prepared: Any, params: Params, seed: int, trees: int, watch: Watch) -> None:
        import xgboost

        rows, training_matrix, validation = prepared
        train = training_matrix()
        settings = self.estimator(self.with_signs(params, rows), seed).get_xgb_params()
        # With both matrices in its cache, the booster applies only its new trees to each.
        booster = xgboost.Booster(settings, [train, validation])
        # It would compare a data frame's column names anew for every tree, which takes a tenth of the time.
        booster._assign_dmatrix_features(train)
        booster._assign_dmatrix_features = lambda data: None
        for tree in range(trees):
            booster.update(train, tree)
            if watch(lambda: booster.predict(validation)):
                break

    def save(self, estimator: Any, path: Path) -> None:
        estimator.save_model(path)

    def load(self, model: bytes) -> Callable[[Matrix], Vector]:
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(model)).inplace_predict


PLUGIN = XGBoost()
