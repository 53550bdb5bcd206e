"""Which model a name stands for: an exported folder, the winner that a study serves, or a blend."""

import os
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path

from tuner.errors import InputError, suggestion
from tuner.serving.saved import CARD, SavedModel
from tuner.store import ledger as ledgers
from tuner.store.blends import Blend
from tuner.store.ledger import Ledger
from tuner.store.records import Reported, Study

SERVED = "served"
OFFERED = 8  # names in a message

Warn = Callable[[str], None]
Pin = Callable[[], None]  # makes a name keep serving what it was found to stand for


def find_model(
    wanted: str | os.PathLike[str] | None, store: Path, warn: Warn, *, latest: bool, serve: bool
) -> SavedModel:
    """With `serve`, the study or blend must be beyond doubt, and keeps serving the model that is found."""
    name = None if wanted is None else os.fspath(wanted)
    if name and (not isinstance(wanted, str) or _names_folder(name, store)):
        return SavedModel.read(Path(name))
    with Ledger(store) as ledger:
        if serve and name is None and len(ledger.studies()) > 1:
            raise InputError(
                f"{store} holds several studies. Name the one to forecast with: {_choice(ledger)}. "
                "tuner studies describes them."
            )
        saved, pin = find_recorded(ledger, name, warn, latest=latest)
        if name and Path(name, CARD).is_file() and SavedModel.read(Path(name)).estimators != saved.estimators:
            kind, id_ = saved.card.kind, saved.card.id
            raise InputError(
                f"'{name}' is both a {kind} and a folder with another model. Write {id_} for the {kind}, "
                f"or .{os.sep}{name} for the folder."
            )
        if serve:
            pin()
        return saved


def find_recorded(ledger: Ledger, name: str | None, warn: Warn, *, latest: bool) -> tuple[SavedModel, Pin]:
    """By id or name, a study's before a blend's. By default the study that was used last."""
    if name is None:
        return _winner(ledger, ledger.study(), warn, latest=latest)
    blends = [each for each in ledger.blends() if name in (each.id, each.name)]
    if name in _names(ledger.studies()):
        if blends:
            warn(f"'{name}' is taken for the study. For the blend of that name, write {blends[-1].id}.")
        return _winner(ledger, ledger.study(name), warn, latest=latest)
    if not blends:
        if any(each.startswith(f"{name}-") for each in _names(ledger.studies())):
            raise InputError(
                f"There is no blend '{name}' in {ledger.store}. If its tuner study was interrupted, repeat "
                f"that command. Or name one of: {_choice(ledger)}."
            )
        known = suggestion(name, _names(ledger.studies(), ledger.blends()))
        raise InputError(f"There is no study '{name}' in {ledger.store}, and no such blend. {known}")
    return _blend(ledger, name, blends, warn, latest=latest)


def _winner(ledger: Ledger, study: Study, warn: Warn, *, latest: bool) -> tuple[SavedModel, Pin]:
    """Once a study has served a model, a larger budget does not replace it unless `latest` is asked for."""
    title, row = study.name or study.id, ledger.reported(study.id).get("tuned")
    if row is None:
        raise InputError(f"Study {title} has no model yet. Finish it by repeating its tuner tune command.")
    served = ledger.facts(study.id).get(SERVED)
    if served and served["refit"] != row.refit and not latest:
        warn(_superseded(f"Study {title} has found a new winner"))
        row = Reported(**served)

    def pin() -> None:
        if served != asdict(row):
            ledger.set_fact(study.id, SERVED, asdict(row))

    return SavedModel.of_study(ledger, study, row), pin


def _blend(
    ledger: Ledger, name: str, blends: list[Blend], warn: Warn, *, latest: bool
) -> tuple[SavedModel, Pin]:
    """Likewise for the `blends` of one name. An id has only ever one."""
    blend, served = blends[-1], ledger.served_blend(name)
    if served and served != blend.id and not latest:
        warn(_superseded(f"The name {name} has a new blend"))
        (blend,) = (each for each in blends if each.id == served)

    def pin() -> None:
        if blend.name == name and served != blend.id:
            ledger.serve_blend(blend)

    return SavedModel.of_blend(ledger, blend), pin


def _superseded(news: str) -> str:
    return (
        f"{news} since it first served a forecast. This is still the earlier model; --latest takes the new "
        "one."
    )


def _choice(ledger: Ledger) -> str:
    """Blends, then studies, each with the latest first."""
    blends = dict.fromkeys(f"{each.name or each.id} (a blend)" for each in reversed(ledger.blends()))
    choice = [*blends, *(each.name or each.id for each in reversed(ledger.studies()))]
    return ", ".join(choice[:OFFERED]) + (f" or {len(choice) - OFFERED:,} more" if choice[OFFERED:] else "")


def _names(*groups: Iterable[Study | Blend]) -> set[str]:
    return {name for group in groups for each in group for name in (each.id, each.name) if name}


def _names_folder(name: str, store: Path) -> bool:
    """The store comes first, so that a folder which happens to share a name in it does not hide that."""
    if os.sep not in name and not Path(name).is_dir():
        return False
    if not (store / ledgers.FILE).is_file():
        return True
    with Ledger(store) as ledger:
        return name not in _names(ledger.studies(), ledger.blends())
