"""The values that a parameter accepts. The libraries themselves check little, and late."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tuner.core.fits import Value


@dataclass(frozen=True)
class Kind:
    rule: str
    accepts: Callable[[object], bool]
    # Where 1 and 1.0 mean the same they must be the same fit, so both become 1.0.
    canonical: Callable[[Any], Value] = lambda value: value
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
    return Kind(rule, accepts, float)


def one_of(*words: str, aliases: Mapping[str, str] | None = None) -> Kind:
    """`aliases` are other spellings, each with the word that it means."""
    meanings = {word: word for word in words} | dict(aliases or {})
    return Kind(
        f"one of {', '.join(words)}",
        lambda value: isinstance(value, str) and value in meanings,
        meanings.__getitem__,
    )


def text(pattern: str, rule: str) -> Kind:
    return Kind(rule, lambda value: isinstance(value, str) and bool(re.fullmatch(pattern, value)))


def read_signs(value: str) -> list[int] | dict[str, int]:
    """From a value of SIGNS: a sign per input, or the signs of some inputs by name."""
    if value.startswith("{"):
        return json.loads(value)
    return [int(sign) for sign in value.strip("()").split(",")]


def _are_signs(value: object) -> bool:
    if isinstance(value, str):
        return bool(re.fullmatch(_SIGNS_TEXT, value))
    if isinstance(value, dict):
        return all(isinstance(name, str) for name in value) and _are_signs(list(value.values()))
    if not isinstance(value, list | tuple) or not value:
        return False
    return all(type(sign) is int and abs(sign) <= 1 for sign in value)


def _signs_as_text(value: Any) -> str:
    """A parameter's value is a number or text, so that every listing and store can hold it."""
    if isinstance(value, dict):
        return json.dumps(value, sort_keys=True)
    if not isinstance(value, str):
        return f"({','.join(map(str, value))})"
    return value if value.startswith("{") else f"({value.strip('()[]')})"


def _is_json(value: object) -> bool:
    if isinstance(value, list):
        return all(map(_is_json, value))
    return isinstance(value, bool | int | float | str)


_IN_ORDER = r"-?[01](, ?-?[01])*"
_BY_NAME = r'"([^"\\]|\\["\\]|\\u[0-9a-f]{4})*": ?-?[01]'
_SIGNS_TEXT = rf"{_IN_ORDER}|\({_IN_ORDER}\)|\[{_IN_ORDER}\]|\{{{_BY_NAME}(, ?{_BY_NAME})*\}}"

TREES = whole(1, 100_000)
POSITIVE = number(above=True)
FRACTION = number(0, 1, above=True)
FLAG = Kind("true or false", lambda value: isinstance(value, bool))
NOTHING = Kind("null", lambda value: value is None)
SIGNS = Kind(
    "a sign per input, as in [1, 0, -1], or signs by name, as in {speed: 1}", _are_signs, _signs_as_text
)
# For a parameter that only the library reads, and checks.
ANYTHING = Kind("a number, text or a list", _is_json)
