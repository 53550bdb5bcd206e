"""Tune gradient-boosted trees for wind-farm forecasts. docs/python.md shows the calls."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tuner.errors import InputError, TunerError

if TYPE_CHECKING:
    from tuner.api import (
        Comparison,
        Forecaster,
        Result,
        Retrained,
        Score,
        backtest,
        export,
        load,
        result,
        retrain,
        studies,
        study,
        trials,
        tune,
        versions,
    )
    from tuner.search.cv import SearchCV

__all__ = [
    "Comparison",
    "Forecaster",
    "InputError",
    "Result",
    "Retrained",
    "Score",
    "SearchCV",
    "TunerError",
    "backtest",
    "export",
    "load",
    "result",
    "retrain",
    "studies",
    "study",
    "trials",
    "tune",
    "versions",
]


def __getattr__(name: str) -> Any:
    """Imported on first use: every command and every worker passes through this file."""
    if name not in __all__:
        raise AttributeError(f"module 'tuner' has no attribute '{name}'")
    return getattr(import_module("tuner.search.cv" if name == "SearchCV" else "tuner.api"), name)


def __dir__() -> list[str]:
    return __all__
