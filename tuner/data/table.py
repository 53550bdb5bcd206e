"""The table that the models see, and the record of how it was made."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from tuner.core.formulations import AUTO, FORMULATION, LINEAR, Candidates, Formulation, groups_of, pose
from tuner.data.durations import MONTH
from tuner.data.experiment import check_set, load_experiment, located
from tuner.data.inputs.auto import linear_baseline
from tuner.data.inputs.candidates import linear_forecast
from tuner.data.inputs.scaling import fit_scalers, scaled
from tuner.data.inputs.terms import carried_forward, sources_of
from tuner.data.learning import Learned, learn
from tuner.data.log import Log
from tuner.data.options import DataOptions
from tuner.data.reading.delimited import MAX_CELLS
from tuner.data.reading.roles import OPTIONS
from tuner.data.recipe import has_inputs, inputs_of
from tuner.data.settings import Experiment
from tuner.data.split import HELD_OUT, MIN_RANGE_ROWS, RANGES, Fold, rolling_folds
from tuner.errors import InputError

MIN_TO_TUNE = 200  # measured steps; monthly records are shorter by nature, and need only make a table


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # time, split, target, naive, then the inputs; by range, and by time within each
    inputs: tuple[str, ...]
    input_set: str
    normaliser: float
    source: str
    description: dict[str, Any]
    notices: tuple[str, ...]
    recipe: dict[str, Any]  # a `Recipe`, as JSON
    series: pd.DataFrame  # indexed by time: each measurement, its `..._as_read`, `abnormal` and `low_output`
    # Each fold trains on the rows of `frame` before its train_stop. The first trains on the training range,
    # and together they tile the validation range.
    folds: tuple[Fold, ...]
    uses_future_values: bool
    experiment: Experiment

    @property
    def candidates(self) -> Candidates | None:
        """What a formulation chooses from. Other sets have none."""
        return self.description.get("candidates")

    @property
    def first_formulation(self) -> str:
        """The one that was named, or else the one that a search starts from."""
        named = self.input_set != AUTO
        return (Formulation.parse(self.input_set) if named else Formulation.start(self.candidates or {})).name

    def exported(self) -> pd.DataFrame:
        """As the models see it. The set `auto` itself has every candidate, beside its first baseline."""
        frame = self.frame.drop(columns="naive")
        if self.candidates:
            posed = pose(self.inputs, self.candidates, {FORMULATION: self.first_formulation})
            frame.insert(3, "baseline", frame[posed.baseline].astype(float) if posed.baseline else 0.0)
            return frame if self.input_set == AUTO else frame[[*frame.columns[:4], *posed.inputs]]
        return frame


def load_table(options: DataOptions, *, to_tune: bool = True) -> Table:
    """Data that is too short to tune on can still be looked at, with `to_tune` off."""
    experiment, log = load_experiment(options), Log()
    check_set(experiment.input_set, experiment)
    if options.experiment and (shipped := located(options.experiment)) != options.experiment:
        log.say(f"There is no {options.experiment} here, so the experiment is {shipped}.")
    learned = learn(experiment, log)
    recipe, series = learned.recipe, learned.series
    measured = int(learned.as_read["target"].count())
    if measured < MIN_TO_TUNE and recipe.step != MONTH:
        log.say(
            f"Too few rows to tune on: the target is measured in {measured} time steps, and tuning needs at "
            f"least {MIN_TO_TUNE}. Export a longer period."
        )
        if to_tune:
            raise InputError(log.notices[-1])
    frame, candidates = _rows(learned, log)
    if candidates:
        _check_groups(experiment.input_set, candidates)
        learned, frame = _with_linear_baseline(learned, frame, candidates)
    inputs = tuple(frame.columns[4:])
    if recipe.scaling or recipe.winsorise:
        scalers = fit_scalers(frame.loc[frame["split"] == "train", list(inputs)], recipe)
        learned = replace(learned, recipe=recipe.model_copy(update={"scalers": scalers}))
        frame = scaled(frame, scalers)
    if recipe.split.shuffle:
        log.say("The split is shuffled: models train on rows later than those scored, unlike in real use.")
        frame = pd.concat([frame[frame["split"] == name] for name in RANGES], ignore_index=True)
        folds = rolling_folds(frame["split"].to_numpy(), np.arange(len(frame)), 1, 1)
    else:
        slots = series.index.get_indexer(frame["time"])
        folds = rolling_folds(frame["split"].to_numpy(), slots, recipe.steps_back, recipe.split.folds)
    if not recipe.naive_is_last:
        log.say(f"Naive is {recipe.naive_meaning}.")
    labels = [recipe.smoothing and recipe.smoothing.label, recipe.split.shuffle and "shuffled split"]
    foresight = ", ".join(label for label in labels if label)
    source = experiment.data[0].name + (f" and {more} more" if (more := len(experiment.data) - 1) else "")
    source += f" ({foresight})" if foresight else ""
    description = {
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
        "measured_targets": measured,
        "columns": learned.columns,
        "quantity": learned.sensors["target"].kind,
        "unit": learned.sensors["target"].unit,
        "date_format": recipe.date_format,
        "cleaning": dict(log.counts),
        "table_rows": len(frame),
        "ranges": {name: _extent(frame["time"][frame["split"] == name]) for name in RANGES},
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
        "notices": log.notices,
    }
    return Table(
        frame=frame,
        inputs=inputs,
        input_set=recipe.input_set,
        normaliser=recipe.normaliser,
        source=source,
        description=description,
        notices=tuple(log.notices),
        recipe=learned.recipe.trimmed().model_dump(mode="json"),
        series=series.join(learned.as_read.add_suffix("_as_read")),
        folds=folds,
        uses_future_values=bool(foresight),
        experiment=experiment,
    )


def _check_groups(name: str, candidates: Candidates) -> None:
    if name != AUTO and (absent := Formulation.parse(name).groups - groups_of(candidates)):
        raise InputError(f"--set {name}: this data has no inputs for '{min(absent)}'. Leave it out.")


def _with_linear_baseline(
    learned: Learned, frame: pd.DataFrame, candidates: Candidates
) -> tuple[Learned, pd.DataFrame]:
    assert learned.recipe.auto
    inputs = Formulation.start(candidates).inputs(candidates)
    linear = linear_baseline(frame[frame["split"] == "train"], inputs)
    recipe = learned.recipe.model_copy(
        update={"auto": learned.recipe.auto.model_copy(update={"linear": linear})}
    )
    return replace(learned, recipe=recipe), frame.assign(**{LINEAR: linear_forecast(linear, frame)})


def _rows(learned: Learned, log: Log) -> tuple[pd.DataFrame, Candidates]:
    recipe, series, split = learned.recipe, learned.series, learned.ranges
    widest = max((sum(term.lags for term in terms) for terms in learned.sets.values()), default=0)
    if len(series) * widest > MAX_CELLS:
        raise InputError(
            f"The table would have over {MAX_CELLS:,} cells, the limit. Use fewer lags, or --resample."
        )
    inputs, candidates = inputs_of(series, recipe, learned.advance)
    if len(inputs.columns) == 1:
        raise InputError(
            f"Set {recipe.input_set} needs a series that the data lacks. Name it with --speed or --direction."
        )
    # A row needs the inputs of every set, so that all sets are scored on the same rows.
    complete = inputs.notna().all(axis="columns")
    for terms in (terms for name, terms in learned.sets.items() if name != recipe.input_set):
        complete &= has_inputs(series, recipe, terms)
    values = series[list(learned.sensors)]
    filled = carried_forward(values, recipe.cleaning.carry_forward_steps)
    log.counts["carried_forward"] = int(filled.count().sum() - values.count().sum())
    scored = series["target"].notna() & ~series["low_output"] & ~series["abnormal"]
    log.record("held_out", scored & (split == HELD_OUT))
    scored &= split != HELD_OUT
    log.record("incomplete_inputs", scored & ~complete)
    # A range's last targets become known only after the next range's first forecast is issued.
    too_late = (split != split.shift(1 - recipe.steps_back, fill_value="test")) & (not recipe.split.shuffle)
    log.record("between_ranges", scored & complete & too_late)
    kept = scored & complete & ~too_late
    needed = {"target", *(source for terms in learned.sets.values() for source in sources_of(*terms))}
    sources = values.loc[:, values.columns.isin(needed)].join(inputs.filter(regex=r"^known_.*\(T\)$"))
    for name in RANGES:
        _check_range(name, int(kept[split == name].sum()), sources[split == name], learned, log)
    frame = pd.DataFrame({"split": split, "target": series["target"]}).join(inputs)
    return frame[kept].reset_index(), candidates


def _check_range(name: str, rows: int, sources: pd.DataFrame, learned: Learned, log: Log) -> None:
    """Name each source that is dead in the range, and refuse a range that has too few rows."""
    counts, faults = sources.count(), []
    for source, count in counts.items():
        header = learned.sensors[source].header if source in learned.sensors else source
        fix = "Leave it out of the inputs, or supply it for that period."
        if source in OPTIONS:
            fix = (
                f"Name another column with {OPTIONS[source]}{'' if source == 'target' else ', or give none'}."
            )
        if count == 0 or count < counts["target"] / 2:
            extent = "throughout" if count < MIN_RANGE_ROWS else "in most of"
            faults.append(f"'{header}' is dead (missing or stuck) {extent} the {name} range. {fix}")
        elif count > 1 and sources[source].min() == sources[source].max():
            log.say(f"'{header}' never changes in the {name} range.")
    if rows >= MIN_RANGE_ROWS:
        log.notices += faults
        return
    flags = learned.series.loc[sources.index, ["low_output", "abnormal"]].sum()
    cause = " ".join(faults) or (
        f"Of its {len(sources):,} steps, {counts['target']:,} have a target, "
        f"{flags['low_output']:,} low output and {flags['abnormal']:,} an abnormal status. "
        "Export more data, shorten --horizon, or use fewer lags."
    )
    raise InputError(f"The {name} range has {rows} usable rows and needs {MIN_RANGE_ROWS}. {cause}")


def _extent(times: pd.Series) -> dict[str, Any]:
    return {"start": times.iloc[0].isoformat(), "end": times.iloc[-1].isoformat(), "rows": len(times)}


def _seconds(duration: timedelta) -> float:
    seconds = duration.total_seconds()
    return int(seconds) if seconds.is_integer() else seconds
