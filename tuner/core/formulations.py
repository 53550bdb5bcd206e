"""Ways to pose one forecast: which candidate inputs a model gets, and what it learns the difference from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypedDict

from tuner.core.fits import VIEW
from tuner.core.problem import View
from tuner.errors import InputError, suggestion

AUTO = "auto"
FORMULATION = VIEW  # to the search, a formulation is a view of the table's columns
LINEAR = "linear(T)"
MERGED = "all the changes that helped"  # how a search describes the last formulation that it tries

BASELINES = {
    "last": "the change from the last value",
    "linear": "the residual of a linear model",
    "none": "the target itself",
}
DEPTHS = (1, 3, 6)
GROUPS = {
    "differences": "step-to-step changes",
    "rolling": "distance from rolling means",
    "volatility": "rolling standard deviations",
    "turning": "direction change",
    "clock": "time of day or year",
    "curve": "distance from the power curve",
    "turbines": "per-turbine columns",
    "weather": "inputs known in advance",
}


class Membership(TypedDict):
    """A formulation has an input if it has its group, where there is one, and at least its depth."""

    group: str | None
    depth: int


Candidates = Mapping[str, Membership]


@dataclass(frozen=True)
class Formulation:
    baseline: str
    depth: int
    groups: frozenset[str]

    @property
    def name(self) -> str:
        return "+".join(
            [self.baseline, f"lags{self.depth}", *(each for each in GROUPS if each in self.groups)]
        )

    @classmethod
    def parse(cls, name: str) -> Self:
        baseline, lags, *groups = [*name.split("+"), ""][: max(name.count("+") + 1, 2)]
        depths = {f"lags{depth}": depth for depth in DEPTHS}
        for word, known in [(baseline, [*BASELINES]), (lags, [*depths]), *((g, [*GROUPS]) for g in groups)]:
            if word not in known:
                raise InputError(
                    f"--set {name}: a formulation has no '{word}' there. {suggestion(word, known)}"
                )
        return cls(baseline, depths[lags], frozenset(groups))

    @classmethod
    def start(cls, candidates: Candidates) -> Self:
        """What did best on rolling folds of three farms."""
        return cls("last", 3, groups_of(candidates) - {"volatility"})

    def neighbours(self, candidates: Candidates) -> Iterator[tuple[str, Self]]:
        """Each formulation that differs in one choice, with that difference in words."""
        for baseline, meaning in BASELINES.items():
            if baseline != self.baseline:
                yield f"learn {meaning}", replace(self, baseline=baseline)
        for depth in DEPTHS:
            if depth != self.depth:
                yield f"{depth} lag{'s' * (depth > 1)} in place of {self.depth}", replace(self, depth=depth)
        for group, meaning in GROUPS.items():
            if group in groups_of(candidates):
                how = "without" if group in self.groups else "with"
                yield f"{how} {meaning}", replace(self, groups=self.groups ^ {group})

    def merged(self, neighbours: Sequence[Self]) -> Self:
        """With the changes of all of them. Where two change the same choice, the first wins."""
        return replace(
            self,
            baseline=next((n.baseline for n in neighbours if n.baseline != self.baseline), self.baseline),
            depth=next((n.depth for n in neighbours if n.depth != self.depth), self.depth),
            groups=self.groups ^ {group for each in neighbours for group in each.groups ^ self.groups},
        )

    def inputs(self, candidates: Candidates) -> tuple[str, ...]:
        return tuple(
            name
            for name, needs in candidates.items()
            if needs["depth"] <= self.depth and needs["group"] in (None, *self.groups)
        )


def groups_of(candidates: Candidates) -> frozenset[str]:
    return frozenset(needs["group"] for needs in candidates.values() if needs["group"])


def view_of(columns: Sequence[str], candidates: Candidates, name: str) -> View:
    """`columns` are all the table's inputs."""
    formulation = Formulation.parse(name)
    baseline = {"last": columns[0], "linear": LINEAR, "none": None}[formulation.baseline]
    return View(formulation.inputs(candidates), baseline)


def pose(columns: Sequence[str], candidates: Candidates | None, params: Mapping[str, Any]) -> View:
    """What a model with these parameters gets of a table. Without candidates, that is every column."""
    return view_of(columns, candidates, params[FORMULATION]) if candidates else View(tuple(columns))
