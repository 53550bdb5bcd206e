"""Choose the entries of an input set by their correlation with the target."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from tuner.data.inputs.terms import build_inputs
from tuner.data.log import Log
from tuner.data.settings import InputSet, Preparation
from tuner.errors import InputError


def correlated(
    name: str,
    terms: InputSet,
    series: pd.DataFrame,
    in_training: np.ndarray,
    settings: Preparation,
    directions: Collection[str],
    log: Log,
) -> InputSet:
    """An entry is judged at the target's own time, and stays or goes with all its lags."""
    if not (least := settings.min_correlation):
        return terms
    targets = series["target"][in_training & ~series["low_output"] & ~series["abnormal"]]
    found = {}
    for term in terms:
        unlagged = (term.model_copy(update={"lags": 1}),)
        parts = build_inputs(series, unlagged, 0, directions, settings.timezone).loc[targets.index]
        found[term] = np.nan_to_num(parts.assign(target=targets).corr()["target"].iloc[:-1].abs().max())
    told = ", ".join(f"{term.name} {found[term]:.2f}" for term in sorted(terms, key=lambda t: -found[t]))
    if not (kept := tuple(term for term in terms if found[term] >= least)):
        raise InputError(f"min_correlation: no entry of set {name} reaches {least:g} ({told}). Lower it.")
    log.say(f"Correlations in training: {told}. Set {name} keeps the {len(kept)} of {least:g} or more.")
    return kept
