"""A space as a unit cube: a place is a row with a position from 0 to 1 for each parameter."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tuner.space import Candidate, Space
from tuner.space.dimensions import Choices

Array = NDArray[np.float64]

# The typical length of a move along a range. A move along a list goes at least to the next value.
STRIDE = 0.2
# A range is treated as a list of so many values.
RESOLUTION = 1000


class UnitCube:
    def __init__(self, space: Space, generator: np.random.Generator) -> None:
        self._space, self._generator = space, generator
        dimensions = space.coordinates.values()
        self._sizes = np.array([len(e.values) if isinstance(e, Choices) else RESOLUTION for e in dimensions])
        self._unordered = [isinstance(each, Choices) and not each.is_ordered for each in dimensions]
        self.feature_count: int = self.features(self.anywhere(1)).shape[1]

    def place(self, candidate: Candidate) -> Array:
        values = self._space.values_of(candidate)
        positions = [each.position(values[name]) for name, each in self._space.coordinates.items()]
        return self._snap(np.array(positions))

    def candidate(self, place: Array) -> Candidate:
        at_an_end = np.minimum(place, 1 - place) < 1 / RESOLUTION  # which is meant, and not a value beside it
        stretched = np.where(at_an_end, place.round(), place)
        positions = zip(self._space.coordinates.items(), stretched.tolist(), strict=True)
        return self._space.candidate_at({name: each.at(position) for (name, each), position in positions})

    def anywhere(self, count: int) -> Array:
        return self._snap(self._generator.random((count, len(self._sizes))))

    def near(self, centres: Sequence[Array] | Array, count: int, moves: float) -> Array:
        """Each differs from one of `centres` in about `moves` parameters."""
        places = np.array(centres)[self._generator.integers(len(centres), size=count)]
        steps = self._generator.normal(0, STRIDE, places.shape)
        steps = np.copysign(np.maximum(abs(steps), 1 / self._sizes), steps)
        moved = np.where(self._unordered, self.anywhere(count), places + steps)
        moving = self._generator.random(places.shape) < moves / max(int(sum(self._sizes > 1)), 1)
        return self._snap(np.where(moving, moved, places))

    def features(self, places: Array) -> Array:
        """For a model. Values without an order are all equally far apart."""
        columns = [np.empty((len(places), 0))]
        for ranks, size, unordered in zip(
            (places * self._sizes).astype(int).T, self._sizes, self._unordered, strict=True
        ):
            if size > 1:
                columns.append(
                    np.eye(size)[ranks] / 2 if unordered and size > 2 else ranks / max(size - 1, 2)
                )
        return np.column_stack(columns)

    def _snap(self, places: Array) -> Array:
        return (np.clip(np.floor(places * self._sizes), 0, self._sizes - 1) + 0.5) / self._sizes
