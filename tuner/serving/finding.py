"""Which model a name stands for: an exported folder, or the winner that a study serves."""

import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from tuner.errors import InputError
from tuner.store import ledger as ledgers
from tuner.store.ledger import Ledger
from tuner.store.model_folder import CARD, SavedModel
from tuner.store.records import Reported, Study

SERVED = "served"


def find_model(
    wanted: str | os.PathLike[str] | None,
    store: Path,
    warn: Callable[[str], None],
    *,
    latest: bool,
    serve: bool,
) -> SavedModel:
    """With `serve`, the study must be beyond doubt, and keeps serving the model that is found."""
    name = None if wanted is None else os.fspath(wanted)
    if name and (not isinstance(wanted, str) or _names_folder(name, store)):
        return SavedModel.read(Path(name))
    with Ledger(store) as ledger:
        if serve and name is None and len(studies := ledger.studies()) > 1:
            known = ", ".join(each.name or each.id for each in studies)
            raise InputError(f"{store} holds several studies. Name the one to forecast with: {known}.")
        study = ledger.study(name)
        row = winner(ledger, study, warn, latest=latest)
        saved = SavedModel.recorded(ledger, study, row)
        if name and Path(name, CARD).is_file() and SavedModel.read(Path(name)).native != saved.native:
            raise InputError(
                f"'{name}' is both a study and a folder with another model. Write {study.id} for the study, "
                f"or .{os.sep}{name} for the folder."
            )
        if serve and ledger.facts(study.id).get(SERVED) != asdict(row):
            ledger.set_fact(study.id, SERVED, asdict(row))
        return saved


def winner(ledger: Ledger, study: Study, warn: Callable[[str], None], *, latest: bool) -> Reported:
    """Once a study has served a model, a larger budget does not replace it unless `latest` is asked for."""
    title, newest = study.name or study.id, ledger.reported(study.id).get("tuned")
    if newest is None:
        raise InputError(f"Study {title} has no model yet. Finish it by repeating its tuner tune command.")
    served = ledger.facts(study.id).get(SERVED)
    if latest or served is None or served["refit"] == newest.refit:
        return newest
    warn(
        f"Study {title} has found a new winner since it first served a forecast. This is still the earlier "
        "model; --latest takes the new one."
    )
    return Reported(**served)


def _names_folder(name: str, store: Path) -> bool:
    """A study comes first, so that a folder which happens to share its name does not hide it."""
    if os.sep not in name and not Path(name).is_dir():
        return False
    if not (store / ledgers.FILE).is_file():
        return True
    with Ledger(store) as ledger:
        return not any(name in (study.id, study.name) for study in ledger.studies())
