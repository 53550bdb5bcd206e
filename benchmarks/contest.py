"""GEFCom2014 by its rules, and beside OpenSTEF and AutoGluon. docs/schedule.md says how to get its two files.

    python -m benchmarks.contest POWER RUNS [--peers PYTHON] [--zones 1 4 7 10]

The peers need Python 3.12 and other versions of our libraries, so they get an environment of their own:

    python3.12 -m venv peers
    peers/bin/pip install 'autogluon.tabular[lightgbm,catboost]==1.6.3' 'openstef-models[lgbm]==4.9.0' \\
        xgboost-cpu
"""

import argparse
import itertools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import tuner
from benchmarks._setting import STORE, print_header, print_row
from benchmarks._watching import TUNER, watch
from tuner.data.options import DataOptions
from tuner.data.table import Table, load_table
from tuner.serving.schedules.scores import PERCENTILES

EXPERIMENT, NAME = Path("gefcom2014.yaml"), "gefcom"
PEERS_SCRIPT = Path(__file__).with_name("_contest_peers.py")


def run_contest(power: Path, runs: Path) -> float:
    """Returns the study's CPU seconds."""
    commands = {
        "study": ["study", EXPERIMENT, "--data", power, "--known", runs, "--name", NAME],
        "backtest": ["backtest", NAME, "--retrain", "1mo", "--json"],
    }
    print_header("Command", "Seconds", "CPU seconds", "GB, own process", "GB, a worker")
    cpu = {}
    for name, command in commands.items():
        watched = watch(Path.cwd(), *TUNER, *command, "--store", STORE)
        cpu[name] = watched.cpu_seconds
        memory = (f"{each / 1e9:.2f}" for each in (watched.own_bytes, watched.worker_bytes))
        print_row(name, f"{watched.seconds:.0f}", f"{cpu[name]:.0f}", *memory)
    months = [month["pinball"] / 100 for month in watched.document["by_month"].values()]
    print(f"\nPinball loss: {np.mean(months):.5f}, the mean of {len(months)} months.")
    for part in ("sites", "total"):
        scores = watched.document[part]
        thirds = ", ".join(f"{each:.1f}" for each in scores["coverage_by_third"])
        print(f"P10 to P90 covers {scores['coverage']:.1f} % for the {part}; by third, {thirds}.")
    return cpu["study"]


def compare_peers(table: Table, python: Path, zones: list[str], seconds: float) -> None:
    """All are trained once, on 2012. Each peer has so many CPU `seconds` for each zone."""
    ours = tuner.backtest(NAME, store=STORE, report=False, mlflow=False).scores["by_site"]
    by_zone = table.frame.groupby("site")
    assert table.candidates
    inputs = {
        "the zone's wind": [
            name for name, each in table.candidates.items() if each["group"] in ("wind", "clock")
        ],
        "tuner's": list(table.inputs),
    }

    def print_losses(tool: str, kind: str, losses: list[float], cpu: float) -> None:
        print_row(tool, kind, *(f"{each:.5f}" for each in [*losses, np.mean(losses)]), f"{cpu:.0f}")

    print_header("Tool", "Inputs", *(f"Zone {zone}" for zone in zones), "Mean", "CPU seconds for a zone")
    print_losses("tuner", "tuner's", [ours[zone]["pinball"] / 100 for zone in zones], seconds)
    for kind, peer in itertools.product(inputs, ["OpenSTEF", "AutoGluon"]):
        found = [_run_peer(python, peer, by_zone.get_group(zone), inputs[kind], seconds) for zone in zones]
        print_losses(peer, kind, [loss for loss, _ in found], float(np.mean([cpu for _, cpu in found])))


def _run_peer(
    python: Path, peer: str, rows: pd.DataFrame, inputs: list[str], seconds: float
) -> tuple[float, float]:
    """Its pinball loss and its CPU seconds. Its quantiles are interpolated to 99 as ours are."""
    rows = rows.set_index(rows["time"].rename("timestamp"))
    is_test = rows["split"] == "test"
    # OpenSTEF derives further inputs from the column of this name.
    plain_names = {
        name: "windspeed" if name == "wind100(T)" else f"x{place}" for place, name in enumerate(inputs)
    }
    given = rows[inputs].rename(columns=plain_names)
    given = given.assign(target=rows["target"].mask(is_test), is_test=is_test, fold=rows["fold"])
    with tempfile.TemporaryDirectory() as folder:
        source, destination = Path(folder, "rows.parquet"), Path(folder, "quantiles.parquet")
        given.to_parquet(source)
        command = [python, PEERS_SCRIPT, peer, source, str(seconds), destination]
        printed = subprocess.run(command, check=True, capture_output=True, text=True, cwd=folder).stdout
        found = pd.read_parquet(destination)
    levels, wanted = [0, *map(float, found), 1], np.array(PERCENTILES)
    quantiles = [np.interp(wanted, levels, [0, *each, 1]) for each in np.sort(found.to_numpy()).clip(0, 1)]
    above = rows.loc[is_test, ["measured"]].to_numpy() - quantiles
    return float(np.nanmean(np.maximum(wanted * above, (wanted - 1) * above))), float(printed.split()[-1])


def main(quick: bool) -> None:
    print("The contest's data is not shipped. Run: python -m benchmarks.contest POWER RUNS")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("power", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--peers", type=Path, metavar="PYTHON", help="the Python of the peers' environment")
    parser.add_argument("--zones", nargs="+", default=[str(zone) for zone in range(1, 11)])
    parser.add_argument("--seconds", type=float, help="for each zone, if the store already holds the study")
    asked = parser.parse_args()
    allowed = asked.seconds or run_contest(asked.power, asked.runs) / 10
    if asked.peers:
        options = DataOptions((asked.power,), known=(asked.runs,), experiment=EXPERIMENT)
        compare_peers(load_table(options), asked.peers.absolute(), asked.zones, allowed)
