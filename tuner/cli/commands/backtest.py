"""`tuner backtest`."""

import sys
from typing import Annotated, Any

import typer

from tuner.cli.commands.predict import Quantiles, Timezone
from tuner.cli.console import notify, print_json, resumable, working
from tuner.cli.options import Backend, Json, RayAddress, Store, WithMlflow, WithReport, WorkerCount
from tuner.core.options import DEFAULT_STORE, SearchOptions

Name = Annotated[
    str | None, typer.Argument(metavar="NAME", help="A schedule's blend or study. Default: the latest.")
]
Retrain = Annotated[
    str | None, typer.Option("--retrain", metavar="TIME", help="How often, as 7d or 1mo. Default: never.")
]


def backtest(
    name: Name = None,
    retrain: Retrain = None,
    quantiles: Quantiles = None,
    timezone: Timezone = None,
    workers: WorkerCount = None,
    backend: Backend = "local",
    ray_address: RayAddress = None,
    report: WithReport = True,
    mlflow: WithMlflow = True,
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
) -> None:
    """Forecast a schedule's test range as a scheduled job would have, and write it as CSV."""
    options = SearchOptions(
        workers=workers, backend=backend, ray_address=ray_address, report=report, mlflow=mlflow, store=store
    )
    with resumable(), working("Loading the model") as activity:
        from tuner.cli.progress import ProgressDisplay
        from tuner.serving.csv_text import csv_text
        from tuner.tuning.backtesting import run_backtest

        levels = None if quantiles is None else quantiles.split(",")
        found = run_backtest(name, retrain, levels, timezone, options, ProgressDisplay(activity))
        text = None if as_json else csv_text(found.forecasts)
    if text is None:
        print_json(found.scores | {"report": found.report and str(found.report)})
        return
    sys.stdout.writelines(text)
    for part, title in [("sites", "Sites" if found.scores["total"] else "Forecasts"), ("total", "Total")]:
        if scores := found.scores[part]:
            notify(f"{title}: {_in_words(scores)}")
    if found.report:
        notify(f"Report: {found.report}")


def _in_words(scores: dict[str, Any]) -> str:
    skills = (
        f"{reference['skill']:+.1f} % against {name.replace('_', ' ')}"
        for name, reference in scores["references"].items()
        if reference["skill"] is not None
    )
    return (
        f"pinball loss {scores['pinball']:.3f} % and nRMSE {scores['nrmse']:.2f} % of capacity. "
        f"P10 to P90 covers {scores['coverage']:.1f} %.\n  Skill: {', '.join(skills)}."
    )


PLUGIN = backtest
