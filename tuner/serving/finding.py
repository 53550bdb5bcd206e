"""Which model a name stands for: an exported folder, or the version that a study or a blend serves."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from tuner.errors import InputError, suggestion
from tuner.serving.predictor import Notice
from tuner.serving.saved import CARD, SavedModel
from tuner.serving.versions import saved_model, served_of, versions_of
from tuner.store import database
from tuner.store.blends import Blend
from tuner.store.ledger import Ledger
from tuner.store.records import Study
from tuner.store.versions import Version, Versions

OFFERED = 8  # names in a message

Wanted = str | os.PathLike[str] | None
Settle = Callable[[], None]  # after a forecast has succeeded, makes its name go on serving that model


def find_model(
    wanted: Wanted, store: Path, warn: Notice, *, latest: bool, to_forecast: bool
) -> tuple[SavedModel, Settle]:
    """`to_forecast` needs the study or the blend to be beyond doubt."""
    if folder := folder_named(wanted, store):
        return SavedModel.read(folder), _nothing
    with Ledger(store) as ledger:
        if to_forecast and wanted is None and len(ledger.studies()) > 1:
            raise InputError(
                f"{store} holds several studies. Name the one to forecast with: {_choice(ledger)}. "
                "tuner studies describes them."
            )
        version = find_version(ledger, wanted, warn, latest=latest)
        saved, serving = saved_model(ledger, version), Versions(ledger).serving(version.name)
    if (
        wanted
        and Path(wanted, CARD).is_file()
        and SavedModel.read(Path(wanted)).estimators != saved.estimators
    ):
        kind = saved.card.kind
        raise InputError(
            f"'{wanted}' is both a {kind} and a folder with another model. Write {saved.card.id} for the "
            f"{kind}, or .{os.sep}{wanted} for the folder."
        )
    if version.served and serving and serving.is_settled:
        return saved, _nothing
    return saved, partial(_settle, ledger.store, version)


def find_version(ledger: Ledger, wanted: Wanted, warn: Notice, *, latest: bool) -> Version:
    name = find_name(ledger, wanted, warn)
    versions = versions_of(ledger, name)
    newest, serving = versions[-1], Versions(ledger).serving(name)
    if latest:
        return newest
    if serving and not newest.served and not newest.rating and newest.created > serving.since:
        warn(
            f"{name} has a new winner since it first served a forecast. This is still the earlier model; "
            "--latest takes the new one."
        )
    return served_of(versions)


def find_name(ledger: Ledger, wanted: Wanted, warn: Notice) -> str:
    """A study's name or id comes before a blend's. By default it is that of the study that was used last."""
    if wanted is None:
        return ledger.study().name_or_id
    wanted = str(wanted)
    blends = [each for each in ledger.blends() if wanted in (each.id, each.name)]
    of_studies = _names(ledger.studies())
    if blends and wanted in of_studies:
        warn(f"'{wanted}' is taken for the study. For the blend of that name, write {blends[-1].id}.")
    if blends or wanted in of_studies:
        return wanted
    if any(each.startswith(f"{wanted}-") for each in of_studies):
        raise InputError(
            f"There is no blend '{wanted}' in {ledger.store}. If its tuner study was interrupted, repeat "
            f"that command. Or name one of: {_choice(ledger)}."
        )
    known = suggestion(wanted, _names(ledger.studies(), ledger.blends()))
    raise InputError(f"There is no study '{wanted}' in {ledger.store}, and no such blend. {known}")


def folder_named(wanted: Wanted, store: Path) -> Path | None:
    """The store comes first, so that a folder which happens to share a name in it does not hide that."""
    if not isinstance(wanted, str):
        return None if wanted is None else Path(wanted)
    if not wanted or (os.sep not in wanted and not Path(wanted).is_dir()):
        return None
    if not (store / database.FILE).is_file():
        return Path(wanted)
    with Ledger(store) as ledger:
        return None if wanted in _names(ledger.studies(), ledger.blends()) else Path(wanted)


def _settle(store: Path, version: Version) -> None:
    with Ledger(store) as ledger:
        if version.served:
            Versions(ledger).settle(version)
        else:
            Versions(ledger).serve(version)


def _nothing() -> None:
    pass


def _choice(ledger: Ledger) -> str:
    """Blends, then studies, each with the latest first."""
    blends = dict.fromkeys(f"{each.name or each.id} (a blend)" for each in reversed(ledger.blends()))
    choice = [*blends, *(each.name_or_id for each in reversed(ledger.studies()))]
    return ", ".join(choice[:OFFERED]) + (f" or {len(choice) - OFFERED:,} more" if choice[OFFERED:] else "")


def _names(*groups: Iterable[Study | Blend]) -> set[str]:
    return {name for group in groups for each in group for name in (each.id, each.name) if name}
