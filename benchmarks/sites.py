"""How a schedule's time and memory grow with its sites, on made-up farms. LightGBM gets one fit."""

import tempfile
from pathlib import Path

from benchmarks._setting import print_header, print_row
from benchmarks._watching import TUNER, watch
from experiments.make_portfolio import make_portfolio

DAYS = 120
STUDY = (
    "--site farm --known-delay 6h --issue 10:00 --set weather --model lightgbm --fits 1"
    " --no-report --no-mlflow --name many"
)


def main(quick: bool) -> None:
    print_header("Sites", "Command", "Seconds", "CPU seconds", "GB, own process", "GB, a worker")
    for sites in (2, 4) if quick else (10, 100):
        power, runs = make_portfolio(DAYS, {f"farm{number}": 10.0 for number in range(sites)})
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            power.to_parquet(folder / "power.parquet")
            runs.to_parquet(folder / "runs.parquet")
            files = ["--data", "power.parquet", "--known", "runs.parquet"]
            commands = {"study": [*files, *STUDY.split()], "predict": ["many", *files, "--at", "latest"]}
            for command, arguments in commands.items():
                watched = watch(folder, *TUNER, command, *arguments)
                memory = (f"{each / 1e9:.2f}" for each in (watched.own_bytes, watched.worker_bytes))
                print_row(sites, command, f"{watched.seconds:.1f}", f"{watched.cpu_seconds:.1f}", *memory)
