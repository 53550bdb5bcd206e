"""`tuner predict`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from tuner.cli.console import notify, working
from tuner.cli.options import KnownFiles, OutageFiles, Store
from tuner.core.options import DEFAULT_STORE
from tuner.tracking.background import mirroring_versions

Source = Annotated[
    str | None,
    typer.Argument(
        metavar="STUDY",
        help="A study's or a blend's id or name, or an exported folder. Default: the only study.",
    ),
]
Data = Annotated[
    list[Path] | None,
    typer.Option("--data", metavar="FILE", help="An export like the study's own; repeatable."),
]
Latest = Annotated[bool, typer.Option("--latest", help="Serve the newest version from now on.")]
Quantiles = Annotated[
    str | None, typer.Option("--quantiles", metavar="LIST", help="Between 0 and 1. Default: 0.1,0.5,0.9.")
]
At = Annotated[
    str | None,
    typer.Option("--at", metavar="TIME", help="Only the forecast issued then: a time, now or latest."),
]
Timezone = Annotated[
    str | None, typer.Option("--timezone", metavar="ZONE", help="The clock to write stamps on. Default: UTC.")
]


def predict(
    study: Source = None,
    data: Data = None,
    known: KnownFiles = None,
    outages: OutageFiles = None,
    quantiles: Quantiles = None,
    at: At = None,
    timezone: Timezone = None,
    latest: Latest = False,
    store: Store = DEFAULT_STORE,
) -> None:
    """Forecast each step of an export and the period after it, and write CSV with quantiles."""
    with working("Loading the model") as activity:
        from tuner.serving.csv_text import csv_text
        from tuner.serving.finding import find_model
        from tuner.serving.forecaster import Forecaster

        saved, settle = find_model(study, store, notify, latest=latest, to_forecast=True)
        forecaster = Forecaster(saved, notify, notify)
        activity.begin("Forecasting")
        levels = None if quantiles is None else quantiles.split(",")
        text = csv_text(
            forecaster.predict(
                data or (), known or (), outages=outages or (), quantiles=levels, at=at, timezone=timezone
            )
        )
    sys.stdout.writelines(text)
    sys.stdout.flush()  # only a forecast that was delivered settles the served version
    with mirroring_versions(store, notify) if latest else nullcontext():
        settle()


PLUGIN = predict
