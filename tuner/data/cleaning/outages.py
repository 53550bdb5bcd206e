"""Declared stops and curtailment. Those of the past are no targets, and planned ones limit a forecast."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Self

import numpy as np
import pandas as pd

from tuner.data.cleaning.grid import Grid
from tuner.data.log import Log, listed
from tuner.data.reading.cells import Source
from tuner.data.reading.outages import read_outages
from tuner.data.settings import FileConventions, Preparation
from tuner.errors import InputError

COLUMNS = ["start", "end", "site", "turbine", "left", "unit"]


@dataclass(frozen=True)
class Outages:
    periods: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=COLUMNS))

    @classmethod
    def read(
        cls,
        sources: Sequence[Source],
        settings: Preparation,
        conventions: FileConventions,
        sites: Sequence[str],
        turbines: Sequence[str],
        log: Log,
    ) -> Self:
        if not sources:
            return cls()
        outages = cls(read_outages(sources, settings, conventions, log))
        outages._check_names(sites, turbines, log)
        return outages

    def __bool__(self) -> bool:
        return not self.periods.empty

    def _check_names(self, sites: Sequence[str], turbines: Sequence[str], log: Log) -> None:
        """A misspelt name would otherwise be an outage that does nothing."""
        named = {key: set(self.periods[key]) - {""} for key in ("site", "turbine")}
        if not any(sites) and len(named["site"]) > 1:
            raise InputError(
                f"The outages are of several sites, {listed(sorted(named['site']))}, and the data is of one. "
                "Keep only that site's rows."
            )
        for key, known in (("site", sites), ("turbine", turbines)):
            folded = {name.casefold() for name in known}
            unknown = sorted(each for each in named[key] if each.casefold() not in folded)
            if any(known) and unknown:
                log.warn(f"The outages of {listed(unknown)} are left out, as there is no such {key} here.")

    def of(self, site: str, turbines: Sequence[str]) -> Self:
        """Those that concern a site, and those of its turbines that are used."""
        periods = self.periods
        for key, wanted in (("site", [site]), ("turbine", turbines)):
            if any(wanted) and self:
                periods = periods[periods[key].str.casefold().isin(["", *map(str.casefold, wanted)])]
        return replace(self, periods=periods)

    def cover(self, times: pd.Index | pd.Series, step: timedelta, stamps: str) -> np.ndarray:
        """For each time, whether a period takes any part of its step."""
        return share_covered(self.periods, times, step, stamps) > 0

    def marked(self, grid: Grid, site: str, stamps: str, log: Log) -> Grid:
        """With their steps abnormal."""
        if not self:
            return grid
        abnormal = grid.abnormal.copy()
        own = self.of(site, list(abnormal.columns))
        for turbine in abnormal:
            abnormal[turbine] |= own.of(site, [turbine]).cover(abnormal.index, grid.step, stamps)
        log.record("outages", (abnormal & ~grid.abnormal).any(axis="columns"))
        return replace(grid, abnormal=abnormal)


def share_covered(
    periods: pd.DataFrame, times: pd.Index | pd.Series, step: timedelta, stamps: str
) -> np.ndarray:
    """For each time, the share of its step that lies within any of the periods."""
    if periods.empty:
        return np.zeros(len(times))
    periods = periods.sort_values("start")
    # Where periods overlap, each begins only when those before it have ended.
    ends = np.maximum.accumulate(_seconds(periods["end"]))
    starts = np.maximum(_seconds(periods["start"]), np.append(-np.inf, ends[:-1]))
    totals = np.cumsum(ends - starts)

    def covered_by(moments: np.ndarray) -> np.ndarray:
        latest = (starts.searchsorted(moments) - 1).clip(0)
        return np.asarray(totals[latest] - (ends[latest] - moments.clip(starts[0])).clip(0))

    length = step.total_seconds()
    begin = _seconds(times) - (length if stamps == "end" else 0)
    return (covered_by(begin + length) - covered_by(begin)) / length


def _seconds(times: pd.Index | pd.Series) -> np.ndarray:
    return np.asarray(pd.DatetimeIndex(times).as_unit("s").asi8, float)
