"""Whether two forecasts really differ on the test range, when errors close in time depend on each other.

`arch` and `statsmodels` have these methods, and the tests hold this file to them. Importing them would
take longer than the whole report on one search.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, islice
from typing import Any, Literal

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from tuner.core.metrics import Metric, Vector, skill
from tuner.report.evidence import Evidence
from tuner.report.searches import ScoredModel

LOSS_POWERS = {"rmse": 2, "mae": 1}
Verdict = Literal["better", "worse", "cannot be told apart", "too few rows to tell"]
LEVEL = 0.05
RESAMPLES = 2000
MIN_BLOCKS = 5


@dataclass(frozen=True)
class Difference:
    """`gain` is how far the model's test error is below the other's, in percent. NaN where unknown."""

    model: ScoredModel
    other: ScoredModel
    gain: float
    low: float = math.nan
    high: float = math.nan
    p_alone: float = math.nan
    p: float = math.nan  # allowing for all the report's comparisons

    @property
    def is_significant(self) -> bool:
        return self.p < LEVEL

    @property
    def verdict(self) -> Verdict:
        if math.isnan(self.p):
            return "too few rows to tell"
        if not self.is_significant:
            return "cannot be told apart"
        return "better" if self.gain > 0 else "worse"


@dataclass(frozen=True)
class Differences:
    block: int | None
    tuning: list[Difference]
    naive: list[Difference]  # each contender, the best on validation first
    models: list[Difference]  # each pair of winners, the better on validation first
    stronger: list[Difference]  # as `naive`, against the strongest reference if that is another
    blend: list[Difference]  # against the best single model

    @property
    def reference(self) -> list[Difference]:
        return self.stronger or self.naive

    @property
    def everything(self) -> list[Difference]:
        return [*self.tuning, *self.naive, *self.models, *self.stronger, *self.blend]


@dataclass(frozen=True)
class Losses:
    """A model's on the test range, in the order of time. Without a `block` there are too few to test."""

    model: ScoredModel
    values: Vector
    block: int | None

    @cached_property
    def resampled_means(self) -> Vector:
        assert self.block
        return resampled_means(self.values, self.block)


def difference(ours: Losses, theirs: Losses, metric: Metric) -> Difference:
    gain = float(gain_over(ours.values.mean(), theirs.values.mean(), metric))
    if ours.block is None:
        return Difference(ours.model, theirs.model, gain)
    gains = gain_over(ours.resampled_means, theirs.resampled_means, metric)
    p = diebold_mariano(ours.values - theirs.values, ours.block)
    return Difference(ours.model, theirs.model, gain, *interval(gains, len(ours.values), ours.block), p)


def adjusted(differences: Sequence[Difference]) -> list[Difference]:
    """With the p that allows for their number."""
    p_values = holm([each.p_alone for each in differences]).tolist()
    return [replace(each, p=p) for each, p in zip(differences, p_values, strict=True)]


def compare(evidence: Evidence) -> Differences:
    block = block_of(evidence)
    own = {model: Losses(model, losses(evidence, model), block) for model in evidence.everything}
    winners = [search.models["tuned"] for search in evidence.by_winner]
    reference, blend = evidence.reference, evidence.blend
    groups = [
        [(model, evidence.search_of(model).models["default"]) for model in winners],
        [(model, evidence.naive) for model in evidence.contenders],
        list(combinations(winners, 2)),
        [(model, reference) for model in evidence.contenders if reference is not evidence.naive],
        [(blend, evidence.ranking[0])] if blend else [],
    ]
    found = [
        difference(own[model], own[other], evidence.metric) for group in groups for model, other in group
    ]
    in_order = iter(adjusted(found))
    return Differences(block, *(list(islice(in_order, len(group))) for group in groups))


def skills(evidence: Evidence, model: ScoredModel) -> dict[str, float | None]:
    """On the test range, over the strongest reference and over naive."""
    _, score = evidence.score_names
    return {
        column: None if model is other else skill(model.row.scores[score], other.row.scores[score])
        for column, other in [("test_skill_reference", evidence.reference), ("test_skill", evidence.naive)]
    }


def losses(evidence: Evidence, model: ScoredModel) -> Vector:
    """Of the test rows, in the order of time."""
    return np.abs(evidence.test_residuals(model)) ** LOSS_POWERS[evidence.metric]


def gain_over(mean_loss: Any, other: Any, metric: Metric) -> Any:
    """NaN against a perfect forecast, which leaves no scale."""
    return 100 * (1 - (mean_loss / np.where(other > 0, other, np.nan)) ** (1 / LOSS_POWERS[metric]))


def block_of(evidence: Evidence) -> int | None:
    return block_length(len(evidence.test), evidence.recipe.steps_back if evidence.has_series else 1)


def block_length(rows: int, steps_ahead: int) -> int | None:
    """None if the rows make too few blocks to tell anything.

    The square-root rule is for dependence of unknown length. Forecasts also overlap for a whole horizon.
    """
    length = max(math.ceil(1.3 * math.sqrt(rows)), 4 * steps_ahead)
    return length if rows >= MIN_BLOCKS * length else None


def long_run_variance(values: Vector, block: int) -> float:
    """Newey and West's, with `block` - 1 lags: the same as the variance of moving sums."""
    padding = np.zeros(block)
    totals = np.concatenate([padding, values - values.mean(), padding]).cumsum()
    return float(np.square(totals[block:] - totals[:-block]).sum() / (block * len(values)))


def diebold_mariano(differences: Vector, block: int) -> float:
    """The two-sided p-value for "the mean of these differences in loss is zero"."""
    freedom, inflation = _few_blocks(len(differences), block)
    error = inflation * math.sqrt(long_run_variance(differences, block) / len(differences))
    mean = abs(float(differences.mean()))
    return float(2 * stdtr(freedom, -mean / error)) if error else float(mean == 0)


def holm(p_values: Sequence[float]) -> Vector:
    """Adjusted so that the chance of any false finding among them all stays at the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def resampled_means(values: Vector, block: int) -> Vector:
    """Means under the circular block bootstrap. Series of one length get the same draws, so they pair up."""
    rows = len(values)
    lengths = np.diff(np.append(np.arange(0, rows, block), rows))
    starts = np.random.default_rng(0).integers(rows, size=(RESAMPLES, len(lengths)))
    totals = np.concatenate([[0], values, values[:block]]).cumsum()
    return (totals[starts + lengths] - totals[starts]).sum(axis=1) / rows


def interval(resampled: Vector, rows: int, block: int) -> tuple[float, float]:
    """A percentile interval, widened as the test is."""
    freedom, inflation = _few_blocks(rows, block)
    tail = ndtr(inflation * stdtrit(freedom, LEVEL / 2))
    low, high = np.quantile(resampled, [tail, 1 - tail])
    return float(low), float(high)


def _few_blocks(rows: int, block: int) -> tuple[float, float]:
    """A variance from few blocks is uncertain and too low: Student's degrees of freedom, and a factor."""
    return 1.5 * rows / block, (1 - block / rows) ** -0.5
