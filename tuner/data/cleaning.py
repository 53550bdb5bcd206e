"""The cleaning rules. Each judges a slot by that slot alone, so none can look ahead."""

import pandas as pd

from tuner.data.experiment import Cleaning
from tuner.data.log import Log
from tuner.data.scale import Scale


def blank_bad_readings(values: pd.DataFrame, speed_factor: float, rules: Cleaning, log: Log) -> pd.DataFrame:
    """The rules that need no scale. They run before turbines are combined, which would hide a code."""
    is_code = values.isin(rules.missing_codes)
    log.record("missing_codes", is_code.sum(axis="columns"))
    values = values.mask(is_code)
    if "wind_speed" in values:
        values = _within(
            values.assign(wind_speed=values["wind_speed"] * speed_factor),
            "wind_speed",
            rules.speed_range,
            log,
        )
    if "wind_direction" in values:
        values = _within(values, "wind_direction", rules.direction_range, log)
    return values


def clean(checked: pd.DataFrame, scale: Scale, rules: Cleaning, log: Log) -> pd.DataFrame:
    """The series with impossible targets blanked, and with the slots of low output marked but kept."""
    series = _within(checked, "target", scale.limits, log).assign(low_output=False)
    if scale.wind_power and rules.low_output and "wind_speed" in series:
        share, speed = rules.low_output.share, rules.low_output.speed
        series["low_output"] = (series["target"] < share * scale.normaliser) & (series["wind_speed"] > speed)
        log.record(
            "low_output", series["low_output"], f"under {share * scale.normaliser:,.4g} at over {speed:g} m/s"
        )
    return series


def _within(values: pd.DataFrame, role: str, limits: tuple[float, float], log: Log) -> pd.DataFrame:
    low, high = limits
    outside = (values[role] < low) | (values[role] > high)
    log.record("out_of_range", outside, f"{role.replace('_', ' ')} outside {low:,.6g} to {high:,.6g}")
    return values.assign(**{role: values[role].mask(outside)})
