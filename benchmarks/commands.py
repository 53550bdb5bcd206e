"""Every command and Python call, on three sizes of data and two sizes of record.

The store of 320,000 combinations is made once, in a quarter of an hour or more, and kept in STORE.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

import pandas as pd
import yaml

from benchmarks._farms import write_farm
from benchmarks._setting import STORE, print_header, print_row
from benchmarks._watching import TUNER, watch
from tuner.core.bundled import EXPERIMENTS
from tuner.families import get_family
from tuner.space import load_space
from tuner.store.ledger import Ledger

BOOSTERS = ("gbdt", "xgboost", "lightgbm", "catboost")
TEN = {"n_estimators": [10, 20, 30, 40, 50], "learning_rate": [0.1, 0.2]}
NEAR_INSTANT = Path(__file__).with_name("spaces") / "near-instant.yaml"
DAY = 144

# Each prints its seconds. The first also has the import.
PYTHON = """
import json, sys, time
began, taken = time.perf_counter(), {}
for call in sys.argv[1:]:
    exec(call)
    taken[call], began = time.perf_counter() - began, time.perf_counter()
print(json.dumps(taken))
"""
READING_CALLS = {
    "`import tuner`, `load`": "import tuner; model = tuner.load('it', store='store')",
    "`predict`, a day": "model.predict('day.csv')",
    "`result`": "tuner.result('it', store='store')",
    "`studies`": "tuner.studies(store='store')",
    "`trials`": "tuner.trials('it', store='store')",
}

Column = dict[str, str]


class Bench:
    """A folder with a farm, its last day, and a store whose study is named `it`."""

    def __init__(self, folder: Path, rows: int | None) -> None:
        self.folder, self.column = folder, Column()
        folder.mkdir(parents=True, exist_ok=True)
        self.file = folder / "farm.csv" if rows else EXPERIMENTS / "la-haute-borne.parquet"
        self.data = ("--data", "farm.csv") if rows else ()
        if rows:
            write_farm(self.file, rows)
        (pd.read_csv if rows else pd.read_parquet)(self.file).tail(DAY).to_csv(
            folder / "day.csv", index=False
        )

    def write(self, name: str, **document: object) -> str:
        (self.folder / name).write_text(yaml.safe_dump(document, sort_keys=False))
        return name

    def time(self, label: str, *arguments: object, until: str | None = None) -> None:
        self.column[label] = f"{watch(self.folder, *TUNER, *arguments, until=until).seconds:.1f}"

    def time_python(self, calls: dict[str, str]) -> None:
        taken = watch(self.folder, sys.executable, "-c", PYTHON, *calls.values()).document
        self.column |= {f"Python: {label}": f"{taken[call]:.2f}" for label, call in calls.items()}

    def time_the_data(self) -> None:
        self.time("`inspect`", "inspect", *self.data)
        self.time("`init`", "init", self.file, "--target", "energy_kwh", "--speed", "wind_speed")
        planned = watch(self.folder, *TUNER, "plan", "--model", "lightgbm", *self.data)
        self.column["`plan`: its counts, and all"] = f"{planned.first_output:.1f}, {planned.seconds:.1f}"
        search = (*self.data, "--space", self.write("ten.yaml", model="lightgbm", parameters=TEN))
        search += ("--strategy", "grid")
        self.time("`tune`, 10 combinations", "tune", *search, "--name", "it", "--store", "store")
        self.time("`study`, the same on two sets", "study", *search, "--store", "another")
        self.time("`predict`, the whole file", "predict", "it", "--data", self.file, "--store", "store")
        self.time("`score`", "score", "it", "--data", self.file, "--include-seen", "--store", "store")
        self.time_the_record(search)
        data = "'farm.csv'" if self.data else "()"
        calls = {
            "`predict`, the whole file": f"model.predict({str(self.file)!r})",
            "`score`": f"model.score({str(self.file)!r}, include_seen=True)",
            "`tune`": f"tuner.tune(None, {data}, space='ten.yaml', strategy='grid', store='third')",
        }
        self.time_python(READING_CALLS | calls)

    def time_the_record(self, search: tuple[object, ...]) -> None:
        store = ("--store", "store")
        self.time("`tune` again", "tune", *search, "--name", "it", *store)
        self.time("`predict`, a day", "predict", "it", "--data", "day.csv", *store)
        shutil.rmtree(self.folder / "model", ignore_errors=True)
        for command in ("export", "studies", "trials", "report", "reproduce"):
            self.time(f"`{command}`", command, *store)
        for command in ("ui", "dashboard"):
            self.time(f"`{command}`, until it listens", command, "--port", 5731, *store, until="Ctrl-C")

    def start_and_memory(self, model: str) -> str:
        """The shipped space with few trees, so that its ways of binning all come up."""
        count = get_family(model).count_parameter
        parameters = load_space(model).document()["parameters"] | {count: [5, 10]}
        experiment = self.write("short.yaml", defaults={model: {count: 10}})
        space = self.write("space.yaml", model=model, parameters=parameters)
        options = (
            "--space",
            space,
            "--experiment",
            experiment,
            "--fits",
            16,
            "--store",
            model,
            "--no-report",
        )
        tuned = watch(self.folder, *TUNER, "tune", *self.data, *options)
        with Ledger(self.folder / model) as ledger:
            steps = ledger.steps(ledger.study().id)
        first = min(step.recorded - float(step.scores["seconds"][-1]) for step in steps) - tuned.began
        return f"{first:.1f} s, {tuned.worker_bytes / 1e9:.2f} GB ({tuned.own_bytes / 1e9:.2f})"


def print_table(heading: str, columns: dict[str, Column]) -> None:
    print()
    print_header(heading, *columns)
    for label in dict.fromkeys(label for column in columns.values() for label in column):
        print_row(label, *(column.get(label, "") for column in columns.values()))


def median_seconds(run: Callable[[], float]) -> str:
    return f"{median(run() for _ in range(5)):.2f} s"


def main(quick: bool) -> None:
    sizes = {"5,000 rows": 5000} | ({} if quick else {"Bundled farm": None, "1,000,000 rows": 1_000_000})
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        print("--help:", median_seconds(lambda: watch(folder, *TUNER, "tune", "--help").seconds))
        print(
            "A bad option:", median_seconds(lambda: watch(folder, *TUNER, "tune", "--no", status=2).seconds)
        )
        benches = {title: Bench(folder / str(rows), rows) for title, rows in sizes.items()}
        starts = {
            title: {model: bench.start_and_memory(model) for model in BOOSTERS}
            for title, bench in benches.items()
        }
        print_table("First fit, and a worker's (the driver's) peak", starts)
        for bench in benches.values():
            bench.time_the_data()
    if not quick:
        large = benches["320,000 combinations"] = Bench((STORE / "commands").resolve(), 5000)
        search = (*large.data, "--space", NEAR_INSTANT, "--strategy", "grid")
        watch(large.folder, *TUNER, "tune", *search, "--name", "it", "--store", "store")
        large.time_the_record(search)
        large.time_python(READING_CALLS)
    print_table("Seconds", {title: bench.column for title, bench in benches.items()})
