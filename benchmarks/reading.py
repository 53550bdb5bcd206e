"""From a gzipped export with a row per turbine to a table, beside pandas only parsing the same file."""

import gzip
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from tuner.core.bundled import EXPERIMENTS
from tuner.data.options import DataOptions
from tuner.data.table import load_table

FARM_ROWS = 420_480
TURBINES = ("R80711", "R80721", "R80736", "R80790")


def write_export(path: Path, rows: int) -> None:
    """The bundled farm, repeated, with the columns, digits and local stamps of ENGIE's own file."""
    farm = pd.read_parquet(EXPERIMENTS / "la-haute-borne.parquet")
    slots = rows // len(TURBINES)
    farm = farm.iloc[np.arange(slots) % len(farm)]
    times = pd.date_range("2014-01-01", periods=slots, freq="10min", tz="Europe/Paris", unit="s")
    generator = np.random.default_rng(0)

    def by_turbine(suffix: str) -> np.ndarray:
        return farm[[f"{name}_{suffix}" for name in TURBINES]].to_numpy().ravel()

    measured = {name: generator.uniform(0, 99, rows) for name in ("Ba_avg", "Va_avg", "Ot_avg", "Ya_avg")} | {
        "P_avg": by_turbine("power_kw"),
        "Ws_avg": by_turbine("wind_speed"),
        "Wa_avg": farm["wind_direction"].to_numpy().repeat(len(TURBINES)),
    }
    columns = {
        "Wind_turbine_name": np.tile(TURBINES, slots),
        "Date_time": pc.strftime(pa.array(times), "%Y-%m-%dT%H:%M:%S%Ez").take(
            np.arange(rows) // len(TURBINES)
        ),
    }
    for name, values in measured.items():
        columns[name] = pa.array(values.round(2).astype(np.float32).astype(float).round(6), from_pandas=True)
    with gzip.open(path, "wb", compresslevel=1) as file:
        arrow_csv.write_csv(pa.table(columns), file, arrow_csv.WriteOptions(quoting_style="none"))


def parse_only(path: Path) -> None:
    pd.to_datetime(pd.read_csv(path)["Date_time"], utc=True)


def make_table(path: Path) -> None:
    load_table(DataOptions(data=(path,)))


def seconds(job: Callable[[Path], None], path: Path, repeats: int) -> float:
    taken = []
    for _ in range(repeats):
        began = time.perf_counter()
        job(path)
        taken.append(time.perf_counter() - began)
    return float(np.median(taken))


def main(quick: bool) -> None:
    smaller = FARM_ROWS // 10 if quick else FARM_ROWS
    print("| Rows | File to table (s) | pandas, parsing only (s) | Ratio |\n|--:|--:|--:|--:|")
    ours = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.csv.gz")
        for rows, repeats in ((smaller, 3), (10 * smaller, 1)):
            write_export(path, rows)
            ours.append(seconds(make_table, path, repeats))
            plain = seconds(parse_only, path, repeats)
            print(f"| {rows:,} | {ours[-1]:.2f} | {plain:.2f} | {ours[-1] / plain:.2f} |")
    print(f"\nTen times the rows take {ours[1] / ours[0]:.1f} times as long.")
