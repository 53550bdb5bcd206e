"""How much of a search the workers spend training, and what a second worker brings."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks._searching import Searched, search
from benchmarks._setting import CORES, farm, print_header, print_row, small_space
from tuner.core.options import SearchOptions
from tuner.data.table import Table
from tuner.space import Space

RATES = [0.02, 0.03, 0.05, 0.1]
GRID: dict[str, list[float]] = {
    "num_leaves": [8, 12, 16, 31],
    "min_child_samples": [20, 120],
    "reg_lambda": [0, 1],
}


def run_grid(table: Table, space: Space, workers: int) -> Searched:
    with TemporaryDirectory() as store:
        return search(table, space, SearchOptions(strategy="grid", workers=workers, store=Path(store)))


def main(quick: bool) -> None:
    trees = range(10, 61, 10) if quick else range(100, 601, 100)
    table, space = farm(), small_space("lightgbm", trees, learning_rate=RATES[:1] if quick else RATES, **GRID)
    searches = {workers: run_grid(table, space, workers) for workers in (1, CORES)}
    print(f"A grid of {space.fits} LightGBM fits.\n")
    print_header("Workers", "Search", "Speed-up", "Training, summed", "Share spent training")
    for workers, each in searches.items():
        speed_up, share = searches[1].seconds / each.seconds, each.training_seconds / workers / each.seconds
        training = f"{each.training_seconds:.1f} s"
        print_row(workers, f"{each.seconds:.1f} s", f"{speed_up:.2f}x", training, f"{share:.1%}")
