"""LightGBM on the set auto against mlforecast's AutoLightGBM, which searches for as long as we took."""

import json
import subprocess
import sys
import time
import venv
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks._setting import DATA, STORE, print_header, print_row
from tuner.core.metrics import percent, skill
from tuner.data.options import DataOptions
from tuner.data.table import load_table

PEER = "mlforecast==1.1.0"


def main(quick: bool) -> None:
    python = _peers_python()
    print("Test nRMSE in %, and skill over naive.\n")
    print_header("Horizon", "Naive", "Ours", "Our time", "AutoLightGBM", "Its time", "Its trials")
    for horizon in ["10min"] if quick else ["10min", "1h"]:
        table = load_table(DataOptions(DATA, horizon=horizon))
        about = table.description
        with TemporaryDirectory() as folder:
            began = time.perf_counter()
            ours = _json(
                *(sys.executable, "-m", "tuner", "tune", "--model", "lightgbm", "--set", "auto", "--json"),
                *(
                    "--horizon",
                    horizon,
                    "--budget",
                    "5s" if quick else "25s",
                    "--no-report",
                    "--store",
                    folder,
                ),
                *(part for file in DATA for part in ("--data", file)),
            )
            seconds = time.perf_counter() - began
            table.exported().to_parquet(file := Path(folder, "table.parquet"))
            steps = about["horizon_seconds"] // about["step_seconds"]
            theirs = _json(python, "-P", Path(__file__).with_name("_auto_lightgbm.py"), file, steps, seconds)
        naive = ours["naive"]["test_nrmse"]
        errors = ours["tuned"]["test_nrmse"], percent(theirs["rmse"], table.normaliser)
        own, other = (f"{error:.4f} ({skill(error, naive):+.2f} %)" for error in errors)
        times = f"{seconds:.0f} s", f"{theirs['seconds']:.0f} s"
        print_row(horizon, f"{naive:.4f}", own, times[0], other, times[1], theirs["trials"])


def _peers_python() -> Path:
    """mlforecast needs an older pandas than we do."""
    python = STORE / "mlforecast" / "bin" / "python"
    if not python.exists():
        venv.create(python.parents[1], with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-qq", PEER, "lightgbm", "pyarrow"], check=True)
    return python


def _json(*command: object) -> Any:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)
