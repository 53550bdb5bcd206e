"""Rate forecasts against what was measured, beside the naive forecast."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from tuner.core.metrics import errors, skill
from tuner.data.recipe import has_inputs
from tuner.errors import InputError
from tuner.serving.card import MemberCard
from tuner.serving.intervals.quantiles import quantile_name, rate_quantiles

STATUSES = ("model", "stale", "outage", "stopped", "out_of_range", "drifted", "fallback", "none")
OWN = "model_"  # before the columns that no status overrules


@dataclass(frozen=True)
class Score:
    """All figures but the counts are in percent.

    `errors` has a row for the slots that a study would score, `normal`, and one for all that were
    `measured` and forecast, outages and fallbacks included. `shares` divides all `slots` by their status.

    A blend has a score for each of its `horizons`. Its own `errors` have all their rows, with a column
    `horizon`, and it counts a slot once for each.
    """

    start: pd.Timestamp
    end: pd.Timestamp
    slots: int
    slots_seen: int  # left out, as they trained or chose the model
    shares: pd.Series
    errors: pd.DataFrame
    horizons: Mapping[str, "Score"] = field(default_factory=dict)

    @property
    def share_forecast(self) -> float:
        return float(100 - self.shares["none"])


def combined(horizons: Mapping[str, Score]) -> Score:
    scores = horizons.values()
    slots = sum(each.slots for each in scores)
    return Score(
        start=min(each.start for each in scores),
        end=max(each.end for each in scores),
        slots=slots,
        slots_seen=sum(each.slots_seen for each in scores),
        shares=sum(each.shares * (each.slots / slots) for each in scores),
        errors=pd.concat(each.errors.assign(horizon=name) for name, each in horizons.items()),
        horizons=horizons,
    )


def score(
    forecasts: pd.DataFrame,
    series: pd.DataFrame,
    card: MemberCard,
    levels: Sequence[float],
    include_seen: bool,
) -> Score:
    rows = forecasts.assign(normal=_is_normal(series, card).to_numpy())
    rows = rows.iloc[: len(rows) - card.recipe.slots_ahead]
    seen = rows["time"].between(card.seen_from, card.seen_until, inclusive="left") & (not include_seen)
    # Before the model's first target lie the few slots that were its history.
    if seen.any():
        seen |= rows["time"] < card.seen_from
    rows = rows[~seen]
    measured = rows.dropna(subset=["measured", "forecast", "naive"])
    if measured.empty and seen.any():
        raise InputError(
            "There is nothing new to score: the model has seen the data up to "
            f"{card.seen_until:%Y-%m-%d %H:%M} UTC. Give later data, or --include-seen."
        )
    if measured.empty:
        raise InputError("There is nothing to score: no slot has both a measurement and a forecast.")
    normal = measured[measured["normal"] & measured["model_forecast"].notna()]
    rated = {
        "normal": _errors(normal, OWN, levels, card.recipe.normaliser),
        "measured": _errors(measured, "", levels, card.recipe.normaliser),
    }
    return Score(
        start=rows["time"].iloc[0],
        end=rows["time"].iloc[-1],
        slots=len(rows),
        slots_seen=int(seen.sum()),
        shares=100 * rows["status"].value_counts(normalize=True).reindex(STATUSES, fill_value=0),
        errors=pd.DataFrame(list(rated.values()), pd.Index(rated), rated["measured"]),
    )


def _is_normal(series: pd.DataFrame, card: MemberCard) -> pd.Series:
    normal = ~(series["low_output"] | series["abnormal"])
    for terms in card.other_sets:
        normal &= has_inputs(series, card.recipe, terms)
    return normal


def _errors(
    rows: pd.DataFrame, prefix: str, levels: Sequence[float], normaliser: float
) -> dict[str, float | None]:
    if rows.empty:
        return {"rows": 0}
    actual = rows["measured"].to_numpy()
    ours, naive = (
        errors(actual, rows[name].to_numpy()).normalised(normaliser)
        for name in (f"{prefix}forecast", "naive")
    )
    quantiles = rows[[prefix + quantile_name(level) for level in levels]].to_numpy()
    intervals = rate_quantiles(actual, quantiles, levels, normaliser) if levels else {}
    beside = {f"naive_{name}": value for name, value in naive.items()}
    return {"rows": len(rows), **ours, **beside, "skill": skill(ours["nrmse"], naive["nrmse"]), **intervals}
