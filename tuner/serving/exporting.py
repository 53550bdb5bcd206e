"""Write a study's model, or a blend, as a folder that needs no store."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tuner.core.fits import Refit
from tuner.core.problem import Fold
from tuner.data.durations import time_grid
from tuner.data.folds import frame_problem
from tuner.errors import InputError
from tuner.families import get_family
from tuner.serving.card import Card, MemberCard
from tuner.serving.finding import Warn, find_recorded
from tuner.serving.forecaster import refuse_future_values
from tuner.serving.saved import CARD, SavedModel
from tuner.store.ledger import Ledger
from tuner.store.provenance import provenance
from tuner.workers import Job
from tuner.workers.training import Trainer


def export_model(
    wanted: str | None, out: Path, store: Path, warn: Warn, *, refit: bool, latest: bool
) -> Card:
    with _blaming(out):
        if out.exists() and any(out.iterdir()):
            raise InputError(f"{out} is not empty, and a forecast may depend on it. Name another with --out.")
    with Ledger(store) as ledger:
        saved, _ = find_recorded(ledger, wanted, warn, latest=latest)
        refuse_future_values(saved.card)
        if refit:
            saved = _refitted(ledger, saved)
    with _blaming(out):
        _write_whole(saved, out.resolve())
    return saved.card


@contextmanager
def _blaming(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}. Name another folder with --out.") from error


def _refitted(ledger: Ledger, saved: SavedModel) -> SavedModel:
    members, estimators = {}, {}
    for name, member in saved.card.members.items():
        members[name], estimators[name] = _on_every_row(ledger, member)
    return SavedModel(saved.card.model_copy(update={"refitted": True, "members": members}), estimators)


def _on_every_row(ledger: Ledger, card: MemberCard) -> tuple[MemberCard, bytes]:
    table = ledger.table(ledger.study(card.study).design.table)
    columns, candidates = tuple(table.description["inputs"]), table.description.get("candidates")
    problem = frame_problem(table.frame, columns, (Fold(slice(None), slice(0)),), candidates)
    trainer = Trainer(Job(get_family(card.model), problem))
    after = time_grid(table.frame["time"].max(), 2, card.recipe.table_step)[-1].to_pydatetime()
    changes = {"seen_until": after, "versions": provenance()["versions"]}
    return card.model_copy(update=changes), trainer.refit(Refit(card.params, card.seed)).model


def _write_whole(saved: SavedModel, out: Path) -> None:
    """A reader finds a whole model or none. A folder that exists is kept, as a shell may be in it."""
    out.parent.mkdir(parents=True, exist_ok=True)
    exists = out.exists()
    with tempfile.TemporaryDirectory(dir=out if exists else out.parent) as aside:
        draft = Path(aside, "model")
        saved.write(draft)
        if exists:
            for path in sorted(draft.iterdir(), key=lambda path: path.name == CARD):
                path.replace(out / path.name)
        else:
            draft.replace(out)
