"""The training, validation and test ranges, and the folds of the validation range."""

from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from itertools import pairwise

import numpy as np
import pandas as pd

from tuner.data.settings import Split
from tuner.data.zones import zone
from tuner.errors import InputError

RANGES = ("train", "validation", "test")
HELD_OUT = "held out"  # in no range
MIN_RANGE_ROWS = 10
_LABELS = pd.CategoricalDtype([*RANGES, HELD_OUT])
SCHEDULE_FOLDS = 3
WEEK = timedelta(weeks=1)
SHUFFLE_SEED = 0  # fixed, so that every study of the data has the same rows

# Rows of a table, as (train_stop, validation_start, validation_stop).
FoldEdges = tuple[int, int, int]


@dataclass(frozen=True)
class InOrder:
    validation: pd.Timestamp
    test: pd.Timestamp
    held_out_months: tuple[int, ...]
    clock: tzinfo | None

    def is_held_out_month(self, times: pd.DatetimeIndex) -> np.ndarray:
        if not self.held_out_months:
            return np.zeros(len(times), bool)
        return np.asarray(times.tz_convert(self.clock).month.isin(self.held_out_months))

    def range_of(self, times: pd.DatetimeIndex) -> pd.Categorical:
        ranges = pd.Categorical.from_codes(np.zeros(len(times), np.int8), dtype=_LABELS)
        ranges[times >= self.validation] = "validation"
        ranges[self.is_held_out_month(times)] = HELD_OUT
        ranges[times >= self.test] = "test"
        return ranges


@dataclass(frozen=True)
class Shuffled:
    drawn: pd.Series  # the range of each measured slot

    def range_of(self, times: pd.DatetimeIndex) -> pd.Categorical:
        return self.drawn.reindex(times, fill_value=HELD_OUT).array


def fix_ranges(measured: pd.DatetimeIndex, split: Split, timezone: str | None) -> InOrder | Shuffled:
    """From where the target was measured and not from its values, so that no rule can move a range."""
    starts = _starts(len(measured), split)
    if split.shuffle:
        places = np.random.default_rng(SHUFFLE_SEED).permutation(len(measured))
        return Shuffled(
            pd.Series(pd.Categorical.from_codes(np.digitize(places, starts), dtype=_LABELS), measured)
        )
    test = start_of_test(measured, split, timezone)
    if split.validation_from:
        validation = _in_utc(split.validation_from, timezone)
    elif split.test_from:
        validation = measured[
            int(measured.searchsorted(test) * split.train / (split.train + split.validation))
        ]
    else:
        validation = measured[min(starts[0], len(measured) - 1)]
    if split.test_from:
        _check_dates(measured, validation, test)
    ranges = InOrder(validation, test, split.held_out_months, zone(timezone or "UTC"))
    if split.held_out_months:
        _check_months(measured, ranges)
    return ranges


def schedule_ranges(last_training_time: pd.Timestamp) -> InOrder:
    """Of a schedule's measurements. Its folds validate on the training range itself."""
    after = last_training_time + timedelta(microseconds=1)
    return InOrder(after, after, (), None)


def start_of_test(measured: pd.DatetimeIndex, split: Split, timezone: str | None) -> pd.Timestamp:
    if not split.test_from:
        return measured[min(_starts(len(measured), split)[1], len(measured) - 1)]
    test = _in_utc(split.test_from, timezone)
    if not split.validation_from and not measured[0] < test <= measured[-1]:
        raise InputError(
            f"--test-from {split.test_from:%Y-%m-%d}: the target is measured from {measured[0]:%Y-%m-%d} to "
            f"{measured[-1]:%Y-%m-%d}. Give a date between."
        )
    return test


def _starts(count: int, split: Split) -> list[int]:
    """Of the validation and the test range. Rounded first, since 0.7 + 0.1 falls just short of 0.8."""
    return [int(round(share * count, 6)) for share in (split.train, split.train + split.validation)]


def _in_utc(moment: datetime, timezone: str | None) -> pd.Timestamp:
    return pd.Timestamp(moment.replace(tzinfo=moment.tzinfo or zone(timezone or "UTC"))).tz_convert("UTC")


def _check_dates(measured: pd.DatetimeIndex, validation: pd.Timestamp, test: pd.Timestamp) -> None:
    edges = [0, *measured.searchsorted([validation, test]), len(measured)]
    for name, (start, stop) in zip(RANGES, pairwise(edges), strict=True):
        if stop <= start:
            raise InputError(
                f"split: the {name} range is empty. The data runs from {measured[0]:%Y-%m-%d} to "
                f"{measured[-1]:%Y-%m-%d}; put validation_from and test_from between, in that order."
            )


def _check_months(measured: pd.DatetimeIndex, ranges: InOrder) -> None:
    found = ranges.range_of(measured)
    if "test" not in found[ranges.is_held_out_month(measured)]:
        raise InputError(
            f"split.held_out_months: the test range, from {ranges.test:%Y-%m-%d}, has none of them. "
            "Start it earlier, or name other months."
        )
    for name in RANGES[:2]:
        if name not in found:
            raise InputError(f"split.held_out_months: they cover the whole {name} range. Name fewer.")


def rolling_folds(split: pd.Series, slots: np.ndarray, steps_back: int, count: int) -> tuple[FoldEdges, ...]:
    """Equal blocks of validation rows. Each trains on the targets known when its first forecast is issued."""
    first, last = int((split == "train").sum()), int((split != "test").sum())
    if last - first < count * MIN_RANGE_ROWS:
        raise InputError(
            f"{last - first:,} validation rows are too few for {count} folds of {MIN_RANGE_ROWS}. "
            "Give fewer --folds, or a longer validation range."
        )
    edges = [first + (last - first) * fold // count for fold in range(count + 1)]
    return tuple(
        (int(np.searchsorted(slots, slots[start] - steps_back, side="right")), start, stop)
        for start, stop in pairwise(edges)
    )


def schedule_folds(split: Split) -> int:
    """How many a schedule has. It needs several, since it validates on its training range."""
    return split.folds if split.folds > 1 else SCHEDULE_FOLDS


def fold_numbers(issue_times: pd.Series, first_test_issue: datetime, count: int) -> np.ndarray:
    """Whole weeks are dealt to the folds in turn, so that each has every season. A short history has less."""
    block = min(WEEK, (first_test_issue - issue_times.min()) / count)
    return np.asarray((issue_times - first_test_issue) // block % count, np.int8)


def week_folds(rows: pd.DataFrame, usable: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each fold of a schedule's `usable` rows, the positions to train on and those to score.

    Forecasts of neighbouring weeks can be for the same time, so no fold trains on a time that it scores.
    """
    numbers, folds = rows["fold"].to_numpy(), []
    for number in np.unique(numbers[usable]):
        scored = usable & (numbers == number)
        overlaps = rows["time"].isin(rows["time"][scored].unique()).to_numpy()
        folds.append((np.flatnonzero(usable & ~overlaps), np.flatnonzero(scored)))
    return folds
