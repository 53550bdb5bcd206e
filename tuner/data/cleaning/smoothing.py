"""A repair with later values, as some papers make. It serves replications only: no forecast can use it."""

import pandas as pd

from tuner.data.cleaning.combining import mean_direction
from tuner.data.settings import Smoothing


def smooth(series: pd.DataFrame, rule: Smoothing) -> pd.DataFrame:
    """Short gaps are interpolated; then every value, targets included, becomes a mean of its neighbours."""

    def repaired(values: pd.Series) -> pd.Series:
        filled = _interpolated(values, rule.gap_steps)
        total = sum(weight * filled.shift(-offset) for offset, weight in rule.weights.items())
        return total / sum(rule.weights.values())

    smoothed = {role: repaired(series[role]) for role in ("target", "wind_speed") if role in series}
    if "wind_direction" in series:
        smoothed["wind_direction"] = mean_direction(series["wind_direction"], repaired)
    return series.assign(**smoothed)


def _interpolated(values: pd.Series, longest: int) -> pd.Series:
    if values.count() < 2:
        return values
    gap = values.isna().groupby(values.notna().cumsum()).transform("sum")
    filled = values.reset_index(drop=True).interpolate("pchip", limit_area="inside").set_axis(values.index)
    return values.fillna(filled.where(gap <= longest))
