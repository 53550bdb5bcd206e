"""What Ray costs a fit: near-instant fits on local workers, on a private Ray, and under Ray Tune."""

import tempfile
import time
from pathlib import Path

from benchmarks.overhead import FIT_SECONDS, Bench

WORKERS = 2
# Each with its options, and the share of the fits that it runs.
WAYS = {
    "`grid` on local workers": (("--strategy", "grid"), 1),
    "`grid` on Ray": (("--strategy", "grid", "--backend", "ray"), 1),
    "`asha` on Ray Tune": (("--strategy", "asha"), 0.1),
}


def measure(options: tuple[str, ...], fits: int) -> tuple[float, float]:
    """The seconds until the first fit is recorded, and the fits a second of the search's second half."""
    with tempfile.TemporaryDirectory() as folder:
        bench, began = Bench(Path(folder), learning_rates=56), time.time()
        common = ("--data", "farm.csv", "--space", "space.yaml", "--no-report", "--no-mlflow")
        with bench.running("tune", *common, *options, "--workers", WORKERS, "--fits", fits) as search:
            notices = search.communicate()[1]
        if search.returncode:
            raise RuntimeError(notices)
        recorded = bench.read("ledger.db", "SELECT recorded FROM steps ORDER BY position")
    late = recorded[len(recorded) // 2 :]  # by then, every worker has started
    return recorded[0] - began, (len(late) - 1) / (late[-1] - late[0])


def main(quick: bool) -> None:
    print(f"LightGBM fits of six stumps, on {WORKERS} workers and without MLflow.\n")
    print(f"| Search | Fits | First fit after | Fits a second | Workers fed, on {FIT_SECONDS}-second fits |")
    print("|---|---|---|---|---|")
    for name, (options, share) in WAYS.items():
        fits = int(share * (300 if quick else 3000))
        start, rate = measure(options, fits)
        print(f"| {name} | {fits:,} | {start:.1f} s | {rate:.0f} | {rate * FIT_SECONDS:,.0f} |", flush=True)
