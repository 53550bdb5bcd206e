"""The table that the models see, and the record of how it was made."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from tuner.data.cleaning import clean
from tuner.data.experiment import Experiment, InputSet, Preparation, load_experiment
from tuner.data.inputs import build_inputs, known_values, naive_forecast
from tuner.data.log import Log, spell
from tuner.data.options import DataOptions
from tuner.data.readings import MEASUREMENTS, read_readings, settled
from tuner.data.scale import Scale, learn_scale
from tuner.data.series import build_series
from tuner.data.smoothing import smooth
from tuner.data.split import RANGES, SplitDates, fix_split_dates
from tuner.errors import InputError

MIN_RANGE_ROWS = 10


class Recipe(Preparation):
    """A preparation with nothing left to recognise or to learn, ready for another file."""

    scale: Scale
    input_set: str
    inputs: InputSet


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # time, split, target, naive, then the inputs
    inputs: tuple[str, ...]
    input_set: str
    normaliser: float
    source: str
    description: dict[str, Any]
    notices: tuple[str, ...]
    recipe: dict[str, Any]
    series: pd.DataFrame  # indexed by time: each measurement, its `..._as_read`, and `low_output`
    # Rows of `frame` as (train_stop, validation_start, validation_stop): each fold trains on rows before its
    # train_stop. The first trains on the training range, and together they tile the validation range.
    folds: tuple[tuple[int, int, int], ...]
    uses_future_values: bool
    experiment: Experiment


def load_table(options: DataOptions) -> Table:
    experiment = load_experiment(options)
    log = Log()
    readings = read_readings(experiment.data, experiment, log)
    series = build_series(readings, experiment, log)
    horizon = pd.Timedelta(experiment.horizon or series.step)
    dates = fix_split_dates(series.as_read["target"], experiment.split)
    training = series.checked[series.checked.index < dates.validation]
    scale = learn_scale(training, readings.columns["target"], experiment, log)
    cleaned = clean(series.checked, scale, experiment.cleaning, log)
    if smoothing := experiment.smoothing:
        cleaned = smooth(cleaned, smoothing)
        log.notices.append(
            f"This experiment uses future values ({smoothing.label}), so its errors are not a forecast's."
        )
    frame = _rows(
        cleaned, experiment, options.input_set, dates, _steps(horizon, series.step, len(cleaned)), log
    )
    inputs = tuple(frame.columns[4:])
    resolved = {
        "columns": settled(readings.columns),
        "turbines": readings.turbines,
        "date_format": readings.date_format,
        "step": series.step,
        "horizon": horizon,
        "wind_power": scale.wind_power,
        "scale": scale,
        "input_set": options.input_set,
        "inputs": experiment.sets[options.input_set],
    }
    recipe = Recipe.model_validate(experiment.model_dump(include=set(Preparation.model_fields)) | resolved)
    source = experiment.data[0].name + (f" and {more} more" if (more := len(experiment.data) - 1) else "")
    source += f" ({smoothing.label})" if smoothing else ""
    description = {
        "uses_future_values": bool(smoothing),
        "source": source,
        "rows_read": readings.rows_read,
        "start": cleaned.index[0].isoformat(),
        "end": cleaned.index[-1].isoformat(),
        "step_seconds": _seconds(series.step),
        "horizon_seconds": _seconds(horizon),
        "slots": len(cleaned),
        "measured_targets": int(series.as_read["target"].count()),
        "columns": readings.columns,
        "date_format": readings.date_format,
        "cleaning": dict(log.counts),
        "table_rows": len(frame),
        "ranges": {name: _extent(frame["time"][frame["split"] == name]) for name in RANGES},
        "input_set": options.input_set,
        "inputs": list(inputs),
        "normaliser": scale.normaliser,
        "normaliser_source": "capacity" if experiment.capacity else "training_maximum",
        "notices": log.notices,
    }
    return Table(
        frame=frame,
        inputs=inputs,
        input_set=options.input_set,
        normaliser=scale.normaliser,
        source=source,
        description=description,
        notices=tuple(log.notices),
        recipe=recipe.model_dump(mode="json"),
        series=cleaned.join(series.as_read.add_suffix("_as_read")),
        folds=(
            (trained := int(frame["split"].eq("train").sum()), trained, int(frame["split"].ne("test").sum())),
        ),
        uses_future_values=bool(smoothing),
        experiment=experiment,
    )


def _steps(horizon: pd.Timedelta, step: pd.Timedelta, slots: int) -> int:
    steps, remainder = divmod(horizon, step)
    if remainder:
        raise InputError(f"--horizon {spell(horizon)}: give a multiple of the data's step, {spell(step)}.")
    if steps >= slots:
        raise InputError(f"--horizon {spell(horizon)} is longer than the data. Give a shorter one.")
    return steps


def _rows(
    series: pd.DataFrame,
    experiment: Experiment,
    input_set: str,
    dates: SplitDates,
    steps_ahead: int,
    log: Log,
) -> pd.DataFrame:
    known = known_values(series, experiment.cleaning.carry_forward_steps)
    sets = {name: build_inputs(known, terms, steps_ahead) for name, terms in experiment.sets.items()}
    if sets[input_set].columns.empty:
        raise InputError(
            f"Set {input_set} needs a series that the data lacks. Name it with --speed or --direction."
        )
    for role in MEASUREMENTS:
        if role not in series:
            log.notices.append(f"There is no {role.replace('_', ' ')} column, so its inputs are left out.")
    # The sine stands for the direction, so that a gap in it counts once.
    log.counts["carried_forward"] = int(
        known.drop(columns="wind_direction_cos", errors="ignore").count().sum()
        - series.filter(MEASUREMENTS).count().sum()
    )
    naive = naive_forecast(known, steps_ahead)
    split = pd.Series(dates.range_of(series.index), index=series.index)
    scored = series["target"].notna() & ~series["low_output"]
    # A row needs the inputs of every set, so that all sets are scored on the same rows.
    complete = pd.concat([naive, *sets.values()], axis="columns", sort=False).notna().all(axis="columns")
    log.record("incomplete_inputs", scored & ~complete)
    # A range's last targets are measured only after the next range's first forecast is issued.
    too_late = split != split.shift(1 - steps_ahead, fill_value="test")
    log.record("between_ranges", scored & complete & too_late)
    frame = pd.DataFrame({"split": split, "target": series["target"], "naive": naive}).join(sets[input_set])
    frame = frame[scored & complete & ~too_late].reset_index()
    for name in RANGES:
        _require_rows(name, int((frame["split"] == name).sum()), series[split == name])
    return frame


def _require_rows(name: str, rows: int, series: pd.DataFrame) -> None:
    if rows >= MIN_RANGE_ROWS:
        return
    counts = ", ".join(
        f"{role.replace('_', ' ')} {n:,}" for role, n in series.filter(MEASUREMENTS).count().items()
    )
    raise InputError(
        f"The {name} range has {rows} usable rows and needs {MIN_RANGE_ROWS}. Good values in its "
        f"{len(series):,} steps: {counts}; {series['low_output'].sum():,} steps have low output. Export "
        "more data, shorten --horizon, or do without a dead sensor: --speed none, --direction none."
    )


def _extent(times: pd.Series) -> dict[str, Any]:
    return {"start": times.iloc[0].isoformat(), "end": times.iloc[-1].isoformat(), "rows": len(times)}


def _seconds(duration: pd.Timedelta) -> float:
    seconds = duration.total_seconds()
    return int(seconds) if seconds.is_integer() else seconds
