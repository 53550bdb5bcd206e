"""`tuner ui`."""

from typing import Annotated

import typer

from tuner.cli.console import notify, working
from tuner.cli.options import Store
from tuner.core.options import DEFAULT_STORE


def ui(
    store: Store = DEFAULT_STORE,
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65_535, help="On this machine only.")] = 5000,
) -> None:
    """Browse the store's runs in MLflow."""
    from tuner.store.ledger import Ledger
    from tuner.tracking.loopback import HOST, listen, serving, wait_for_interrupt
    from tuner.tracking.ui import Viewer

    # An empty folder, such as a new checkout's, can be watched while its first search runs.
    is_empty = store.is_dir() and not any(store.glob("[!.]*"))
    with listen(port) as listener, Ledger(store, create=is_empty) as ledger:
        with working("Starting MLflow"):
            viewer = Viewer(ledger, notify)
            app, page = viewer.app(), viewer.first_page()
        with serving(app, listener):
            notify(f"MLflow is at http://{HOST}:{port}/{page} (Ctrl-C stops it).")
            if viewer.is_behind:
                with working("Copying the runs that it lacks") as activity:
                    viewer.copy_the_rest(lambda runs: setattr(activity, "details", f"{runs:,} so far"))
                notify("The runs are copied.")
            wait_for_interrupt()


PLUGIN = ui
