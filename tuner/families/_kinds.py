"""The values that a parameter accepts. The libraries themselves check little, and late."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from tuner.core.fits import Value


@dataclass(frozen=True)
class Kind:
    rule: str
    accepts: Callable[[object], bool]
    # Where 1 and 1.0 mean the same they must be the same fit, so both become 1.0.
    canonical: Callable[[Value], Value] = lambda value: value
    defaults: tuple[Value, ...] = ()

    def __or__(self, other: "Kind") -> "Kind":
        return Kind(
            f"{self.rule}, or {other.rule}", lambda value: self.accepts(value) or other.accepts(value)
        )

    def default(self, *values: Value) -> "Kind":
        """Declare that passing any of `values` is the same as leaving the parameter out."""
        return replace(self, defaults=tuple(map(self.canonical, values)))

    def is_default(self, value: Value) -> bool:
        return any(type(value) is type(each) and value == each for each in self.defaults)


def whole(low: int, high: int = 2**31 - 1) -> Kind:
    bounds = f"of at least {low}" if high == 2**31 - 1 else f"from {low} to {high}"
    return Kind(f"a whole number {bounds}", lambda value: type(value) is int and low <= value <= high)


def number(low: float = 0, high: float = math.inf, *, above: bool = False, below: bool = False) -> Kind:
    """From `low` to `high`; `above` and `below` leave out those ends."""

    def accepts(value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e38:
            return False
        return (low < value if above else low <= value) and (value < high if below else value <= high)

    rule = f"a number {'above' if above else 'of at least'} {low:g}"
    if high < math.inf:
        rule += f" and {'below' if below else 'at most'} {high:g}"
    return Kind(rule, accepts, lambda value: float(value))  # type: ignore[arg-type]


def one_of(*words: str) -> Kind:
    return Kind(f"one of {', '.join(words)}", lambda value: value in words)


def text(pattern: str, rule: str) -> Kind:
    return Kind(rule, lambda value: isinstance(value, str) and bool(re.fullmatch(pattern, value)))


TREES = whole(1, 100_000)
POSITIVE = number(above=True)
FRACTION = number(0, 1, above=True)
FLAG = Kind("true or false", lambda value: isinstance(value, bool))
NOTHING = Kind("null", lambda value: value is None)
SIGNS = text(r"\(-?[01](, ?-?[01])*\)", 'text such as "(1,0,-1)", with a sign per input')
