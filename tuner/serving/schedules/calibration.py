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
LATEST = "latest_output"  # an input, if the models get any measurement
SHORT_LEAD, ROWS_FOR_A_WEIGHT = timedelta(hours=6), 50


class Calibration(BaseModel):
    """All that a blend learns from its forecasts of the weeks that its members did not train on."""

    spreads: Spreads
    oldest_run: timedelta  # at the issue time
    usual: dict[str, list[float]] = {}  # by site, and for the total: the mean share, then its `LEVELS`
    persistence: dict[int, float] = {}  # the last measurement's weight, by the steps since it

    @classmethod
    def learned(cls, rows: pd.DataFrame, blended: Vector, schedule: Schedule) -> Self:
        """`rows` are in shares, and each has a target."""
        persistence = persistence_weights(rows, blended, schedule.step)
        blended = with_persistence(rows, blended, persistence, schedule.step)
        spreads = Spreads.learned(rows.assign(forecast=blended.clip(0, 1)), schedule.step)
        oldest = _run_ages(rows).quantile(USUAL_RUNS, interpolation="higher")
        with_total = pd.concat([rows[["site", "target"]], total_of(rows, ["target"])[["site", "target"]]])
        usual = {
            str(site): [shares.mean(), *shares.quantile(LEVELS)]
            for site, shares in with_total.groupby("site")["target"]
        }
        return cls(spreads=spreads, oldest_run=oldest * HOUR, usual=usual, persistence=persistence)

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
        blended = with_persistence(rows, blended, self.persistence, schedule.step)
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


def persistence_weights(rows: pd.DataFrame, blended: Vector, step: timedelta) -> dict[int, float]:
    """A model of all leads has few rows of the first hours, and trusts the last measurement too little."""
    if LATEST not in rows:
        return {}
    steps = _steps_since_measured(rows, step)
    pairs = pd.DataFrame({"pull": rows[LATEST] - blended, "missed": rows["target"] - blended})
    weights = {}
    for count, own in pairs[steps <= SHORT_LEAD / step].groupby(steps):
        if len(own) >= ROWS_FOR_A_WEIGHT:
            slope = own["pull"] @ own["missed"] / (own["pull"] @ own["pull"] or 1)
            weights[int(count)] = float(np.clip(slope, 0, 1))
    return weights


def with_persistence(
    rows: pd.DataFrame, blended: Vector, weights: dict[int, float], step: timedelta
) -> Vector:
    if not weights:
        return blended
    weight = _steps_since_measured(rows, step).map(weights).fillna(0).to_numpy()
    return blended + weight * (rows[LATEST].to_numpy() - blended)


def _steps_since_measured(rows: pd.DataFrame, step: timedelta) -> pd.Series:
    """From the last measurement's arrival to the time that is forecast."""
    return ((rows["lead"] + rows[AGE]) * (HOUR / step)).round().astype(int)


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
