"""Ways to pose one forecast: which candidate inputs a model gets, and what it learns the difference from."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypedDict

from tuner.core.fits import VIEW
from tuner.core.problem import View
from tuner.errors import InputError, suggestion

AUTO = "auto"
WEATHER = "weather"  # the set of a schedule that reads no measurement
LEAD = "lead"  # the input that only a schedule has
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
    "wind": "the forecast wind's speed, direction, shear and veer",
    "density": "air density",
    "hours": "the forecast wind at neighbouring hours",
    "runs": "the change from the run before",
    "sites": "the other sites' winds",
    "fronts": "the other sites' winds three hours before and after",
    "season": "time of year",
    "measured": "the latest measurements",
}


class Membership(TypedDict):
    """A formulation has an input if it has its group, where there is one, and at least its depth."""

    group: str | None
    depth: int


Candidates = Mapping[str, Membership]


@dataclass(frozen=True)
class Formulation:
    baseline: str
    depth: int | None  # None for a schedule, which has no lags and learns the target itself
    groups: frozenset[str]

    @property
    def name(self) -> str:
        lags = [f"lags{self.depth}"] if self.depth else []
        return "+".join([self.baseline, *lags, *(each for each in GROUPS if each in self.groups)])

    @classmethod
    def parse(cls, name: str) -> Self:
        def checked(word: str, known: Collection[str]) -> str:
            if word not in known:
                raise InputError(
                    f"--set {name}: a formulation has no '{word}' there. {suggestion(word, known)}"
                )
            return word

        baseline, *groups = name.split("+")
        checked(baseline, BASELINES)
        depths, depth = {f"lags{depth}": depth for depth in DEPTHS}, None
        if baseline != "none" or (groups and groups[0].startswith("lag")):
            depth = depths[checked(groups.pop(0) if groups else "", depths)]
        return cls(baseline, depth, frozenset(checked(group, GROUPS) for group in groups))

    @classmethod
    def start(cls, candidates: Candidates) -> Self:
        """For a fixed horizon, what did best on rolling folds of three farms."""
        if LEAD in candidates:
            return cls("none", None, groups_of(candidates))
        return cls("last", 3, groups_of(candidates) - {"volatility"})

    def neighbours(self, candidates: Candidates) -> Iterator[tuple[str, Self]]:
        """Each formulation that differs in one choice, with that difference in words."""
        if self.depth:
            for baseline, meaning in BASELINES.items():
                if baseline != self.baseline:
                    yield f"learn {meaning}", replace(self, baseline=baseline)
            for depth in DEPTHS:
                if depth != self.depth:
                    lags = "1 lag" if depth == 1 else f"{depth} lags"
                    yield f"{lags} in place of {self.depth}", replace(self, depth=depth)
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
            if needs["depth"] <= (self.depth or 1) and needs["group"] in (None, *self.groups)
        )


def groups_of(candidates: Candidates) -> frozenset[str]:
    return frozenset(needs["group"] for needs in candidates.values() if needs["group"])


def view_of(columns: Sequence[str], candidates: Candidates, name: str) -> View:
    """`columns` are all the table's inputs."""
    formulation = Formulation.parse(name)
    baseline = {"last": columns[0], "linear": LINEAR, "none": None}[formulation.baseline]
    return View(formulation.inputs(candidates), baseline)


def view_for(columns: Sequence[str], candidates: Candidates | None, params: Mapping[str, Any]) -> View:
    """What a model with these parameters gets of a table. Without candidates, that is every column."""
    return view_of(columns, candidates, params[FORMULATION]) if candidates else View(tuple(columns))
