"""`tuner ui`."""

from typing import Annotated

import typer

from tuner.cli.console import notices, notify
from tuner.cli.options import Store
from tuner.core.options import DEFAULT_STORE


def ui(
    store: Store = DEFAULT_STORE,
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65_535, help="On this machine only.")] = 5000,
) -> None:
    """Browse the store's runs in MLflow."""
    from tuner.store.mirror.ui import HOST, listen, prepare, serve

    listen(port).close()
    with notices.status("Bringing MLflow up to date") as status:
        page = prepare(store)
        status.update("Starting MLflow")

        def announce() -> None:
            status.stop()
            notify(f"MLflow is at http://{HOST}:{port}/{page} (Ctrl-C stops it).")

        serve(store, port, announce)


PLUGIN = ui
