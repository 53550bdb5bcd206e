"""`tuner dashboard`."""

from typing import Annotated

import typer

from tuner.cli.console import notify, working
from tuner.cli.options import Store, StudyName
from tuner.core.options import DEFAULT_STORE


def dashboard(
    study: StudyName = None,
    store: Store = DEFAULT_STORE,
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65_535, help="On this machine only.")] = 8080,
) -> None:
    """Browse a study's fits in optuna-dashboard. The name of a whole tuner study shows all its searches."""
    from tuner.store.ledger import Ledger
    from tuner.tracking.loopback import HOST, listen, serving, wait_for_interrupt

    with listen(port) as listener:
        with working("Starting optuna-dashboard"), Ledger(store) as ledger:
            studies = ledger.named(study)
            from tuner.tracking.dashboard import dashboard_app

            app = dashboard_app(ledger, studies)
        page = "dashboard/studies/0" if len(studies) == 1 else "dashboard"
        with serving(app, listener):
            notify(f"The dashboard is at http://{HOST}:{port}/{page} (Ctrl-C stops it).")
            wait_for_interrupt()


PLUGIN = dashboard
