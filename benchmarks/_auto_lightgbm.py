"""mlforecast's AutoLightGBM on an exported table. It runs in an environment of its own, without tuner.

Arguments: the table, the horizon in steps, and the seconds to search. It prints JSON.
"""

import copy
import json
import sys
import time
import warnings

import numpy as np
import optuna
import pandas as pd
from mlforecast.auto import AutoLightGBM, AutoMLForecast
from mlforecast.lag_transforms import ExponentiallyWeightedMean, RollingMean, RollingStd
from mlforecast.target_transforms import Differences

# It validates one forecast per series and window. In pieces, a farm gives it thousands in a few windows.
PIECE, WINDOWS, STRIDE = 400, 12, 3
LONGEST = 36


def small_trees(trial: optuna.Trial) -> dict:
    """Its own space reaches 4,096 leaves and includes absolute error, and is much weaker here."""
    return {
        "verbosity": -1,
        "learning_rate": 0.05,
        "bagging_freq": 1,
        "n_estimators": trial.suggest_int("n_estimators", 50, 400, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 4, 48, log=True),
        "min_child_samples": trial.suggest_int("min_child_samples", 20, 300, log=True),
        "feature_fraction": trial.suggest_float("feature_fraction", 0.5, 1),
        "bagging_fraction": trial.suggest_float("bagging_fraction", 0.5, 1),
    }


def main(path: str, steps: int, seconds: float) -> None:
    table = pd.read_parquet(path).set_index("time")
    grid = table.asfreq(table.index.to_series().diff().min())
    series = grid.drop(columns=["split", "target"]).ffill()
    series.columns = [f"x{number}" for number in range(series.shape[1])]
    # Where a row is not scored, its target is the next row's latest reading, or else the one before.
    series["y"] = grid["target"].fillna(grid.iloc[:, 2].shift(-steps)).ffill()
    series = series.assign(weight=grid["target"].notna() * 1.0, hour=grid.index.hour, ds=range(len(grid)))
    seen, warm_up = series[: table.index[table["split"] != "test"][-1]], LONGEST + 2 * steps
    ends = range(len(seen), PIECE + warm_up, -PIECE)
    pieces = pd.concat(seen.iloc[end - PIECE - warm_up : end].assign(unique_id=end) for end in ends)

    def features(trial: optuna.Trial) -> dict:
        rolling = [RollingMean(6), RollingMean(LONGEST), RollingStd(6), ExponentiallyWeightedMean(0.5)]
        change = trial.suggest_categorical("change", [True, False])
        return {
            "lags": list(range(steps, steps + trial.suggest_categorical("lags", [3, 6, 12]))),
            "lag_transforms": {steps: rolling} if trial.suggest_categorical("roll", [True, False]) else None,
            "target_transforms": [Differences([steps])] if change else None,
        }

    def loss(rows: pd.DataFrame, **_: object) -> float:
        return float(np.average((rows["y"] - rows["model"]) ** 2, weights=rows["weight"]))

    began = time.perf_counter()
    search = AutoMLForecast(
        {"model": AutoLightGBM(small_trees)},
        freq=1,
        init_config=features,
        fit_config=lambda _: {"static_features": []},
        num_threads=2,
        reuse_cv_splits=True,
    ).fit(
        pieces.reset_index(drop=True),
        n_windows=WINDOWS,
        h=1,
        step_size=STRIDE,
        num_samples=10**6,
        loss=loss,
        weight_col="weight",
        optimize_kwargs={"timeout": seconds},
    )
    spent, winner = time.perf_counter() - began, search.models_["model"]

    whole = series.assign(unique_id=0).reset_index(drop=True)
    inputs = copy.deepcopy(winner).preprocess(whole, static_features=[], dropna=False, weight_col="weight")
    forecasts = winner.models_["model"].predict(inputs[winner.ts.features_order_])
    forecasts = pd.Series(forecasts, grid.index[inputs["ds"]]).reindex(grid.index)
    if winner.ts.target_transforms:
        forecasts += grid.iloc[:, 2]
    missed = (grid["target"] - forecasts)[grid["split"] == "test"].to_numpy()
    trials = len(search.results_["model"].trials)
    print(json.dumps({"rmse": float(np.sqrt(np.mean(missed**2))), "seconds": spent, "trials": trials}))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
