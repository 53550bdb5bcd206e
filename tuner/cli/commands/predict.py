"""`tuner predict`."""

import gc
import sys
from typing import Annotated

import typer

from tuner.cli.console import notify
from tuner.cli.options import KnownFiles, NewData, Store
from tuner.core.options import DEFAULT_STORE

Source = Annotated[
    str | None,
    typer.Argument(
        metavar="[STUDY]",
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
    gc.disable()  # imports are most of the time, and leave no garbage
    import numpy as np

    from tuner.serving.finding import find_model
    from tuner.serving.forecaster import Forecaster

    forecaster = Forecaster(find_model(study, store, notify, latest=latest, serve=True), notify, notify)
    levels = None if quantiles is None else quantiles.split(",")
    forecasts = forecaster.predict(data, known or (), quantiles=levels)
    for name in ("time", "issue_time"):  # pandas would spell them one by one
        forecasts[name] = np.char.add(np.datetime_as_string(forecasts[name].to_numpy("M8[s]")), "+00:00")
    forecasts.to_csv(sys.stdout, index=False, lineterminator="\n")
    gc.freeze()  # or the exit would look for it


PLUGIN = predict
