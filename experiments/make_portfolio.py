"""Write power.csv and runs.csv for three MADE-UP wind farms. No value in them was measured or forecast.

python experiments/make_portfolio.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

START = pd.Timestamp("2024-01-01", tz="UTC")
CAPACITIES = {"coast": 24.0, "hill": 12.0, "plain": 18.0}  # MW
RUN_HOURS, HOURS_BETWEEN_RUNS = 60, 12


def make_portfolio(
    days: int = 120, capacities: dict[str, float] = CAPACITIES, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Hourly output, and a weather model's runs at 00:00 and 12:00 UTC, whose error grows with their lead."""
    random = np.random.default_rng(seed)

    def drift(*shape: int, memory: float) -> np.ndarray:
        """Noise with a standard deviation of 1 that changes slowly along its last axis."""
        noise = random.normal(size=(*shape[:-1], shape[-1] + 100))
        return np.asarray(lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)[..., 100:])

    hours, leads = days * 24, np.arange(RUN_HOURS + 1)
    starts = np.arange(0, hours, HOURS_BETWEEN_RUNS)
    covered = starts[:, None] + leads
    times = pd.date_range(START, periods=hours + RUN_HOURS, freq="h")
    regional = np.array([[4.0], [1.5]]) + 5 * drift(2, len(times), memory=0.98)
    power, runs = [], []
    for number, (farm, capacity) in enumerate(capacities.items()):
        # Weather reaches each farm an hour after the one before, and its own terrain adds to it.
        wind = np.roll(regional, number % 6, axis=1) + 1.5 * drift(2, len(times), memory=0.95)
        speed = np.hypot(*wind) * (1 + 0.15 * np.cos(np.arctan2(*wind) + number))
        speed += 0.7 * drift(len(times), memory=0.7)
        share = np.clip((speed**3 - 3**3) / (12**3 - 3**3), 0, 1)
        output = {"farm": farm, "time": times, "power_mw": (capacity * share).round(3)}
        power.append(pd.DataFrame(output)[:hours])
        u, v = wind[:, covered] + (0.8 + leads / 50) * drift(2, *covered.shape, memory=0.9)
        shear = 0.7 + 0.05 * np.sin(2 * np.pi * covered / 24)
        values = {"u100": u, "v100": v, "u10": u * shear, "v10": v * shear}
        keys = {"farm": farm, "run": times[starts.repeat(len(leads))], "time": times[covered.ravel()]}
        runs.append(pd.DataFrame(keys | {name: each.ravel().round(1) for name, each in values.items()}))
    return pd.concat(power, ignore_index=True), pd.concat(runs, ignore_index=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else ".")
    for name, frame in zip(("power.csv", "runs.csv"), make_portfolio(), strict=True):
        frame.to_csv(folder / name, index=False, mode="x")
