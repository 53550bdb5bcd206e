"""Options that several commands share, each declared once."""

import functools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from tuner.core.options import MAX_SEED, MAX_WORKERS, SearchOptions
from tuner.core.plugins import plugin_names
from tuner.data.options import DataOptions

Command = Callable[..., None]

_STORE = typer.Option("--store", metavar="DIR", help="Where results are kept.")
_OUTAGES = "Stops and curtailment, each with a start and an end."

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Store = Annotated[Path, _STORE]
Model = Annotated[
    str | None, typer.Option("--model", metavar="NAME", help=f"{', '.join(plugin_names('tuner.families'))}.")
]
StudyName = Annotated[
    str | None, typer.Argument(metavar="STUDY", help="An id or a name. Default: the latest.")
]
NewData = Annotated[
    list[Path], typer.Option("--data", metavar="FILE", help="An export like the study's own; repeatable.")
]
KnownFiles = Annotated[
    list[Path] | None,
    typer.Option("--known", metavar="FILE", help="Inputs known in advance, if the study had them."),
]
OutageFiles = Annotated[list[Path] | None, typer.Option("--outages", metavar="FILE", help=_OUTAGES)]
Newest = Annotated[bool, typer.Option("--latest", help="The newest version, and not the one that is served.")]


class GroupedHelp(TyperCommand):
    """Plain help, with the options under the headings that typer keeps for its boxed help."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for each in self.get_params(ctx):
            if record := each.get_help_record(ctx):
                heading = getattr(each, "rich_help_panel", None) or f"{each.param_type_name}s"
                # typer would add an argument's Python type.
                sections[heading].append((str(each.metavar), record[1]) if heading == "arguments" else record)
        for heading, records in sections.items():
            with formatter.section(heading.capitalize()):
                formatter.write_dl(records, col_max=20)


def option_group(name: str, group: type[Any], options: dict[str, Any]) -> Callable[[Command], Command]:
    """Give a command an option for these fields of the dataclass `group`, and hand it one as its argument."""
    shared = []
    for field in (each for each in fields(group) if each.name in options):
        # typer gives a repeated option as a list.
        kind, default = (list[Path] | None, None) if field.default == () else (field.type, field.default)
        annotation = Annotated[kind, options[field.name]]  # type: ignore[valid-type]
        shared.append(Parameter(field.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation))

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            stated = {}
            for key in options:
                value = given.pop(key)
                if value is not None:
                    stated[key] = tuple(value) if isinstance(value, list) else value
            command(**given, **{name: group(**stated)})

        own = [each for each in signature(command).parameters.values() if each.name != name]
        parameters = [*(each.replace(kind=each.KEYWORD_ONLY) for each in own), *shared]
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _option(heading: str, flag: str, metavar: str | None, text: str, **limits: int) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=heading, **limits)  # type: ignore[call-overload]


_data, _search = functools.partial(_option, "Data"), functools.partial(_option, "Search")

_DATA = {
    "data": _data("--data", "FILE", "Your export; repeatable. Default: the bundled farm."),
    "target": _data("--target", "COLUMN", "The series to forecast."),
    "input_set": _data(
        "--set", "NAME", "The inputs: 1 (default) or 2, auto to search them, or weather alone."
    ),
    "horizon": _data(
        "--horizon",
        "TIME",
        "How far ahead. Default: one step. A study takes 10min,1h; a schedule 1h..48h or next-day.",
    ),
    "experiment": _data("--experiment", "FILE", "An experiment file."),
    "time": _data("--time", "COLUMN", "The stamps, or 'Date+Time'."),
    "speed": _data("--speed", "COLUMN", "The wind speed."),
    "direction": _data("--direction", "COLUMN", "The wind direction."),
    "turbine": _data("--turbine", "NAME", "One turbine, not the farm's total."),
    "timezone": _data("--timezone", "ZONE", "The zone of stamps without an offset, and of --issue."),
    "date_format": _data("--date-format", "FORMAT", "How stamps are written, as '%d/%m/%Y %H:%M'."),
    "capacity": _data("--capacity", "NUMBER", "In the target's unit, or as 8MW; by site, as a=8MW,b=5MW."),
    "turbine_column": _data("--turbine-column", "COLUMN", "The column of the turbines' names."),
    "decimal": _data("--decimal", "MARK", "A point or a comma."),
    "encoding": _data("--encoding", "NAME", "The encoding of text files, such as cp1252."),
    "resample": _data("--resample", "TIME", "A longer step, such as 1h."),
    "delay": _data("--delay", "TIME", "How late the data arrives."),
    "folds": _data("--folds", "N", "Validate on this many parts of the data."),
    "site": _data("--site", "COLUMN", "Each of its values is a farm to forecast."),
    "issue": _data("--issue", "TIMES", "When a schedule's forecasts are made, as 00:00,12:00."),
    "test_from": _data("--test-from", "DATE", "Where the test range begins."),
    "metric": _data("--metric", "NAME", "What a search minimises: nrmse, nmae or pinball."),
    "pooling": _data("--pooling", "HOW", "Fit the sites alone (the default), pooled, or both."),
    "outages": _data("--outages", "FILE", _OUTAGES),
    "known": _data("--known", "FILE", "Inputs known in advance, such as a weather model's."),
    "known_lead": _data("--known-lead", "TIME", "How far ahead they are known, without issue times."),
    "known_delay": _data("--known-delay", "TIME", "How long after its issue time a run arrives."),
    "known_timezone": _data("--known-timezone", "ZONE", "The zone of their stamps."),
}
_TABLE = _data("--table", "FILE", "A table of your own inputs and a target, in place of an export.")
_SEARCH = {
    "space": _search("--space", "FILE", "A space file, or wide. Default: the model's own."),
    "strategy": _search(
        "--strategy", "NAME", f"{', '.join(plugin_names('tuner.strategies'))}. Default: auto."
    ),
    "budget": _search("--budget", "TIME", "A search's total time, such as 90s."),
    "fits": _search("--fits", "N", "A search's total number of training runs.", min=1),
    "workers": _search(
        "--workers", "N", "Processes; by default one per core. 0 uses this one.", min=0, max=MAX_WORKERS
    ),
    "parallel": _search("--parallel", "N", "Fits that auto and tpe propose ahead of their results.", min=1),
    "name": _search("--name", "NAME", "A name to find the study by."),
    "seed": _search("--seed", "N", "For the search and the models.", min=0, max=MAX_SEED),
    "backend": _search("--backend", "NAME", "Where fits run: local or ray."),
    "ray_address": _search("--ray-address", "ADDRESS", "A Ray cluster to join."),
    "fit_limit": _search("--fit-limit", "TIME", "End a longer fit. Default: 1h."),
    "report": _search("--report/--no-report", None, "End with a report."),
    "mlflow": _search("--mlflow/--no-mlflow", None, "Copy the results to MLflow now."),
    "store": _STORE,
}
SpaceFile = Annotated[Path | None, _SEARCH["space"]]
WorkerCount = Annotated[int | None, _SEARCH["workers"]]
Backend = Annotated[str, _SEARCH["backend"]]
RayAddress = Annotated[str | None, _SEARCH["ray_address"]]
WithReport = Annotated[bool, _SEARCH["report"]]
WithMlflow = Annotated[bool, _SEARCH["mlflow"]]

with_data_options = option_group("data", DataOptions, _DATA)
with_data_or_table_options = option_group("data", DataOptions, _DATA | {"table": _TABLE})
with_search_options = option_group("search", SearchOptions, _SEARCH)
