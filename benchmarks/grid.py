"""SearchCV beside GridSearchCV: the whole call, with six tree counts, five folds and the refit.

`python -m benchmarks.grid TABLE...` takes parquet files with a column `target`. Without one, and under
`python -m benchmarks`, it uses the last rows of the bundled farm.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from xgboost import XGBRegressor

from benchmarks._setting import CORES, farm, print_header, print_row
from tuner import SearchCV
from tuner.exact import warm_up

RATES = {"learning_rate": [0.05, 0.1]}
# Each has one thread, or GridSearchCV's workers would crowd the cores. The last two share nothing.
RACES: dict[str, tuple[Any, dict[str, Any]]] = {
    "lightgbm": (
        LGBMRegressor(n_jobs=1, verbose=-1),
        {"n_estimators": range(50, 301, 50), "num_leaves": [7, 15, 31, 63], **RATES},
    ),
    "xgboost": (
        XGBRegressor(n_jobs=1),
        {"n_estimators": range(50, 301, 50), "max_depth": [3, 4, 5, 6], **RATES},
    ),
    "catboost": (
        CatBoostRegressor(thread_count=1, verbose=0, allow_writing_files=False),
        {"iterations": range(50, 301, 50), "depth": [3, 4, 5, 6], **RATES},
    ),
    "gbdt": (
        GradientBoostingRegressor(min_samples_leaf=20, random_state=0),
        {"n_estimators": range(20, 121, 20), "max_depth": [3, 5], **RATES},
    ),
    "knn": (KNeighborsRegressor(), {"n_neighbors": range(1, 13), "weights": ["uniform", "distance"]}),
    "ridge": (Ridge(), {"alpha": np.logspace(-3, 3, 200)}),
}
FARM_ROWS, QUICK_ROWS = 10_000, 500
START_UP = """
import time, lightgbm, numpy
began = time.perf_counter()
import tuner
model = lightgbm.LGBMRegressor(verbose=-1)
tuner.SearchCV(model, {"n_estimators": [1, 2]}, cv=2).fit(numpy.eye(9), range(9))
print(time.perf_counter() - began)
"""


def read(table: Path | None, rows: int | None) -> tuple[pd.DataFrame, pd.Series]:
    """Text becomes numbers, since not every model takes categories."""
    if table is None:
        bundled = farm()
        frame = bundled.frame[[*bundled.inputs, "target"]].tail(rows or FARM_ROWS)
    else:
        frame = pd.read_parquet(table).sample(frac=1, random_state=0).iloc[:rows]
    for name in frame.select_dtypes(exclude="number"):
        frame[name] = frame[name].astype("category").cat.codes
    return frame.drop(columns="target"), frame["target"]


def timed(search: Any, X: pd.DataFrame, y: pd.Series) -> float:
    began = time.perf_counter()
    search.fit(X, y)
    return time.perf_counter() - began


def race(model: str, X: pd.DataFrame, y: pd.Series) -> list[object]:
    estimator, grid = RACES[model]
    options = {"cv": KFold(5), "scoring": "neg_root_mean_squared_error", "n_jobs": CORES}
    # With its workers running and the library imported, a short race says what a long one would.
    smallest = {name: list(values)[:1] for name, values in grid.items()}
    GridSearchCV(estimator, smallest, **options).fit(X[:100], y[:100])
    ours, theirs = SearchCV(estimator, grid, **options), GridSearchCV(estimator, grid, **options)
    our_seconds, their_seconds = timed(ours, X, y), timed(theirs, X, y)
    found, expected = (each.cv_results_["mean_test_score"] for each in (ours, theirs))
    times = f"{our_seconds:.2f} s", f"{their_seconds:.2f} s", f"{their_seconds / our_seconds:.2f}x"
    same_winner = "yes" if ours.best_params_ == theirs.best_params_ else "no"
    return [len(found), *times, f"{abs(found / expected - 1).max():.0e}", same_winner]


def race_all(tables: list[Path | None], models: list[str], rows: int | None) -> None:
    warm_up()
    columns = ("Combinations", "SearchCV", "GridSearchCV", "Ratio", "Scores differ by", "Same winner")
    print_header("Table", "Rows", "Model", *columns)
    for table in tables:
        X, y = read(table, rows)
        for model in models:
            print_row(table.stem if table else "bundled farm", f"{len(y):,}", model, *race(model, X, y))
    seconds = float(subprocess.check_output([sys.executable, "-c", START_UP]))
    print(f"\nOnce LightGBM is imported, importing tuner and a first tiny search take {seconds:.2f} s.")


def main(quick: bool) -> None:
    race_all([None], ["lightgbm"] if quick else list(RACES), QUICK_ROWS if quick else None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.grid", description=__doc__)
    parser.add_argument("tables", nargs="*", type=Path, metavar="TABLE")
    parser.add_argument("--models", nargs="+", choices=list(RACES), default=list(RACES))
    parser.add_argument("--rows", type=int, help="use only so many rows of each table")
    arguments = parser.parse_args()
    race_all(arguments.tables or [None], arguments.models, arguments.rows)
