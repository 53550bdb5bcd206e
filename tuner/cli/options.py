"""Options that several commands share, each declared once."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from tuner.core.options import DEFAULT_PARALLEL, DEFAULT_STORE, MAX_SEED, MAX_WORKERS, SearchOptions
from tuner.data.options import DataOptions

Command = Callable[..., None]

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Store = Annotated[Path, typer.Option("--store", metavar="DIR", help="Where results are kept.")]
Model = Annotated[
    str | None, typer.Option("--model", metavar="NAME", help="gbdt, xgboost, lightgbm, catboost, ...")
]
StudyName = Annotated[
    str | None, typer.Argument(metavar="[STUDY]", help="An id or a name. Default: the latest.")
]
NewData = Annotated[
    list[Path], typer.Option("--data", metavar="FILE", help="An export like the study's own; repeatable.")
]
KnownFiles = Annotated[
    list[Path] | None,
    typer.Option("--known", metavar="FILE", help="Inputs known in advance, if the study had them."),
]
Newest = Annotated[
    bool, typer.Option("--latest", help="The study's newest winner, and not the one that it serves.")
]


def option_group(name: str, build: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a command the options of `build`, and hand it what `build` returns as its argument `name`."""
    shared = inspect.signature(build).parameters

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            built = build(**{key: given.pop(key) for key in shared})
            command(**given, **{name: built})

        own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _data(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Data", show_default=False)


def _data_options(
    files: Annotated[
        list[Path] | None, _data("--data", "FILE", "Your export; repeatable. Default: the bundled farm.")
    ] = None,
    target: Annotated[str | None, _data("--target", "COLUMN", "The series to forecast.")] = None,
    input_set: Annotated[str | None, _data("--set", "NAME", "The inputs: 1, 2 or auto. Default: 1.")] = None,
    horizon: Annotated[
        str | None, _data("--horizon", "TIME", "How far ahead; a study takes 10min,1h. Default: one step.")
    ] = None,
    experiment: Annotated[Path | None, _data("--experiment", "FILE", "An experiment file.")] = None,
    time: Annotated[str | None, _data("--time", "COLUMN", "The stamps, or 'Date+Time'.")] = None,
    speed: Annotated[str | None, _data("--speed", "COLUMN", "The wind speed.")] = None,
    direction: Annotated[str | None, _data("--direction", "COLUMN", "The wind direction.")] = None,
    turbine: Annotated[str | None, _data("--turbine", "NAME", "One turbine, not the farm's total.")] = None,
    timezone: Annotated[str | None, _data("--timezone", "ZONE", "Of stamps without an offset.")] = None,
    date_format: Annotated[str | None, _data("--date-format", "FORMAT", "As '%d/%m/%Y %H:%M'.")] = None,
    capacity: Annotated[str | None, _data("--capacity", "NUMBER", "In the target's unit, or as 8MW.")] = None,
    turbine_column: Annotated[str | None, _data("--turbine-column", "COLUMN", "The turbines' names.")] = None,
    decimal: Annotated[str | None, _data("--decimal", "MARK", "A point or a comma.")] = None,
    resample: Annotated[str | None, _data("--resample", "TIME", "A longer step, such as 1h.")] = None,
    delay: Annotated[str | None, _data("--delay", "TIME", "How late the data arrives.")] = None,
    folds: Annotated[int | None, _data("--folds", "N", "Rolling-origin validation folds.")] = None,
    known: Annotated[
        list[Path] | None, _data("--known", "FILE", "Inputs known in advance, such as a weather model's.")
    ] = None,
    known_lead: Annotated[
        str | None, _data("--known-lead", "TIME", "How far ahead they are known, without issue times.")
    ] = None,
    known_timezone: Annotated[str | None, _data("--known-timezone", "ZONE", "Of their stamps.")] = None,
) -> DataOptions:
    return DataOptions(
        data=tuple(files or ()),
        target=target,
        input_set=input_set,
        horizon=horizon,
        experiment=experiment,
        time=time,
        speed=speed,
        direction=direction,
        turbine=turbine,
        timezone=timezone,
        date_format=date_format,
        capacity=capacity,
        turbine_column=turbine_column,
        decimal=decimal,
        resample=resample,
        delay=delay,
        folds=folds,
        known=tuple(known or ()),
        known_lead=known_lead,
        known_timezone=known_timezone,
    )


with_data_options = option_group("data", _data_options)


def _search(flag: str, metavar: str, text: str, **limits: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Search", **limits)


SpaceFile = Annotated[Path | None, _search("--space", "FILE", "A space file. Default: the model's own.")]
WorkerCount = Annotated[
    int | None, _search("--workers", "N", "Default: one per core.", min=1, max=MAX_WORKERS)
]


def _search_options(
    space: SpaceFile = None,
    strategy: Annotated[str, _search("--strategy", "NAME", "auto, grid, random, tpe or asha.")] = "auto",
    budget: Annotated[str | None, _search("--budget", "TIME", "A search's total time, such as 90s.")] = None,
    fits: Annotated[int | None, _search("--fits", "N", "A search's total number of fits.", min=1)] = None,
    workers: WorkerCount = None,
    parallel: Annotated[
        int, _search("--parallel", "N", "Fits that auto and tpe propose ahead of their results.", min=1)
    ] = DEFAULT_PARALLEL,
    name: Annotated[str | None, _search("--name", "NAME", "A name to find the study by.")] = None,
    seed: Annotated[int, _search("--seed", "N", "For the search and the models.", min=0, max=MAX_SEED)] = 0,
    backend: Annotated[str, _search("--backend", "NAME", "Where fits run: local or ray.")] = "local",
    ray_address: Annotated[str | None, _search("--ray-address", "ADDRESS", "A Ray cluster to join.")] = None,
    fit_limit: Annotated[str | None, _search("--fit-limit", "TIME", "End a longer fit. Default: 1h.")] = None,
    report: Annotated[bool, typer.Option(help="End with a report.", rich_help_panel="Search")] = True,
    store: Store = DEFAULT_STORE,
) -> SearchOptions:
    return SearchOptions(
        space,
        strategy,
        budget,
        fits,
        workers,
        parallel,
        name or None,
        seed,
        backend,
        ray_address,
        fit_limit,
        report,
        store,
    )


with_search_options = option_group("search", _search_options)
