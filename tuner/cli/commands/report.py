"""`tuner report`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from tuner.cli.console import notices
from tuner.cli.options import Store
from tuner.core.options import DEFAULT_STORE

Studies = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[STUDY]...",
        help="Ids or names, or a blend's. Default: the latest `tuner study`, or else the latest search.",
    ),
]
Out = Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Default: reports/ in the store.")]


def report(studies: Studies = None, out: Out = None, store: Store = DEFAULT_STORE) -> None:
    """Write the report, with its tables and figures, from the store and without training."""
    from tuner.report.choosing import choose
    from tuner.report.publishing import publish
    from tuner.store.ledger import Ledger

    gc.disable()  # rescanning a large study's trials would take a tenth of the time
    with Ledger(store) as ledger, notices.status("Writing the report"):
        chosen = choose(ledger, studies or [])
        page = publish(ledger, chosen.studies, out, blend=chosen.blend)
    print(page)


PLUGIN = report
