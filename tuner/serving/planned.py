"""Planned outages scale or cap a forecast and its quantiles."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import pandas as pd

from tuner.data.cleaning.capacity import in_target_unit
from tuner.data.cleaning.outages import Outages, share_covered
from tuner.data.reading.sensors import Sensor
from tuner.data.reading.turbines import TOTAL_SITE
from tuner.data.recipe import Recipe
from tuner.errors import InputError

# So far ahead a model mostly carries the last output on, and with it the turbines that were out then.
CARRIES_ON = timedelta(hours=3)
CLEARLY_NO_SHARE = 100  # against a capacity above this, a limit of 1 or less can only be a share


def with_outages(forecasts: pd.DataFrame, outages: Outages, recipe: Recipe) -> pd.DataFrame:
    """The rows that they touch get the status `outage`."""
    if not outages:
        return forecasts
    columns = list(forecasts.filter(regex=r"^(forecast|p[\d.e-]+)$"))
    sites = forecasts.get("site", pd.Series("", forecasts.index))
    limited, is_touched = forecasts[columns].copy(), pd.Series(False, forecasts.index)
    for site, rows in forecasts[sites != TOTAL_SITE].groupby(sites):
        own_recipe = recipe.of_site(str(site))
        own = outages.of(str(site), own_recipe.turbines)
        limited.loc[rows.index] = _limited(rows, columns, own, own_recipe)
        is_touched[rows.index] = own.cover(rows["time"], recipe.table_step, recipe.stamps)
    if (is_total := sites == TOTAL_SITE).any():
        sums = pd.DataFrame({"old": forecasts["forecast"], "new": limited["forecast"], "touched": is_touched})
        sums = sums.mask(is_total, axis="index").astype(float)
        sums = sums.groupby([forecasts["issue_time"], forecasts["time"]]).transform("sum")[is_total]
        limited[is_total] = limited[is_total].mul((sums["new"] / sums["old"]).fillna(1), axis="index")
        is_touched[is_total] = sums["touched"] > 0
    status = forecasts["status"].mask(is_touched & limited["forecast"].notna(), "outage")
    return forecasts.assign(**limited, status=status)


def _limited(rows: pd.DataFrame, columns: list[str], outages: Outages, recipe: Recipe) -> np.ndarray:
    _refuse_unknown_share(rows, outages, recipe)
    running = _turbines_left(outages, rows["time"], recipe)
    values = rows[columns].to_numpy() * running[:, None]
    if "last_measured" in rows and timedelta(0) < recipe.horizon <= CARRIES_ON:
        ran = _turbines_left(outages, rows["last_measured"].fillna(rows["time"]), recipe)
        partly = (ran > 0) & (ran < 1)
        values[partly] = np.minimum(
            values[partly] / ran[partly, None], recipe.normaliser * running[partly, None]
        )
    return _capped(values, outages, rows["time"], recipe)


def _refuse_unknown_share(rows: pd.DataFrame, outages: Outages, recipe: Recipe) -> None:
    stops = Outages(outages.periods.query("turbine != '' and left == 0"))
    if not recipe.turbines and stops.cover(rows["time"], recipe.table_step, recipe.stamps).any():
        raise InputError(
            "The outages name turbines, and the model's data has none, so their share is unknown. "
            "Give the capacity left, or leave the turbine empty for a stop of the whole farm."
        )


def _turbines_left(outages: Outages, times: pd.Series, recipe: Recipe) -> np.ndarray:
    """The share of the farm that its turbines' own outages leave running. All are taken to be alike."""
    running = np.ones(len(times))
    if not recipe.turbines:
        return running
    rating = recipe.normaliser / len(recipe.turbines)
    for _, periods in outages.periods.query("turbine != ''").groupby("turbine"):
        losses = [max(1 - left / rating, 0) * part for left, part in _limits(periods, times, recipe, rating)]
        running -= np.max(losses, axis=0) / len(recipe.turbines)
    return running.clip(0)


def _capped(values: np.ndarray, outages: Outages, times: pd.Series, recipe: Recipe) -> np.ndarray:
    """`values` have a row for each time. A limit for part of a step holds for that part of its output."""
    periods = outages.periods.query("turbine == ''") if recipe.turbines else outages.periods
    capped = values
    for left, part in _limits(periods, times, recipe, recipe.normaliser):
        capped = np.minimum(capped, values - part[:, None] * (values - left).clip(0))
    return capped


def _limits(
    periods: pd.DataFrame, times: pd.Series, recipe: Recipe, capacity: float
) -> Iterator[tuple[float, np.ndarray]]:
    """Each limit in the target's unit, with the share of each step for which it holds."""
    bare = periods["left"][periods["unit"] == ""]
    are_shares = len(bare) > 0 and bare.max() <= 1
    if are_shares and 1.2 < capacity <= CLEARLY_NO_SHARE:
        raise InputError(
            f"A capacity left of {bare.max():g} could be a share, or in the target's unit. Write it as "
            f"{100 * bare.max():g}%, or with its unit."
        )
    header = recipe.columns.target or ""
    target = Sensor(header, recipe.series_kinds["target"], recipe.units.get(header), None)
    for (left, unit), alike in periods.groupby(["left", "unit"]):
        if unit == "%":
            limit = left / 100 * capacity
        elif unit:
            limit = in_target_unit(f"{left:f}{unit}", target, recipe.table_step)
        else:
            limit = left * capacity if are_shares else left * recipe.normaliser / recipe.scale.normaliser
        yield limit, share_covered(alike, times, recipe.table_step, recipe.stamps)
