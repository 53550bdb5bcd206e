import numpy as np
import pytest

from tuner.core.budget import parse_seconds
from tuner.core.fits import CURVE, Fit, StopRule, is_checkpoint
from tuner.core.metrics import errors
from tuner.errors import InputError


def curve(error_at, length):
    return np.array([(n, error_at(n), 0, 0, n, n) for n in range(1, length + 1) if is_checkpoint(n)], CURVE)


def falling(trees):
    return 1 + 10 / trees


def test_a_longer_curve_is_cut_and_a_shorter_one_is_no_answer():
    assert Fit({}, (50, 100)).cut(curve(falling, 300))["trees"][-1] == 100
    assert Fit({}, (50, 400)).cut(curve(falling, 300)) is None


def test_a_curve_that_skipped_a_listed_count_is_no_answer():
    assert Fit({}, (33, 100)).cut(curve(falling, 300)) is None


def test_a_short_curve_answers_if_the_rule_fires_within_it():
    assert Fit({}, (50, 400), StopRule(bar=0.5)).cut(curve(falling, 300))["trees"][-1] < 300
    assert Fit({}, (50, 400), StopRule(bar=1.025)).cut(curve(falling, 300)) is None


def test_a_curve_that_can_still_win_is_never_stopped():
    generator = np.random.default_rng(0)
    for rate, power in generator.uniform([0.01, 0.2], [0.3, 2], (50, 2)):
        for error_at in (lambda n, r=rate: 1 + 5 * np.exp(-r * n), lambda n, p=power: 1 + 5 / n**p):
            whole = curve(error_at, 600)
            cut = Fit({}, (100, 600), StopRule(bar=error_at(600) + 1e-12)).cut(whole)
            assert len(cut) == len(whole)


def test_a_curve_is_stopped_once_it_rises_above_its_own_listed_best():
    def dipping(trees):
        return 1 + abs(trees - 140) / 1000

    assert Fit({}, (100, 400), StopRule(bar=np.inf)).cut(curve(dipping, 400))["trees"][-1] in (180, 190)


def test_no_fit_stops_before_its_first_listed_count():
    assert Fit({}, (95, 400), StopRule(bar=0)).cut(curve(float, 400))["trees"][-1] >= 95


def test_bias_is_actual_minus_forecast():
    found = errors(np.array([10.0, 10.0]), np.array([7.0, 14.0])).normalised(50)
    assert found == pytest.approx({"nrmse": 2 * 12.5**0.5, "nmae": 7, "nmbe": -1})


def test_budgets_need_a_unit():
    assert [parse_seconds(text) for text in ("90s", "5 min", "1h30m", "0.5H")] == [90, 300, 5400, 1800]
    for text in ("90", "0s", "-5s", "soon", "5ms"):
        with pytest.raises(InputError, match="not a length of time"):
            parse_seconds(text)
