"""Time zones as users name them."""

import re
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

PLAIN_UTC = "Etc/UTC"  # a file that states this says only what would be assumed, so no recipe records it


def fixed_zone(seconds: float) -> str:
    """The name of a clock that is so far ahead of UTC."""
    hours, minutes = divmod(round(abs(seconds) / 60), 60)
    return f"UTC{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}" if seconds else PLAIN_UTC


def zone(name: str) -> tzinfo | None:
    """A named zone, or a fixed offset such as UTC+1 for a logger that ignores daylight saving."""
    if fixed := re.fullmatch(r"(?:UTC|GMT)? ?([-+])(0?\d|1[0-4])(?::?([0-5]\d))?", name):
        sign, hours, minutes = fixed.groups(default="0")
        offset = timedelta(hours=int(hours), minutes=int(minutes))
        return timezone(-offset if sign == "-" else offset)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None
