"""A model that stands alone: a card, and each member in its library's own format."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from tuner.core.metrics import Vector
from tuner.errors import InputError
from tuner.serving.card import Card, HorizonCard, MemberCard, ScheduleCard
from tuner.serving.intervals.quantiles import Intervals
from tuner.serving.likeness import Profile, measurements, weather_headers
from tuner.serving.schedules.calibration import Calibration
from tuner.store.blends import Blend
from tuner.store.ledger import Ledger
from tuner.store.records import Reported, Study
from tuner.store.trainings import checksum

FORMAT = 3
CARD = "model.json"


class _File(BaseModel):
    file: str = Field(pattern=r"^([\w-]+/)*model\.\w+$")  # so that a card cannot lead out of its folder
    sha256: str


@dataclass(frozen=True)
class SavedModel:
    card: Card
    estimators: Mapping[str, bytes]  # by member

    @classmethod
    def of_study(cls, ledger: Ledger, study: Study, row: Reported) -> Self:
        rated = ledger.intervals(study.id, row) or {}
        members = {study.id: MemberCard.recorded(ledger, study, row.params)}
        trained = ledger.refit(row.refit)
        if members[study.id].recipe.schedule:
            scores = row.scores | rated["scores"]
            schedule = ScheduleCard(
                weights={study.id: 1}, study_scores=scores, calibration=rated["intervals"]
            )
            card = Card(study=study.id, name=study.name, members=members, schedule=schedule)
            return cls(card, {study.id: trained.model})
        horizon = HorizonCard(
            weights={study.id: 1},
            study_scores=row.scores | rated.get("scores", {}) | _naive_scores(ledger, study.id),
            intervals=rated.get("intervals"),
            profile=_profile(ledger, members[study.id], trained.forecasts),
        )
        card = Card(study=study.id, name=study.name, members=members, horizons=(horizon,))
        return cls(card, {study.id: trained.model})

    @classmethod
    def of_blend(cls, ledger: Ledger, blend: Blend) -> Self:
        members, estimators, horizons = {}, {}, []
        for mixture in blend.mixtures:
            shares = []
            for each in mixture.members:
                members[each.study] = MemberCard.recorded(ledger, ledger.study(each.study), each.row.params)
                trained = ledger.refit(each.row.refit)
                estimators[each.study] = trained.model
                shares.append(each.weight * trained.forecasts)
            weights = {each.study: each.weight for each in mixture.members}
            if members[each.study].recipe.schedule:  # which has only this mixture
                calibration = Calibration.model_validate(mixture.intervals)
                schedule = ScheduleCard(weights=weights, study_scores=mixture.scores, calibration=calibration)
                return cls(
                    Card(blend=blend.id, name=blend.name, members=members, schedule=schedule), estimators
                )
            horizon = HorizonCard(
                weights=weights,
                study_scores=mixture.scores | _naive_scores(ledger, mixture.studies[0]),
                intervals=Intervals.model_validate(mixture.intervals),
                profile=_profile(ledger, members[mixture.members[0].study], np.sum(shares, axis=0)),
            )
            horizons.append(horizon)
        return cls(
            Card(blend=blend.id, name=blend.name, members=members, horizons=tuple(horizons)), estimators
        )

    def write(self, folder: Path) -> None:
        card = self.write_estimators(folder)
        (folder / CARD).write_text(card)

    def write_estimators(self, folder: Path, within: str = "") -> str:
        """Returns the card that names them. Each of several members has a folder of its own."""
        files = {}
        for name, member in self.card.members.items():
            file = within + (f"{name}/{member.file}" if len(self.card.members) > 1 else member.file)
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            write_durably(folder / file, self.estimators[name])
            files[name] = _File(file=file, sha256=checksum(self.estimators[name])).model_dump()
        document = {"format": FORMAT, "files": files, **self.card.model_dump(mode="json")}
        return json.dumps(document | {"sha256": _checksum(document)}, indent=2) + "\n"

    @classmethod
    def read(cls, folder: Path, card_file: Path | None = None) -> Self:
        """`card_file` is that of another version than the served."""
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. Name one that tuner export wrote, or a study.")
        with _told_as_damage(folder):
            document = _document(folder, card_file or folder / CARD)
            card = Card.model_validate(document)
            files = {name: _File.model_validate(document["files"][name]) for name in card.members}
            estimators = {name: (folder / each.file).read_bytes() for name, each in files.items()}
        # The libraries may crash on a damaged file, or read it as another model.
        for name, each in files.items():
            if checksum(estimators[name]) != each.sha256:
                raise _damaged(folder, f"{each.file} has changed")
        return cls(card, estimators)


def _naive_scores(ledger: Ledger, study: str) -> dict[str, float]:
    return {"test_naive_nrmse": ledger.reported(study)["naive"].scores["test_nrmse"]}


def _profile(ledger: Ledger, member: MemberCard, forecasts: Vector) -> Profile:
    """`forecasts` are those of the rows of the member's table."""
    digest, recipe = ledger.study(member.study).design.table, member.recipe
    weather = [name for name in ledger.preparation(digest)[0]["inputs"] if name in weather_headers(recipe)]
    table = ledger.table(digest, ["time", "split", "naive", *weather])
    frame = table.frame.assign(forecast=forecasts).set_index("time")
    profile = Profile.of_rows(measurements(table.series, frame[frame["split"] == "train"], recipe), recipe)
    profile.oldest_run_hours = table.description.get("oldest_run_hours", profile.oldest_run_hours)
    seen = frame[frame["split"] != "test"].reindex(table.series.index)
    return profile.with_drift_ratio(
        table.series, seen["naive"].to_numpy(), seen["forecast"].to_numpy(), recipe
    )


