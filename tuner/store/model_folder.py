"""A model that stands alone: the library's own file, and a card that says how to prepare its inputs."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from tuner.data.recipe import Recipe
from tuner.errors import InputError
from tuner.fits import Params
from tuner.store.ledger import Ledger
from tuner.store.records import Reported, Study

FORMAT = 1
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
    recipe: Recipe


class _Contents(BaseModel):
    format: int
    file: str = Field(pattern=r"^model\.\w+$")
    sha256: str


@dataclass(frozen=True)
class SavedModel:
    card: Card
    native: bytes

    @classmethod
    def recorded(cls, ledger: Ledger, study: Study, row: Reported) -> Self:
        description, recipe = ledger.preparation(study.design.table)
        trained = ledger.refit(row.refit)
        assert trained is not None
        card = Card(
            study=study.id,
            name=study.name,
            model=study.design.model,
            params=row.params,
            seed=study.design.seed,
            versions=study.provenance["versions"],
            study_scores=row.scores,
            refitted=False,
            seen_from=description["ranges"]["train"]["start"],
            seen_until=description["ranges"]["test"]["start"],
            inputs=description["inputs"],
            recipe=Recipe.model_validate(recipe),
        )
        return cls(card, trained.model)

    def write(self, folder: Path, file: str = "model.bin") -> None:
        contents = _Contents(format=FORMAT, file=file, sha256=hashlib.sha256(self.native).hexdigest())
        document = contents.model_dump() | self.card.model_dump(mode="json")
        folder.mkdir()
        (folder / file).write_bytes(self.native)
        (folder / CARD).write_text(json.dumps(document, indent=2) + "\n")

    @classmethod
    def read(cls, folder: Path) -> Self:
        def damaged(cause: str) -> InputError:
            return InputError(f"{folder} is not a whole model: {cause}. Write it again with tuner export.")

        try:
            document = json.loads((folder / CARD).read_bytes())
            # First, since a newer card may differ in any other way.
            if isinstance(document, dict) and int(document.get("format") or 0) > FORMAT:
                raise InputError(
                    f"{folder} has format {document['format']}, and this tuner knows {FORMAT}. Upgrade tuner."
                )
            contents, card = _Contents.model_validate(document), Card.model_validate(document)
            native = (folder / contents.file).read_bytes()
        except InputError:
            raise
        except OSError as error:
            raise damaged(f"{Path(error.filename).name}: {error.strerror}") from error
        except ValidationError as error:
            fault = error.errors()[0]
            raise damaged(f"{CARD}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error
        except (ValueError, TypeError) as error:
            raise damaged(f"{CARD}: {error}") from error
        # The libraries may crash on a damaged file, or read it as another model.
        if hashlib.sha256(native).hexdigest() != contents.sha256:
            raise damaged(f"{contents.file} has changed")
        return cls(card, native)
