"""Rate forecasts against what was measured, beside the naive forecast."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from tuner.core.metrics import SCORE_PREFIXES, errors, skill
from tuner.errors import InputError
from tuner.serving.card import MemberCard
from tuner.serving.intervals.quantiles import quantile_name, rate_quantiles

STATUSES = ("model", "stale", "outage", "stopped", "out_of_range", "drifted", "fallback", "none")
OWN = "model_"  # before the columns that no status overrules

LEAST_DRIFT_ROWS = 48
ERROR_GROWTH = 1.5
SKILL_LOSS = 8  # percentage points
UNUSUAL_SHARE = 5  # percent of the slots


@dataclass(frozen=True)
class Drift:
    """How errors and inputs have moved away from the study's, in sentences. False if neither has."""

    errors: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.errors or self.inputs)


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
    drift: Drift = field(default_factory=Drift)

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
        drift=Drift(
            errors=[f"{name} ahead: {text}" for name, each in horizons.items() for text in each.drift.errors],
            inputs=[f"{name} ahead: {text}" for name, each in horizons.items() for text in each.drift.inputs],
        ),
    )


def error_drift(normal: pd.Series, study_scores: Mapping[str, float]) -> list[str]:
    """How the errors of the `normal` rows are worse than those of the study's test range, in sentences."""
    found, tested = [], study_scores.get("test_nrmse")
    if normal["rows"] < LEAST_DRIFT_ROWS or not tested:
        return []
    # A windy day has far larger errors than the average one, and a windy month somewhat larger.
    usual = max(study_scores.get(f"{prefix}_nrmse", 0) for prefix in SCORE_PREFIXES.values())
    if normal["nrmse"] > usual * (ERROR_GROWTH + 15 / math.sqrt(normal["rows"])):
        found.append(f"The nRMSE is {normal['nrmse']:.2f} %, and was {tested:.2f} % in the test range.")
    was = skill(tested, study_scores.get("test_naive_nrmse", 0))
    is_telling = normal["nrmse"] > tested / 2  # in a calm, naive is nearly perfect
    if (
        was is not None
        and is_telling
        and normal["skill"] < was - SKILL_LOSS - 200 / math.sqrt(normal["rows"])
    ):
        found.append(f"The skill is {normal['skill']:+.1f} %, and was {was:+.1f} % in the test range.")
    return found


def status_shares(forecasts: pd.DataFrame) -> pd.Series:
    return 100 * forecasts["status"].value_counts(normalize=True).reindex(STATUSES, fill_value=0)


def status_drift(shares: pd.Series) -> list[str]:
    meanings = {
        "out_of_range": "lie outside the model's training range",
        "drifted": "follow a time in which the model did far worse than naive",
    }
    return [
        f"{shares[status]:.1f} % of the steps {meaning}."
        for status, meaning in meanings.items()
        if shares[status] > UNUSUAL_SHARE
    ]


def score(forecasts: pd.DataFrame, card: MemberCard, levels: Sequence[float], include_seen: bool) -> Score:
    """`forecasts` also say which slots are `normal`."""
    rows = forecasts.iloc[: len(forecasts) - card.recipe.slots_ahead]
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
        raise InputError("There is nothing to score: no step has both a measurement and a forecast.")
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
        shares=status_shares(rows),
        errors=pd.DataFrame(list(rated.values()), pd.Index(rated), rated["measured"]),
    )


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
