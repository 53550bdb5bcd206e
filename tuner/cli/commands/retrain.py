"""`tuner retrain`."""

from typing import Annotated

import typer

from tuner.cli.console import notify, print_json, working
from tuner.cli.options import Json, KnownFiles, NewData, OutageFiles, Store
from tuner.core.options import DEFAULT_STORE
from tuner.tracking.background import mirroring_versions

Name = Annotated[
    str, typer.Argument(metavar="NAME", help="A study's or a blend's name, or an exported folder.")
]


def retrain(
    name: Name,
    data: NewData,
    known: KnownFiles = None,
    outages: OutageFiles = None,
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
) -> None:
    """Train a name's model again on newer data, as its next version, and serve it unless it is worse."""
    with working("Retraining"), mirroring_versions(store, notify):
        from dataclasses import asdict

        from tuner.serving import retraining
        from tuner.serving.forecaster import request_for

        found = retraining.retrain(name, store, request_for(data, known or (), outages or (), notify, notify))
    if as_json:
        print_json(asdict(found))
    else:
        print(found)


PLUGIN = retrain
