"""Rate a challenger beside the served model, on rows that neither has seen."""

import math
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from tuner.data.reading.turbines import TOTAL_SITE
from tuner.errors import InputError
from tuner.serving.forecaster import predictor_of
from tuner.serving.predictor import Request
from tuner.serving.saved import SavedModel
from tuner.serving.versions import saved_model, served_of, versions_of
from tuner.store.ledger import Ledger
from tuner.store.versions import Version, Versions

Rating = dict[str, Any]

BLOCKS = 8  # of time. Neighbouring errors are alike, so chance is judged from block to block
# The challenger's RMSE over the served model's. Between these, it is worse if chance cannot explain that.
NEGLIGIBLE, PLAIN = 1.02, 1.25


def rate(challenger: SavedModel, served: SavedModel, request: Request) -> Rating:
    """`promoted` unless the challenger is clearly worse. Errors are in the target's unit."""
    rating: Rating = {"against": served.card.version, "rows": 0, "promoted": True}
    try:
        theirs = _errors(served, request)
    except InputError as error:
        return rating | {"reason": f"the served model cannot forecast this data: {error}"}
    both = pd.concat([_errors(challenger, request), theirs], axis="columns", keys=["ours", "theirs"]).dropna()
    unseen_from = max(
        each.seen_until for model in (challenger, served) for each in model.card.members.values()
    )
    both = both[both.index.get_level_values("time") >= unseen_from].sort_index(level="time") ** 2
    if len(both) < BLOCKS:
        return rating | {"reason": "the data has too few rows that neither model has seen"}
    ours, theirs = math.sqrt(both["ours"].mean()), math.sqrt(both["theirs"].mean())
    excess = [block.mean() for block in np.array_split((both["ours"] - both["theirs"]).to_numpy(), BLOCKS)]
    is_beyond_chance = np.mean(excess) > 2 * np.std(excess, ddof=1) / math.sqrt(BLOCKS)
    times = both.index.get_level_values("time")
    return rating | {
        "rows": len(both),
        "start": times[0].isoformat(),
        "end": times[-1].isoformat(),
        "rmse": ours,
        "served_rmse": theirs,
        "promoted": not ours > theirs * (NEGLIGIBLE if is_beyond_chance else PLAIN),
    }


def _errors(saved: SavedModel, request: Request) -> pd.Series:
    """Of the model's own forecasts, which no status hides."""
    rows = predictor_of(saved).predict(replace(request, note=_unheard, warn=_unheard), ())
    if "site" in rows:
        rows = rows[rows["site"] != TOTAL_SITE]
    rows = rows[~rows["status"].isin(["stopped", "outage"])]
    rows = rows.set_index(list(rows.filter(["site", "issue_time", "time"])))
    return rows.get("model_forecast", rows["forecast"]) - rows["measured"]


def _unheard(_: str) -> None:
    pass


def verdict(name: str, number: int, rating: Rating) -> str:
    against = f"version {rating['against']}"
    if not rating["rows"]:
        return (
            f"Version {number} of {name} is now served. It was not rated, as {rating['reason'].rstrip('.')}."
        )
    errors = (
        f"On {rating['rows']:,} rows that neither has seen, its RMSE is {rating['rmse']:,.5g}, and that of "
        f"{against} is {rating['served_rmse']:,.5g}."
    )
    if rating["promoted"]:
        return f"Version {number} of {name} is now served. {errors}"
    return f"Version {number} of {name} is clearly worse, so {against} is still served. {errors}"


def offer_winner(ledger: Ledger, name: str, request: Request) -> None:
    """Make the name's newest winner a version. On newer data, it challenges the one that is served."""
    versions = versions_of(ledger, name)
    newest, served = [each for each in versions if each.parent is None][-1], served_of(versions)
    is_of_another_study = newest.source != served.source and newest.number > served.number
    if (
        is_of_another_study
        and not newest.rating
        and newest.data_until > _tuned_until(versions, served.source)
    ):
        rating = rate(saved_model(ledger, newest), saved_model(ledger, served), request)
        Versions(ledger).rate(newest, rating, promote=rating["promoted"])
        request.warn(verdict(name, newest.number, rating))


def _tuned_until(versions: list[Version], source: str) -> datetime:
    return min(each.data_until for each in versions if each.source == source)
