"""Forecast a study's test range as a scheduled job would have, retraining on all that was known by then."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from tuner.core.fits import digest
from tuner.core.options import SearchOptions
from tuner.data.durations import MONTH, spell
from tuner.data.reading.turbines import TOTAL_SITE
from tuner.data.schedule import Schedule
from tuner.errors import InputError
from tuner.families import get_family
from tuner.search.progress import Observer
from tuner.serving.saved import SavedModel
from tuner.serving.schedules.forecasts import ScheduledForecasts
from tuner.serving.schedules.rows import KEYS, in_shares
from tuner.serving.schedules.scores import scores_of
from tuner.store.backtests import BacktestRecord, Backtests
from tuner.store.ledger import Ledger


@dataclass(frozen=True)
class Backtest:
    record: BacktestRecord
    forecasts: pd.DataFrame  # as `Calibration.forecasts` gives them, with the column `climatology`
    trained: int = 0  # how many of its periods' models this command trained


def backtest(
    ledger: Ledger, saved: SavedModel, retrain: timedelta | None, options: SearchOptions, observer: Observer
) -> Backtest:
    """`saved` is the model as it was tuned. Each period is recorded, so a repeated run trains nothing."""
    card, backtests = saved.card, Backtests(ledger)
    if not (schedule := card.first_member.recipe.schedule):
        raise InputError(
            f"The {card.title} forecasts a fixed horizon, and a backtest needs a schedule. Give its tuner "
            "study --issue, or rate this model on newer data with tuner score."
        )
    rows = _table_rows(ledger, saved)
    tuned = ScheduledForecasts(saved)
    periods = list(_periods(rows[rows["split"] == "test"], schedule, retrain))
    libraries = [get_family(member.model).version for member in card.members.values()]
    model = _model_key(saved)
    keys, forecasts, trained = [], [], 0
    for number, period in enumerate(periods):
        start, end = period["issue_time"].iloc[[0, -1]]
        key = model + digest(libraries, start.isoformat(), end.isoformat())
        found = backtests.period(key)
        if found is None:
            observer.stage(f"Period {number + 1} of {len(periods)}, from {start:%Y-%m-%d}")
            known = rows[rows["target"].notna() & (schedule.known_from(rows["time"]) <= start)]
            current = tuned
            if number > 0:
                current = ScheduledForecasts(tuned.trained_on(known, options))
                trained += 1
            found = _with_climatology(current.forecasts(period), known)
            backtests.add_period(key, found)
        keys.append(key)
        forecasts.append(found)
    whole = pd.concat(forecasts, ignore_index=True)
    record = BacktestRecord(
        model=card.id,
        name=card.name,
        studies=list(card.members),
        retrain=spell(retrain) if retrain else None,
        periods=keys,
        scores=scores_of(whole, schedule.clock),
        finished=time.time(),
    )
    backtests.add(record)
    return Backtest(record, whole, trained)


def latest_backtest(ledger: Ledger, saved: SavedModel) -> Backtest:
    """For a report, with a column `default`: the same blend of the libraries' defaults, trained once.

    If there is none, this is the one without retraining, from the forecasts that the study recorded.
    """
    card, backtests = saved.card, Backtests(ledger)
    schedule, rows = card.first_member.recipe.schedule, _table_rows(ledger, saved)
    assert card.schedule
    assert schedule
    is_test = rows["split"].eq("test").to_numpy()

    def forecasts_of(role: str) -> pd.DataFrame:
        assert card.schedule
        blended = np.zeros(len(rows))
        for study, weight in card.schedule.weights.items():
            trained = ledger.refit(ledger.reported(study)[role].refit)
            blended += weight * trained.forecasts
        return card.schedule.calibration.forecasts(rows[is_test], blended[is_test], schedule)

    model = _model_key(saved)
    if recorded := [each for each in backtests.all() if each.periods[0].startswith(model)]:
        record = recorded[-1]
        forecasts = pd.concat(map(backtests.period, record.periods), ignore_index=True)
    else:
        forecasts = _with_climatology(forecasts_of("tuned"), rows[rows["split"] == "train"])
        scores = scores_of(forecasts, schedule.clock)
        record = BacktestRecord(card.id, card.name, list(card.members), None, [], scores, time.time())
    default = forecasts_of("default")[[*KEYS, "forecast"]].rename(columns={"forecast": "default"})
    return Backtest(record, forecasts.merge(default, "left", KEYS))


def _model_key(saved: SavedModel) -> str:
    """A study keeps its id when a larger budget finds another winner, but not its quantiles."""
    assert saved.card.schedule
    return digest(saved.card.id, saved.card.schedule.calibration.model_dump(mode="json"))


def _table_rows(ledger: Ledger, saved: SavedModel) -> pd.DataFrame:
    return in_shares(ledger.table(ledger.study(saved.card.first_member.study).design.table).frame)


def _periods(test: pd.DataFrame, schedule: Schedule, retrain: timedelta | None) -> Iterator[pd.DataFrame]:
    """The rows that each model forecasts. Periods are counted from the first day's local midnight."""
    if retrain is None:
        yield test
        return
    local = test["issue_time"].dt.tz_convert(schedule.clock).dt.tz_localize(None)
    first_day = local.iloc[0].normalize()
    if retrain % MONTH:
        numbers = (local - first_day) // retrain
    else:  # calendar months, each from its first day
        months = 12 * (local.dt.year - first_day.year) + local.dt.month - first_day.month
        numbers = months // (retrain // MONTH)
    # The hour that a clock change repeats must not go back to an earlier period.
    yield from (rows for _, rows in test.groupby(numbers.cummax()))


def _with_climatology(forecasts: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """Each site's mean over the `known` rows, and the sum of those."""
    means = known.groupby("site").agg(target=("target", "mean"), capacity=("capacity", "first"))
    total = np.average(means["target"], weights=means["capacity"])
    return forecasts.assign(
        climatology=forecasts["site"].map(means["target"].to_dict() | {TOTAL_SITE: total})
    )
