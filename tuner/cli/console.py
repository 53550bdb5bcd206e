"""Results go to standard output; progress and notices go to standard error."""

import json

from rich.console import Console

# Markup is off because file and column names must stay text.
results = Console(markup=False, highlight=False, emoji=False)
notices = Console(markup=False, highlight=False, emoji=False, stderr=True)


def notify(message: str) -> None:
    notices.print(message, soft_wrap=True)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def duration(seconds: float) -> str:
    for limit, size, unit in [(100, 1, "s"), (6000, 60, "min"), (48 * 3600, 3600, "h")]:
        if seconds < limit:
            return f"{seconds / size:.{1 if seconds < 9.95 * size else 0}f} {unit}"
    return f"{seconds / 86_400:,.1f} days"
