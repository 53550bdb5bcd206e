import itertools
import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import check_grad

from tuner.core.fits import CURVE, is_checkpoint
from tuner.space import parse_space
from tuner.strategies import get_strategy
from tuner.strategies._surrogate import Surrogate


def wave(x):
    return np.sin(5 * x[:, 0])


def test_the_surrogates_gradient_is_that_of_its_objective():
    x = np.random.default_rng(0).random((25, 3))
    squares, surprise = (x[:, None] - x).reshape(-1, 3) ** 2, Surrogate(3)._surprise
    value, gradient = (lambda logs, i=i: surprise(logs, squares, wave(x))[i] for i in (0, 1))
    assert check_grad(value, gradient, np.array([-0.5, 0.2, 0.4, 0.1, -2.0])) < 1e-4


def test_the_surrogate_learns_a_function_and_is_surer_where_a_fit_is_running():
    generator, surrogate = np.random.default_rng(1), Surrogate(3)
    x, at = generator.random((40, 3)), generator.random((20, 3))
    surrogate.adapt(x, wave(x))
    mean, deviation = surrogate.predict(x, wave(x), at)
    same_mean, narrower = surrogate.predict(np.vstack([x, at]), wave(x), at)
    assert mean == pytest.approx(wave(at), abs=0.1)
    assert same_mean == pytest.approx(mean)
    assert (narrower < deviation).all()


def proposals(parameters, error_of, fits):
    strategy = get_strategy("auto")(parse_space({"model": "xgboost", "parameters": parameters}), 0)
    for proposal in itertools.islice(iter(strategy.ask, None), fits):
        point, counts = proposal.candidate.points[0], proposal.candidate.counts
        strategy.tell(proposal, np.array([(count, error_of(point), 0, 0, 1, 1) for count in counts], CURVE))
        yield point


def test_of_equally_good_fits_auto_prefers_the_cheap_ones():
    parameters = {"num_parallel_tree": [1, 20], "gamma": list(range(30)), "reg_alpha": list(range(30))}
    points = proposals(parameters, lambda point: abs(point["gamma"] - 7) + abs(point["reg_alpha"] - 22), 40)
    assert sum(point["num_parallel_tree"] == 1 for point in points) >= 28


def test_auto_finds_the_best_of_unordered_values():
    objectives = ["reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror"]
    parameters = {"objective": objectives, "gamma": {"min": 0.0, "max": 1.0}}

    def error_of(point):
        return (point["objective"] != objectives[2]) + (point["gamma"] - 0.8) ** 2

    assert min(map(error_of, proposals(parameters, error_of, 25))) < 0.002


@pytest.mark.parametrize(
    ("parameters", "fits"), [({"n_estimators": [10]}, 1), ({"max_depth": {"min": 2, "max": 5}}, 4)]
)
def test_auto_ends_when_a_tiny_space_is_used_up(parameters, fits):
    assert len(list(proposals(parameters, lambda point: 1, 10))) == fits


def test_auto_makes_its_first_proposals_without_the_slow_imports():
    program = """
import sys
from tuner.space import load_space
from tuner.strategies.auto import Auto
auto = Auto(load_space("lightgbm"), 0)
print(all([auto.ask() for _ in range(8)]), *{"optuna", "scipy"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True\n"


def test_auto_screens_at_a_high_rate_and_runs_the_best_screen_again_at_a_lower_one():
    parameters = {
        "n_estimators": [100, 300, 1000],
        "learning_rate": [0.01, 0.05, 0.15],
        "gamma": list(range(40)),
    }
    strategy, runs = get_strategy("auto")(parse_space({"model": "xgboost", "parameters": parameters}), 0), []
    for proposal in itertools.islice(iter(strategy.ask, None), 16):
        rate, gamma = (proposal.candidate.points[0][name] for name in ("learning_rate", "gamma"))
        floor = 1 + abs(gamma - 30) / 100 + rate
        whole = [(n, floor + np.exp(-rate * n / 3), 0, 0, n, n) for n in range(1, 1001) if is_checkpoint(n)]
        strategy.tell(proposal, curve := proposal.fit.cut(np.array(whole, CURVE)))
        runs.append((rate, gamma, curve["trees"][-1]))
    screens = {gamma: trees for rate, gamma, trees in runs if rate == 0.15}
    promoted = {gamma for rate, gamma, _ in runs if rate < 0.15}
    assert max(screens.values()) <= 300
    assert min(abs(gamma - 30) for gamma in promoted) <= 2
    assert 0 in screens.keys() - promoted
    assert promoted < screens.keys()
