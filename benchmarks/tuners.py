"""`auto` against Optuna, FLAML and Ray Tune's ASHA: each in a new process on two cores, by the wall clock.

    python -m benchmarks.tuners TABLE... [--models lightgbm] [--space wide|shipped] [--seeds 5] [--seconds 60]

A table is any that `tuner tune --table` takes. Each finished run is kept, so the benchmark resumes.
"""

import argparse
import json
import math
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
import psutil

from benchmarks._peers import TUNERS
from benchmarks._setting import STORE, farm, print_header, print_row
from tuner.core.bundled import SEARCH_SPACES
from tuner.core.fits import digest
from tuner.data.experiment import load_experiment
from tuner.data.given import AnyTable, table_for
from tuner.data.options import DataOptions
from tuner.tuning.validation import validation_of

PEERS = [name for name in TUNERS if name != "auto"]
MODELS = ["lightgbm", "xgboost", "catboost", "gbdt"]
SOONER = 5  # the goal

# Seconds since the process began, each with an error that was known then.
Trace = list[tuple[float, float]]


def main(quick: bool) -> None:
    if quick:
        compare([farm()], ["lightgbm"], SEARCH_SPACES, ["optuna"], 1, 20)
    else:
        compare([farm()], MODELS, SEARCH_SPACES, PEERS, 5, 60)


def compare(
    tables: list[AnyTable], models: list[str], spaces: Path, peers: list[str], seeds: int, seconds: float
) -> None:
    short = seconds / SOONER
    print(f"Validation RMSE, median of {seeds} seeds. A gap above 0 puts auto behind the best peer.\n")
    print_header(
        "Table", "Model", *peers, f"auto, {short:g} s", "Gap", f"auto, {seconds:g} s", "Gap", "Level after"
    )
    for table in tables:
        for model in models:

            def traces(name: str, limit: float, table: AnyTable = table, model: str = model) -> list[Trace]:
                return [run(name, table, spaces / f"{model}.yaml", seed, limit) for seed in range(seeds)]

            theirs = [error_at(traces(peer, seconds), seconds) for peer in peers]
            long = traces("auto", seconds)
            ours = error_at(traces("auto", short), short), error_at(long, seconds)
            cells = [cell for error in ours for cell in (f"{error:.5g}", f"{error / min(theirs) - 1:+.2%}")]
            level = (
                f"{each:.0f} s" for each in range(1, int(seconds) + 1) if error_at(long, each) <= min(theirs)
            )
            print_row(
                table.source, model, *(f"{error:.5g}" for error in theirs), *cells, next(level, "never")
            )


def error_at(traces: list[Trace], seconds: float) -> float:
    return median(min((error for at, error in trace if at <= seconds), default=math.inf) for trace in traces)


def run(name: str, table: AnyTable, space: Path, seed: int, seconds: float) -> Trace:
    problem = validation_of(table).problem
    kept = STORE / "tuners" / f"{name}-{digest(problem.digest, space.read_text(), seed, seconds)}.json"
    if not kept.exists():
        rows = problem.rows(problem.folds[-1], problem.view({}))
        with TemporaryDirectory() as folder, TemporaryFile("w+") as output:
            task = Path(folder, "task.npz")
            np.savez(task, rows.x_train, rows.y_train, rows.x_validation, rows.y_validation)
            began = time.time()
            arguments = map(str, (name, task, space, seed, began + seconds))
            _run_for([sys.executable, "-m", "benchmarks._peers", *arguments], output, seconds)
            output.seek(0)
            told = re.findall(r"^(\d+\.\d+) ([\d.e-]+)$", output.read(), re.MULTILINE)
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps([(float(at) - began, float(error)) for at, error in told]))
    return json.loads(kept.read_text())


def _run_for(command: list[str], output: object, seconds: float) -> None:
    """Nothing of it may go on into the next run."""
    process = psutil.Popen(command, stdout=output)
    try:
        if status := process.wait(seconds):
            raise subprocess.CalledProcessError(status, command)
    except psutil.TimeoutExpired:
        family = [process, *process.children(recursive=True)]
        for each in family:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        psutil.wait_procs(family, timeout=5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--space", choices=["wide", "shipped"], default="wide")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=60)
    given = parser.parse_args()
    asked = [DataOptions(table=(each,)) for each in given.tables]
    loaded = [table_for(each, load_experiment(each)) for each in asked]
    folder = SEARCH_SPACES / "wide" if given.space == "wide" else SEARCH_SPACES
    compare(loaded, given.models, folder, given.peers, given.seeds, given.seconds)
