"""The runs of a weather model. Each forecast gets the newest values that had arrived when it was issued."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Self, TypeVar

import numpy as np
import pandas as pd

from tuner.data.durations import spell
from tuner.data.inputs.terms import parts_of
from tuner.data.settings import Known, WeatherModel, safe_code

Name = TypeVar("Name")
LONGEST_GAP = timedelta(hours=6)
BLOCK_ROWS = 2**18  # looked up at a time, to bound the memory


@dataclass(frozen=True)
class Wanted:
    """The forecasts that need weather: when each is issued, and the time that it is for."""

    issue_times: pd.DatetimeIndex
    times: pd.DatetimeIndex
    # The length of the interval that a time begins, or ends if it is negative. Weather is averaged over it.
    interval: timedelta = timedelta(0)

    def offsets(self, step: timedelta) -> list[timedelta]:
        """From a time to each of the weather model's steps in its interval."""
        direction = -1 if self.interval < timedelta(0) else 1
        return [direction * at * step for at in range(max(1, math.ceil(abs(self.interval) / step)))]


@dataclass(frozen=True)
class WeatherRuns:
    model: WeatherModel
    keys: pd.DataFrame  # `site` (empty without such a column), `issued` and `time`; in that order, no repeats
    values: pd.DataFrame  # by header

    @property
    def known(self) -> Known:
        return self.model.known

    @property
    def step(self) -> timedelta:
        assert self.known.step
        return self.known.step

    @property
    def arrivals(self) -> pd.Series:
        return self.keys["issued"] + self.known.delay

    @property
    def apart(self) -> timedelta | None:
        """The usual time from one run to the next, if there are two."""
        gaps = self.keys["issued"].drop_duplicates().sort_values().diff().dropna()
        return gaps.median() if len(gaps) else None

    def where(self, chosen: np.ndarray | pd.Series) -> Self:
        return replace(self, keys=self.keys[chosen], values=self.values[chosen])

    def by_site(self, sites: Sequence[str]) -> dict[str, Self]:
        """A file without a site column serves them all."""
        if not self.known.site:
            return dict.fromkeys(sites, self)
        found = self.keys.groupby("site").indices
        rows = {site: found.get(site, slice(0)) for site in sites}
        return {
            site: replace(self, keys=self.keys.iloc[at], values=self.values.iloc[at])
            for site, at in rows.items()
        }

    def evenly_stepped(self) -> Self:
        """Many models give their later hours less often. Short gaps within a site's runs are filled."""
        times, step = microseconds(self.keys["time"]), self.step // timedelta(microseconds=1)
        steps = np.where(np.diff(microseconds(self.keys["issued"])) == 0, np.diff(times) // step, 1)
        steps[steps > LONGEST_GAP // self.step] = 1
        if not (steps > 1).any():
            return self
        steps = np.append(steps.clip(min=1), 1)
        rows, within = np.arange(len(steps)).repeat(steps), counted_within(steps)
        start, end = self.values.iloc[rows].reset_index(drop=True), self.values.shift(-1).to_numpy()[rows]
        change = end - start
        for header in self.known.directions or ():
            change[header] = (change[header] + 180) % 360 - 180
        change[within == 0] = 0
        values = start + change.mul(within / steps[rows], axis="index")
        keys = self.keys.iloc[rows].reset_index(drop=True)
        keys["time"] += within * np.timedelta64(self.step)
        return replace(self, keys=keys, values=values)

    def at(self, wanted: Wanted, values: dict[Name, np.ndarray]) -> dict[Name, np.ndarray]:
        """`values` have an entry for each row of one site's runs. A blank falls back to an earlier run."""
        same_blanks = defaultdict(list)
        for name, column in values.items():
            same_blanks[np.isnan(column).tobytes()].append(name)
        times, arrivals = microseconds(self.keys["time"]), microseconds(self.arrivals)
        offsets = wanted.offsets(self.step)
        found: dict[Name, np.ndarray] = {}
        for names in same_blanks.values():
            filled = ~np.isnan(values[names[0]])
            table = np.column_stack([values[name][filled] for name in names])
            newest = _Newest(times[filled], arrivals[filled], table, self.step)
            means = np.empty((len(names), len(wanted.times)), np.float32)
            for start in range(0, len(wanted.times), BLOCK_ROWS):
                block = slice(start, start + BLOCK_ROWS)
                steps = (newest.at(wanted.issue_times[block], wanted.times[block] + each) for each in offsets)
                means[:, block] = np.transpose(sum(steps) / len(offsets))
            found |= dict(zip(names, means, strict=True))
        return {name: found[name] for name in values}

    def ages(self, wanted: Wanted) -> np.ndarray:
        """In hours, how old the run that each forecast draws on is when the forecast is issued."""
        start, hour = self.keys["issued"].min(), timedelta(hours=1)
        issued = ((self.keys["issued"] - start) / hour).where(self.values.notna().all(axis="columns"))
        newest = self.at(wanted, {"issued": issued.to_numpy()})["issued"]
        return np.asarray((wanted.issue_times - start) / hour - newest)

    def why_missing(self, wanted: Wanted) -> str:
        """Why forecasts have no weather from these runs, and what helps."""
        first, last = self.keys["time"].min(), self.keys["time"].max()
        if not self.known.has_runs or not wanted.times.isin(self.keys["time"]).any():
            return (
                f"The file covers {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC. Supply that period, "
                "or leave the column out."
            )
        reach = (self.keys["time"] - self.arrivals).max()
        apart = self.apart
        if apart and (wanted.times - wanted.issue_times).max() > reach - apart:
            return (
                f"A run arrives every {spell(apart)} and then reaches {spell(reach)} ahead, so only "
                f"{spell(max(reach - apart, timedelta(0)))} ahead is always covered. Shorten --horizon, or "
                "supply longer runs."
            )
        return "Its runs are missing or blank there. Supply them, or leave the column out."


def oldest_runs(weather: Sequence[WeatherRuns], wanted: Wanted) -> np.ndarray:
    """For each forecast, the greatest of the models' `ages`. It is 0 where no run has an issue time."""
    ages = [runs.ages(wanted) for runs in weather if runs.known.has_runs and len(runs.keys)]
    return np.asarray(np.fmax.reduce([np.zeros(len(wanted.times)), *ages]))


def counted_within(lengths: np.ndarray) -> np.ndarray:
    """Lengths of 2 and 3 give 0, 1, 0, 1, 2."""
    return np.asarray(np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths))


def microseconds(times: pd.Series | pd.DatetimeIndex) -> np.ndarray:
    return np.asarray(pd.DatetimeIndex(times).as_unit("us").asi8)


class _Newest:
    """Looks up rows of a table by their time, among those that had arrived by a given moment."""

    def __init__(self, times: np.ndarray, arrivals: np.ndarray, table: np.ndarray, step: timedelta) -> None:
        self._step = step // timedelta(microseconds=1)
        self._distinct_times, time_ranks = np.unique(times, return_inverse=True)
        self._distinct_arrivals, arrival_ranks = np.unique(arrivals, return_inverse=True)
        keys = time_ranks * len(self._distinct_arrivals) + arrival_ranks
        order = np.argsort(keys)
        self._keys, self._times, self._table = keys[order], times[order], table[order]

    def at(self, issue_times: pd.DatetimeIndex, times: pd.DatetimeIndex) -> np.ndarray:
        """Between two of the file's times a value is interpolated, or held if the later has not arrived."""
        if not len(self._table):
            return np.full((len(times), self._table.shape[1]), np.nan)
        arrived = np.searchsorted(self._distinct_arrivals, microseconds(issue_times), side="right")
        past = (microseconds(times) - self._distinct_times[0]) % self._step
        start = microseconds(times) - past
        before = self._rows(start, arrived)
        if not past.any():
            return before
        after = self._rows(start + self._step, arrived)
        return np.where(np.isnan(after), before, before + (past / self._step)[:, None] * (after - before))

    def _rows(self, times: np.ndarray, arrived: np.ndarray) -> np.ndarray:
        too_new = np.searchsorted(self._distinct_times, times) * len(self._distinct_arrivals) + arrived
        row = np.searchsorted(self._keys, too_new) - 1
        is_found = (row >= 0) & (self._times[row] == times)
        return np.where(is_found[:, None], self._table[row], np.nan)


def column_inputs(weather: Sequence[WeatherRuns], wanted: Wanted) -> list[dict[str, np.ndarray]]:
    """Each model's columns as they stand in its files, under names that no other model has."""
    taken: set[str] = set()
    inputs = []
    for runs in weather:
        columns = {}
        for header, column in runs.values.items():
            is_direction = header in (runs.known.directions or ())
            for suffix, part in parts_of(column.to_numpy(), is_direction).items():
                code = f"known_{safe_code(header)}{suffix}"
                name = f"{code}_{len(taken) + 1}(T)" if f"{code}(T)" in taken else f"{code}(T)"
                columns[name] = part
                taken.add(name)
        inputs.append(runs.at(wanted, columns))
    return inputs
