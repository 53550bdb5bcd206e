"""A model that stands alone: the library's own file, and a card that says how to prepare its inputs.

A blend's folder has a card of its own, and such a folder for each member. Format 1 has no blends, and its
cards lack the keys that have a default here.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from tuner.core.fits import Params
from tuner.core.formulations import pose
from tuner.data.recipe import Recipe
from tuner.data.settings import InputSet
from tuner.errors import InputError
from tuner.serving.intervals.quantiles import Intervals
from tuner.store.blends import Blend
from tuner.store.ledger import Ledger
from tuner.store.records import Reported, Study

FORMAT = 2
CARD = "model.json"


class Card(BaseModel):
    study: str
    name: str | None
    model: str
    params: Params
    seed: int
    versions: dict[str, str]
    study_scores: dict[str, float]
    refitted: bool  # on the whole table, which `study_scores` then no longer describe
    # The targets from the first of these up to, but without, the second trained or chose the model.
    seen_from: AwareDatetime
    seen_until: AwareDatetime
    inputs: tuple[str, ...]
    baseline: str | None = None  # the column that the library's output is added to
    recipe: Recipe
    other_sets: tuple[InputSet, ...] = ()  # a study scores only the rows that have their inputs too
    intervals: Intervals | None = None

    @property
    def title(self) -> str:
        return f"{self.model} model of study {self.name or self.study}"


class MixtureCard(BaseModel):
    weights: dict[str, float] = Field(min_length=1)  # by study
    study_scores: dict[str, float]
    intervals: Intervals


class BlendCard(BaseModel):
    blend: str
    name: str | None
    refitted: bool  # the members; weights and intervals stay the study's
    mixtures: tuple[MixtureCard, ...] = Field(min_length=1)  # the shortest horizon first

    @property
    def title(self) -> str:
        return f"blend {self.name or self.blend}"


FileName = Callable[[Card], str]  # of the library's own file


class _Contents(BaseModel):
    format: int
    file: str = Field(pattern=r"^model\.\w+$")
    sha256: str


@dataclass(frozen=True)
class SavedModel:
    card: Card
    native: bytes

    @property
    def members(self) -> Mapping[str, Self]:
        return {self.card.study: self}

    @classmethod
    def recorded(cls, ledger: Ledger, study: Study, row: Reported) -> Self:
        description, document = ledger.preparation(study.design.table)
        trained, rated = ledger.refit(row.refit), ledger.intervals(study.id, row) or {}
        assert trained is not None
        posed = pose(description["inputs"], description.get("candidates"), row.params)
        recipe, ranges = Recipe.model_validate(document), description["ranges"]
        if recipe.auto:
            recipe = recipe.model_copy(update={"auto": recipe.auto.only_for(posed)}).trimmed()
        seen = [
            datetime.fromisoformat(ranges[name][end])
            for name in ("train", "validation")
            for end in ("start", "end")
        ]
        card = Card(
            study=study.id,
            name=study.name,
            model=study.design.model,
            params=row.params,
            seed=study.design.seed,
            versions=study.provenance["versions"],
            study_scores=row.scores | rated.get("scores", {}),
            refitted=False,
            seen_from=min(seen),
            seen_until=max(seen) + recipe.table_step if recipe.split.shuffle else ranges["test"]["start"],
            inputs=posed.inputs,
            baseline=posed.baseline,
            recipe=recipe,
            other_sets=description.get("other_sets", ()),
            intervals=rated.get("intervals"),
        )
        return cls(card, trained.model)

    def write(self, folder: Path, file_of: FileName = lambda _: "model.bin") -> None:
        file = file_of(self.card)
        contents = _Contents(format=FORMAT, file=file, sha256=hashlib.sha256(self.native).hexdigest())
        _write_card(folder, contents.model_dump(), self.card)
        (folder / file).write_bytes(self.native)

    @classmethod
    def read(cls, folder: Path) -> Self:
        with _document(folder) as document:
            contents, card = _Contents.model_validate(document), Card.model_validate(document)
            native = (folder / contents.file).read_bytes()
        # The libraries may crash on a damaged file, or read it as another model.
        if hashlib.sha256(native).hexdigest() != contents.sha256:
            raise _damaged(folder, f"{contents.file} has changed")
        return cls(card, native)


@dataclass(frozen=True)
class SavedBlend:
    card: BlendCard
    members: Mapping[str, SavedModel]  # by study, which also names a member's folder

    @classmethod
    def recorded(cls, ledger: Ledger, blend: Blend) -> Self:
        mixtures = tuple(
            MixtureCard(
                weights={member.study: member.weight for member in each.members},
                study_scores=each.scores,
                intervals=Intervals.model_validate(each.intervals),
            )
            for each in blend.mixtures
        )
        members = {
            member.study: SavedModel.recorded(ledger, ledger.study(member.study), member.row)
            for each in blend.mixtures
            for member in each.members
        }
        return cls(BlendCard(blend=blend.id, name=blend.name, refitted=False, mixtures=mixtures), members)

    def write(self, folder: Path, file_of: FileName) -> None:
        _write_card(folder, {"format": FORMAT}, self.card)
        for study, member in self.members.items():
            member.write(folder / study, file_of)


Saved = SavedModel | SavedBlend


def read_folder(folder: Path) -> Saved:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Name one that tuner export wrote, or a study.")
    with _document(folder) as document:
        if "blend" not in document:
            return SavedModel.read(folder)
        card = BlendCard.model_validate(document)
        inside = {path.name: path for path in folder.iterdir()}  # so that a card cannot lead elsewhere
    studies = [study for mixture in card.mixtures for study in mixture.weights]
    if absent := set(studies) - set(inside):
        raise _damaged(folder, f"its member {min(absent)} is missing")
    return SavedBlend(card, {study: SavedModel.read(inside[study]) for study in studies})


def _write_card(folder: Path, contents: dict[str, Any], card: BaseModel) -> None:
    folder.mkdir()
    (folder / CARD).write_text(json.dumps(contents | card.model_dump(mode="json"), indent=2) + "\n")


@contextmanager
def _document(folder: Path) -> Iterator[Any]:
    """The folder's card. Whatever goes wrong within the block is told as damage."""
    try:
        document = json.loads((folder / CARD).read_bytes())
        # First, since a newer card may differ in any other way.
        if isinstance(document, dict) and int(document.get("format") or 0) > FORMAT:
            raise InputError(
                f"{folder} has format {document['format']}, and this tuner knows {FORMAT}. Upgrade tuner."
            )
        yield document
    except InputError:
        raise
    except OSError as error:
        raise _damaged(folder, f"{Path(error.filename).name}: {error.strerror}") from error
    except ValidationError as error:
        fault = error.errors()[0]
        raise _damaged(folder, f"{CARD}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error
    except (ValueError, TypeError) as error:
        raise _damaged(folder, f"{CARD}: {error}") from error


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"{folder} is not a whole model: {cause}. Write it again with tuner export.")
