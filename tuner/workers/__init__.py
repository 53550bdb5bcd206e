"""Fit in, result out."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol

from tuner.core.fits import Fit, Refit
from tuner.core.problem import Problem
from tuner.families import Family


@dataclass(frozen=True)
class Job:
    """What every worker of a search is given once."""

    family: Family
    problem: Problem
    seed: int = 0
    trainer: Callable[[Any], Any] | None = None  # a subclass of Trainer, to take its place


class WorkerLost(Exception):
    """The worker died or ran out of memory. Unlike a library's own error, that says nothing about the fit."""


class MachineFault(WorkerLost):
    """The system refused something, such as a file. No other fit would fare better."""


class Workers(Protocol):
    @property
    def size(self) -> int:
        """How many tasks can run at once."""

    @property
    def backlog(self) -> int:
        """How many tasks to keep submitted: one behind each running one, and any for workers to come."""

    def submit(self, task: Fit | Refit) -> Future[Any]:
        """Queue a task. The future gives an Outcome for a fit and a Trained for a refit, or WorkerLost."""
