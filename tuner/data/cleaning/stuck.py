"""Sensors that repeat one value. A run is blanked from the reading that makes it too long, never before."""

import math
from collections.abc import Mapping
from datetime import timedelta

import numpy as np
import pandas as pd

from tuner.data.cleaning.grid import ByTurbine, Grid
from tuner.data.log import Log
from tuner.data.reading.sensors import Sensor
from tuner.data.settings import Settings, Stuck

MIN_READINGS = 6
MIN_CALM_READINGS = 48
COARSE_SHARE = 0.25  # of its runs repeat a value, so that a repeat tells little
IDLE_SHARE, PLATEAU_SHARE = 0.02, 0.9
LIGHT_WIND = 5  # m/s, in which no turbine gives its full output
FEW_READINGS = 3


class Patience(Settings):
    """How many equal readings a sensor may give in a row."""

    readings: int
    in_calm: int | None  # None: a calm, an outage or a plateau may last for ever
    usual_top: dict[str, float] = {}  # by turbine, for a target that has plateaus


def learn_patience(
    training: ByTurbine, sensors: Mapping[str, Sensor], step: timedelta, rule: Stuck | None
) -> dict[str, Patience]:
    """For the target and the wind. Other series, such as pressure, really stay level for days."""
    if not rule:
        return {}
    in_calm = max(MIN_CALM_READINGS, math.ceil(rule.calm_after / step))
    learned = {}
    for name, values in training.items():
        is_wind = sensors[name].kind in ("speed", "direction")
        if is_wind or name == "target":
            wait = rule.direction_after if sensors[name].kind == "direction" else rule.after
            learned[name] = Patience(
                readings=in_calm if _is_coarse(values) else max(MIN_READINGS, math.ceil(wait / step)),
                in_calm=in_calm if is_wind else None,
                usual_top={} if is_wind else values.quantile(0.99).dropna().to_dict(),
            )
    return learned


def blank_stuck(
    grid: Grid, sensors: Mapping[str, Sensor], patience: Mapping[str, Patience], rule: Stuck | None, log: Log
) -> ByTurbine:
    good = {name: grid.checked[name] for name in sensors}
    if not rule:
        return good
    anemometer = next(
        (name for name in ("wind_speed", "target") if name in good and sensors[name].kind == "speed"), None
    )
    # Anemometers come first: only a working one can vouch for a calm.
    for name in sorted(good.keys() & patience.keys(), key=lambda name: (sensors[name].kind != "speed", name)):
        values, kind = good[name].to_numpy(), sensors[name].kind
        if kind == "speed":
            excused = values < rule.calm_speed
        elif kind == "direction":
            excused = good[anemometer].to_numpy() < rule.calm_speed if anemometer else np.isnan(values)
        else:
            top = np.array([patience[name].usual_top.get(each, np.nan) for each in good[name]])
            is_full = values >= PLATEAU_SHARE * top
            if anemometer and kind in ("power", "energy"):
                is_full &= ~_too_calm_for_full_output(values, is_full, good[anemometer].to_numpy())
            excused = grid.abnormal.to_numpy() | (np.abs(values) <= IDLE_SHARE * top) | is_full
        stuck = np.column_stack(
            [_is_stuck(values[:, at], excused[:, at], patience[name]) for at in range(values.shape[1])]
        )
        if stuck.any():
            count = pd.Series(stuck.sum(axis=1), good[name].index)
            log.record(
                "stuck", count, f"'{sensors[name].header}', first at {count.gt(0).idxmax():%Y-%m-%d %H:%M}"
            )
            good[name] = good[name].mask(stuck)
    return good


def _too_calm_for_full_output(values: np.ndarray, is_full: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    """Unless a live sensor has already shown full output in light wind, as a solar plant's does."""
    is_light = speeds < LIGHT_WIND
    is_live = np.abs(np.diff(values, axis=0, prepend=np.nan)) > 0
    return np.asarray(is_light & (np.cumsum(is_full & is_light & is_live, axis=0) < FEW_READINGS))


def _is_stuck(values: np.ndarray, excused: np.ndarray, patience: Patience) -> np.ndarray:
    """A gap does not end a run, or a dead sensor would seem to recover after each."""
    present = np.flatnonzero(~np.isnan(values))
    position = np.arange(len(present))
    run_start = np.maximum.accumulate(np.where(np.diff(values[present], prepend=np.nan) != 0, position, 0))
    suspect = np.concatenate([[0], np.cumsum(~excused[present])])
    stuck = np.zeros(len(values), bool)
    stuck[present] = (suspect[position + 1] - suspect[run_start] > patience.readings) | (
        position - run_start >= (patience.in_calm or math.inf)
    )
    return stuck


def _is_coarse(values: pd.DataFrame) -> bool:
    """By runs and not by readings, so that one long dead spell cannot excuse itself."""
    readings = values.to_numpy().ravel(order="F")
    lengths = np.diff(np.flatnonzero(np.diff(readings[~np.isnan(readings)], prepend=np.nan) != 0))
    return bool((lengths > 1).sum() > COARSE_SHARE * len(lengths))
