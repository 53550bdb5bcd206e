"""Numbers and lists in words."""

from collections.abc import Sequence

_UNITS = [(0.0995, 0.001, "ms"), (59.5, 1, "s"), (3570, 60, "min"), (48 * 3600, 3600, "h")]


def duration(seconds: float) -> str:
    size, unit = next(((size, unit) for limit, size, unit in _UNITS if seconds < limit), (86_400, "days"))
    amount = seconds / size
    return f"{amount:.2g} {unit}" if amount < 10 else f"{amount:,.0f} {unit}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
