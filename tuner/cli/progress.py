"""A live bar on a terminal; in a log file, a line every few seconds."""

import time
from typing import Self

from rich.progress import BarColumn, SpinnerColumn, TextColumn
from rich.progress import Progress as Bar
from rich.table import Column

from tuner.cli.console import notices, notify
from tuner.core.metrics import percent
from tuner.report.text import duration
from tuner.search.books import Progress
from tuner.store.records import Design
from tuner.tuning.study import Observer

LOG_SECONDS = 10


class ProgressDisplay(Observer):
    def __init__(self) -> None:
        self._bar = Bar(
            SpinnerColumn(),
            BarColumn(bar_width=16),
            TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold")),
            console=notices,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("Starting", total=None)
        self._logged = time.monotonic()
        # The pace is measured over fresh fits alone, since replayed ones take no time.
        self._pace_from = self._logged, 0.0

    def __enter__(self) -> Self:
        if notices.is_interactive:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if notices.is_interactive:
            self._bar.stop()

    def notice(self, message: str) -> None:
        notify(message)

    def stage(self, activity: str) -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(activity, total=None)
        if not notices.is_interactive:
            notify(activity)

    def progress(self, progress: Progress, design: Design) -> None:
        now, share = time.monotonic(), progress.share_done
        parts = [f"{share:.0%}", f"{progress.fits:,} fits"]
        if progress.best_error is not None:
            parts.append(
                f"best n{design.metric.upper()} {percent(progress.best_error, design.normaliser):.4f} %"
            )
        began, share_then = self._pace_from
        if progress.fits_run == 0:
            self._pace_from = now, share
        elif share > share_then and progress.fits_run > 2:
            parts.append(f"{duration((now - began) * (1 - share) / (share - share_then))} left")
        line = ", ".join(parts)
        self._bar.update(self._task, description=line, total=1, completed=min(share, 0.999))
        if not notices.is_interactive and now - self._logged >= LOG_SECONDS:
            self._logged = now
            notify(line)
