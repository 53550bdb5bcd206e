"""The `tuner` command: its subcommands and its exit codes."""

import sys

import typer

from tuner.cli.console import notify
from tuner.cli.inspect import inspect
from tuner.cli.plan import plan
from tuner.cli.results import studies, trials, ui
from tuner.cli.tune import tune
from tuner.errors import InputError, TunerError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def tuner() -> None:
    """Tune gradient-boosted trees for wind-farm forecasts."""


for command in (tune, inspect, plan, studies, trials, ui):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="tuner")
    except TunerError as error:
        notify(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
