"""Train a name's model again on newer data, with the settings that were tuned."""

import time
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import pandas as pd

from tuner.core.fits import digest
from tuner.errors import InputError
from tuner.serving.challenge import Rating, rate, verdict
from tuner.serving.finding import Wanted, find_name, folder_named
from tuner.serving.folders import add_version, folder_versions
from tuner.serving.forecaster import predictor_of, refuse_future_values
from tuner.serving.predictor import Predictor, Request, TrainingRows
from tuner.serving.saved import SavedModel
from tuner.serving.versions import saved_model, served_of, versions_of
from tuner.store.ledger import Ledger
from tuner.store.versions import Version, Versions

# The end of the new data rates the challenger. The next retraining trains on it.
HELD_BACK_SHARE, HELD_BACK_AT_MOST = 0.25, timedelta(days=7)
LEAST_NEW_TIMES = 8


@dataclass(frozen=True)
class Retrained:
    name: str
    version: int
    promoted: bool
    rating: Rating

    def __str__(self) -> str:
        return verdict(self.name, self.version, self.rating)


def retrain(wanted: Wanted, store: Path, request: Request) -> Retrained:
    if folder := folder_named(wanted, store):
        return _retrain_folder(folder, request)
    with Ledger(store) as ledger:
        name = find_name(ledger, wanted, request.warn)
        with ledger.lock(f"retrain-{digest(name)[:10]}"):
            version = _next_version(ledger, name, request)
    assert version.rating
    return Retrained(name, version.number, version.served, version.rating)


def stored_rows(ledger: Ledger, version: Version, predictor: Predictor) -> TrainingRows:
    """Those of its study, and those that each retraining up to it added."""
    versions, added = Versions(ledger), []
    while version.parent:
        added.append(versions.rows(version))
        version = versions.of(version.name)[version.parent - 1]
    return _joined(predictor.stored_rows(ledger), *reversed(added))


def _next_version(ledger: Ledger, name: str, request: Request) -> Version:
    """The same data never makes a second version, so that a job may be repeated."""
    versions = versions_of(ledger, name)
    served = served_of(versions)
    saved = saved_model(ledger, served)
    refuse_future_values(saved.card)
    predictor = predictor_of(saved)
    given = predictor.training_rows(request)
    until = max(_last_time(given), pd.Timestamp(served.data_until))
    if served.parent and until == served.data_until:
        request.note("The data has no newer rows, so nothing was trained.")
        return served
    new = _later(given, pd.Timestamp(served.data_until))
    key = digest(
        served.key, *(pd.util.hash_pandas_object(rows, index=False).to_numpy() for rows in new.values())
    )
    if same := [each for each in versions if each.key == key]:
        request.note("This data has been trained on before, so nothing was trained.")
        return same[0]
    earlier = {
        each: request.without_outages(rows, saved.card.first_member.recipe)
        for each, rows in stored_rows(ledger, served, predictor).items()
    }
    challenger, rating = _challenge(saved, _joined(earlier, new), pd.Timestamp(served.data_until), request)
    with ledger.lock("versions"):
        number, promoted = len(Versions(ledger).of(name)) + 1, rating["promoted"]
        version = Version(
            name, number, key, served.source, served.number, time.time(), until, rating, promoted
        )
        Versions(ledger).add(version, challenger.card.model_dump_json(), challenger.estimators, new)
    return version


def _retrain_folder(folder: Path, request: Request) -> Retrained:
    """A folder keeps no data, so its model learns from the given files alone."""
    saved, versions = SavedModel.read(folder), folder_versions(folder)
    served = next(each.number for each in versions if each.served)
    saved = replace(saved, card=saved.card.model_copy(update={"version": served}))
    seen_until = pd.Timestamp(saved.card.first_member.seen_until)
    challenger, rating = _challenge(saved, predictor_of(saved).training_rows(request), seen_until, request)
    number = versions[-1].number + 1
    challenger = replace(challenger, card=challenger.card.model_copy(update={"version": number}))
    try:
        add_version(folder, challenger, serve=rating["promoted"])
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. It still serves version {served}.") from error
    return Retrained(str(folder), number, rating["promoted"], rating)


def _challenge(
    served: SavedModel, rows: TrainingRows, new_after: pd.Timestamp, request: Request
) -> tuple[SavedModel, Rating]:
    times = min(
        (each["time"].drop_duplicates().sort_values() for each in _later(rows, new_after).values()), key=len
    )
    if len(times) < LEAST_NEW_TIMES:
        raise InputError(
            f"There is too little new data to retrain: {len(times)} usable steps after "
            f"{new_after:%Y-%m-%d %H:%M} UTC, where the model's data ends. Give a later export."
        )
    cut = max(times.quantile(1 - HELD_BACK_SHARE, interpolation="lower"), times.max() - HELD_BACK_AT_MOST)
    before_cut = {key: each[each["time"] <= cut] for key, each in rows.items()}
    challenger = predictor_of(served).retrained(before_cut)
    return challenger, rate(challenger, served, request)


def _later(rows: TrainingRows, after: pd.Timestamp) -> TrainingRows:
    return {key: each[each["time"] > after] for key, each in rows.items()}


def _last_time(rows: TrainingRows) -> pd.Timestamp:
    if any(each.empty for each in rows.values()):
        raise InputError("The data has no row to train on: none has both a target and all of the inputs.")
    return max(each["time"].max() for each in rows.values())


def _joined(first: TrainingRows, *later: TrainingRows) -> TrainingRows:
    return {key: pd.concat([first[key], *(each[key] for each in later)], ignore_index=True) for key in first}
