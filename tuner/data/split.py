"""The training, validation and test ranges, and the folds of the validation range."""

from dataclasses import dataclass
from datetime import tzinfo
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
SHUFFLE_SEED = 0  # fixed, so that every study of the data has the same rows

# Rows of a table, as (train_stop, validation_start, validation_stop).
Fold = tuple[int, int, int]


@dataclass(frozen=True)
class InOrder:
    validation: pd.Timestamp
    test: pd.Timestamp
    held_out_months: tuple[int, ...]
    clock: tzinfo | None

    def is_held_out_month(self, times: pd.DatetimeIndex) -> np.ndarray:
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
    # Rounded first, since 0.7 + 0.1 falls just short of 0.8.
    starts = [int(round(share * len(measured), 6)) for share in (split.train, split.train + split.validation)]
    if split.shuffle:
        places = np.random.default_rng(SHUFFLE_SEED).permutation(len(measured))
        return Shuffled(
            pd.Series(pd.Categorical.from_codes(np.digitize(places, starts), dtype=_LABELS), measured)
        )
    local = zone(timezone or "UTC")
    validation, test = (
        pd.Timestamp(stated.replace(tzinfo=stated.tzinfo or local)).tz_convert("UTC")
        if stated
        else measured[min(start, len(measured) - 1)]
        for stated, start in zip((split.validation_from, split.test_from), starts, strict=True)
    )
    if split.validation_from:
        _check_dates(measured, validation, test)
    ranges = InOrder(validation, test, split.held_out_months, local)
    if split.held_out_months:
        _check_months(measured, ranges)
    return ranges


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


def rolling_folds(split: pd.Series, slots: np.ndarray, steps_back: int, count: int) -> tuple[Fold, ...]:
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
