"""Numbers and lists in words."""

from collections.abc import Mapping, Sequence

MONTH_SECONDS = 2_629_746  # the step of monthly data
LEFT_OUT = {
    "stuck": "a reading that did not change",
    "abnormal_status": "the farm's status",
    "low_output": "low output in good wind",
    "incomplete_inputs": "want of inputs",
}
_UNITS = [(0.0995, 0.001, "ms"), (59.5, 1, "s"), (3570, 60, "min"), (48 * 3600, 3600, "h")]


def duration(seconds: float) -> str:
    size, unit = next(((size, unit) for limit, size, unit in _UNITS if seconds < limit), (86_400, "days"))
    amount = seconds / size
    return f"{amount:.2g} {unit}" if amount < 10 else f"{amount:,.0f} {unit}"


def period(seconds: float) -> str:
    """A stretch of the data's own time, in the largest unit that it is a whole number of."""
    if not seconds:
        return "same time"
    for size, unit in [(MONTH_SECONDS, "month"), (86_400, "day")]:
        if seconds % size == 0:
            return counted(int(seconds // size), unit)
    for size, unit in [(3600, "h"), (60, "min")]:
        if seconds % size == 0:
            return f"{seconds / size:,.10g} {unit}"
    return f"{seconds:,.10g} s"


def roughly(seconds: float) -> str:
    """A stretch of the data's own time, rounded."""
    return period(seconds) if seconds % MONTH_SECONDS == 0 else duration(seconds)


def relative(gain: float) -> str:
    return f"{abs(gain):.2f} % {'below' if gain >= 0 else 'above'}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def left_out(counts: Mapping[str, int]) -> str:
    """Why measured rows are not scored, from a range's counts by cause."""
    return listed([f"{count:,} for {LEFT_OUT[cause]}" for cause, count in counts.items()]) if counts else ""
