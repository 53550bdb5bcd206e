"""The `tuner` command: its subcommands and its exit codes."""

import errno
import gc
import os
import sys
from typing import Annotated

import typer

from tuner.cli.console import notify
from tuner.cli.options import GroupedHelp
from tuner.core.plugins import load_plugin, plugin_names
from tuner.errors import InputError, TunerError

# Python's own threshold would have it rescan the libraries and a large study's trials again and again.
OBJECTS_PER_COLLECTION = 100_000

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help is quicker, and reads better in a narrow terminal or a log
    epilog="To begin: tuner tune --model catboost",
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tuner {version('tuner')}")
        raise typer.Exit


@app.callback()
def tuner(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Tune gradient-boosted trees for wind-farm forecasts."""


for name in plugin_names("tuner.cli.commands"):
    command = load_plugin("tuner.cli.commands", name, "command")
    app.command(name, cls=GroupedHelp, short_help=command.__doc__)(command)


def _run() -> None:
    """A machine that runs out of memory or disk is no fault of the program, so it gets no traceback."""
    try:
        try:
            app(prog_name="tuner")
        finally:
            sys.stdout.flush()
    except MemoryError as error:
        raise TunerError(
            "There is too little memory. Free some, or give fewer rows or columns or a smaller model."
        ) from error
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EPIPE):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again at exit
        if error.errno == errno.EPIPE:
            sys.exit(1)  # the reader has left, as `head` does
        raise TunerError(
            f"Cannot write the results: {error.strerror}. Those written are incomplete."
        ) from error


def main() -> None:
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    try:
        _run()
    except TunerError as error:
        notify(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # or the exit would scan everything once more
