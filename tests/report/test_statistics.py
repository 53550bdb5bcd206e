"""Against arch, statsmodels and pandas, and by simulation."""

import numpy as np
import pandas as pd
import pytest
from arch.bootstrap import CircularBlockBootstrap
from scipy.signal import lfilter
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

from tuner.report import statistics
from tuner.report.topics.data import autocorrelation


def persistent(generator, shape, memory=0.8):
    return lfilter([1], [1, -memory], generator.normal(size=shape))


def overlapping(generator, shape, steps):
    """As the errors of forecasts `steps` ahead are."""
    return lfilter(np.ones(steps), [1], generator.standard_t(8, size=(shape[0], shape[1] + steps)))[:, steps:]


@pytest.mark.parametrize("block", [1, 7, 60])
def test_the_variance_is_newey_and_wests(block):
    values = 3 + persistent(np.random.default_rng(block), 1000)
    fitted = OLS(values, np.ones(1000)).fit(cov_type="HAC", cov_kwds={"maxlags": block - 1})
    assert statistics.long_run_variance(values, block) / 1000 == pytest.approx(fitted.bse[0] ** 2)


def test_with_many_blocks_the_p_value_is_statsmodels():
    values = 0.03 + persistent(np.random.default_rng(0), 50_000)
    fitted = OLS(values, np.ones(len(values))).fit(cov_type="HAC", cov_kwds={"maxlags": 19})
    assert 0.001 < fitted.pvalues[0] < 0.5
    assert statistics.diebold_mariano(values, 20) == pytest.approx(fitted.pvalues[0], rel=0.01)


def test_holm_is_statsmodels():
    p_values = np.random.default_rng(0).uniform(size=40) ** 4
    assert statistics.holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_the_bootstrap_spreads_as_archs_does():
    values = persistent(np.random.default_rng(0), 1013) ** 2
    theirs = CircularBlockBootstrap(40, values, seed=1).apply(np.mean, 4000)
    shares = [0.025, 0.25, 0.5, 0.75, 0.975]
    ours = np.quantile(statistics.resampled_means(values, 40), shares)
    assert ours == pytest.approx(np.quantile(theirs, shares), abs=0.2 * theirs.std())


@pytest.mark.parametrize(("rows", "steps_ahead"), [(300, 1), (5000, 1), (2000, 12), (3000, 144)])
def test_equal_forecasts_are_told_apart_one_time_in_twenty(rows, steps_ahead):
    generator, block = np.random.default_rng(0), statistics.block_length(rows, steps_ahead)
    shape = (1000, rows)
    one, other = (
        persistent(generator, shape) if steps_ahead == 1 else overlapping(generator, shape, steps_ahead)
        for _ in range(2)
    )
    differences = one**2 - other**2
    assert 0.025 < np.mean([statistics.diebold_mariano(each, block) < 0.05 for each in differences]) < 0.075
    # The simulation has teeth: a test that ignores the dependence fails it.
    assert np.mean([statistics.diebold_mariano(each, 1) < 0.05 for each in differences]) > 0.25


def test_a_real_gain_is_found_and_its_interval_covers_it():
    generator, rows = np.random.default_rng(0), 1000
    block, covered, found = statistics.block_length(rows, 1), [], []
    for _ in range(400):
        own, other = (0.7 * persistent(generator, rows)) ** 2, persistent(generator, rows) ** 2
        ratios = statistics.resampled_means(own, block) / statistics.resampled_means(other, block)
        low, high = statistics.interval(1 - np.sqrt(ratios), rows, block)
        covered.append(low < 0.3 < high)
        found.append(statistics.diebold_mariano(own - other, block) < 0.05)
    assert 0.91 < np.mean(covered) < 0.98
    assert np.mean(found) > 0.95


def test_identical_forecasts_and_short_ranges_give_no_finding():
    assert statistics.diebold_mariano(np.zeros(100), 13) == 1
    assert statistics.block_length(20, 1) is None
    assert statistics.block_length(1000, 144) is None


def test_autocorrelation_skips_gaps_as_pandas_does():
    generator = np.random.default_rng(0)
    series = pd.Series(50 + persistent(generator, 700, 0.97)).mask(generator.uniform(size=700) < 0.2)
    assert autocorrelation(series.to_numpy(), 350) == pytest.approx(
        [series.autocorr(lag) for lag in range(1, 351)]
    )
