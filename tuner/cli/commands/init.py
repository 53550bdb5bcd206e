"""`tuner init`: write an experiment file for an export."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from tuner.cli.console import notify, working
from tuner.cli.options import with_data_options
from tuner.data.options import DataOptions
from tuner.errors import InputError

Exports = Annotated[list[Path], typer.Argument(metavar="FILE", help="Your export.")]
Out = Annotated[Path, typer.Option("--out", metavar="FILE", help="The experiment file to write.")]


@with_data_options
def init(data: DataOptions, exports: Exports, out: Out = Path("experiment.yaml")) -> None:
    """Write a commented experiment file from a data file."""
    from tuner.data.table import load_table
    from tuner.data.template import experiment_text

    if data.experiment:
        raise InputError("--experiment: init writes a new experiment file. Name it with --out.")
    with working("Reading the data"):
        table = load_table(replace(data, data=(*exports, *data.data)), to_tune=False)
    text = experiment_text(table, out.parent)
    try:
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}. Name another file with --out.") from error
    for notice in table.notices:
        notify(notice)
    notify(f"Wrote {out}. Next: tuner tune --model lightgbm --experiment {shlex.quote(str(out))}")


PLUGIN = init
