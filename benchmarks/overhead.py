"""What orchestration costs: near-instant fits through the real command, ledger and MLflow mirror."""

import json
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import yaml

from benchmarks._watching import TUNER, environment

COUNTS = [1, 2, 3, 4, 5, 6]
# They make each MLflow run as wide as those of the shipped space.
FIXED = {
    "num_leaves": 2,
    "max_depth": 1,
    "min_child_samples": 5,
    "subsample": 1.0,
    "colsample_bytree": 1.0,
    "max_bin": 15,
}
QUERIES = {
    "Sort by a metric": {"order_by": ["metrics.val_nrmse ASC"]},
    "Filter by a metric": {"filter": "metrics.trees > 1"},
    "Filter by one, sort by another": {"filter": "metrics.trees > 1", "order_by": ["metrics.val_nrmse ASC"]},
}
FIT_SECONDS = 4


@dataclass
class Watched:
    """A command, as seen from outside. `mirrored` has the moment at which each MLflow run was first seen."""

    seconds: float = 0
    peak_bytes: int = 0
    cpu: dict[str, float] = field(default_factory=dict)
    mirrored: list[float] = field(default_factory=list)


class Bench:
    def __init__(self, folder: Path, learning_rates: int) -> None:
        self.folder, self.store = folder, folder / "store"
        generator, slots = np.random.default_rng(0), 1200
        speed = 8 + 3 * np.sin(np.arange(slots) / 20) + generator.normal(0, 0.5, slots)
        farm = {
            "time": pd.date_range("2020-01-01", periods=slots, freq="10min"),
            "power": speed**3,
            "wind speed": speed,
            "wind direction": generator.uniform(0, 360, slots),
        }
        pd.DataFrame(farm).to_csv(folder / "farm.csv", index=False)
        parameters = {
            "n_estimators": COUNTS,
            "learning_rate": [number / 100 for number in range(1, learning_rates + 1)],
            "reg_lambda": list(range(12)),
            "reg_alpha": list(range(10)),
        } | {name: {"value": value} for name, value in FIXED.items()}
        (folder / "space.yaml").write_text(yaml.safe_dump({"model": "lightgbm", "parameters": parameters}))

    @contextmanager
    def running(self, *arguments: object) -> Iterator[psutil.Popen]:
        command = [*TUNER, *map(str, arguments), "--store", str(self.store)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        # A session each, as in separate terminals: Linux shares the cores between sessions.
        with psutil.Popen(
            command, cwd=self.folder, env=environment(), text=True, start_new_session=True, **pipes
        ) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    process.send_signal(signal.SIGINT)
                process.communicate()

    def searching(self, seed: int) -> AbstractContextManager[psutil.Popen]:
        options = ("--strategy", "grid", "--workers", 2, "--seed", seed, "--no-report", "--json")
        return self.running("tune", "--data", "farm.csv", "--space", "space.yaml", *options)

    def watch_search(self) -> tuple[Watched, dict[str, Any]]:
        watched, began = Watched(), time.time()
        with self.searching(seed=0) as driver:
            while driver.poll() is None:
                with suppress(psutil.Error):
                    watched.peak_bytes = max(watched.peak_bytes, driver.memory_info().rss)
                    watched.cpu["driver"] = sum(driver.cpu_times()[:2])
                    for child in driver.children():
                        if "tuner.tracking.process" in child.cmdline():
                            watched.cpu["mirror"] = sum(child.cpu_times()[:2])
                watched.mirrored += [time.time()] * (self.runs() - len(watched.mirrored))
                time.sleep(0.1)
            watched.seconds = time.time() - began
            output, notices = driver.communicate()
        if driver.returncode or "MLflow is behind" in notices:
            raise RuntimeError(notices)
        return watched, json.loads(output)

    def read(self, file: str, query: str) -> list[Any]:
        with closing(sqlite3.connect(f"{(self.store / file).as_uri()}?mode=ro", uri=True)) as database:
            return [value for (value,) in database.execute(query)]

    def runs(self) -> int:
        try:
            return self.read("mlflow.db", "SELECT max(rowid) FROM runs")[0] or 0
        except sqlite3.OperationalError:  # not made yet
            return 0

    def grow(self, runs: int) -> None:
        """Copy the fits' rows under new ids, which takes seconds where MLflow's client takes 20 minutes."""
        with closing(sqlite3.connect(self.store / "mlflow.db")) as database:
            database.execute("PRAGMA cache_size = -500000")
            with database:
                database.execute(
                    "CREATE TEMP TABLE copies AS"
                    " WITH RECURSIVE turns(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM turns LIMIT 1000)"
                    " SELECT run_uuid AS original, lower(hex(randomblob(16))) AS copy"
                    " FROM turns CROSS JOIN tags WHERE key = 'tuner.position' LIMIT ?",
                    [max(runs - self.runs(), 0)],
                )
                for table in ("runs", "tags", "params", "metrics", "latest_metrics"):
                    names = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
                    columns = ", ".join("copy" if name == "run_uuid" else f'"{name}"' for name in names)
                    database.execute(
                        f"INSERT INTO {table} SELECT {columns}"
                        f" FROM copies CROSS JOIN {table} ON run_uuid = original"
                    )


def query_seconds(port: int, experiment: int, query: dict[str, Any]) -> list[float]:
    """The request that the UI makes for a page of its table, three times."""
    body = json.dumps({"experiment_ids": [str(experiment)], "max_results": 100, **query})
    times = []
    for _ in range(3):
        began = time.perf_counter()
        with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as server:
            server.request(
                "POST", "/ajax-api/2.0/mlflow/runs/search", body, {"Content-Type": "application/json"}
            )
            found = json.load(server.getresponse())["runs"]
        times.append(time.perf_counter() - began)
        if len(found) != 100:
            raise RuntimeError(f"{query} found {len(found)} runs")
    return times


def print_search(bench: Bench) -> None:
    first, result = bench.watch_search()
    fits, recorded = result["fits"], bench.read("ledger.db", "SELECT recorded FROM steps ORDER BY position")
    (finished,) = bench.read("mlflow.db", "SELECT count(*) FROM runs WHERE status = 'FINISHED'")
    if finished != fits + 3:  # the study, the default and the winner
        raise RuntimeError(f"MLflow has {finished} finished runs for {fits} fits")
    again, resumed = bench.watch_search()
    moments = {"ledger": recorded, "MLflow": first.mirrored[1 : fits + 1]}
    end = min(1000, fits // 3)
    rates = {
        "ledger": fits / (recorded[-1] - recorded[0]),
        "MLflow": fits / (moments["MLflow"][-1] - recorded[0]),
    }
    print(f"{result['combinations']:,} combinations in {fits:,} LightGBM fits of six stumps, on 2 workers.\n")
    print("| Measure | Result | Goal at 40,320 |\n|---|---|---|")
    print(f"| The whole command, from an empty store | {first.seconds:.0f} s | 180 s |")
    for name, times in moments.items():
        early, late = times[end] - times[0], times[-1] - times[-1 - end]
        print(
            f"| Last {end:,} fits against the first, into {name} "
            f"| {late / early:.2f}x ({late:.1f} s, {early:.1f} s) | 1x |"
        )
    print(f"| The driver's peak memory | {first.peak_bytes / 1e6:.0f} MB | 1,000 MB |")
    print(f"| The same command again, with {resumed['fits_run']} fits run | {again.seconds:.1f} s | 10 s |")
    for name, rate in rates.items():
        print(
            f"| Fits a second into {name} | {rate:.0f}, which feeds {rate * FIT_SECONDS:,.0f} workers "
            f"on {FIT_SECONDS}-second fits | 50 |"
        )
    for name, seconds in first.cpu.items():
        fixed = again.cpu[name]
        print(f"| The {name}'s CPU | {fixed:.1f} s, and {1000 * (seconds - fixed) / fits:.1f} ms a fit | |")


def print_queries(bench: Bench, runs: int) -> None:
    mirrored = bench.runs()
    bench.grow(runs)
    grown = bench.runs()
    (experiment,) = bench.read("mlflow.db", "SELECT DISTINCT experiment_id FROM runs")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with bench.running("ui", "--port", port) as ui:
        if not any("http://" in line for line in ui.stderr):
            raise RuntimeError("tuner ui did not start")
        idle = {name: query_seconds(port, experiment, query) for name, query in QUERIES.items()}
        with bench.searching(seed=1) as search:
            while bench.runs() < grown + 5 and search.poll() is None:
                time.sleep(0.05)
            before = bench.runs()
            busy = {name: query_seconds(port, experiment, query) for name, query in QUERIES.items()}
            written = bench.runs() - before
    print(
        f"\n`tuner ui` with {grown:,} runs in one experiment: {mirrored:,} written by the mirror, "
        "the rest copied with SQL. Seconds for a page of 100, the slowest of three; the goal is 2.\n"
    )
    print(f"| Query | Idle | While a search wrote {written:,} runs |\n|---|---|---|")
    for name in QUERIES:
        print(f"| {name} | {max(idle[name]):.2f} | {max(busy[name]):.2f} |")


def main(quick: bool) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or a background job's children ignore it
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), learning_rates=2 if quick else 56)
        print_search(bench)
        print_queries(bench, 2_000 if quick else 54_000)
