"""XGBoost."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tuner.core.fits import Matrix, Params, Rows
from tuner.core.metrics import Vector
from tuner.families._base import Family, ImpossiblePairing, Inert, Watch
from tuner.families._kinds import FLAG, FRACTION, NOTHING, POSITIVE, SIGNS, TREES, number, one_of, whole

_DROPOUT = ("rate_drop", "skip_drop", "one_drop")


class XGBoost(Family):
    distributions = ("xgboost", "xgboost-cpu")
    is_boosted = True
    takes_weights = True
    predicts_in_blocks = True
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
        "tree_method": one_of("hist", "approx", "exact").default("hist"),
        "grow_policy": one_of("depthwise", "lossguide").default("depthwise"),
        "num_parallel_tree": whole(1).default(1),
        "monotone_constraints": SIGNS,
        "objective": one_of("reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror").default(
            "reg:squarederror"
        ),
        "huber_slope": POSITIVE.default(1),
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
    }
    coupled = frozenset(
        {"tree_method", "max_bin", "max_depth", "colsample_bynode", "objective", "huber_slope", "booster"}
    ).union(_DROPOUT)
    quick_settings = {"learning_rate": 0.08}
    starts = (
        {"learning_rate": 0.03, "max_depth": 4, "min_child_weight": 100, "subsample": 0.8, "reg_lambda": 1},
        {"learning_rate": 0.1, "max_depth": 5, "min_child_weight": 20, "subsample": 0.8, "reg_lambda": 1},
    )

    def inert(self, params: Mapping[str, Any]) -> Iterator[Inert]:
        if params.get("tree_method") == "exact":
            if params.get("max_depth") == 0:
                raise ImpossiblePairing("tree_method exact needs a max_depth above 0; remove one of the two")
            if params.get("colsample_bynode", 1) < 1:
                raise ImpossiblePairing("tree_method exact has no colsample_bynode; use colsample_bylevel")
            if "max_bin" in params:
                yield Inert("max_bin", "has no effect with tree_method exact")
        if "huber_slope" in params and params.get("objective") != "reg:pseudohubererror":
            yield Inert("huber_slope", "has no effect unless objective is reg:pseudohubererror")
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

        return xgboost.XGBRegressor(**params, random_state=seed, n_jobs=1, verbosity=0)

    def binning(self, params: Mapping[str, Any], rows: Rows) -> Params:
        return {"tree_method": params.get("tree_method", "hist"), "max_bin": params.get("max_bin", 256)}

    def prepare(self, rows: Rows, binning: Params, seed: int) -> Any:
        import xgboost

        if binning["tree_method"] == "hist":
            train = xgboost.QuantileDMatrix(
                rows.x_train, rows.y_train, weight=rows.train_weights, max_bin=binning["max_bin"], nthread=1
            )
        else:
            train = None  # under approx, a matrix keeps the bins of the fit before, so each fit makes its own
        return rows, train, xgboost.DMatrix(rows.x_validation, nthread=1)

    def train(self, prepared: Any, params: Params, seed: int, trees: int, watch: Watch) -> None:
        import xgboost

        rows, train, validation = prepared
        if train is None:
            train = xgboost.DMatrix(rows.x_train, rows.y_train, weight=rows.train_weights, nthread=1)
        # With both matrices in its cache, the booster applies only its new trees to each.
        booster = xgboost.Booster(self.estimator(params, seed).get_xgb_params(), [train, validation])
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
