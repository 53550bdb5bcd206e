"""Write the model that a name serves as a folder that needs no store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tuner.errors import InputError
from tuner.serving.card import Card
from tuner.serving.finding import find_version
from tuner.serving.folders import add_version, check_free
from tuner.serving.forecaster import predictor_of, refuse_future_values
from tuner.serving.predictor import Notice
from tuner.serving.retraining import stored_rows
from tuner.serving.versions import saved_model
from tuner.store.ledger import Ledger


def export_model(
    wanted: str | None, out: Path, store: Path, warn: Notice, *, refit: bool, latest: bool
) -> Card:
    with Ledger(store) as ledger:
        version = find_version(ledger, wanted, warn, latest=latest)
        saved = saved_model(ledger, version)
        refuse_future_values(saved.card)
        with _blaming(out):
            check_free(out, saved.card.name or saved.card.id)
        if refit:
            predictor = predictor_of(saved)
            saved = predictor.retrained(stored_rows(ledger, version, predictor))
    with _blaming(out):
        add_version(out, saved)
    return saved.card


@contextmanager
def _blaming(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}. Name another folder with --out.") from error
