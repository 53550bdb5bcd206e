"""`tuner plan`: check a space and say what searching it would cost."""

from dataclasses import asdict

from tuner.cli.console import notify, print_json, results, working
from tuner.cli.options import Json, Model, SpaceFile, WorkerCount, with_data_or_table_options
from tuner.data.options import DataOptions
from tuner.report.text import counted, duration


@with_data_or_table_options
def plan(
    data: DataOptions,
    model: Model = None,
    space_file: SpaceFile = None,
    workers: WorkerCount = None,
    as_json: Json = False,
) -> None:
    """Check a space, count its combinations and fits, and estimate the time."""
    from tuner.data.experiment import load_experiment
    from tuner.tuning.settings import choose_space

    experiment = load_experiment(data)
    space = choose_space(model, space_file, experiment)
    for note in space.notes:
        notify(f"Note: {note}.")
    if not as_json:
        counts = f"{space.combinations:,} combinations in {space.fits:,} fits" if space.is_finite else ""
        results.print(f"{space.family.name}: {counts or 'too many combinations to list, so no grid'}")

    from tuner.data.given import table_for
    from tuner.tuning.estimating import estimate
    from tuner.workers.local import available_cores

    workers = available_cores() if workers is None else max(workers, 1)
    with working("Reading the data") as activity:
        table = table_for(data, experiment)
        activity.begin("Timing a few short fits")
        times = estimate(space, table, workers)
    if as_json:
        sizes = {"combinations": space.combinations, "fits": space.fits, "notes": space.notes}
        print_json({"model": space.family.name, **sizes, "workers": workers, **asdict(times)})
        return
    rows = table.folds[-1][0] if table.folds else table.description["ranges"]["train"]["rows"]
    results.print(f"Estimated for {rows:,} training rows and {counted(workers, 'worker')}:")
    lines = {
        "a fit": times.fit_seconds,
        "the default search": times.default_seconds,
        "the whole grid": times.grid_seconds,
    }
    for what, seconds in lines.items():
        if seconds is not None:
            results.print(f"  {what:<20}{duration(seconds)}")


PLUGIN = plan
