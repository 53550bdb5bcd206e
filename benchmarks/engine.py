"""The exact engine beside scikit-learn, XGBoost's exact method and LightGBM, in CPU time on one thread."""

import itertools
import time
import tracemalloc
from collections.abc import Callable, Sequence
from typing import Any

import lightgbm
import numpy as np
import xgboost
import yaml
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.metrics import root_mean_squared_error
from threadpoolctl import threadpool_limits

from benchmarks._setting import print_header, print_row
from tuner.core.bundled import SEARCH_SPACES
from tuner.core.fits import Matrix, Rows
from tuner.core.metrics import Vector
from tuner.data.options import DataOptions
from tuner.data.table import load_table
from tuner.exact import Columns, ExactGradientBoostingRegressor, warm_up

Settings = dict[str, Any]

WINNER: Settings = {"learning_rate": 0.1, "max_depth": 5, "min_samples_leaf": 20, "subsample": 0.8}
SHAPES = [(5_000, 9), (5_000, 100), (100_000, 9), (100_000, 100), (1_000_000, 9)]
# The noise added to Friedman's function, whose own standard deviation is about 5.
NOISE = {"smooth": 0.0, "noisy": 15.0}
UNLIKE_SCIKIT_LEARN: dict[str, Settings] = {
    "Sampled features": {"max_depth": 5, "min_samples_leaf": 20, "max_features": 0.35},
    "Tied splits": {"max_depth": 7, "min_samples_leaf": 1, "subsample": 0.5},
    "Both": {"max_depth": 7, "min_samples_leaf": 1, "subsample": 0.4, "max_features": 0.35},
}
LOSSES = ["squared_error", "absolute_error", "quantile", "huber"]
SLOWEST_SHOWN = 6


def milliseconds(job: Callable[[], object], trees: int) -> float:
    start = time.process_time()
    job()
    return 1000 * (time.process_time() - start) / trees


def time_engine(
    columns: Columns, y: Vector, settings: Settings, trees: int, weights: Vector | None = None
) -> float:
    model = ExactGradientBoostingRegressor(n_estimators=trees, random_state=0, **settings)
    return milliseconds(lambda: model.fit_columns(columns, y, sample_weight=weights), trees)


def time_scikit_learn(
    X: Matrix, y: Vector, settings: Settings, trees: int, weights: Vector | None = None
) -> float:
    model = GradientBoostingRegressor(n_estimators=trees, random_state=0, **settings)
    return milliseconds(lambda: model.fit(X, y, weights), trees)


def time_xgboost(X: Matrix, y: Vector, settings: Settings, trees: int) -> float:
    parameters = {
        "tree_method": "exact",
        "nthread": 1,
        "lambda": 0,
        "eta": settings["learning_rate"],
        "max_depth": settings["max_depth"],
        "min_child_weight": settings["min_samples_leaf"],
        "subsample": settings["subsample"],
        "colsample_bylevel": settings.get("max_features", 1.0),  # this method cannot sample per node
    }
    data = xgboost.DMatrix(X, y, nthread=1)
    booster = xgboost.Booster(parameters, [data])
    booster.update(data, 0)  # sorts the columns
    return milliseconds(lambda: [booster.update(data, 1 + tree) for tree in range(trees)], trees)


def time_lightgbm(X: Matrix, y: Vector, settings: Settings, trees: int) -> float:
    fixed = {"num_leaves": 2 ** settings["max_depth"], "subsample_freq": 1, "num_threads": 1, "verbose": -1}
    booster = lightgbm.Booster(settings | fixed, lightgbm.Dataset(X, y, params=settings | fixed))
    return milliseconds(lambda: [booster.update() for _ in range(trees)], trees)


