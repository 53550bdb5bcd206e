"""scikit-learn's GradientBoostingRegressor model, trained by the exact engine where it has the settings."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from tuner.core.fits import Matrix, Params, Rows
from tuner.core.metrics import Vector
from tuner.families._base import Inert, Watch
from tuner.families._booster import Booster
from tuner.families._kinds import FRACTION, NOTHING, POSITIVE, TREES, number, one_of, whole
from tuner.families._trees import GROWTH, inert_split

# Named here rather than asked of the engine, which would import numba into the driver.
_SCIKIT_LEARN_ONLY = {"max_leaf_nodes", "min_impurity_decrease", "min_weight_fraction_leaf", "ccp_alpha"}


class Gbdt(Booster):
    distributions = ("scikit-learn",)
    revision = 2
    count_parameter = "n_estimators"
    default_count = 100
    model_file = "model.npz"
    caveat = (
        "The exact engine equals scikit-learn except where two splits tie or features are sampled; "
        "there it makes its own choices, as another seed would."
    )
    parameters = {
        "n_estimators": TREES,
        "learning_rate": POSITIVE.default(0.1),
        **GROWTH,
        "max_depth": (whole(1) | NOTHING).default(3),
        "subsample": FRACTION.default(1),
        "loss": one_of("squared_error", "absolute_error", "huber", "quantile").default("squared_error"),
        "alpha": number(0, 1, above=True, below=True).default(0.9),
    }
    fixed_parameters = {"random_state": whole(0, 2**32 - 1), "init": one_of("zero")}
    coupled = frozenset({"min_samples_leaf", "min_samples_split", "loss", "alpha"})
    quick_settings = {"learning_rate": 0.08}
    starts = (
        {
            "learning_rate": 0.03,
            "max_depth": 4,
            "min_samples_leaf": 100,
            "subsample": 0.8,
            "max_features": 0.5,
        },
        {"learning_rate": 0.1, "max_depth": 5, "min_samples_leaf": 20, "subsample": 0.8, "max_features": 1.0},
    )
    large_starts = ({"max_depth": 8, "min_samples_leaf": 4, "subsample": 0.8, "max_features": 0.7},)

    def inert(self, params: Mapping[str, Any]) -> Iterator[Inert]:
        yield from inert_split(params)
        if "alpha" in params and params.get("loss") not in ("huber", "quantile"):
            yield Inert("alpha", "has no effect unless loss is huber or quantile")

    def engine(self, params: Params) -> str:
        return self.estimator(params, 0).engine

    def fit_revision(self, params: Params, rows: Rows) -> int:
        # In stores of 0.3.0 such fits are scikit-learn's own, which breaks ties in another way.
        return int("loss" in params and not params.keys() & _SCIKIT_LEARN_ONLY)

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        depth = min(params.get("max_depth", 3) or 20, 20)
        drawn = params.get("max_features") or 1.0
        share = drawn if isinstance(drawn, float) else 0.3  # a count or a name: the inputs are unknown here
        cost = (0.88 + 0.128 * depth**2) * (0.3 + 0.7 * params.get("subsample", 1)) * (0.5 + 0.5 * share)
        if params.keys() & _SCIKIT_LEARN_ONLY:
            return 125 * cost
        return 1.3 * cost if "loss" in params else cost

    def load_library(self) -> None:
        from tuner.exact import warm_up

        warm_up()

    def estimator(self, params: Params, seed: int) -> Any:
        from tuner.exact import ExactGradientBoostingRegressor

        settings: dict[str, Any] = {"random_state": seed, **params}
        return ExactGradientBoostingRegressor(**settings)

    def reference(self, params: Params, seed: int) -> tuple[str, Any]:
        from sklearn.ensemble import GradientBoostingRegressor

        return "scikit-learn", GradientBoostingRegressor(**{"random_state": seed, **params})

    def compile(self, params: Params, rows: Rows) -> None:
        from tuner.exact import warm_up

        if rows.train_weights is not None:
            warm_up(weighted=True)

    def prepare(self, rows: Rows, binning: Params, seed: int) -> Any:
        from sklearn.utils import check_array

        from tuner.exact import Columns

        return Columns(rows.x_train), rows, check_array(rows.x_validation, dtype=np.float32, order="C")

    def train(self, prepared: Any, params: Params, seed: int, trees: int, watch: Watch) -> None:
        columns, rows, x_validation = prepared
        estimator = self.estimator({**params, "n_estimators": trees}, seed)
        total = np.zeros(len(rows.y_validation))
        unscored: list[Any] = []

        def forecasts() -> Vector:
            while unscored:
                unscored.pop(0).add_to(total, x_validation)
            return estimator.baseline_ + total

        def on_tree(tree: Any) -> bool:
            unscored.append(tree)
            return watch(forecasts)

        estimator.fit_columns(columns, rows.y_train, on_tree, rows.train_weights)

    def save(self, estimator: Any, path: Path) -> None:
        estimator.save(path)

    def load(self, model: bytes) -> Callable[[Matrix], Vector]:
        from tuner.exact import ExactGradientBoostingRegressor

        with TemporaryDirectory() as folder:
            path = Path(folder, self.model_file)
            path.write_bytes(model)
            return ExactGradientBoostingRegressor.load(path).predict


PLUGIN = Gbdt()
