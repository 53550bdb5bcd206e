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
    from tuner.tracking.ui import Viewer

    with Viewer(store, port) as viewer:
        with working("Starting MLflow"):
            link = viewer.start()
        notify(f"MLflow is at {link} (Ctrl-C stops it).")
        if viewer.is_behind:
            with working("Copying the runs that it lacks") as activity:
                viewer.copy_the_rest(lambda runs: setattr(activity, "details", f"{runs:,} more so far"))
            notify("The runs are copied.")
        viewer.wait()


PLUGIN = ui
