"""The `tuner` command: its subcommands and its exit codes."""

import sys

import typer

from tuner.cli.console import notify
from tuner.core.plugins import load_plugin, plugin_names
from tuner.errors import InputError, TunerError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def tuner() -> None:
    """Tune gradient-boosted trees for wind-farm forecasts."""


for name in plugin_names("tuner.cli.commands"):
    app.command(name)(load_plugin("tuner.cli.commands", name, "command"))


def main() -> None:
    try:
        app(prog_name="tuner")
    except TunerError as error:
        notify(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
