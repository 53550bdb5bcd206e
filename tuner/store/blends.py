"""What a whole `tuner study` ends with: a blend of its searches' winners at each horizon."""

from typing import Any

from pydantic import BaseModel

from tuner.core.fits import digest
from tuner.store.records import Reported


class Member(BaseModel):
    study: str
    row: Reported
    weight: float


class Mixture(BaseModel):
    """At one horizon. `scores` are as a reported row's, and those of its intervals beside them."""

    studies: tuple[str, ...]  # all that were offered; those without weight are no members
    members: tuple[Member, ...]
    scores: dict[str, float]
    intervals: dict[str, object]  # an `Intervals`
    search_seconds: float  # of all the studies
    served: dict[str, Any] | None = None  # its `served_scores`

    @property
    def train_seconds(self) -> float:
        return sum(member.row.train_seconds or 0 for member in self.members)


class Blend(BaseModel):
    name: str | None
    mixtures: tuple[Mixture, ...]  # the shortest horizon first

    @property
    def id(self) -> str:
        """Other members give another blend, so a forecast by id never changes."""
        made_of = [(each.studies, [member.row.refit for member in each.members]) for each in self.mixtures]
        return digest(self.name, made_of)[:10]

    @property
    def studies(self) -> list[str]:
        return [study for mixture in self.mixtures for study in mixture.studies]
