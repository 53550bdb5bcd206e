"""From combinations to fits: those that differ only in tree count or in an inert parameter share one."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tuner.core.fits import Params, Value, identity
from tuner.errors import InputError, suggestion
from tuner.families import Family
from tuner.families._kinds import read_signs
from tuner.space.dimensions import Choices, Dimension

# Settings of the coupled parameters that are enumerated; a space with more is treated as continuous.
MAX_COUPLED_SETTINGS = 50_000
UNSHARED_COUNTS = (
    "some settings make a shorter run differ from the start of a longer one, so each of their tree counts is "
    "a fit of its own"
)


@dataclass(frozen=True)
class Candidate:
    """One distinct fit of a space. It answers each of `points` at each of `counts`."""

    params: Params
    counts: tuple[int, ...]
    points: tuple[Params, ...]

    @cached_property
    def identity(self) -> str:
        return identity(self.params)


@dataclass
class _Equivalents:
    """Settings of the coupled parameters that train the same model."""

    is_prefix: bool
    settings: list[Params] = field(default_factory=list)


class Space:
    """A point gives a value to each of `axes`. A combination is a point and a tree count."""

    def __init__(
        self,
        family: Family,
        dimensions: Mapping[str, Dimension],
        strategy: str | None = None,
        metric: str | None = None,
    ) -> None:
        """`strategy` and `metric` are those that the file names, if it is a W&B sweep."""
        self.family, self.strategy, self.metric = family, strategy, metric
        self.dimensions = dict(dimensions)
        # Sorted, so that the order of the lines in a file does not change a search.
        self.axes = {name: dimensions[name] for name in sorted(dimensions) if name != family.count_parameter}
        listed: Any = dimensions.get(family.count_parameter or "", Choices((family.default_count,)))
        self.counts: tuple[int, ...] = listed.values

        values = {name: each.extremes for name, each in self.axes.items()}
        names = family.coupled | _switched_off(family, self.axes)
        self._free = {name: each for name, each in values.items() if name not in names}
        coupled = {name: each for name, each in values.items() if name in names}
        few = math.prod(map(len, coupled.values())) <= MAX_COUPLED_SETTINGS
        self.is_finite = few and all(isinstance(each, Choices) for each in self.axes.values())
        if not few:
            coupled = {name: _ends(self.axes[name]) for name in coupled}

        self._any_free = {name: each[0] for name, each in self._free.items()}
        self._groups: dict[str, _Equivalents] = {}
        notes: dict[str, None] = {}
        for setting in _product(coupled):
            point = self._any_free | setting
            notes |= {f"{each.name} {each.reason}": None for each in family.inert(point)}
            params = family.effective(point)
            self._groups.setdefault(identity(params), _Equivalents(family.is_prefix(params))).settings.append(
                setting
            )
        # What tells one fit from another: the axes, and the tree count where a longer run cannot answer it.
        self.coordinates = dict(self.axes)
        if len(self.counts) > 1 and not all(group.is_prefix for group in self._groups.values()):
            self.coordinates[str(family.count_parameter)] = listed
            notes[UNSHARED_COUNTS] = None
        self.notes = tuple(notes)
        self._coupled_names = tuple(coupled)
        self._cells = [
            (group.settings[0], count)
            for group in self._groups.values()
            for count in (self.counts[-1:] if group.is_prefix else self.counts)
        ]

    @property
    def combinations(self) -> int | None:
        """None if the space cannot be enumerated."""
        sizes = (len(each.extremes) for each in self.dimensions.values())
        return math.prod(sizes) if self.is_finite else None

    @property
    def fits(self) -> int | None:
        return len(self._cells) * math.prod(map(len, self._free.values())) if self.is_finite else None

    def candidate(self, point: Params, count: int) -> Candidate:
        """The fit that answers `point` at `count` trees."""
        params = self.family.effective(point)
        points = [point]
        if self.is_finite:
            setting = {name: point[name] for name in self._coupled_names}
            group = self._groups[identity(self.family.effective(self._any_free | setting))]
            points = [point | each for each in group.settings]
        if self.family.is_prefix(params):
            return Candidate(params, self.counts, tuple(points))
        return Candidate(params | self.family.counted(count), (count,), tuple(points))

    def candidate_number(self, number: int) -> Candidate:
        """The numbers below `fits` give each fit of a finite space once."""
        free = {}
        for name, values in self._free.items():
            number, index = divmod(number, len(values))
            free[name] = values[index]
        setting, count = self._cells[number]
        return self.candidate(free | setting, count)

    def candidate_at(self, values: Params) -> Candidate:
        """The fit at these values of `coordinates`."""
        count: Any = values.get(self.family.count_parameter or "", self.counts[-1])
        return self.candidate({name: values[name] for name in self.axes}, count)

    def recorded(self, point: Params, counts: tuple[int, ...]) -> Candidate:
        """The fit that a study recorded with this point and these tree counts."""
        return self.candidate_at(point | self.family.counted(counts[-1]))

    def values_of(self, candidate: Candidate) -> Params:
        """The inverse of `candidate_at`."""
        return candidate.points[0] | self.family.counted(candidate.counts[-1])

    def check_inputs(self, count: int, inputs: Sequence[str]) -> None:
        """Monotone constraints must have a sign for each input, or name inputs that exist."""
        axis = self.axes.get("monotone_constraints", Choices(()))
        for written in axis.extremes:
            signs = read_signs(str(written))
            if isinstance(signs, list) and len(signs) != count:
                raise InputError(
                    f"parameters.monotone_constraints: {written} needs a sign for each of the {count} inputs."
                )
            if isinstance(signs, dict) and inputs and (unknown := signs.keys() - inputs):
                name = min(unknown)
                raise InputError(
                    f"parameters.monotone_constraints: '{name}' is not an input. {suggestion(name, inputs)}"
                )

    def check_rows(self, rows: int) -> None:
        """With so many training rows, the default's model and every combination's must be storable."""
        for values in ({}, {name: each.extremes for name, each in self.dimensions.items()}):
            self.family.check_size(values, rows)

    def nearest(self, params: Params) -> Candidate:
        """The fit closest to `params`, in the middle of any axis that they leave out."""
        point = {
            name: axis.at(axis.position(params[name]) if name in params else 0.5)
            for name, axis in self.axes.items()
        }
        return self.candidate(point, self.counts[-1])

    def document(self) -> dict[str, Any]:
        """The space as a file would give it, in one canonical spelling."""
        parameters = {name: each.document() for name, each in self.dimensions.items()}
        return {"model": self.family.name, "parameters": parameters}


def _switched_off(family: Family, axes: Mapping[str, Dimension]) -> set[str]:
    """The parameters that some setting of the others makes inert, as a bootstrap type does `subsample`."""
    values = {
        name: _ends(each) if name in family.coupled else each.extremes[:1] for name, each in axes.items()
    }
    return {each.name for point in _product(values) for each in family.inert(point)}


def _ends(dimension: Dimension) -> tuple[Value, ...]:
    values = dimension.extremes
    return (values[0], values[-1]) if isinstance(dimension, Choices) and dimension.is_ordered else values


def _product(values: Mapping[str, tuple[Value, ...]]) -> Iterator[Params]:
    return (dict(zip(values, setting, strict=True)) for setting in itertools.product(*values.values()))
