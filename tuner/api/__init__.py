"""The calls that `import tuner` offers. They print nothing: notices go to the logger named tuner."""

from tuner.api.results import Result, export, load, result, retrain, studies, trials, versions
from tuner.api.searches import Comparison, backtest, study, tune
from tuner.serving.forecaster import Forecaster
from tuner.serving.retraining import Retrained
from tuner.serving.scoring import Score

__all__ = [
    "Comparison",
    "Forecaster",
    "Result",
    "Retrained",
    "Score",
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
