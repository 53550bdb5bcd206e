"""`tuner ui`."""

from typing import Annotated

import typer

from tuner.cli.console import notices, notify
from tuner.cli.options import Store
from tuner.options import DEFAULT_STORE


def ui(
    store: Store = DEFAULT_STORE,
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65_535, help="On this machine only.")] = 5000,
) -> None:
    """Browse the store's runs in MLflow."""
    from tuner.store.ui import HOST, check_port, prepare, serve

    check_port(port)
    with notices.status("Bringing MLflow up to date"):
        uri = prepare(store)
    notify(f"MLflow is starting at http://{HOST}:{port} (Ctrl-C stops it).")
    serve(store, uri, port)


PLUGIN = ui
