"""Forecasts that need no model. Skill is measured against the strongest of them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from tuner.core.fits import Params
from tuner.core.metrics import Metric, Vector

if TYPE_CHECKING:
    import pandas as pd

REFERENCES = {
    "naive": "the naive forecast",
    "mean": "the training mean",
    "mix": "the mix of naive and mean",
}


def references(frame: "pd.DataFrame") -> dict[str, tuple[Params, Vector]]:
    """For each row of a table. The mean and the weight of the mix come from the training range."""
    naive, training = frame["naive"].to_numpy(), frame["split"].eq("train").to_numpy()
    target = frame["target"].to_numpy()[training]
    mean = float(target.mean())
    last = naive[training] - mean
    weight = float(np.clip(np.mean(last * (target - mean)) / (np.mean(last**2) or 1), 0, 1))
    return {
        "naive": ({}, naive),
        "mean": ({"mean": mean}, np.full(len(naive), mean)),
        "mix": ({"mean": mean, "naive_weight": weight}, weight * naive + (1 - weight) * mean),
    }


def strongest(scores: Mapping[str, Mapping[str, float]], metric: Metric) -> str:
    """Of the references among these roles, the one with the lowest validation error."""
    return min(
        (role for role in REFERENCES if role in scores), key=lambda role: scores[role][f"val_n{metric}"]
    )
