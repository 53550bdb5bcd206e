"""The search on plain arrays, with no table, MLflow or report."""

import errno
import time
from dataclasses import replace

import numpy as np
import optuna
import pytest
from lightgbm import LGBMRegressor
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import KFold

from tests.farms import make_rows
from tuner.core.budget import Budget
from tuner.core.problem import Fold, Objective, Problem
from tuner.errors import TunerError
from tuner.families import get_family
from tuner.search import accounts
from tuner.search.engine import refit, search
from tuner.space import parse_space
from tuner.store.ledger import MemoryLedger
from tuner.strategies import get_strategy
from tuner.workers import Job
from tuner.workers.training import InProcessWorker

ROWS = make_rows(train=300)
X, Y = ROWS.x_train, ROWS.y_train
FOLDS = tuple(Fold(*each) for each in KFold(3, shuffle=True, random_state=0).split(X))
PLAIN = Problem(X, Y, FOLDS)
SPACE = {"n_estimators": [3, 12], "num_leaves": [3, 4, 5, 6], "learning_rate": [0.1, 0.2, 0.3]}
LIGHTGBM = get_family("lightgbm")


def steps_of(problem, ledger, strategy="grid", budget=None, parameters=SPACE, **attributes):
    space = parse_space({"model": "lightgbm", "parameters": parameters})
    chosen = get_strategy(strategy)(space, 0, problem.objective.metric)
    vars(chosen).update(attributes)
    search(problem, chosen, budget or Budget(), ledger, InProcessWorker(Job(LIGHTGBM, problem)))
    return sorted(ledger.steps(ledger.study().id), key=lambda step: step.number)


def pinball(actual, forecast, weights):
    return [mean_pinball_loss(actual, forecast, sample_weight=weights, alpha=0.9)]


def test_each_fold_of_equal_size_has_the_weighted_scores_of_the_estimator_alone():
    weights, ledger = np.random.default_rng(0).uniform(0.2, 3, len(Y)), MemoryLedger()
    problem = replace(PLAIN, weights=weights, objective=Objective("pinball", pinball, ("pinball",)))
    (step,) = steps_of(problem, ledger, budget=Budget(fits=1))
    params, forecasts = step.points[0] | {"n_estimators": 12}, np.empty(len(Y))
    by_fold, refitted = (
        ledger.fold_curves(ledger.study().id, step),
        refit(problem, params, 0, InProcessWorker(Job(LIGHTGBM, problem))),
    )
    for (train, scored), curve, trained in zip(FOLDS, by_fold, refitted, strict=True):
        alone = LGBMRegressor(**params, verbose=-1, n_jobs=1).fit(X[train], Y[train], weights[train])
        forecasts[scored] = alone.predict(X[scored])
        assert trained.forecasts == pytest.approx(forecasts[scored])
        assert [curve["pinball"][-1]] == pytest.approx(pinball(Y[scored], forecasts[scored], weights[scored]))
    assert step.scores["rmse"][-1] == pytest.approx(np.average((Y - forecasts) ** 2, weights=weights) ** 0.5)
    assert [step.scores["pinball"][-1]] == pytest.approx(pinball(Y, forecasts, weights))
    assert step.best_error == step.scores["pinball"].min()


def test_a_resumed_search_keeps_to_its_record_though_the_strategy_has_changed(monkeypatch):
    ledger = MemoryLedger()
    first = steps_of(PLAIN, ledger, "auto", Budget(fits=3))
    assert ledger.study().repeatable
    monkeypatch.setattr(LIGHTGBM, "starts", ({"num_leaves": 3, "learning_rate": 0.3},))
    resumed = steps_of(PLAIN, ledger, "auto", Budget(fits=5))
    assert [step.key for step in resumed[:3]] == [step.key for step in first]
    assert len(resumed) == 5
    assert not ledger.study().repeatable


def failing(monkeypatch, error, times):
    errors, train = [error] * times, LIGHTGBM.train

    def flaky(*arguments):
        if errors:
            raise errors.pop()
        train(*arguments)

    monkeypatch.setattr(LIGHTGBM, "train", flaky)


def test_a_fault_of_the_machine_is_tried_again_and_never_recorded(monkeypatch):
    ledger = MemoryLedger()
    failing(monkeypatch, OSError(errno.EMFILE, "Too many open files"), 4)
    with pytest.raises(TunerError, match="Too many open files"):
        steps_of(PLAIN, ledger, budget=Budget(fits=1))
    assert [step.error for step in steps_of(PLAIN, ledger, budget=Budget(fits=1))] == [None]


def test_an_error_counts_only_in_the_study_that_met_it(monkeypatch):
    ledger = MemoryLedger()
    failing(monkeypatch, KeyError("a bug"), 1)
    for _ in range(2):
        assert [bool(step.error) for step in steps_of(PLAIN, ledger, budget=Budget(fits=2))] == [True, False]
    again = steps_of(PLAIN, ledger, "random", Budget(fits=2))
    assert [(step.error, step.reused) for step in again] == [(None, False), (None, True)]


def test_a_time_budget_ends_a_running_fit(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "time", lambda: next(ticks))  # a second a tree
    ledger = MemoryLedger()
    for budget, reached in [(Budget(seconds=500), [5]), (Budget(), [5, 200])]:
        (step,) = steps_of(PLAIN, ledger, "grid", budget, {"n_estimators": [5, 200]})
        assert (step.scores["trees"].tolist(), step.error) == (reached, None)
    monkeypatch.setattr(accounts, "FIRST_SCORE_SECONDS", 0)
    with pytest.raises(TunerError, match="time ran out before any fit"):
        steps_of(PLAIN, MemoryLedger(), "grid", Budget(seconds=500), {"n_estimators": [200]})


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_any_optuna_sampler_can_drive_a_search():
    grid = optuna.samplers.GridSampler({"num_leaves": [3, 6], "learning_rate": [0.2]})
    steps = steps_of(PLAIN, MemoryLedger(), "tpe", Budget(fits=2), sampler=grid)
    assert {tuple(step.points[0].values()) for step in steps} == {(0.2, 3), (0.2, 6)}
    ranges = SPACE | {"learning_rate": {"min": 0.05, "max": 0.5}}
    for sampler in (optuna.samplers.QMCSampler(seed=0), optuna.samplers.NSGAIISampler(seed=0)):
        assert len(steps_of(PLAIN, MemoryLedger(), "tpe", Budget(fits=10), ranges, sampler=sampler)) == 10
