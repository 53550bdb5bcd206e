"""The errors that users see as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class TunerError(Exception):
    """The job could not be done, for a reason that the message gives."""


class InputError(TunerError, ValueError):
    """A file or an option is at fault. The message names the cause and the fix."""


def suggestion(name: object, known: Iterable[str]) -> str:
    """The sentence that follows "unknown name": the nearest known name, or else all of them."""
    names = sorted(known)
    nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0.7)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
