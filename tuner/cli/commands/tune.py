"""`tuner tune`: the main job."""

from tuner.cli.console import notify, print_json
from tuner.cli.options import Json, Model, with_data_options, with_search_options
from tuner.core.options import SearchOptions
from tuner.data.options import DataOptions


@with_search_options
@with_data_options
def tune(data: DataOptions, search: SearchOptions, model: Model = None, as_json: Json = False) -> None:
    """Search a model's space, and compare the winner with its defaults and the naive forecast."""
    from tuner.space import load_space
    from tuner.store.mirror.background import start_early

    space = load_space(model, search.space)  # first, so that a mistake in it shows at once
    start_early()

    from tuner.cli.progress import ProgressDisplay
    from tuner.cli.summary import print_summary, suggest_auto
    from tuner.data.table import load_table
    from tuner.tuning import study as tuning
    from tuner.tuning.settings import default_space

    table = load_table(data)
    space = space if search.space else default_space(space.family.name, table.experiment)
    for notice in (*table.notices, *(f"Folded: {note}." for note in space.notes)):
        notify(notice)
    with ProgressDisplay() as display:
        tuned = tuning.tune(table, space, search, display, data=data)

    summary = tuned.summary
    if summary.failures:
        notify(f"{len(summary.failures):,} of {summary.fits:,} fits failed. The first: {summary.failures[0]}")
    suggest_auto(table, data)
    if as_json:
        print_json(tuned.document() | {"cleaning": table.description["cleaning"]})
    else:
        print_summary(tuned, table)


PLUGIN = tune
