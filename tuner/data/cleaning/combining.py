"""Many values into one: turbines into a farm, and steps into longer ones."""

from collections.abc import Callable, Collection, Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from tuner.data.cleaning.grid import ByTurbine
from tuner.data.durations import MONTH, spell
from tuner.data.log import Log
from tuner.data.reading.sensors import Sensor
from tuner.data.settings import Preparation
from tuner.errors import InputError

SUMMED_OVER_TIME = ("energy", "rainfall")


def mean_direction(degrees: Any, average: Callable[[Any], Any]) -> Any:
    """By way of the sines and the cosines, since 359 degrees lies next to 0."""
    east, north = (average(part(np.radians(degrees))) for part in (np.sin, np.cos))
    return np.degrees(np.arctan2(east, north)) % 360


def of_turbine(sensor: str, turbine: str) -> str:
    """The name of one turbine's own series."""
    return f"{sensor}@{turbine}"


def farm(by_turbine: ByTurbine, sensors: Mapping[str, Sensor], log: Log) -> pd.DataFrame:
    """A column for each sensor. A total is missing, not smaller, when a turbine is missing."""
    combined = {}
    for name, sensor in sensors.items():
        values = by_turbine[name]
        if values.shape[1] == 1:
            combined[name] = values.iloc[:, 0]
        elif sensor.kind == "direction":
            combined[name] = mean_direction(values, lambda part: part.mean(axis="columns"))
        elif sensor.kind in ("power", "energy") or (name == "target" and sensor.kind != "speed"):
            combined[name] = values.sum(axis="columns", skipna=False)
            if name == "target":
                partial = combined[name].isna() & values.notna().any(axis="columns")
                log.record("incomplete_farm", partial, f"most often '{values.count().idxmin()}'")
        else:
            combined[name] = values.mean(axis="columns")
    return pd.DataFrame(combined)


def steps_per_interval(settings: Preparation, step: timedelta) -> int:
    interval = settings.resample or step
    if interval % step or (interval != step and not interval % MONTH):
        raise InputError(
            f"--resample {spell(interval)}: give a multiple of the data's step, {spell(step)}, in minutes, "
            "hours or days."
        )
    return interval // step


def interval_of(times: pd.DatetimeIndex, settings: Preparation, step: timedelta) -> pd.DatetimeIndex:
    """The stamp of the resampled interval that each step falls in. It starts or ends it, as the data's do."""
    if steps_per_interval(settings, step) == 1:
        return times
    return (times.ceil if settings.stamps == "end" else times.floor)(settings.resample)


def resample(
    series: pd.DataFrame,
    sensors: Mapping[str, Sensor],
    settings: Preparation,
    step: timedelta,
    log: Log,
    uncounted: Collection[str] = (),
) -> pd.DataFrame:
    """Columns that are no sensor's are flags, which any step of an interval sets."""
    steps = steps_per_interval(settings, step)
    if steps == 1:
        return series
    labels = interval_of(series.index, settings, step)
    interval, stamps = pd.factorize(labels)

    def total(values: pd.Series) -> pd.Series:
        # Not pandas' sum, whose rounding depends on whether any other interval has a gap.
        return pd.Series(np.bincount(interval, values.to_numpy(float)), index=stamps)

    resampled = {}
    for name, values in series.items():
        if name not in sensors:
            resampled[name] = total(values) > 0
            continue
        if sensors[name].kind == "direction":
            value = mean_direction(values, total)
        else:
            value = total(values) / (1 if sensors[name].kind in SUMMED_OVER_TIME else steps)
        present = total(values.notna())
        resampled[name] = value.where(present == steps)
        if name not in uncounted:
            log.record("incomplete_intervals", present.between(1, steps - 1), f"'{sensors[name].header}'")
    # An interval that is still running is the next to forecast, and not a gap.
    is_running = interval_of(series.index[-1:] + step, settings, step)[0] == labels[-1]
    frame = pd.DataFrame(resampled).rename_axis("time").iloc[: -1 if is_running else None]
    if frame.empty:
        raise InputError(f"Too few rows: the data does not fill one interval of {spell(steps * step)}.")
    return frame
