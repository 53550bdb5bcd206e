"""`tuner export`."""

from pathlib import Path
from typing import Annotated

import typer

from tuner.cli.console import notify, working
from tuner.cli.options import Newest, Store
from tuner.core.options import DEFAULT_STORE

Source = Annotated[
    str | None,
    typer.Argument(metavar="STUDY", help="A study's or a blend's id or name. Default: the latest study."),
]
Out = Annotated[
    Path, typer.Option("--out", metavar="DIR", help="A new folder, or one with an earlier version.")
]
Refit = Annotated[bool, typer.Option("--refit", help="Train the winner again on all of the study's data.")]


def export(
    study: Source = None,
    out: Out = Path("model"),
    refit: Refit = False,
    latest: Newest = False,
    store: Store = DEFAULT_STORE,
) -> None:
    """Write a study's model, or a blend, as a folder that predict and score accept on any machine."""
    with working("Refitting the model" if refit else "Exporting the model"):
        from tuner.serving.exporting import export_model

        card = export_model(study, out, store, notify, refit=refit, latest=latest)
    how = ", refitted on all its data" if refit else ""
    notify(f"Exported the {card.title}{how}.")
    print(out)


PLUGIN = export
