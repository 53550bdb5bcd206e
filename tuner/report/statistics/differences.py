"""The comparisons that a report makes on the test range, which no choice has seen."""

import math
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations
from typing import Any, Literal

import numpy as np
import pandas as pd

from tuner.core.metrics import Metric, Vector, skill
from tuner.report.evidence.records import Evidence, Model
from tuner.report.statistics import blocks

TEST_PARTS = 4
LOSS_POWERS = {"rmse": 2, "mae": 1}
Verdict = Literal["better", "worse", "cannot be told apart", "too few rows to tell"]


@dataclass(frozen=True)
class Difference:
    """`gain` is how far the model's test error is below the other's, in percent. NaN where unknown."""

    model: Model
    other: Model
    gain: float
    low: float = math.nan
    high: float = math.nan
    p_alone: float = math.nan
    p: float = math.nan  # allowing for all the report's comparisons

    @property
    def is_significant(self) -> bool:
        return self.p < blocks.LEVEL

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


def compare(evidence: Evidence) -> Differences:
    rows = len(evidence.test)
    block = blocks.block_length(rows, evidence.steps_ahead)
    losses = cache(partial(_losses, evidence))

    @cache
    def resampled(model: Model, block: int) -> Vector:
        return blocks.resampled_means(losses(model), block)

    def difference(model: Model, other: Model) -> Difference:
        gain = float(_gain(losses(model).mean(), losses(other).mean(), evidence.metric))
        if block is None:
            return Difference(model, other, gain)
        gains = _gain(resampled(model, block), resampled(other, block), evidence.metric)
        p = blocks.diebold_mariano(losses(model) - losses(other), block)
        return Difference(model, other, gain, *blocks.interval(gains, rows, block), p)

    winners = [search.models["tuned"] for search in evidence.by_winner]
    reference, blend = evidence.reference, evidence.blend
    groups = [
        [difference(model, evidence.search_of(model).models["default"]) for model in winners],
        [difference(model, evidence.naive) for model in evidence.contenders],
        [difference(*pair) for pair in combinations(winners, 2)],
        [difference(model, reference) for model in evidence.contenders if reference is not evidence.naive],
        [difference(blend, evidence.ranking[0])] if blend else [],
    ]
    adjusted = iter(blocks.holm([each.p_alone for group in groups for each in group]).tolist())
    return Differences(block, *([replace(each, p=next(adjusted)) for each in group] for group in groups))


def skills(evidence: Evidence, model: Model) -> dict[str, float | None]:
    """On the test range, over the strongest reference and over naive."""
    _, score = evidence.score_names
    return {
        column: None if model is other else skill(model.row.scores[score], other.row.scores[score])
        for column, other in [("test_skill_reference", evidence.reference), ("test_skill", evidence.naive)]
    }


def skill_by_part(evidence: Evidence, model: Model) -> pd.Series:
    """The gain over the strongest reference in consecutive parts of the test range, by their first times."""
    parts = np.array_split(np.arange(len(evidence.test)), TEST_PARTS)
    own, other = _losses(evidence, model), _losses(evidence, evidence.reference)
    gains = [float(_gain(own[part].mean(), other[part].mean(), evidence.metric)) for part in parts]
    return pd.Series(gains, evidence.test["time"].sort_values().iloc[[part[0] for part in parts]])


def _losses(evidence: Evidence, model: Model) -> Vector:
    """In the order of time, which a block must follow and a shuffled table does not."""
    order = evidence.test["time"].argsort().to_numpy()
    return np.abs(evidence.test_errors(model))[order] ** LOSS_POWERS[evidence.metric]


def _gain(mean_loss: Any, other: Any, metric: Metric) -> Any:
    """NaN against a perfect forecast, which leaves no scale."""
    return 100 * (1 - (mean_loss / np.where(other > 0, other, np.nan)) ** (1 / LOSS_POWERS[metric]))
