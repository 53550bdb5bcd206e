"""Keep a stopped farm from being forecast to run.

Stops are no targets in training, so the only stopped farms that a model has seen are those that restarted.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuner.core.metrics import Vector
from tuner.data.cleaning.rules import low_output
from tuner.data.cleaning.stuck import IDLE_SHARE
from tuner.data.inputs.terms import carried_forward
from tuner.data.log import Log
from tuner.data.recipe import Recipe

RUNNING_SHARE = 0.1  # of the normaliser. A lower forecast already says that the farm is nearly still


def is_overruled(forecasts: Vector, series: pd.DataFrame, recipe: Recipe) -> NDArray[np.bool_]:
    """Where the model says that the farm runs, though it has stood still for as long as it looks ahead."""
    if not recipe.naive_is_last:  # it would say no more of a stop than the model does
        return np.zeros(len(series), bool)
    rule, steps = recipe.low_output, recipe.steps_back
    known = series.filter(["target", "wind_speed"]).assign(
        abnormal=series["abnormal"].astype(float).where(series["target"].notna())
    )
    known = carried_forward(known, recipe.cleaning.carry_forward_steps)
    idle = known["target"] < (rule.share if rule else IDLE_SHARE) * recipe.normaliser
    # A lull does not end a stop, so half of its slots need show that it is no calm.
    not_for_calm = low_output(known, recipe.normaliser, rule, Log()) | (known["abnormal"] == 1)
    stopped = (idle.rolling(steps).sum() == steps) & (not_for_calm.rolling(steps).sum() >= steps / 2)
    return stopped.shift(steps, fill_value=False).to_numpy() & (forecasts > RUNNING_SHARE * recipe.normaliser)
