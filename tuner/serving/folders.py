"""An exported folder, and the versions that it keeps.

`model.json` says which files make the model, and is replaced in one step. So a reader finds one whole version
or another, and the files of a version never change.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from tuner.core.fits import digest
from tuner.errors import InputError
from tuner.serving.saved import CARD, SavedModel, write_durably

DRAFT = f"{CARD}.unfinished"
KEPT = "versions"  # a card for each version, which names its files as `model.json` would


@dataclass(frozen=True)
class FolderVersion:
    number: int
    card: Path
    served: bool


def check_free(folder: Path, name: str) -> None:
    """It must be empty, hold an export that was cut short, or hold a version of the same name."""
    if (folder / CARD).is_file():
        held = SavedModel.read(folder).card
        if name in (held.name, held.id):
            return
    elif (folder / DRAFT).is_file() or not folder.exists() or not any(folder.iterdir()):
        return
    raise InputError(f"{folder} is not empty, and a forecast may depend on it. Name another with --out.")


def add_version(folder: Path, saved: SavedModel, *, serve: bool = True) -> None:
    if not (folder / CARD).is_file():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / DRAFT).touch()  # first, so that a rerun knows whose files these are
        _replace(folder / CARD, saved.write_estimators(folder).encode())
        return
    (folder / KEPT).mkdir(exist_ok=True)
    current = (folder / CARD).read_bytes()
    if not any(each.read_bytes() == current for each in (folder / KEPT).glob("*.json")):
        _replace(folder / KEPT / f"{_number(current)}-{digest(current.decode())[:8]}.json", current)
    if (held := SavedModel.read(folder)).card == saved.card and held.estimators == saved.estimators:
        return
    label = f"{saved.card.version}-{digest(saved.card.model_dump_json())[:8]}"
    if not (card := folder / KEPT / f"{label}.json").is_file():
        _replace(card, saved.write_estimators(folder, f"{KEPT}/{label}/").encode())
    if serve:
        _replace(folder / CARD, card.read_bytes())


def folder_versions(folder: Path) -> list[FolderVersion]:
    """The oldest first. Where one was exported in several ways, the served or else the last stands for it."""
    SavedModel.read(folder)
    cards = sorted((folder / KEPT).glob("*.json"), key=lambda path: path.stat().st_mtime_ns)
    found = {_number(path.read_bytes()): path for path in cards}
    served = _number((folder / CARD).read_bytes())
    found[served] = folder / CARD
    return [FolderVersion(number, found[number], number == served) for number in sorted(found)]


def serve_in_folder(folder: Path, version: FolderVersion) -> None:
    if not version.served:
        SavedModel.read(folder, version.card)
        _replace(folder / CARD, version.card.read_bytes())


def _number(card: bytes) -> int:
    return int(json.loads(card).get("version") or 1)


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(DRAFT)
    write_durably(draft, content)
    draft.replace(path)
