"""`tuner predict`."""

import sys
from typing import Annotated

import typer

from tuner.cli.console import notify, working
from tuner.cli.options import KnownFiles, NewData, Store
from tuner.core.options import DEFAULT_STORE

Source = Annotated[
    str | None,
    typer.Argument(
        metavar="STUDY",
        help="A study's or a blend's id or name, or an exported folder. Default: the only study.",
    ),
]
Latest = Annotated[bool, typer.Option("--latest", help="Serve the newest winner or blend from now on.")]
Quantiles = Annotated[
    str | None, typer.Option("--quantiles", metavar="LIST", help="Between 0 and 1. Default: 0.1,0.5,0.9.")
]


def predict(
    data: NewData,
    study: Source = None,
    known: KnownFiles = None,
    quantiles: Quantiles = None,
    latest: Latest = False,
    store: Store = DEFAULT_STORE,
) -> None:
    """Write a CSV row for each slot of an export and for the period after it, with forecast and quantiles."""
    with working("Loading the model") as activity:
        from tuner.serving.csv_text import csv_text
        from tuner.serving.finding import find_model
        from tuner.serving.forecaster import Forecaster

        forecaster = Forecaster(find_model(study, store, notify, latest=latest, serve=True), notify, notify)
        activity.begin("Forecasting")
        levels = None if quantiles is None else quantiles.split(",")
        text = csv_text(forecaster.predict(data, known or (), quantiles=levels))
    sys.stdout.writelines(text)
    sys.stdout.flush()  # here, where typer ends quietly if the reader has left


PLUGIN = predict