def winner(rows: Rows, trees: int, first: int) -> None:
    X, y = rows.x_train, rows.y_train
    print(f"\nThe paper's winner on the bundled farm with SET 1: {len(X):,} rows, {X.shape[1]} inputs.\n")
    ours = time_engine(Columns(X), y, WINNER, trees)
    print_header("Library", "Trees timed", "ms per tree", "Relative to the engine")
    for name, count, each in [
        ("Exact engine", f"all {trees}", ours),
        ("scikit-learn", f"first {first}", time_scikit_learn(X, y, WINNER, first)),
        ("XGBoost, exact", f"first {first}", time_xgboost(X, y, WINNER, first)),
        ("LightGBM, binned", f"all {trees}", time_lightgbm(X, y, WINNER, trees)),
    ]:
        print_row(name, count, f"{each:.2f}", f"{each / ours:.1f}x")
    engine, reference = (
        estimator(n_estimators=first, random_state=0, **WINNER).fit(X, y).predict(rows.x_validation)
        for estimator in (ExactGradientBoostingRegressor, GradientBoostingRegressor)
    )
    print(
        f"\nSorting and binning, once for all fits, took {milliseconds(lambda: Columns(X), 1):.0f} ms. "
        f"After {first} trees the validation forecasts differ from scikit-learn's by at most "
        f"{np.abs(engine - reference).max() / np.ptp(y):.0e} of the target's range."
    )


def losses(rows: Rows, row_counts: Sequence[int], trees: int, first: int) -> None:
    print(
        f"\nTimes as fast as scikit-learn, on the farm's last training rows: the engine over {trees} "
        f"trees, scikit-learn over its first {first}. The weights rise evenly from 0.1 to 1.\n"
    )
    print_header("Rows", "Settings", "Weights", *LOSSES)
    cases = itertools.product(row_counts, {"defaults": {}, "winner": WINNER}.items(), ["no", "yes"])
    for n_rows, (name, settings), weighted in cases:
        X, y = rows.x_train[-n_rows:], rows.y_train[-n_rows:]
        columns, weights = Columns(X), np.linspace(0.1, 1, len(y)) if weighted == "yes" else None
        cells = []
        for loss in LOSSES:
            ours = time_engine(columns, y, settings | {"loss": loss}, trees, weights)
            theirs = time_scikit_learn(X, y, settings | {"loss": loss}, first, weights)
            cells.append(f"{theirs / ours:.0f}x")
        print_row(f"{len(y):,}", name, weighted, *cells)


def corners(rows: Rows, trees: int, first: int, every: int) -> None:
    X, y, columns = rows.x_train, rows.y_train, Columns(rows.x_train)
    space = yaml.safe_load((SEARCH_SPACES / "gbdt.yaml").read_text("utf-8"))["parameters"]
    ends = {name: (min(values), max(values)) for name, values in space.items() if name != "n_estimators"}
    results = []
    for corner in list(itertools.product(*ends.values()))[::every]:
        settings = dict(zip(ends, corner, strict=True))
        ours = time_engine(columns, y, settings, trees)
        scikit_learn, exact = (timer(X, y, settings, first) for timer in (time_scikit_learn, time_xgboost))
        results.append((scikit_learn / ours, exact / ours, ours, corner))
    results.sort()
    print(
        f"\nThe worst and the best of {len(results)} corners of the shipped space: the engine over all "
        f"{trees} trees, the others over their first {first}.\n"
    )
    print_header(*ends, "ms per tree", "scikit-learn", "XGBoost, exact")
    for scikit_learn, exact, ours, corner in results[:-1][:SLOWEST_SHOWN] + results[-1:]:
        print_row(*corner, f"{ours:.2f}", f"{scikit_learn:.0f}x", f"{exact:.0f}x")
    ratios = np.array([result[0] for result in results])
    print(
        f"\nThe median is {np.median(ratios):.0f}x scikit-learn, and {(ratios < 50).sum()} "
        f"corners are under 50x. The lowest against XGBoost is {min(result[1] for result in results):.0f}x."
    )


def synthetic(n_rows: int, n_inputs: int, noise: float) -> tuple[Matrix, Vector]:
    X, y = make_friedman1(n_rows, n_inputs, noise=noise, random_state=0)
    return X.astype(np.float32), y


