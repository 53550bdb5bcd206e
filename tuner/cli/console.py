"""Results go to standard output; progress and notices go to standard error."""

import json
import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from textwrap import TextWrapper

from rich.console import Console

from tuner.report.text import duration

FIRST_LOG_SECONDS = 2
LOG_SECONDS = 10
LOOK_SECONDS = 0.25


class _Notices(Console):
    def on_broken_pipe(self) -> None:
        """Nobody listens any more, so go on in silence. rich would throw the results away too."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())
        self.quiet = True


# Markup is off because file and column names must stay text.
results = Console(markup=False, highlight=False, emoji=False)
notices = _Notices(markup=False, highlight=False, emoji=False, stderr=True)


def notify(message: str) -> None:
    """A terminal gets it wrapped between words, so that a path or a link stays whole."""
    if notices.is_terminal:
        wrapper = TextWrapper(notices.width, break_long_words=False, break_on_hyphens=False)
        message = "\n".join(map(wrapper.fill, message.splitlines()))
    notices.print(message, soft_wrap=True)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        notify("Interrupted. Every finished fit is kept, and the same command goes on from there.")
        raise


class Activity:
    """What the command is doing now. Whoever shows it reads it from another thread."""

    def __init__(self, name: str) -> None:
        self.begin(name)

    def begin(self, name: str) -> None:
        self.name, self.details, self.began = name, "", time.monotonic()

    def __str__(self) -> str:
        return f"{self.name}: {self.details or duration(max(int(time.monotonic() - self.began), 1))}"


@contextmanager
def working(name: str) -> Iterator[Activity]:
    """Shows that slow work goes on: a spinner on a terminal, and in a log a line every few seconds."""
    activity = Activity(name)
    with (_spinning if notices.is_interactive else _logging)(activity):
        yield activity


@contextmanager
def _spinning(activity: Activity) -> Iterator[None]:
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots")

    def frame() -> Spinner:
        spinner.update(text=Text(str(activity)))
        return spinner

    with Live(get_renderable=frame, console=notices, transient=True, redirect_stdout=False):
        yield


@contextmanager
def _logging(activity: Activity) -> Iterator[None]:
    ended = threading.Event()

    def log() -> None:
        logged = -math.inf
        while not ended.wait(LOOK_SECONDS):
            due = activity.began + FIRST_LOG_SECONDS if logged < activity.began else logged + LOG_SECONDS
            if (now := time.monotonic()) >= due:
                notify(str(activity))
                logged = now

    logger = threading.Thread(target=log, daemon=True)
    logger.start()
    try:
        yield
    finally:
        ended.set()
        logger.join()
