"""List the versions of a name or of a folder, and choose the one that is served."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from tuner.errors import InputError
from tuner.serving.finding import Wanted, find_name, folder_named
from tuner.serving.folders import FolderVersion, folder_versions, serve_in_folder
from tuner.serving.predictor import Notice
from tuner.serving.saved import SavedModel
from tuner.serving.versions import saved_model, versions_of
from tuner.store.ledger import Ledger
from tuner.store.versions import Version, Versions

Numbered = TypeVar("Numbered", Version, FolderVersion)


def list_versions(wanted: Wanted, store: Path, warn: Notice, *, serve: int | None) -> list[dict[str, Any]]:
    """The oldest first, after `serve` has taken effect."""
    if folder := folder_named(wanted, store):
        if serve is not None:
            serve_in_folder(folder, _numbered(serve, folder_versions(folder), str(folder)))
        return [_in_folder(folder, each) for each in folder_versions(folder)]
    with Ledger(store) as ledger:
        name = find_name(ledger, wanted, warn)
        if serve is not None:
            chosen = _numbered(serve, versions_of(ledger, name), name)
            saved_model(ledger, chosen)  # which refuses a damaged one
            Versions(ledger).serve(chosen)
        return [_in_store(each) for each in versions_of(ledger, name)]


def _numbered(number: int, versions: Sequence[Numbered], name: str) -> Numbered:
    for each in versions:
        if each.number == number:
            return each
    raise InputError(
        f"{name} has no version {number}. It has: {', '.join(str(each.number) for each in versions)}."
    )


def _in_store(version: Version) -> dict[str, Any]:
    return {
        "version": version.number,
        "served": version.served,
        "origin": f"retraining {version.parent}" if version.parent else "tuning",
        "source": version.source,
        "created": _stamp(version.created),
        "data_until": version.data_until.isoformat(),
        "rating": version.rating,
    }


def _in_folder(folder: Path, version: FolderVersion) -> dict[str, Any]:
    card = SavedModel.read(folder, version.card).card
    return {
        "version": version.number,
        "served": version.served,
        "origin": "retraining" if card.refitted else "tuning",
        "source": card.id,
        "created": _stamp(version.card.stat().st_mtime),
        "data_until": card.first_member.seen_until.isoformat(),
        "rating": None,
    }


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
