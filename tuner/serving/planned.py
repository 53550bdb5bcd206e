"""Planned outages scale or cap a forecast and its quantiles."""

from datetime import timedelta

import numpy as np
import pandas as pd

from tuner.data.cleaning.outages import Outages
from tuner.data.reading.turbines import TOTAL_SITE
from tuner.data.recipe import Recipe
from tuner.errors import InputError

# So far ahead a model mostly carries the last output on, and with it the turbines that were out then.
CARRIES_ON = timedelta(hours=3)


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
    running = outages.turbines_left(rows["time"], recipe)
    values = rows[columns].to_numpy() * running[:, None]
    if "last_measured" in rows and timedelta(0) < recipe.horizon <= CARRIES_ON:
        ran = outages.turbines_left(rows["last_measured"].fillna(rows["time"]), recipe)
        partly = (ran > 0) & (ran < 1)
        values[partly] = np.minimum(
            values[partly] / ran[partly, None], recipe.normaliser * running[partly, None]
        )
    return outages.capped(values, rows["time"], recipe)


def _refuse_unknown_share(rows: pd.DataFrame, outages: Outages, recipe: Recipe) -> None:
    stops = Outages(outages.periods.query("turbine != '' and left == 0"))
    if not recipe.turbines and stops.cover(rows["time"], recipe.table_step, recipe.stamps).any():
        raise InputError(
            "The outages name turbines, and the model's data has none, so their share is unknown. "
            "Give the capacity left, or leave the turbine empty for a stop of the whole farm."
        )
