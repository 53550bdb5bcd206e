"""Declared stops and curtailment. Those of the past are no targets, and planned ones limit a forecast."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from tuner.data.cleaning.capacity import in_target_unit
from tuner.data.cleaning.grid import Grid
from tuner.data.log import Log, listed
from tuner.data.reading.cells import Source
from tuner.data.reading.outages import read_outages
from tuner.data.reading.sensors import Sensor
from tuner.data.settings import FileConventions, Preparation
from tuner.errors import InputError

if TYPE_CHECKING:
    from tuner.data.recipe import Recipe

COLUMNS = ["start", "end", "site", "turbine", "left", "unit"]
CLEARLY_NO_SHARE = 100  # against a capacity above this, a limit of 1 or less can only be a share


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
            if any(known) and (
                unknown := sorted(each for each in named[key] if each.casefold() not in folded)
            ):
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
        return _share_covered(self.periods, times, step, stamps) > 0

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

    def turbines_left(self, times: pd.Series, recipe: "Recipe") -> np.ndarray:
        """The share of the farm that its turbines' own outages leave running. All are taken to be alike."""
        lost = np.zeros(len(times))
        for _, periods in (
            self.periods[self.periods["turbine"] != ""].groupby("turbine") if recipe.turbines else ()
        ):
            each_one = recipe.normaliser / len(recipe.turbines)
            losses = [
                (1 - left / each_one).clip(0) * part
                for left, part in _limits(periods, times, recipe, each_one)
            ]
            lost += np.max(losses, axis=0) / len(recipe.turbines)
        return 1 - lost

    def capped(self, values: np.ndarray, times: pd.Series, recipe: "Recipe") -> np.ndarray:
        """`values` have a row for each time. A limit for part of a step holds for that part of its output."""
        periods = self.periods[self.periods["turbine"] == ""] if recipe.turbines else self.periods
        capped = values
        for left, part in _limits(periods, times, recipe, recipe.normaliser):
            capped = np.minimum(capped, values - part[:, None] * (values - left).clip(0))
        return capped


def _limits(
    periods: pd.DataFrame, times: pd.Series, recipe: "Recipe", capacity: float
) -> Iterator[tuple[np.float64, np.ndarray]]:
    """Each limit in the target's unit, with the share of each step for which it holds."""
    bare = periods["left"][periods["unit"] == ""]
    are_shares = len(bare) > 0 and bare.max() <= 1
    if are_shares and 1.2 < capacity <= CLEARLY_NO_SHARE:
        raise InputError(
            f"A capacity left of {bare.max():g} could be a share, or in the target's unit. Write it as "
            f"{100 * bare.max():g}%, or with its unit."
        )
    header = recipe.columns.target or ""
    target = Sensor(header, recipe.series_kinds["target"], recipe.units.get(header), None)
    for (left, unit), alike in periods.groupby(["left", "unit"]):
        if unit == "%":
            limit = left / 100 * capacity
        elif unit:
            limit = in_target_unit(f"{left:f}{unit}", target, recipe.table_step)
        else:
            limit = left * capacity if are_shares else left * recipe.normaliser / recipe.scale.normaliser
        yield np.float64(limit), _share_covered(alike, times, recipe.table_step, recipe.stamps)


def _share_covered(
    periods: pd.DataFrame, times: pd.Index | pd.Series, step: timedelta, stamps: str
) -> np.ndarray:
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
