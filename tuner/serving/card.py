"""What describes a saved model: its members, and how their outputs become forecasts."""

from datetime import datetime
from typing import Self

from pydantic import AwareDatetime, BaseModel, Field

from tuner.core.fits import Params
from tuner.data.formulations import view_for
from tuner.data.recipe import Recipe
from tuner.data.settings import InputSet
from tuner.families import get_family
from tuner.serving.intervals.quantiles import Intervals
from tuner.serving.likeness import Profile
from tuner.serving.schedules.calibration import Calibration
from tuner.serving.schedules.members import ARCHIVE
from tuner.store.ledger import Ledger
from tuner.store.records import Study


class MemberCard(BaseModel):
    """One trained estimator, and how to prepare its inputs."""

    study: str
    name: str | None
    model: str
    params: Params
    seed: int
    versions: dict[str, str]  # of the libraries
    # The targets from the first of these up to, but without, the second trained or chose the model.
    seen_from: AwareDatetime
    seen_until: AwareDatetime
    inputs: tuple[str, ...]
    baseline: str | None = None  # the column that the library's output is added to
    recipe: Recipe
    other_sets: tuple[InputSet, ...] = ()  # a study scores only the rows that have their inputs too
    is_pooled: bool = False  # in a schedule, all sites share its models

    @property
    def file(self) -> str:
        """A schedule's member has a model for each fold, and those are kept together."""
        return ARCHIVE if self.recipe.schedule else get_family(self.model).model_file

    @classmethod
    def recorded(cls, ledger: Ledger, study: Study, params: Params) -> Self:
        description, document = ledger.preparation(study.design.table)
        view = view_for(description["inputs"], description.get("candidates"), params)
        recipe, ranges = Recipe.model_validate(document), description["ranges"]
        if recipe.auto:
            recipe = recipe.model_copy(update={"auto": recipe.auto.only_for(view)}).trimmed()
        seen = [
            datetime.fromisoformat(ranges[name][end])
            for name in {"train", "validation"} & ranges.keys()
            for end in ("start", "end")
        ]
        return cls(
            study=study.id,
            name=study.name,
            model=study.design.model,
            params=params,
            seed=study.design.seed,
            versions=study.provenance["versions"],
            seen_from=min(seen),
            seen_until=max(seen) + recipe.table_step if recipe.split.shuffle else ranges["test"]["start"],
            inputs=view.inputs,
            baseline=view.baseline,
            recipe=recipe,
            other_sets=description.get("other_sets", ()),
            is_pooled=study.is_pooled,
        )


class HorizonCard(BaseModel):
    """The forecast at one horizon: a weighted sum of members, with quantiles around it."""

    weights: dict[str, float] = Field(min_length=1)  # by member
    study_scores: dict[str, float]
    intervals: Intervals | None = None
    profile: Profile | None = None


class ScheduleCard(BaseModel):
    """The forecasts of a schedule: a weighted sum of members, with quantiles for each site and the total."""

    weights: dict[str, float] = Field(min_length=1)  # by member
    study_scores: dict[str, float]
    calibration: Calibration


class Card(BaseModel):
    """A single model is a blend of one: it has one member, whose weight is 1, and a `study` for a `blend`."""

    study: str | None = None
    blend: str | None = None
    name: str | None
    version: int | None = None  # of the name
    refitted: bool = False  # the members, on more rows than `study_scores` describe
    members: dict[str, MemberCard] = Field(min_length=1)  # by study
    horizons: tuple[HorizonCard, ...] = ()  # the shortest first
    schedule: ScheduleCard | None = None  # in place of horizons

    @property
    def id(self) -> str:
        return self.blend or self.study or ""

    @property
    def kind(self) -> str:
        return "blend" if self.blend else "study"

    @property
    def first_member(self) -> MemberCard:
        """All members share the target, its cleaning and the ranges, so any one describes those."""
        return next(iter(self.members.values()))

    @property
    def title(self) -> str:
        if self.blend:
            return f"blend {self.name or self.blend}"
        return f"{self.first_member.model} model of study {self.name or self.study}"
