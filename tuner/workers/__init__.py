"""Fit in, result out."""

from concurrent.futures import Future
from typing import Any, Protocol

from tuner.core.fits import Fit, Refit


class WorkerLost(Exception):
    """The worker died or ran out of memory. Unlike a library's own error, that says nothing about the fit."""


class Workers(Protocol):
    @property
    def size(self) -> int:
        """How many tasks can run at once."""

    def submit(self, task: Fit | Refit) -> Future[Any]:
        """Queue a task. The future gives an Outcome for a fit and a Trained for a refit, or WorkerLost."""
