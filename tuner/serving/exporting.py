"""Write a study's model as a folder that needs no store."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from tuner.data.durations import time_grid
from tuner.errors import InputError
from tuner.families import get_family
from tuner.fits import Job, Refit, Rows
from tuner.folds import matrix
from tuner.serving.finding import winner
from tuner.serving.forecaster import refuse_future_values
from tuner.store.ledger import Ledger, StoredTable
from tuner.store.model_folder import CARD, Card, SavedModel
from tuner.store.provenance import provenance
from tuner.workers.training import Trainer


def export_model(
    wanted: str | None, out: Path, store: Path, warn: Callable[[str], None], *, refit: bool, latest: bool
) -> Card:
    try:
        taken = out.exists() and any(out.iterdir())
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}. Name another folder with --out.") from error
    if taken:
        raise InputError(f"{out} is not empty, and a forecast may depend on it. Name another with --out.")
    with Ledger(store) as ledger:
        study = ledger.study(wanted)
        saved = SavedModel.recorded(ledger, study, winner(ledger, study, warn, latest=latest))
        refuse_future_values(saved)
        if refit:
            saved = _refitted(saved.card, ledger.table(study.design.table))
    try:
        _write_whole(saved, out.resolve())
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}. Name another folder with --out.") from error
    return saved.card


def _refitted(card: Card, table: StoredTable) -> SavedModel:
    x, y = matrix(table.frame, card.inputs), table.frame["target"].to_numpy()
    trainer = Trainer(Job(card.model, (Rows(x, y, x[:0], y[:0]),), card.seed))
    after = time_grid(table.frame["time"].iloc[-1], 2, card.recipe.table_step)[-1].to_pydatetime()
    changes = {"refitted": True, "seen_until": after, "versions": provenance()["versions"]}
    return SavedModel(
        card.model_copy(update=changes), trainer.refit(Refit(card.params, card.seed, x[:1])).model
    )


def _write_whole(saved: SavedModel, out: Path) -> None:
    """A reader finds a whole model or none. A folder that exists is kept, as a shell may be in it."""
    out.parent.mkdir(parents=True, exist_ok=True)
    exists, file = out.exists(), get_family(saved.card.model).model_file
    with tempfile.TemporaryDirectory(dir=out if exists else out.parent) as aside:
        saved.write(draft := Path(aside, "model"), file)
        if exists:
            for name in (file, CARD):
                (draft / name).replace(out / name)
        else:
            draft.replace(out)
