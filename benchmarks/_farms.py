"""Exports of any length, made from the bundled farm."""

from pathlib import Path

import numpy as np
import pandas as pd

from tuner.core.bundled import EXPERIMENTS

COLUMNS = {"energy_kwh": 3, "wind_speed": 2, "wind_direction": 1}  # with their decimals


def write_farm(path: Path, rows: int) -> None:
    """The farm's two years over and over, each time with other noise, so that no row comes twice."""
    farm = pd.read_parquet(EXPERIMENTS / "la-haute-borne.parquet")[list(COLUMNS)]
    repeated = farm.iloc[np.arange(rows) % len(farm)].reset_index(drop=True).astype(float)
    noisy = (repeated * np.random.default_rng(0).uniform(0.99, 1, repeated.shape)).round(COLUMNS)
    noisy.insert(0, "time", pd.date_range("2005-01-01", periods=rows, freq="10min"))
    noisy.to_csv(path, index=False)
