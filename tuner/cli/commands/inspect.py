"""`tuner inspect`: show what was read and cleaned, and export the table that the models see."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table as TextTable

from tuner.cli.console import notify, print_json, results, working
from tuner.cli.options import Json, with_data_options
from tuner.data.options import DataOptions
from tuner.errors import InputError
from tuner.report.text import left_out

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 5  # inputs of a group
Export = Annotated[
    Path | None, typer.Option("--table", metavar="OUT.parquet", help="Export the table, as .parquet or .csv.")
]


@with_data_options
def inspect(data: DataOptions, export: Export = None, as_json: Json = False) -> None:
    """Show what was read and cleaned; export the table that the models see."""
    from tuner.data.experiment import load_experiment
    from tuner.data.table import build_table

    if export and export.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"--table {export}: end the name with .parquet or .csv.")
    experiment = load_experiment(data)
    files = (*experiment.data, *(experiment.known.data if experiment.known else ()))
    if export and export.resolve() in [file.resolve() for file in files]:
        raise InputError(f"--table {export} would overwrite the data. Give another name.")
    with working("Reading the data"):
        table = build_table(experiment, to_tune=False)
    for notice in table.notices:
        notify(notice)
    if export:
        with working("Writing the table"):
            _write(table.exported(), export)
        notify(f"Wrote {len(table.frame):,} rows to {export}.")
    if as_json:
        print_json(table.description)
    else:
        _show(table.description)


def _write(frame: "pd.DataFrame", path: Path) -> None:
    from tuner.serving.csv_text import no_formula

    is_csv = path.suffix.lower() == ".csv"
    if is_csv and "site" in frame:
        frame = frame.assign(site=frame["site"].map(no_formula))
    try:
        with path.open("wb") as file:
            (frame.to_csv if is_csv else frame.to_parquet)(file, index=False)
    except OSError as error:
        raise InputError(
            f"--table {path}: {error.strerror}. Name a file in a folder that you can write to."
        ) from error


def _show(description: dict[str, Any]) -> None:
    from tuner.data.durations import spell
    from tuner.data.log import RULES

    step, horizon, delay = (
        spell(timedelta(seconds=description[f"{key}_seconds"])) for key in ("step", "horizon", "delay")
    )
    summary = TextTable.grid(padding=(0, 2))
    summary.add_row("Data", f"{description['source']}, {description['rows_read']:,} rows")
    if description["uses_future_values"]:
        summary.add_row("Warning", "uses future values")
    summary.add_row("Period", f"{_minute(description['start'])} to {_minute(description['end'])} UTC")
    summary.add_row(
        "Steps", f"{description['slots']:,} of {step}, {description['measured_targets']:,} measured"
    )
    late = f", from data {delay} late" if description["delay_seconds"] else ""
    target = description["columns"]["target"]
    if "schedule" in description:
        summary.add_row("Schedule", f"{target}, {description['schedule']}{late}")
        summary.add_row(
            "Rows", f"{description['table_rows']:,}, of {description['issue_times']:,} issue times"
        )
    elif description["horizon_seconds"]:
        summary.add_row("Forecast", f"{target}, {horizon} ahead{late}")
    else:
        summary.add_row("Estimate", f"{target}, at the same moment")
    summary.add_row("Naive", description["naive"])
    summary.add_row("Quantity", f"{description['quantity']}, {description['unit'] or 'unit not stated'}")
    if not description.get("sites"):
        summary.add_row("Normaliser", f"{description['normaliser']:,.6g}")
    summary.add_row(f"Set {description['input_set']}", _inputs(description))
    rules = [(rule, count, RULES[rule]) for rule, count in description["cleaning"].items() if count]
    folds = description["folds"] if len(description["folds"]) > 1 else []
    periods = description["ranges"] | {f"fold {number}": each for number, each in enumerate(folds, start=1)}
    sites = description.get("sites", {})
    results.print(summary)
    _print_counts(("Rule", "Count", "Effect"), rules)
    _print_counts(
        ("Range", "Rows", "Period (UTC)"),
        [(name, each["rows"], _period(each)) for name, each in periods.items()],
    )
    _print_counts(
        ("Range", "Measured", "Left out"),
        [
            (name, each["measured"], left_out(each["left_out"]))
            for name, each in periods.items()
            if each.get("left_out")
        ],
    )
    _print_counts(
        ("Site", "Targets", "Period (UTC)", "Capacity"),
        [(name, each["rows"], _period(each), f"{each['capacity']:,.6g}") for name, each in sites.items()],
    )


def _inputs(description: dict[str, Any]) -> str:
    """A schedule has too many to list, so they are summed up by group."""
    if "schedule" not in description:
        return ", ".join(description["inputs"])
    groups = defaultdict(list)
    for name, membership in description["candidates"].items():
        groups[membership["group"] or "always"].append(name)
    return "\n".join(
        f"{group}: {', '.join(names[:SHOWN])}" + (f" and {len(names) - SHOWN} more" if names[SHOWN:] else "")
        for group, names in groups.items()
    )


def _print_counts(headers: Sequence[str], rows: Sequence[tuple[Any, ...]]) -> None:
    if not rows:
        return
    grid = TextTable(*headers, box=None, pad_edge=False)
    grid.columns[1].justify = "right"
    for name, count, *texts in rows:
        grid.add_row(name, f"{count:,}", *texts)
    results.print()
    results.print(grid)


def _period(extent: dict[str, Any]) -> str:
    return f"{_minute(extent['start'])} to {_minute(extent['end'])}"


def _minute(iso_time: str) -> str:
    return iso_time[:16].replace("T", " ")


PLUGIN = inspect
