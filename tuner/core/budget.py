"""How much a study may search, in total, over all the commands that continue it."""

import math
import re
from dataclasses import dataclass

from tuner.errors import InputError

# In the unit of Family.work: about so many seconds of one core on the bundled farm.
DEFAULT_WORK = 130.0
# After trying formulations, on tables that are over twice as wide, which the formulas leave out.
FORMULATED_WORK = 32.0

_UNITS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_TERM = re.compile(r"(\d+(?:\.\d+)?)\s*(sec|min|[smhd])\s*")


@dataclass(frozen=True)
class Budget:
    """The first limit reached ends the search. With none, it runs to the end of the space."""

    fits: int | None = None
    seconds: float | None = None
    work: float | None = None

    def used(self, fits: int = 0, seconds: float = 0, work: float = 0) -> float:
        """The share that is gone: 1 or more means stop."""
        pairs = [(fits, self.fits), (seconds, self.seconds), (work, self.work)]
        return max(spent / (limit or math.inf) for spent, limit in pairs)


def default_work(is_formulated: bool) -> float:
    return FORMULATED_WORK if is_formulated else DEFAULT_WORK


def parse_seconds(text: str) -> float:
    """Seconds, from text such as 90s, 5min or 1h30m."""
    cleaned = text.strip().lower()
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in _TERM.findall(cleaned))
    if _TERM.sub("", cleaned) or not seconds:
        raise InputError(
            f"'{text}' is not a length of time. Write 90s, 5min or 2h; a number of fits is --fits."
        )
    return seconds
