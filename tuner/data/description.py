"""What `tuner inspect` shows of a table, and what a study stores beside it."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from tuner.core.formulations import Candidates
from tuner.data.learning import Learned
from tuner.data.log import Log
from tuner.data.settings import Experiment
from tuner.data.split import RANGES, Fold
from tuner.data.weather.runs import oldest_runs


def describe(
    experiment: Experiment,
    learned: Learned,
    frame: pd.DataFrame,
    folds: Sequence[Fold],
    candidates: Candidates,
    log: Log,
) -> dict[str, Any]:
    recipe, series = learned.recipe, learned.series
    labels = [recipe.smoothing and recipe.smoothing.label, recipe.split.shuffle and "shuffled split"]
    foresight = ", ".join(label for label in labels if label)
    source = experiment.data[0].name + (f" and {more} more" if (more := len(experiment.data) - 1) else "")
    source += f" ({foresight})" if foresight else ""
    return {
        "uses_future_values": bool(foresight),
        "source": source,
        "rows_read": learned.rows_read,
        "start": series.index[0].isoformat(),
        "end": series.index[-1].isoformat(),
        "step_seconds": _seconds(recipe.table_step),
        "horizon_seconds": _seconds(recipe.horizon),
        "delay_seconds": _seconds(recipe.delay),
        "naive": recipe.naive_meaning,
        "slots": len(series),
        "measured_targets": learned.measured,
        "columns": learned.columns,
        "quantity": learned.sensors["target"].kind,
        "unit": learned.sensors["target"].unit,
        "date_format": recipe.date_format,
        "cleaning": dict(log.counts),
        "table_rows": len(frame),
        "ranges": {name: _extent(frame["time"][frame["split"] == name]) for name in RANGES},
        "folds": [_extent(frame["time"][start:stop]) for _, start, stop in folds],
        "input_set": recipe.input_set,
        "inputs": list(frame.columns[4:]),
        "other_sets": [
            [term.model_dump(mode="json", exclude_defaults=True) for term in terms]
            for name, terms in learned.sets.items()
            if name != recipe.input_set
        ],
        **({"candidates": candidates} if candidates else {}),
        "normaliser": recipe.normaliser,
        "normaliser_source": "capacity" if experiment.capacity else "training_maximum",
        **_run_ages(learned, frame),
        "notices": log.notices,
        "warnings": [notice for notice in log.notices if notice in log.warnings],
    }


def _run_ages(learned: Learned, frame: pd.DataFrame) -> dict[str, float]:
    """How old the weather runs of nearly all training rows were."""
    if not any(runs.known.has_runs for runs in learned.weather):
        return {}
    slots = learned.series.index
    ages = oldest_runs(learned.weather, learned.recipe.wanted(slots))
    trained = slots.isin(frame["time"][frame["split"] == "train"])
    return {"oldest_run_hours": float(np.quantile(ages[trained], 0.99))}


def _extent(times: pd.Series) -> dict[str, Any]:
    return {"start": times.iloc[0].isoformat(), "end": times.iloc[-1].isoformat(), "rows": len(times)}


def _seconds(duration: timedelta) -> float:
    seconds = duration.total_seconds()
    return int(seconds) if seconds.is_integer() else seconds
