"""The parts of a schedule's model: its folds, its objective and its quantiles."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from tuner.serving.schedules.calibration import persistence_weights, with_persistence
from tuner.serving.schedules.members import normal_pinball, site_folds
from tuner.serving.schedules.rows import total_of
from tuner.serving.schedules.spread import LEVELS, Spread, at_levels


def daily_rows(**days_by_site):
    end, parts = pd.Timestamp("2024-06-01", tz="UTC"), []
    for site, days in days_by_site.items():
        times = pd.date_range(end=end, periods=days, freq="D")
        parts.append(pd.DataFrame({"site": site, "time": times, "fold": (end - times).days // 7 % 3}))
    return pd.concat(parts, ignore_index=True).assign(target=0.5, wind=1.0)


@pytest.mark.parametrize(
    ("is_pooled", "expected"),
    [
        (False, {("old",): {"old"}, ("older",): {"older"}, ("young",): {"old", "older", "young"}}),
        (True, {("old", "older", "young"): {"old", "older", "young"}}),
    ],
)
def test_a_young_site_learns_from_all_and_every_row_is_scored_once(is_pooled, expected):
    rows = daily_rows(old=100, older=200, young=10)
    folds = site_folds(rows, ["wind"], is_pooled=is_pooled)
    for sites, (train, scored) in zip(folds.sites, folds.problem.folds, strict=True):
        assert set(rows["site"][train]) - {"young"} == expected[tuple(sites)] - {"young"}
        assert set(rows["site"][scored]) <= set(sites)
        assert not set(rows["fold"][train]) & set(rows["fold"][scored])
    assert sorted(np.concatenate([fold.scored for fold in folds.problem.folds])) == list(rows.index)


def test_the_objective_is_the_pinball_loss_of_normal_quantiles():
    missed, levels = np.random.default_rng(0).laplace(size=500), np.linspace(0, 1, 4001)[1::2]
    above = missed[:, None] - norm.ppf(levels, scale=np.sqrt(np.mean(missed**2)))
    expected = np.maximum(levels * above, (levels - 1) * above).mean()
    assert normal_pinball(missed, np.zeros(500)) == pytest.approx([expected], rel=1e-4)


def test_quantiles_follow_their_conditions_and_a_calm_is_exactly_zero():
    random = np.random.default_rng(0)
    centre, width = random.uniform(-0.2, 0.6, 20_000), random.uniform(0.02, 0.15, 20_000)
    spread = Spread.learned(np.column_stack([centre, width]), random.normal(centre, width).clip(0, 1))
    asked = np.array([[0.4, 0.04], [0.4, 0.12], [0.03, 0.1]])
    found = at_levels(spread.quantiles(asked), [0.1, 0.5, 0.9])
    assert found == pytest.approx(norm.ppf([0.1, 0.5, 0.9], asked[:, :1], asked[:, 1:]).clip(0), abs=0.02)
    assert found[2, 0] == 0


def test_levels_between_and_beyond_the_learned_ones_lie_on_a_line():
    levels = [0.001, 0.01, 0.2, 0.995]
    assert at_levels(np.array([LEVELS]), levels)[0] == pytest.approx(levels)


def test_the_total_weighs_by_capacity_and_is_blank_if_a_site_is():
    rows = pd.DataFrame(
        {"issue_time": 0, "time": [1, 1, 2, 2], "capacity": [30, 10] * 2, "measured": [1, 0, 1, np.nan]}
    )
    assert total_of(rows, ["measured"])["measured"].tolist() == pytest.approx([0.75, np.nan], nan_ok=True)


def test_the_first_hours_lean_on_the_last_measurement_unless_it_is_late():
    random, hour = np.random.default_rng(0), timedelta(hours=1)
    lead, latest, blended = np.tile([1, 2, 12], 300), random.uniform(size=900), random.uniform(size=900)
    target = blended + 0.8**lead * (latest - blended) + random.normal(0, 0.02, 900)
    rows = pd.DataFrame({"lead": lead, "latest_age": 0, "latest_output": latest, "target": target})
    weights = persistence_weights(rows, blended, hour)
    assert weights == pytest.approx({1: 0.8, 2: 0.64}, abs=0.01)
    late = pd.DataFrame({"lead": 1, "latest_age": [0, 1, 24], "latest_output": 1.0})
    assert with_persistence(late, np.zeros(3), weights, hour) == pytest.approx([0.8, 0.64, 0], abs=0.01)
