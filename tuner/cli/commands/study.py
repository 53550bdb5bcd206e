"""`tuner study`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from tuner.cli.console import notify, print_json, resumable, working
from tuner.cli.options import Json, Model, with_data_or_table_options, with_search_options
from tuner.core.options import SearchOptions
from tuner.data.options import DataOptions
from tuner.errors import InputError

ExperimentFile = Annotated[
    Path | None, typer.Argument(metavar="EXPERIMENT.yaml", help="Default: four boosters on sets 1 and 2.")
]


@with_search_options
@with_data_or_table_options
def study(
    data: DataOptions,
    search: SearchOptions,
    file: ExperimentFile = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Tune several models, compare each with its default settings, and blend the winners."""
    from tuner.tracking.background import start_early

    if file and data.experiment:
        raise InputError("Name the experiment file once: as the argument or with --experiment.")
    start_early()
    with resumable(), working("Reading the data") as activity:
        from tuner.cli.progress import ProgressDisplay
        from tuner.cli.summary import print_comparison, suggest_auto
        from tuner.tuning.comparing import compare
        from tuner.tuning.planning import plan_comparison

        plans = plan_comparison(replace(data, experiment=file or data.experiment), search, model)
        for notice in plans[0].table.notices:
            notify(notice)
        compared = compare(plans, search, ProgressDisplay(activity))

    suggest_auto(plans[0].table, data)
    if as_json:
        print_json(compared.document())
    else:
        print_comparison(compared)


PLUGIN = study
