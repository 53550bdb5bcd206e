"""The training, validation and test ranges, in that order in time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tuner.data.experiment import Split
from tuner.errors import InputError

RANGES = ("train", "validation", "test")
MIN_MEASURED = 200


@dataclass(frozen=True)
class SplitDates:
    validation: pd.Timestamp
    test: pd.Timestamp

    def range_of(self, times: pd.DatetimeIndex) -> np.ndarray:
        return np.select([times < self.validation, times < self.test], RANGES[:2], RANGES[2])


def fix_split_dates(target_as_read: pd.Series, split: Split) -> SplitDates:
    """From where the target was measured and not from its values, so that no rule can move a date."""
    measured = target_as_read.dropna().index
    if len(measured) < MIN_MEASURED:
        raise InputError(
            f"Too few rows: the target is measured in {len(measured):,} time steps, and tuning needs "
            f"at least {MIN_MEASURED}. Export a longer period."
        )
    # Rounded first, since 0.7 + 0.1 falls just short of 0.8.
    starts = (int(round(share * len(measured), 6)) for share in (split.train, split.train + split.validation))
    return SplitDates(*(measured[min(start, len(measured) - 1)] for start in starts))
