"""Numbers and lists in words."""

from collections.abc import Sequence

_UNITS = [(0.9995, 0.001, "ms"), (99.5, 1, "s"), (5970, 60, "min"), (48 * 3600, 3600, "h")]


def duration(seconds: float) -> str:
    size, unit = next(((size, unit) for limit, size, unit in _UNITS if seconds < limit), (86_400, "days"))
    return f"{seconds / size:,.{1 if seconds < 9.95 * size else 0}f} {unit}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
