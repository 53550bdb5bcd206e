"""The calls that `import tuner` offers. They print nothing: notices go to the logger named tuner."""

from tuner.api.results import Result, export, load, result, studies, trials
from tuner.api.searches import Comparison, study, tune
from tuner.serving.forecaster import Forecaster
from tuner.serving.scoring import Score

__all__ = [
    "Comparison",
    "Forecaster",
    "Result",
    "Score",
    "export",
    "load",
    "result",
    "studies",
    "study",
    "trials",
    "tune",
]