def _document(folder: Path, card_file: Path) -> dict[str, Any]:
    """The folder's card, in today's format."""
    document = json.loads(card_file.read_bytes())
    if not isinstance(document, dict):
        raise _damaged(folder, f"{CARD} is no card")
    # First, since a newer card may differ in any other way.
    if (found := int(document["format"])) > FORMAT:
        raise InputError(f"{folder} has format {found}, and this tuner knows {FORMAT}. Upgrade tuner.")
    if found < FORMAT:
        return _from_format_2(document, folder)
    if document.pop("sha256") != _checksum(document):
        raise _damaged(folder, f"{CARD} has changed")
    return document


def _from_format_2(old: dict[str, Any], folder: Path) -> dict[str, Any]:
    """There, a blend's members were single models' folders. Format 1 only lacks keys that have a default."""
    if "blend" not in old:
        study = old["study"]
        horizon = old | {"weights": {study: 1}}
        return old | {"members": {study: old}, "files": {study: old}, "horizons": [horizon]}
    inside = {path.name: path for path in folder.iterdir()}
    studies = [study for mixture in old["mixtures"] for study in mixture["weights"]]
    if absent := set(studies) - set(inside):
        raise _damaged(folder, f"its member {min(absent)} is missing")
    members = {study: json.loads((inside[study] / CARD).read_bytes()) for study in studies}
    files = {study: member | {"file": f"{study}/{member['file']}"} for study, member in members.items()}
    return old | {"members": members, "files": files, "horizons": old["mixtures"]}


def _checksum(document: dict[str, Any]) -> str:
    """Of the content, so that other line ends or another layout do no harm."""
    return checksum(json.dumps(document, sort_keys=True).encode())


def write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _told_as_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise _damaged(folder, f"{Path(error.filename).relative_to(folder)}: {error.strerror}") from error
    except ValidationError as error:
        fault = error.errors()[0]
        raise _damaged(folder, f"{CARD}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error
    except KeyError as error:
        raise _damaged(folder, f"{CARD} lacks {error}") from error
    except (ValueError, TypeError) as error:
        raise _damaged(folder, f"{CARD}: {error}") from error


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"{folder} is not a whole model: {cause}. Write it again with tuner export.")
