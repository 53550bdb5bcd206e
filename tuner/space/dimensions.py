"""The values that one parameter takes, laid out from 0 to 1 so that strategies treat them all alike.

`at` gives the value at a position, or at the nearer end if it is outside, and `position` is its inverse.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tuner.core.fits import Value, identity


@dataclass(frozen=True)
class Choices:
    values: tuple[Value, ...]

    @cached_property
    def is_ordered(self) -> bool:
        return all(_is_number(value) for value in self.values)

    @property
    def extremes(self) -> tuple[Value, ...]:
        return self.values

    def at(self, position: float) -> Value:
        return self.values[min(max(int(position * len(self.values)), 0), len(self.values) - 1)]

    def index(self, value: Any) -> int:
        """Of `value`, or else of the nearest number."""
        if (exact := self._indices.get(identity(value))) is not None:
            return exact
        return min(range(len(self.values)), key=lambda index: _distance(self.values[index], value))

    def position(self, value: Value) -> float:
        return (self.index(value) + 0.5) / len(self.values)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {identity(value): index for index, value in enumerate(self.values)}

    def document(self) -> dict[str, Any]:
        return {"values": list(self.values)}


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    log: bool
    step: float | None = None

    @property
    def extremes(self) -> tuple[Value, ...]:
        return self.at(0), self.at(1)

    def at(self, position: float) -> Value:
        if self.log:
            value = self.low * (self.high / self.low) ** position
        else:
            value = self.low + (self.high - self.low) * position
        if self.step:
            multiple = round(value / self.step)
            first, last = math.ceil(self.low / self.step - 1e-9), math.floor(self.high / self.step + 1e-9)
            return tidy(self.step * min(max(multiple, first), last))
        # Four digits are plenty, and what is printed is then exactly what was trained.
        return float(min(max(float(f"{value:.4g}"), self.low), self.high))

    def position(self, value: Any) -> float:
        if not _is_number(value):
            return 0.5
        value = min(max(value, self.low), self.high)
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def document(self) -> dict[str, Any]:
        name = ("q_" if self.step else "") + ("log_uniform_values" if self.log else "uniform")
        return {"min": self.low, "max": self.high, "distribution": name} | (
            {"q": self.step} if self.step else {}
        )


Dimension = Choices | Interval


def tidy(value: float) -> float:
    """0.3 rather than 0.30000000000000004; whole numbers stay whole."""
    return value if isinstance(value, int) else float(f"{value:.12g}")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _distance(one: Any, other: Any) -> float:
    if not (_is_number(one) and _is_number(other)):
        return math.inf
    return abs(one - other) / (abs(one) + abs(other) or 1)
