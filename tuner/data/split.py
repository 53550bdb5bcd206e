"""The training, validation and test ranges, in that order in time, and the folds of the validation range."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from tuner.data.settings import Split
from tuner.data.zones import zone
from tuner.errors import InputError

RANGES = ("train", "validation", "test")
MIN_RANGE_ROWS = 10

# Rows of a table, as (train_stop, validation_start, validation_stop).
Fold = tuple[int, int, int]


@dataclass(frozen=True)
class SplitDates:
    validation: pd.Timestamp
    test: pd.Timestamp

    def range_of(self, times: pd.DatetimeIndex) -> np.ndarray:
        return np.select([times < self.validation, times < self.test], RANGES[:2], RANGES[2])


def fix_split_dates(measured: pd.DatetimeIndex, split: Split, timezone: str | None) -> SplitDates:
    """From where the target was measured and not from its values, so that no rule can move a date."""
    if split.validation_from is None:
        # Rounded first, since 0.7 + 0.1 falls just short of 0.8.
        shares = (split.train, split.train + split.validation)
        starts = (int(round(share * len(measured), 6)) for share in shares)
        return SplitDates(*(measured[min(start, len(measured) - 1)] for start in starts))
    local = zone(timezone or "UTC")
    moments = (
        each.replace(tzinfo=each.tzinfo or local) for each in (split.validation_from, split.test_from) if each
    )
    dates = SplitDates(*(pd.Timestamp(each).tz_convert("UTC") for each in moments))
    ranges = dates.range_of(measured)
    for name in RANGES:
        if name not in ranges:
            raise InputError(
                f"split: the {name} range is empty. The data runs from {measured[0]:%Y-%m-%d} to "
                f"{measured[-1]:%Y-%m-%d}; put validation_from and test_from between, in that order."
            )
    return dates


def rolling_folds(split: np.ndarray, slots: np.ndarray, steps_back: int, count: int) -> tuple[Fold, ...]:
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
