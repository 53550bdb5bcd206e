"""`tuner study`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from tuner.cli.console import notify, print_json
from tuner.cli.options import Json, Model, with_data_options, with_search_options
from tuner.core.options import SearchOptions
from tuner.data.options import DataOptions
from tuner.errors import InputError
from tuner.report.text import duration

ExperimentFile = Annotated[
    Path | None, typer.Argument(metavar="[EXPERIMENT.yaml]", help="Default: the Sotavento study's design.")
]


@with_search_options
@with_data_options
def study(
    data: DataOptions,
    search: SearchOptions,
    file: ExperimentFile = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Tune every model on every input set of an experiment; report default against tuned, and a blend."""
    from tuner.store.mirror.background import start_early

    start_early()

    from tuner.cli.progress import ProgressDisplay
    from tuner.cli.summary import print_comparison, suggest_auto
    from tuner.comparing.parts import grid_seconds, plan_parts
    from tuner.comparing.running import run_parts
    from tuner.strategies import get_strategy
    from tuner.workers.local import available_cores

    if file and data.experiment:
        raise InputError("Name the experiment file once: as the argument or with --experiment.")
    parts = plan_parts(replace(data, experiment=file or data.experiment), search, model)
    for notice in parts[0].table.notices:
        notify(notice)

    with ProgressDisplay() as display:
        if get_strategy(search.strategy).exhaustive and not (search.budget or search.fits):
            display.stage("Estimating the time")
            workers = search.workers or available_cores()
            combinations = sum(part.space.combinations or 0 for part in parts if not part.is_for_blend)
            notify(
                f"All {combinations:,} combinations take about {duration(grid_seconds(parts, workers))} on "
                f"{workers} workers, less what the store holds. After Ctrl-C, the same command continues."
            )
        compared = run_parts(parts, search, display)

    suggest_auto(parts[0].table, data)
    if as_json:
        print_json(compared.document())
    else:
        print_comparison(compared)


PLUGIN = study
