"""References, blends and intervals."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.metrics import mean_pinball_loss

from tests.farms import make_farm
from tests.store.inline import table_of, tune_inline
from tuner.data.recipe import Recipe
from tuner.data.references import references, strongest
from tuner.families import get_family
from tuner.serving.intervals.fitting import fit_intervals
from tuner.serving.intervals.quantiles import (
    DEFAULT_QUANTILES,
    rate_quantiles,
    table_conditions,
    within_range,
)
from tuner.store.ledger import Ledger
from tuner.tuning.blending import simplex_weights


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    make_farm(20_000).to_csv(path := tmp_path_factory.mktemp("farm") / "farm.csv", index=False)
    return table_of(path)


def test_the_mix_recovers_an_autoregression_from_the_training_range():
    rng = np.random.default_rng(0)
    naive = rng.normal(10, 1, 20_000)
    target = 10 + 0.6 * (naive - 10) + rng.normal(0, 0.8, len(naive))
    frame = pd.DataFrame({"split": ["train", "test"] * 10_000, "naive": naive, "target": target})
    frame.loc[1::2, "target"] = 99
    assert references(frame)["mix"][0] == pytest.approx({"mean": 10, "naive_weight": 0.6}, abs=0.03)


def test_the_strongest_reference_is_chosen_on_validation():
    scores = {"naive": (3, 1), "mean": (2, 9), "tuned": (1, 1)}
    named = {role: {"val_nrmse": val, "test_nrmse": test} for role, (val, test) in scores.items()}
    assert strongest(named, "rmse") == "mean"


@pytest.mark.parametrize("seed", range(5))
def test_a_blend_is_the_best_point_of_the_simplex(seed):
    rng = np.random.default_rng(seed)
    errors = 10.0**seed * (rng.normal(size=(300, 1)) * rng.uniform(1, 2, 5) + rng.normal(size=(300, 5)))
    errors[:, 4] = errors[:, 3]

    def loss(weights):
        return np.mean((errors @ weights) ** 2) / np.mean(errors**2)

    to_one = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    oracle = minimize(loss, np.full(5, 0.2), bounds=[(0, 1)] * 5, constraints=to_one)
    weights = simplex_weights(errors)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert loss(weights) <= oracle.fun + 1e-9


@pytest.mark.parametrize("recalls_training", [False, True])
def test_intervals_cover_follow_the_conditions_and_never_cross(table, recalls_training):
    frame, recipe = table.frame, Recipe.model_validate(table.recipe)
    target, forecasts = frame["target"].to_numpy(), frame["naive"].to_numpy()
    if recalls_training:
        forecasts = np.where(frame["split"] == "train", target, forecasts)
    now = table_conditions(frame, table.series, recipe)
    intervals, test = fit_intervals(frame, now, forecasts), (frame["split"] == "test").to_numpy()

    many = intervals.quantiles(forecasts, now, np.linspace(0.01, 0.99, 40))
    assert (np.diff(many) >= 0).all()
    assert 0 <= many.min() < many.max() <= max(table.normaliser, now.naive.max())
    quantiles = intervals.quantiles(forecasts, now, DEFAULT_QUANTILES)[test]
    rated = rate_quantiles(target[test], quantiles, DEFAULT_QUANTILES, 100)
    assert 76 < rated["coverage"] < 84
    losses = [
        mean_pinball_loss(target[test], q, alpha=a)
        for q, a in zip(quantiles.T, DEFAULT_QUANTILES, strict=True)
    ]
    assert rated["pinball"] == pytest.approx(np.mean(losses))
    width, level = quantiles[:, 2] - quantiles[:, 0], now.naive[test] / table.normaliser
    assert width[(level > 0.3) & (level < 0.7)].mean() > 5 * width[level < 0.02].mean()


def test_only_a_declared_capacity_overrules_the_last_measurement(table):
    recipe = Recipe.model_validate(table.recipe)
    top = recipe.normaliser
    values, naive = np.array([-50, -50, 2 * top, 2 * top]), np.array([0, -9, 0, 1.1 * top])
    assert within_range(values, naive, recipe, -5).tolist() == [-5, -9, top, 1.1 * top]
    assert within_range(values, naive, recipe.model_copy(update={"capacity": top}))[-1] == top


def test_a_winner_that_disagrees_with_its_refit_gives_way_to_the_best_leader_alone(tmp_path, monkeypatch):
    make_farm(600).to_csv(path := tmp_path / "farm.csv", index=False)
    table, space = table_of(path), {"n_estimators": [10], "learning_rate": [0.01, 0.3]}
    sound = tune_inline(table, tmp_path / "sound", space)
    family = get_family("lightgbm")
    train, swapped = family.train, {0.01: 0.3, 0.3: 0.01}

    def wrongly(prepared, params, *rest):
        train(prepared, {"learning_rate": swapped[params["learning_rate"]]}, *rest)

    monkeypatch.setattr(family, "train", wrongly)
    assert tune_inline(table, tmp_path, space).reported["tuned"].scores == sound.reported["tuned"].scores
    with Ledger(tmp_path) as ledger:
        assert "inexact" in ledger.facts(ledger.study().id)
