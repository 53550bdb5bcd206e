"""Rate forecasts against what was measured, beside the naive forecast."""

from dataclasses import dataclass

import pandas as pd

from tuner.errors import InputError
from tuner.metrics import errors, skill
from tuner.store.model_folder import Card

STATUSES = ("model", "stopped", "fallback", "none")


@dataclass(frozen=True)
class Score:
    """All figures but the counts are in percent.

    `errors` has a row for the slots that a study would score, `normal`, and one for all that were
    `measured` and forecast, outages and fallbacks included. `shares` divides all `slots` by their status.
    """

    start: pd.Timestamp
    end: pd.Timestamp
    slots: int
    slots_seen: int  # left out, as they trained or chose the model
    shares: pd.Series
    errors: pd.DataFrame

    @property
    def share_forecast(self) -> float:
        return float(100 - self.shares["none"])


def score(forecasts: pd.DataFrame, series: pd.DataFrame, card: Card, include_seen: bool) -> Score:
    rows = forecasts.assign(normal=~(series["low_output"] | series["abnormal"]).to_numpy())
    rows = rows.iloc[: -card.recipe.steps_back]
    seen = rows["time"].between(card.seen_from, card.seen_until, inclusive="left") & (not include_seen)
    # Before the model's first target lie the few slots that were its history.
    if seen.any():
        seen |= rows["time"] < card.seen_from
    rows = rows[~seen]
    measured = rows.dropna(subset=["measured", "forecast"])
    if measured.empty and seen.any():
        raise InputError(
            "There is nothing new to score: the model has seen the data up to "
            f"{card.seen_until:%Y-%m-%d %H:%M} UTC. Give later data, or --include-seen."
        )
    if measured.empty:
        raise InputError("There is nothing to score: no slot has both a measurement and a forecast.")
    normal = measured[measured["normal"] & measured["model_forecast"].notna()]
    rated = {
        "normal": _errors(normal["model_forecast"], normal, card.recipe.normaliser),
        "measured": _errors(measured["forecast"], measured, card.recipe.normaliser),
    }
    return Score(
        start=rows["time"].iloc[0],
        end=rows["time"].iloc[-1],
        slots=len(rows),
        slots_seen=int(seen.sum()),
        shares=100 * rows["status"].value_counts(normalize=True).reindex(STATUSES, fill_value=0),
        errors=pd.DataFrame(list(rated.values()), pd.Index(rated), rated["measured"]),
    )


def _errors(forecast: pd.Series, rows: pd.DataFrame, normaliser: float) -> dict[str, float | None]:
    if rows.empty:
        return {"rows": 0}
    ours, naive = (
        errors(rows["measured"].to_numpy(), each.to_numpy()).normalised(normaliser)
        for each in (forecast, rows["naive"])
    )
    beside = {f"naive_{name}": value for name, value in naive.items()}
    return {"rows": len(rows), **ours, **beside, "skill": skill(ours["nrmse"], naive["nrmse"])}
