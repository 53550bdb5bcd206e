"""A study's progress, in words."""

import time

from tuner.cli.console import Activity, notify
from tuner.core.metrics import percent
from tuner.report.text import counted, duration
from tuner.search.progress import Observer, Progress
from tuner.store.records import Design


class ProgressDisplay(Observer):
    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        # The pace is measured over fresh fits alone, since replayed ones take no time.
        self._pace_from = time.monotonic(), 0.0

    def notice(self, message: str) -> None:
        notify(message)

    news = notice

    def stage(self, activity: str) -> None:
        self._activity.begin(activity)

    def progress(self, progress: Progress, design: Design) -> None:
        now, share = time.monotonic(), progress.share_done
        parts = [f"{share:.0%}", counted(progress.fits, "fit")]
        if progress.best_error is not None:
            best = percent(progress.best_error, design.normaliser)
            parts.append(f"best {best:.4f} %")
        began, share_then = self._pace_from
        if progress.fits_run == 0:
            self._pace_from = now, share
        elif 1 > share > share_then and progress.fits_run > 2:
            parts.append(f"{duration((now - began) * (1 - share) / (share - share_then))} left")
        self._activity.details = ", ".join(parts) if progress.fits else "the first fits are running"
