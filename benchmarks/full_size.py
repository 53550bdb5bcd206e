"""`replay` on the whole shipped grids of gbdt and LightGBM. It takes hours, so it runs only when named."""

from benchmarks._setting import STORE, farm
from benchmarks.replay import BUDGETS, Task, compare
from tuner.space import load_space


def main(quick: bool) -> None:
    if quick:
        raise SystemExit("full_size has no quick form; replay has.")
    table = farm()
    tasks = [Task(f"{model}, shipped space", load_space(model), table) for model in ("gbdt", "lightgbm")]
    compare(tasks, BUDGETS, STORE / "time-to-quality-full-size.png")
