"""`grid` beside GridSearchCV."""

import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from benchmarks._searching import Searched, search
from benchmarks._setting import CORES, farm, print_header, print_row, small_space
from tuner.core.options import SearchOptions
from tuner.data.folds import problem_of
from tuner.data.table import Table
from tuner.space import Space
from tuner.store.records import Step

RATES = [0.02, 0.03, 0.05, 0.1]
GRIDS = {
    "xgboost": {"max_depth": [3, 4, 5, 6], "min_child_weight": [1, 20], "subsample": [0.8, 1.0]},
    "lightgbm": {"num_leaves": [8, 12, 16, 31], "min_child_samples": [20, 120], "reg_lambda": [0, 1]},
    "catboost": {"depth": [3, 4, 5, 6], "l2_leaf_reg": [3, 10]},
    "gbdt": {"max_depth": [3, 4, 5, 6], "min_samples_leaf": [10, 40], "subsample": [0.8, 1.0]},
}
# GridSearchCV runs so many settings, each at every tree count, and its time is scaled up to the grid.
SAMPLE = 6
# scikit-learn's own boosting gets this fraction of the trees, and its time is scaled up to them all.
SLOW_FRACTION = 100


def main(quick: bool) -> None:
    table = farm()
    print_header("Model", "Combinations", "Ours", "GridSearchCV", "Ratio", "Scores differ by")
    for model in ["lightgbm"] if quick else GRIDS:
        space = grid_of(model, quick)
        ours = run_ours(table, space, CORES)
        theirs, difference = run_theirs(table, space, ours.steps)
        times = f"{ours.seconds:.1f} s", f"{theirs:,.0f} s", f"{theirs / ours.seconds:.2f}x"
        print_row(model, space.combinations, *times, difference)


def grid_of(model: str, quick: bool) -> Space:
    trees = range(10, 61, 10) if quick else range(100, 601, 100)
    return small_space(model, trees, learning_rate=RATES[:1] if quick else RATES, **GRIDS[model])


def run_ours(table: Table, space: Space, workers: int) -> Searched:
    with TemporaryDirectory() as store:
        return search(table, space, SearchOptions(strategy="grid", workers=workers, store=Path(store)))


def run_theirs(table: Table, space: Space, steps: list[Step]) -> tuple[float, str]:
    """The seconds for the whole grid, and the largest relative difference from our scores."""
    family, problem = space.family, problem_of(table)
    rows = problem.rows(problem.folds[0])
    reference = family.reference({}, 0)
    estimator, fraction = (reference[1], SLOW_FRACTION) if reference else (family.estimator({}, 0), 1)
    x, y = np.vstack([rows.x_train, rows.x_validation]), np.concatenate([rows.y_train, rows.y_validation])
    split = PredefinedSplit([-1] * len(rows.y_train) + [0] * len(rows.y_validation))

    def timed(combinations: list[dict[str, object]]) -> tuple[float, np.ndarray]:
        grid = [{name: [value] for name, value in each.items()} for each in combinations]
        peer = GridSearchCV(
            estimator, grid, scoring="neg_root_mean_squared_error", n_jobs=CORES, refit=False, cv=split
        )
        began = time.perf_counter()
        scores = -peer.fit(x, y).cv_results_["mean_test_score"]
        return time.perf_counter() - began, scores

    timed([{family.count_parameter: 1}] * 2 * CORES)  # so that its workers' start is not scaled up
    sample = random.Random(0).sample(sorted(steps, key=lambda step: step.number), SAMPLE)
    # The longest first, so that no worker idles at the end.
    counts = space.counts[::-1]
    seconds, scores = timed(
        [step.points[0] | {family.count_parameter: max(n // fraction, 1)} for n in counts for step in sample]
    )
    share = sum(step.scores["cpu"].sum() for step in sample) / sum(step.scores["cpu"].sum() for step in steps)
    ours = np.transpose([step.scores["rmse"][::-1] for step in sample]).ravel()
    return fraction * seconds / share, "not compared" if reference else f"{abs(scores / ours - 1).max():.0e}"
