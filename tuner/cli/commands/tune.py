"""`tuner tune`: the main job."""

from tuner.cli.console import notify, print_json, resumable, working
from tuner.cli.options import Json, Model, with_data_options, with_search_options
from tuner.core.options import SearchOptions
from tuner.data.options import DataOptions


@with_search_options
@with_data_options
def tune(data: DataOptions, search: SearchOptions, model: Model = None, as_json: Json = False) -> None:
    """Search a model's space, and compare the winner with its defaults and the naive forecast."""
    from tuner.tracking.background import start_early

    start_early()
    with resumable(), working("Reading the data") as activity:
        from tuner.cli.progress import ProgressDisplay
        from tuner.cli.summary import print_summary, suggest_auto
        from tuner.data.experiment import load_experiment
        from tuner.data.table import load_table
        from tuner.tuning import study as tuning
        from tuner.tuning.settings import choose_space

        space = choose_space(model, search.space, load_experiment(data))  # a mistake in it shows first
        table = load_table(data)
        for notice in (*table.notices, *(f"Note: {note}." for note in space.notes)):
            notify(notice)
        tuned = tuning.tune(table, space, search, ProgressDisplay(activity), data=data)

    suggest_auto(table, data)
    if as_json:
        print_json(tuned.document() | {"cleaning": table.description["cleaning"]})
    else:
        print_summary(tuned, table)


PLUGIN = tune
