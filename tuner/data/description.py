"""What `tuner inspect` shows of a table, and what a study stores beside it."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from tuner.data.formulations import Candidates
from tuner.data.learning import Learned
from tuner.data.log import Log
from tuner.data.schedule import Schedule
from tuner.data.settings import Experiment
from tuner.data.split import RANGES, FoldEdges
from tuner.data.weather.runs import oldest_runs


def describe(
    experiment: Experiment,
    learned: Learned,
    frame: pd.DataFrame,
    inputs: Sequence[str],
    folds: Sequence[FoldEdges],
    candidates: Candidates,
    log: Log,
) -> dict[str, Any]:
    recipe, series = learned.recipe, learned.series.values()
    labels = [recipe.smoothing and recipe.smoothing.label, recipe.split.shuffle and "shuffled split"]
    foresight = ", ".join(label for label in labels if label)
    first_file, *other_files = experiment.data
    source = first_file.name
    if other_files:
        source += f" and {len(other_files)} more"
    if foresight:
        source += f" ({foresight})"
    ranges = {name: frame["time"][frame["split"] == name] for name in RANGES}
    return {
        "uses_future_values": bool(foresight),
        "source": source,
        "rows_read": learned.rows_read,
        "start": min(each.index[0] for each in series).isoformat(),
        "end": max(each.index[-1] for each in series).isoformat(),
        "step_seconds": _seconds(recipe.table_step),
        "horizon_seconds": _seconds(recipe.horizon),
        "delay_seconds": _seconds(recipe.delay),
        "naive": recipe.naive_meaning,
        "slots": sum(map(len, series)),
        "measured_targets": learned.measured,
        "columns": {role: header for role, header in recipe.columns if header != "none"},
        "quantity": learned.sensors["target"].kind,
        "unit": learned.sensors["target"].unit,
        "date_format": recipe.date_format,
        "cleaning": dict(log.counts),
        "table_rows": len(frame),
        "ranges": {
            name: _extent(times) | _left_out(learned, name, len(times))
            for name, times in ranges.items()
            if len(times)
        },
        "folds": [_extent(frame["time"][start:stop]) for _, start, stop in folds],
        "input_set": recipe.input_set,
        "inputs": list(inputs),
        "other_sets": [
            [term.model_dump(mode="json", exclude_defaults=True) for term in terms]
            for name, terms in learned.sets.items()
            if name != recipe.input_set
        ],
        **({"candidates": candidates} if candidates else {}),
        "normaliser": recipe.normaliser,
        "normaliser_source": "capacity" if experiment.capacity else "training_maximum",
        **(_schedule(recipe.schedule, frame) if recipe.schedule else _run_ages(learned, frame)),
        "notices": log.notices,
        "warnings": [notice for notice in log.notices if notice in log.warnings],
    }


def _schedule(schedule: Schedule, frame: pd.DataFrame) -> dict[str, Any]:
    times = frame.loc[frame["target"].notna(), frame.columns.intersection(["site", "time", "split", "fold"])]
    by_site = dict(iter(times.groupby("site")["time"])) if schedule.has_sites else {}
    return {
        "schedule": schedule.in_words,
        "issue_times": frame["issue_time"].nunique(),
        "folds": [_extent(own) for _, own in times[times["split"] == "train"].groupby("fold")["time"]],
        "sites": {
            site: _extent(by_site[site]) | {"capacity": capacity}
            for site, capacity in schedule.capacities.items()
            if site in by_site
        },
    }


def _run_ages(learned: Learned, frame: pd.DataFrame) -> dict[str, float]:
    """How old the weather runs of nearly all training rows were."""
    if not any(runs.known.has_runs for runs in learned.weather):
        return {}
    slots = learned.series[""].index
    ages = oldest_runs(learned.weather, learned.recipe.wanted(slots))
    trained = slots.isin(frame["time"][frame["split"] == "train"])
    return {"oldest_run_hours": float(np.quantile(ages[trained], 0.99))}


def _left_out(learned: Learned, name: str, rows: int) -> dict[str, Any]:
    """How many targets were measured in a range, and why those beyond its `rows` are not scored."""
    if learned.recipe.schedule:
        return {}
    series = learned.series[""]
    series = series[(learned.ranges.range_of(series.index) == name) & series["target_measured"].notna()]
    kept = series[series["target"].notna()]
    causes = {
        "stuck": len(series) - len(kept),
        "abnormal_status": int(kept["abnormal"].sum()),
        "low_output": int((kept["low_output"] & ~kept["abnormal"]).sum()),
    }
    causes["incomplete_inputs"] = len(series) - rows - sum(causes.values())
    return {
        "measured": len(series),
        "left_out": {cause: count for cause, count in causes.items() if count > 0},
    }


def _extent(times: pd.Series) -> dict[str, Any]:
    return {"start": times.min().isoformat(), "end": times.max().isoformat(), "rows": len(times)}


def _seconds(duration: timedelta) -> float:
    seconds = duration.total_seconds()
    return int(seconds) if seconds.is_integer() else seconds
