"""Tune gradient-boosted trees for wind-farm forecasts. docs/data.md shows the calls."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tuner.api import Result, export, load, result, studies, trials, tune
    from tuner.errors import InputError, TunerError
    from tuner.serving.forecaster import Forecaster
    from tuner.serving.scoring import Score

__all__ = [
    "Forecaster",
    "InputError",
    "Result",
    "Score",
    "TunerError",
    "export",
    "load",
    "result",
    "studies",
    "trials",
    "tune",
]


def __getattr__(name: str) -> Any:
    """Imported on first use: every command and every worker passes through this file."""
    if name not in __all__:
        raise AttributeError(f"module 'tuner' has no attribute '{name}'")
    return getattr(import_module("tuner.api"), name)


def __dir__() -> list[str]:
    return __all__
