"""`tuner report`."""

from pathlib import Path
from typing import Annotated

import typer

from tuner.cli.console import working
from tuner.cli.options import Store
from tuner.core.options import DEFAULT_STORE

Studies = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="STUDY",
        help="Ids or names, or a blend's. Default: the latest `tuner study`, or else the latest search.",
    ),
]
Out = Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Default: reports/ in the store.")]


def report(studies: Studies = None, out: Out = None, store: Store = DEFAULT_STORE) -> None:
    """Write the report, with its tables and figures, from the store and without training."""
    from tuner.store.ledger import Ledger

    with Ledger(store) as ledger, working("Writing the report"):
        from tuner.report.publishing import choose, publish

        chosen, blend = choose(ledger, studies or [])
        page = publish(ledger, chosen, out, blend=blend)
    print(page)


PLUGIN = report
