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
