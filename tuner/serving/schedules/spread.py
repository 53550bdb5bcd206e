"""Quantiles of a schedule, learned from how far the forecasts missed in weeks that their models never saw.

One small network serves all sites, and another their total. Each gets only a few inputs: a year holds few
independent spells of weather, and with more the network learns those by heart.
"""

import math
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from tuner.core.metrics import Array, Vector
from tuner.core.perceptron import Perceptron, Training
from tuner.data.schedule import HOUR
from tuner.serving.schedules.rows import total_of

# The levels that are learned. Any other lies on the line between its neighbours.
LEVELS = (0.01, 0.03, 0.06, 0.1, 0.17, 0.25, 0.33, 0.42, 0.5, 0.58, 0.67, 0.75, 0.83, 0.9, 0.94, 0.97, 0.99)
LEARNED = [f"quantile {level}" for level in LEVELS]  # their columns
AGE = "latest_age"  # the input that tells how old the last measurement is, if the models get any
HOURS_AROUND = range(-4, 5)
UNITS, BATCH, STEPS = 24, 256, 2500


class Spread(BaseModel):
    """From `conditions` to quantiles, as shares of the capacity."""

    # Of each condition. Beyond its range in training, it counts as that range's end.
    lowest: list[float] = Field(repr=False)
    highest: list[float] = Field(repr=False)
    centre: list[float] = Field(repr=False)
    scale: list[float] = Field(repr=False)
    weights: list[float] = Field(default=[], repr=False)

    @classmethod
    def learned(cls, conditions: Array, target: Vector) -> Self:
        spread = cls(
            lowest=conditions.min(axis=0).tolist(),
            highest=conditions.max(axis=0).tolist(),
            centre=conditions.mean(axis=0).tolist(),
            scale=conditions.std(axis=0).clip(1e-3).tolist(),
        )
        # The fewer the rows, the more the weights must be held back.
        decay = min(130 / len(target) ** 0.5, 4)
        epochs = math.ceil(STEPS * BATCH / max(len(target), BATCH))
        training = Training(epochs, 0.01, decay, input_noise=0, batch_size=BATCH, seed=0)
        network = Perceptron(spread._sizes)
        network.fit(spread._standard(conditions), target.clip(0, 1), LEVELS, training)
        return spread.model_copy(update={"weights": network.values.tolist()})

    def quantiles(self, conditions: Array) -> Array:
        """A column for each of `LEVELS`."""
        return Perceptron(self._sizes, np.array(self.weights)).quantiles(self._standard(conditions))

    @property
    def _sizes(self) -> tuple[int, ...]:
        return len(self.centre), UNITS, UNITS, len(LEVELS)

    def _standard(self, conditions: Array) -> Array:
        return (conditions.clip(self.lowest, self.highest) - self.centre) / self.scale


class Spreads(BaseModel):
    """The `rows` that its methods take are in shares, ordered as a table's, and each has a `forecast`."""

    step: timedelta
    # Of each site: its mean absolute error, how often it stands still, and the output that it seldom passes.
    traits: dict[str, tuple[float, float, float]]
    sites: Spread
    total: Spread | None

    @classmethod
    def learned(cls, rows: pd.DataFrame, step: timedelta) -> Self:
        """From forecasts whose models did not train on their targets."""
        traits = {str(site): _traits(own) for site, own in rows[["target", "forecast"]].groupby(rows["site"])}
        own = conditions(rows, step, _traits_by_row(traits, rows))
        of_sites, of_total = Spread.learned(own, rows["target"].to_numpy()), None
        if len(traits) > 1:
            # Where a site has a gap, the others still show how the errors of a sum behave.
            total = total_of(rows, list(rows.filter(["target", "forecast", "naive", AGE])))
            summed = conditions(total, step, total["concentration"])
            of_total = Spread.learned(summed, total["target"].to_numpy())
        return cls(step=step, traits=traits, sites=of_sites, total=of_total)

    def of_sites(self, rows: pd.DataFrame) -> Array:
        return self.sites.quantiles(conditions(rows, self.step, _traits_by_row(self.traits, rows)))

    def of_total(self, total: pd.DataFrame) -> Array:
        """If only one site had anything to learn from, its errors stand in for the total's."""
        if self.total is None:
            return self.of_sites(total)
        return self.total.quantiles(conditions(total, self.step, total["concentration"]))


def _traits(rows: pd.DataFrame) -> tuple[float, float, float]:
    target = rows["target"]
    return (target - rows["forecast"]).abs().mean(), (target <= 0).mean(), target.quantile(0.97)


def _traits_by_row(traits: Mapping[str, Sequence[float]], rows: pd.DataFrame) -> pd.DataFrame:
    """A site without any gets those of the site with the largest errors."""
    by_site = pd.DataFrame.from_dict(dict(traits), orient="index")
    return by_site.reindex(rows["site"]).fillna(by_site.loc[by_site[0].idxmax()])


def conditions(rows: pd.DataFrame, step: timedelta, traits: pd.DataFrame | pd.Series) -> Array:
    """What an error depends on: the level, ramps in the forecast or in the weather, and how much is known.

    `traits` tell one site, or one sum of sites, from another.
    """
    keys = rows[["site", "issue_time"]]
    is_first = (keys != keys.shift()).any(axis="columns").to_numpy()
    starts, run = np.flatnonzero(is_first), is_first.cumsum() - 1
    first, last = starts[run], np.append(starts[1:], len(rows))[run] - 1
    offsets = np.round([hours * HOUR / step for hours in HOURS_AROUND]).astype(int)
    around = (np.arange(len(rows))[:, None] + offsets).clip(first[:, None], last[:, None])
    forecast, weather = (rows[name].to_numpy(float) for name in ("forecast", "naive"))
    lead = ((rows["time"] - rows["issue_time"]) / HOUR).to_numpy()
    nearby = forecast[around]
    ramps = nearby.std(axis=1), weather[around].std(axis=1)
    adjacent = np.abs(HOURS_AROUND) <= 1
    levels = forecast, nearby[:, adjacent].mean(axis=1), nearby.mean(axis=1), weather
    return np.column_stack([*levels, *ramps, np.log1p(lead), traits, rows.filter([AGE])])


def at_levels(learned: Array, levels: Sequence[float]) -> Array:
    """From the quantiles at `LEVELS`. Beyond the outermost, they go on to nothing and to the capacity."""
    known = np.array([0, *LEVELS, 1])
    quantiles = np.column_stack([np.zeros(len(learned)), learned, np.ones(len(learned))])
    below = known.searchsorted(levels, side="right") - 1
    part = (levels - known[below]) / (known[below + 1] - known[below])
    return quantiles[:, below] + part * (quantiles[:, below + 1] - quantiles[:, below])
