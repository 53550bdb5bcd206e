"""What the search benchmarks run on. `make bench DATA=... STORE=...` sets the farm and the store."""

import os
from collections.abc import Iterable
from pathlib import Path

from tuner.data.options import DataOptions
from tuner.data.table import Table, load_table
from tuner.space import Space, parse_space

CORES = 2
DATA = tuple(map(Path, filter(None, [os.environ.get("TUNER_DATA")])))
STORE = Path(os.environ.get("TUNER_STORE") or "mlruns/benchmarks")


def farm() -> Table:
    return load_table(DataOptions(DATA, input_set="2"))


def small_space(model: str, trees: Iterable[int], **parameters: list[float]) -> Space:
    count = "iterations" if model == "catboost" else "n_estimators"
    return parse_space({"model": model, "parameters": {count: list(trees), **parameters}})


def print_header(*columns: str) -> None:
    print_row(*columns)
    print("|" + "---|" * len(columns))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
