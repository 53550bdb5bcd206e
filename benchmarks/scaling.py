"""How much of a search the workers spend training, and what a second worker brings."""

from benchmarks._setting import CORES, farm, print_header, print_row
from benchmarks.grid import grid_of, run_ours


def main(quick: bool) -> None:
    table, space = farm(), grid_of("lightgbm", quick)
    searches = {workers: run_ours(table, space, workers) for workers in (1, CORES)}
    print(f"A grid of {space.fits} LightGBM fits.\n")
    print_header("Workers", "Search", "Speed-up", "Training, summed", "Share spent training")
    for workers, each in searches.items():
        speed_up, share = searches[1].seconds / each.seconds, each.training_seconds / workers / each.seconds
        training = f"{each.training_seconds:.1f} s"
        print_row(workers, f"{each.seconds:.1f} s", f"{speed_up:.2f}x", training, f"{share:.1%}")
