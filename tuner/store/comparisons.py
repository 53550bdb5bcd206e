"""The record of one `tuner study`: its searches and their blend, under one id and name."""

from dataclasses import dataclass

from tuner.core.fits import digest
from tuner.store.records import Study


@dataclass(frozen=True)
class ComparisonRecord:
    """It is written before its first search, so some of its `studies` may not have begun."""

    name: str | None
    studies: tuple[str, ...]  # the shortest horizon first
    blend: str | None = None

    @property
    def id(self) -> str:
        return digest("comparison", self.name, self.studies)[:10]


def study_name(comparison: str, model: str, input_set: str, horizon: str | None) -> str:
    """`horizon` is given if the comparison has several."""
    return "-".join(filter(None, [comparison, model, input_set, horizon]))


def comparison_name(study: Study) -> str | None:
    """The inverse of `study_name`."""
    name, _, _ = (study.name or "").rpartition(f"-{study.design.model}-{study.design.input_set}")
    return name or None
