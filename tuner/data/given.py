"""A table that the user made. Its rows are neither shifted nor cleaned."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from tuner.data.log import Log, listed
from tuner.data.options import DataOptions
from tuner.data.reading.cells import as_text, read_sheets
from tuner.data.reading.numbers import holds_numbers, parse_numbers
from tuner.data.settings import Experiment
from tuner.data.split import MIN_RANGE_ROWS, RANGES, SHUFFLE_SEED, FoldEdges, rolling_folds
from tuner.data.table import Table, build_table
from tuner.errors import InputError, suggestion

BASELINE = "baseline"
TIMES = ("time", "issue_time")  # these are no inputs
# All other options say how to turn an export into a table.
TAKES = ("table", "target", "capacity", "metric", "folds", "experiment", "decimal", "encoding")


@dataclass(frozen=True)
class GivenTable:
    """As a `Table`, but without a recipe. Its `naive` is its baseline, or else the training mean."""

    frame: pd.DataFrame
    inputs: tuple[str, ...]
    normaliser: float
    source: str
    description: dict[str, Any]
    notices: tuple[str, ...]
    folds: tuple[FoldEdges, ...]
    experiment: Experiment

    input_set = "given"
    candidates = None
    uses_future_values = False

    @property
    def stored_recipe(self) -> dict[str, Any]:
        """All that was settled beyond its rows."""
        return {"normaliser": self.normaliser, "baseline": self.description["baseline"]}

    def refuse_empty_inputs(self, model: str) -> None:
        if gaps := [name for name in self.inputs if self.frame[name].isna().any()]:
            raise InputError(
                f"{self.source} has empty cells in {listed(gaps)}, which {model} cannot take. Fill them, or "
                "choose lightgbm, xgboost or catboost."
            )


AnyTable = Table | GivenTable


def table_for(options: DataOptions, experiment: Experiment) -> AnyTable:
    """`experiment` is what the options gave."""
    if not options.table:
        return build_table(experiment)
    _refuse_other_options(options)
    return _read_given(experiment)


def _read_given(experiment: Experiment) -> GivenTable:
    log = Log()
    sheet, *others = read_sheets(experiment.data, experiment.sheet, log, experiment.encoding)
    if others:
        raise InputError("--table takes one table. Join the others to it.")
    cells, name, target = sheet.cells, sheet.name, experiment.columns.target or "target"
    if cells.columns.has_duplicates:
        raise InputError(
            f"{name}: several columns are headed '{cells.columns[cells.columns.duplicated()][0]}'."
        )
    if target not in cells:
        raise InputError(f"{name} has no column '{target}'; --target names it. {suggestion(target, cells)}")
    inputs = [header for header in cells if header not in (*TIMES, "split", BASELINE, target)]
    if taken := {"target", "naive"} & set(inputs):
        raise InputError(f"{name}: an input cannot be called '{min(taken)}'. Rename it.")
    if not inputs:
        raise InputError(f"{name} has no inputs beside '{target}'.")

    outcomes = [header for header in (target, BASELINE) if header in cells]
    texts = [header for header in inputs if _is_text(cells[header])]
    numbers, _ = parse_numbers(cells[outcomes + inputs].drop(columns=texts), experiment.decimal, log)
    frame = numbers.join(cells[texts]).rename(columns={target: "target", BASELINE: "naive"})
    if "time" in cells:
        frame["time"] = _times(cells["time"], name)
    if (is_empty := numbers[outcomes].isna().any(axis="columns")).any():
        log.say(f"{is_empty.sum():,} rows are left out, as they have no {' or no '.join(outcomes)}.")
    frame = frame[~is_empty]
    frame["split"] = (
        _stated_ranges(cells["split"], name) if "split" in cells else _ranges(frame, experiment, log)
    )
    if "validation" not in set(frame["split"]):
        log.say("No row is marked validation, so the last tenth of the training rows is.")
        frame.loc[_last_tenth(frame[frame["split"] == "train"]), "split"] = "validation"
    frame = _by_range(frame)
    _refuse_short_ranges(frame["split"], name)

    training = frame[frame["split"] == "train"]
    for header in texts:
        frame[header] = _codes(frame[header], training[header])
    if texts:
        log.say(f"Text is numbered in alphabetical order: {listed(texts)}.")
    if BASELINE not in cells:
        frame["naive"] = training["target"].mean()
    normaliser = _normaliser(training["target"], experiment, log)
    frame = frame[[*frame.columns.intersection(["time"]), "split", "target", "naive", *inputs]]
    folds = rolling_folds(frame["split"], _slots(frame), 1, experiment.split.folds)
    description = {
        "source": name,
        "columns": {"target": target},
        "horizon_seconds": 0,
        "delay_seconds": 0,
        "naive": "the table's baseline" if BASELINE in cells else "the training mean",
        "baseline": "naive" if BASELINE in cells else None,
        "cleaning": dict(log.counts),
        "rows_read": len(cells),
        "table_rows": len(frame),
        "ranges": {each: {"rows": int(frame["split"].eq(each).sum())} for each in RANGES},
        "inputs": inputs,
        "normaliser": normaliser,
        "notices": log.notices,
        "warnings": [notice for notice in log.notices if notice in log.warnings],
    }
    return GivenTable(
        frame, tuple(inputs), normaliser, name, description, tuple(log.notices), folds, experiment
    )


def _refuse_other_options(options: DataOptions) -> None:
    for field in fields(options):
        if field.name not in TAKES and getattr(options, field.name) != field.default:
            flag = "set" if field.name == "input_set" else field.name.replace("_", "-")
            raise InputError(
                f"--table is taken as it is, so --{flag} has no meaning beside it. Leave one out."
            )


def _is_text(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column) and not holds_numbers(column)


def _codes(column: pd.Series, training: pd.Series) -> np.ndarray:
    """An empty cell, or a text that the training range lacks, is -1."""
    known = pd.Index(sorted(set(as_text(training)) - {""}))
    return np.asarray(known.get_indexer(as_text(column)), float)


def _times(cells: pd.Series, name: str) -> pd.Series:
    times = pd.to_datetime(cells, utc=True, format="ISO8601", errors="coerce")
    if times.isna().any():
        raise InputError(
            f"{name}: the time '{cells[times.isna()].iloc[0]}' is not written like 2024-03-30 10:00. "
            "Write the column so, or leave it out."
        )
    return times.dt.as_unit("us")


def _stated_ranges(cells: pd.Series, name: str) -> pd.Series:
    ranges = as_text(cells).str.lower()
    if others := sorted(set(ranges) - set(RANGES)):
        raise InputError(f"{name}: the column split has '{others[0]}'. Write train, validation or test.")
    return ranges


def _ranges(frame: pd.DataFrame, experiment: Experiment, log: Log) -> np.ndarray:
    """By time, so that no model trains on later rows than it is scored on; without times, at random."""
    if "time" in frame:
        how, places = "in order of time", frame["time"].rank(method="min").to_numpy() - 1
    else:
        how, places = "at random", np.random.default_rng(SHUFFLE_SEED).permutation(len(frame))
    split = experiment.split
    log.say(
        f"There is no column split, so {split.train:.0%} of the rows train and "
        f"{split.validation:.0%} validate, {how}."
    )
    starts = np.round(len(frame) * np.array([split.train, split.train + split.validation]))
    return np.array(RANGES)[np.digitize(places, starts)]


def _last_tenth(rows: pd.DataFrame) -> pd.Index:
    """In time, if the rows have one. Rows of one time stay together."""
    places = rows["time"].rank(method="min") - 1 if "time" in rows else np.arange(len(rows))
    return rows.index[places >= len(rows) * 9 // 10]


def _by_range(frame: pd.DataFrame) -> pd.DataFrame:
    """Folds are blocks of the validation rows, so those are put in order of time. Others keep theirs."""
    ranges = {each: frame[frame["split"] == each] for each in RANGES}
    if "time" in frame:
        ranges["validation"] = ranges["validation"].sort_values("time", kind="stable")
    return pd.concat(ranges, ignore_index=True)


def _slots(frame: pd.DataFrame) -> np.ndarray:
    """For `rolling_folds`. All training rows come first, and validation rows of one time share a slot."""
    seen = frame[frame["split"] != "test"]
    if "time" not in seen:
        return np.arange(len(seen))
    return seen["time"].where(seen["split"] == "validation").rank(method="dense").fillna(0).to_numpy()


def _refuse_short_ranges(ranges: pd.Series, name: str) -> None:
    for each in RANGES:
        if (rows := ranges.eq(each).sum()) < MIN_RANGE_ROWS:
            raise InputError(f"{name}: the {each} range has {rows} rows and needs {MIN_RANGE_ROWS}.")


def _normaliser(target: pd.Series, experiment: Experiment, log: Log) -> float:
    if isinstance(experiment.capacity, str | dict):
        raise InputError(
            "--capacity: a table has no units or sites. Give a plain number, in the target's unit."
        )
    if experiment.capacity:
        return experiment.capacity
    largest = float(target.abs().max()) or 1
    log.say(f"Errors are divided by {largest:,.6g}, the largest training target; --capacity gives another.")
    return largest
