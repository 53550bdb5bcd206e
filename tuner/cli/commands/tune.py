"""`tuner tune`: the main job."""

from tuner.cli.console import notify, print_json, resumable, working
from tuner.cli.options import Json, Model, with_data_or_table_options, with_search_options
from tuner.core.options import SearchOptions
from tuner.data.options import DataOptions


@with_search_options
@with_data_or_table_options
def tune(data: DataOptions, search: SearchOptions, model: Model = None, as_json: Json = False) -> None:
    """Tune one model, and compare the winner with its default settings and with persistence."""
    from tuner.tracking.background import start_early

    start_early()
    with resumable(), working("Reading the data") as activity:
        from tuner.cli.progress import ProgressDisplay
        from tuner.cli.summary import print_summary, suggest_auto
        from tuner.tuning import study
        from tuner.tuning.planning import plan_search

        plan = plan_search(data, search, model)
        for notice in (*plan.table.notices, *(f"Note: {note}." for note in plan.space.notes)):
            notify(notice)
        summary = study.tune(plan, ProgressDisplay(activity))

    suggest_auto(plan.table, data)
    if as_json:
        print_json(summary.document() | {"cleaning": plan.table.description["cleaning"]})
    else:
        print_summary(summary, plan.table)


PLUGIN = tune
