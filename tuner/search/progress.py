"""How a search tells the command line or the Python calls what it is doing."""

from dataclasses import dataclass

from tuner.store.records import Design, Step


@dataclass
class Progress:
    """Where the whole study stands, except that `fits_run` counts this command's alone."""

    fits: int = 0
    fits_run: int = 0
    combinations: int = 0
    best_error: float | None = None
    share_done: float = 0

    def add(self, step: Step, replaced: Step | None = None) -> None:
        self.fits += replaced is None
        self.combinations += step.combinations - (replaced.combinations if replaced else 0)
        if len(step.scores) and (self.best_error is None or step.best_error < self.best_error):
            self.best_error = step.best_error


class Observer:
    """This one shows nothing."""

    def notice(self, message: str) -> None:
        """Something that the user may have to act on."""

    def news(self, message: str) -> None:
        """Something that is going as planned."""

    def stage(self, activity: str) -> None:
        """What is being done from now on."""

    def progress(self, progress: Progress, design: Design) -> None:
        """Several times a second, during a search."""
