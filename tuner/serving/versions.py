"""What a name stands for: its versions, which come from its study or blend, and from retraining."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from tuner.core.fits import digest
from tuner.errors import InputError
from tuner.serving.card import Card
from tuner.serving.saved import SavedModel
from tuner.store.blends import Blend
from tuner.store.ledger import Ledger
from tuner.store.records import GIVEN, Design, Reported, Study
from tuner.store.versions import Version, Versions


@dataclass(frozen=True)
class Winner:
    """What a study or a blend ended with."""

    key: str
    source: str
    table: str
    saved: Callable[[], SavedModel]


def versions_of(ledger: Ledger, name: str) -> list[Version]:
    """The oldest first, after the name's newest winner has been made one. An id is a name of its own."""
    versions = Versions(ledger)
    earlier, newest = _winners(ledger, name)
    if newest.key not in (each.key for each in versions.of(name)):
        with ledger.lock("versions"):
            if earlier and not versions.of(name):
                _enter(ledger, name, earlier)
                versions.serve(versions.of(name)[0])
            if newest.key not in (each.key for each in versions.of(name)):
                _enter(ledger, name, newest)
    return versions.of(name)


def served_of(versions: Iterable[Version]) -> Version:
    return next(each for each in versions if each.served)


def saved_model(ledger: Ledger, version: Version) -> SavedModel:
    card, estimators = Versions(ledger).content(version)
    return SavedModel(
        Card.model_validate_json(card).model_copy(update={"version": version.number}), estimators
    )


def can_forecast(design: Design) -> bool:
    """A search of a table that the user brought has no recipe for new data."""
    return bool(design.table) and design.input_set != GIVEN


def _enter(ledger: Ledger, name: str, winner: Winner) -> None:
    """A winner on newer data is served only once it has been rated."""
    versions = Versions(ledger)
    earlier, serving = versions.of(name), versions.serving(name)
    until = datetime.fromisoformat(ledger.preparation(winner.table)[0]["end"])
    is_served = not serving or (not serving.is_settled and until <= served_of(earlier).data_until)
    version = Version(
        name=name,
        number=len(earlier) + 1,
        key=winner.key,
        source=winner.source,
        parent=None,
        created=time.time(),
        data_until=until,
        rating=None,
        served=is_served,
    )
    saved = winner.saved()
    versions.add(version, saved.card.model_dump_json(), saved.estimators, {})


def _winners(ledger: Ledger, name: str) -> tuple[Winner | None, Winner]:
    """The one that the name served in a ledger of format 1 or 2, if any, and its newest."""
    studies = {key: each for each in ledger.studies() for key in (each.id, each.name)}
    if name not in studies:
        blends = {each.id: each for each in ledger.blends() if name in (each.id, each.name)}
        earlier = blends.get(ledger.served_blend(name) or "")
        return _of_blend(ledger, earlier) if earlier else None, _of_blend(ledger, list(blends.values())[-1])
    study = studies[name]
    if not can_forecast(study.design):
        raise InputError(
            f"Study {name} searched a table of your own, so it cannot prepare an export. Fit its winner's "
            "parameters in your own code; tuner trials lists them."
        )
    if row := ledger.reported(study.id).get("tuned"):
        served = ledger.facts(study.id).get("served")
        return _of_study(ledger, study, Reported(**served)) if served else None, _of_study(ledger, study, row)
    if tuned := [each for each in Versions(ledger).of(name) if each.parent is None]:
        # Its study of newer data has not finished, and the forecasts must go on meanwhile.
        return None, Winner(tuned[-1].key, tuned[-1].source, "", partial(saved_model, ledger, tuned[-1]))
    raise InputError(f"Study {name} has no model yet. Finish it by repeating its tuner tune command.")


def _of_study(ledger: Ledger, study: Study, row: Reported) -> Winner:
    key = digest(row.refit, ledger.intervals(study.id, row) is not None)
    return Winner(key, study.id, study.design.table, partial(SavedModel.of_study, ledger, study, row))


def _of_blend(ledger: Ledger, blend: Blend) -> Winner:
    table = ledger.study(blend.studies[0]).design.table
    return Winner(blend.id, blend.id, table, partial(SavedModel.of_blend, ledger, blend))
