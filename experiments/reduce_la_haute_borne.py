"""Reduce ENGIE's La Haute Borne export, a row per turbine and stamp, to the bundled farm."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

STEPS_PER_HOUR = 6


def reduce(source: Path) -> pd.DataFrame:
    rows = pd.read_csv(source)
    rows["time"] = pd.to_datetime(rows["Date_time"], utc=True)
    # At clock changes a turbine reports two different values for one stamp, and neither can be trusted.
    rows = rows.drop_duplicates(["time", "Wind_turbine_name"], keep=False)
    wide = rows.pivot(index="time", columns="Wind_turbine_name").asfreq("10min")
    power, speed, angle = wide["P_avg"], wide["Ws_avg"], np.radians(wide["Wa_avg"])
    direction = np.degrees(np.arctan2(np.sin(angle).mean(axis=1), np.cos(angle).mean(axis=1))) % 360
    farm = {
        "energy_kwh": (power.sum(axis=1, skipna=False) / STEPS_PER_HOUR).round(2),
        "wind_speed": speed.mean(axis=1).round(4),
        "wind_direction": direction.round(1),
    }
    turbines = [power.round(2).add_suffix("_power_kw"), speed.round(2).add_suffix("_wind_speed")]
    return pd.concat([pd.DataFrame(farm), *turbines], axis=1, sort=False).reset_index()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="la-haute-borne-2014-2015.csv.gz")
    reduce(parser.parse_args().source).to_parquet(
        Path(__file__).with_name("la-haute-borne.parquet"),
        index=False,
        compression="zstd",
        compression_level=19,
        use_dictionary=False,
    )