def sizes(shapes: Sequence[tuple[int, int]], trees: int) -> None:
    print(
        f"\nThe winner's settings on Friedman's function: the engine and LightGBM over {trees} trees, "
        "scikit-learn and XGBoost over their first 1 to 10.\n"
    )
    print_header("Rows", "Inputs", "Target", "ms per tree", "scikit-learn", "XGBoost, exact", "LightGBM")
    for (n_rows, n_inputs), (name, noise) in itertools.product(shapes, NOISE.items()):
        X, y = synthetic(n_rows, n_inputs, noise)
        first = int(np.clip(2_000_000 // X.size, 1, 10))
        ours = time_engine(Columns(X), y, WINNER, trees)
        others = [(time_scikit_learn, first), (time_xgboost, first), (time_lightgbm, trees)]
        ratios = [f"{timer(X, y, WINNER, count) / ours:.1f}x" for timer, count in others]
        print_row(f"{n_rows:,}", n_inputs, name, f"{ours:.2f}", *ratios)


def growth(row_counts: Sequence[int], trees: int) -> None:
    print(f"\nGrowth with rows, for 9 inputs, the noisy target and {trees} trees.\n")
    print_header("Rows", "ns per row and tree", "Peak MB, sorting included", "Bytes per row")
    for n_rows in row_counts:
        X, y = synthetic(n_rows, 9, NOISE["noisy"])
        # Compiled code allocates nothing, so tracemalloc sees all of it. Later trees add only nodes.
        tracemalloc.start()
        time_engine(columns := Columns(X), y, WINNER, 1)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        each = 1e6 * time_engine(columns, y, WINNER, trees) / n_rows
        print_row(f"{n_rows:,}", f"{each:.0f}", f"{peak / 1e6:.1f}", f"{peak / n_rows:.0f}")


def spread(rows: Rows, n_rows: int, trees: int, seeds: int) -> None:
    X, y = rows.x_train[-n_rows:], rows.y_train[-n_rows:]

    def errors(estimator: Any, settings: Settings) -> list[float]:
        models = (estimator(n_estimators=trees, random_state=seed, **settings) for seed in range(seeds))
        forecasts = (model.fit(X, y).predict(rows.x_validation) for model in models)
        return [root_mean_squared_error(rows.y_validation, each) for each in forecasts]

    print(
        f"\nValidation RMSE over {seeds} seeds, as mean (lowest to highest), where the models may differ: "
        f"{trees} trees on the farm's last {n_rows:,} training rows.\n"
    )
    print_header("Case", "Exact engine", "scikit-learn", "Engine's mean within scikit-learn's range")
    for case, settings in UNLIKE_SCIKIT_LEARN.items():
        ours = errors(ExactGradientBoostingRegressor, settings)
        theirs = errors(GradientBoostingRegressor, settings)
        cells = [f"{np.mean(each):.2f} ({min(each):.2f} to {max(each):.2f})" for each in (ours, theirs)]
        print_row(case, *cells, "yes" if min(theirs) <= np.mean(ours) <= max(theirs) else "no")


def bundled_farm() -> Rows:
    table = load_table(DataOptions())
    ranges = (table.frame[table.frame["split"] == name] for name in ("train", "validation"))
    parts = [(each[list(table.inputs)].to_numpy(np.float32), each["target"].to_numpy()) for each in ranges]
    return Rows(*parts[0], *parts[1])


def main(quick: bool) -> None:
    rows = bundled_farm()
    warm_up()
    warm_up(weighted=True)
    print("Times are per tree, on data already sorted or binned; scikit-learn has no such step.")
    with threadpool_limits(1):
        if quick:
            winner(rows, trees=100, first=2)
            losses(rows, [5_000], trees=50, first=2)
            corners(rows, trees=50, first=1, every=11)
            sizes(SHAPES[:1], trees=50)
            growth([5_000, 50_000], trees=20)
            spread(rows, n_rows=1_000, trees=20, seeds=10)
        else:
            winner(rows, trees=600, first=10)
            losses(rows, [1_000, 5_000, len(rows.y_train)], trees=200, first=3)
            corners(rows, trees=600, first=3, every=1)
            sizes(SHAPES, trees=200)
            growth([10_000, 100_000, 1_000_000], trees=50)
            spread(rows, n_rows=4_000, trees=50, seeds=10)
