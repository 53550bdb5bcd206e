"""From a schedule's rows to forecasts and quantiles, for each site and for their total."""

import math
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from tuner.core.metrics import Array, Vector
from tuner.data.reading.turbines import TOTAL_SITE
from tuner.data.schedule import HOUR, Schedule
from tuner.serving.intervals.quantiles import quantile_name
from tuner.serving.schedules.rows import ISSUED, KEYS, OUTPUTS, total_of
from tuner.serving.schedules.spread import AGE, LEARNED, LEVELS, Spreads, at_levels

# From the best to the worst. The total has the worst of its sites'.
STATUSES = ("model", "stale", "fallback", "none")
MODEL, STALE, FALLBACK, NONE = range(len(STATUSES))
USUAL_RUNS = 0.99  # a weather run is stale if it is older than this share of those in training


class Calibration(BaseModel):
    """All that a blend learns from its forecasts of the weeks that its members did not train on."""

    spreads: Spreads
    oldest_run: timedelta  # at the issue time
    usual: dict[str, list[float]] = {}  # by site, and for the total: the mean share, then its `LEVELS`

    @classmethod
    def learned(cls, rows: pd.DataFrame, blended: Vector, schedule: Schedule) -> Self:
        """`rows` are in shares, and each has a target."""
        spreads = Spreads.learned(rows.assign(forecast=blended.clip(0, 1)), schedule.step)
        oldest = _run_ages(rows).quantile(USUAL_RUNS, interpolation="higher")
        with_total = pd.concat([rows[["site", "target"]], total_of(rows, ["target"])[["site", "target"]]])
        usual = {
            str(site): [shares.mean(), *shares.quantile(LEVELS)]
            for site, shares in with_total.groupby("site")["target"]
        }
        return cls(spreads=spreads, oldest_run=oldest * HOUR, usual=usual)

    def filled(self, forecasts: pd.DataFrame) -> pd.DataFrame:
        """Rows that no weather run reaches get the usual output, and the quantiles of all past output."""
        is_blank = (forecasts["status"] == "none") & forecasts["site"].isin(self.usual)
        if not is_blank.any():
            return forecasts
        filled, is_total = forecasts.copy(), forecasts["site"] == TOTAL_SITE
        filled.loc[is_blank, ["forecast", *LEARNED]] = np.array(
            [self.usual[each] for each in filled["site"][is_blank]]
        )
        filled.loc[is_blank, "status"] = "fallback"
        if is_total.any():  # some of its sites may have their weather
            sums = total_of(filled[~is_total], ["forecast"]).set_index(ISSUED)["forecast"]
            filled.loc[is_total, "forecast"] = sums[
                pd.MultiIndex.from_frame(filled[is_total][ISSUED])
            ].to_numpy()
        return filled

    def forecasts(self, rows: pd.DataFrame, blended: Vector, schedule: Schedule) -> pd.DataFrame:
        """In shares, with the columns `LEARNED`. The power curve stands in for a site without models."""
        has_weather, has_model = rows["naive"].notna().to_numpy(), ~np.isnan(blended)
        is_stale = _run_ages(rows) > self.oldest_run / HOUR + 0.01
        sites = rows.filter([*KEYS, "capacity", *OUTPUTS, AGE]).assign(
            forecast=rows["naive"].mask(has_weather & has_model, blended).clip(0, 1),
            status=np.select([~has_weather, ~has_model, is_stale], [NONE, FALLBACK, STALE], MODEL),
        )
        sites[LEARNED] = _where_forecast(sites, self.spreads.of_sites)
        parts = [sites]
        if len(schedule.sites) > 1:
            total = total_of(sites, list(sites.filter([*OUTPUTS, "forecast", AGE])))
            total["status"] = sites.groupby(ISSUED)["status"].max().to_numpy()
            total = total[total["sites"] == len(schedule.sites)].reset_index(drop=True)
            total[LEARNED] = _where_forecast(total, self.spreads.of_total)
            parts.append(total[sites.columns])
        found = pd.concat(parts).sort_values("issue_time", kind="stable", ignore_index=True)
        found["status"] = pd.Index(STATUSES).take(found["status"])
        return found.drop(columns=AGE, errors="ignore")


def in_units(forecasts: pd.DataFrame, levels: Sequence[float]) -> pd.DataFrame:
    """As users get them."""
    capacity = forecasts["capacity"].to_numpy()
    # Dividing by the capacity and multiplying again would turn a measured 0.435 into 0.43499999999999994.
    decimals = 14 - math.ceil(math.log10(capacity.max(initial=1)))
    rows = forecasts[KEYS if forecasts["site"].ne("").any() else ISSUED].assign(
        forecast=forecasts["forecast"] * capacity,
        status=forecasts["status"],
        measured=(forecasts["measured"] * capacity).round(decimals),
    )
    quantiles = at_levels(forecasts[LEARNED].to_numpy(), levels) * capacity[:, None]
    return rows.join(pd.DataFrame(quantiles, rows.index, list(map(quantile_name, levels))))


def _where_forecast(rows: pd.DataFrame, quantiles_of: Callable[[pd.DataFrame], Array]) -> Array:
    found, has_forecast = np.full((len(rows), len(LEARNED)), np.nan), rows["forecast"].notna()
    if has_forecast.any():
        found[has_forecast] = quantiles_of(rows[has_forecast])
    return found


def _run_ages(rows: pd.DataFrame) -> pd.Series:
    """In hours, of the newest run that each row uses."""
    return rows.filter(like="run_lead").min(axis="columns").sub(rows["lead"]).fillna(0).astype(float)
