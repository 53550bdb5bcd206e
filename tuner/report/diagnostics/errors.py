"""Tests of the errors: whether one model's are below another's, and what structure is left in them."""

import math
import warnings
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from scipy import stats
from scipy.special import stdtr
from statsmodels.stats.diagnostic import het_arch
from statsmodels.tsa.stattools import acf, adfuller, q_stat

from tuner.core.metrics import Vector
from tuner.report import canvas, statistics
from tuner.report.canvas import BLUE, GREY, INK, Panel
from tuner.report.diagnostics.scores import ratio, variance
from tuner.report.evidence import Evidence
from tuner.report.sections import PERCENT, RATIO, Column, ReportTable, Section, p_value
from tuner.report.statistics import losses

_PAIRS = {
    "t": Column("Paired t", PERCENT),
    "t_p": Column("p", p_value),
    "dm": Column("Diebold-Mariano", PERCENT),
    "dm_p": Column("p", p_value),
}
LAGS = 40
LJUNG_BOX_LAGS = (10, 20, 30)
ARCH_LAGS = 10
SHAPIRO_ROWS = 5000  # beyond which its p is unreliable
Z = 1.96
_SHAPE = {
    "mean": Column("Mean"),
    "deviation": Column("Standard deviation"),
    "skewness": Column("Skewness", PERCENT),
    "kurtosis": Column("Kurtosis", PERCENT),
    "lowest": Column("Lowest"),
    "highest": Column("Highest"),
    "agreement_low": Column("Agreement from"),
    "agreement_high": Column("to"),
    "lag_1": Column("Autocorrelation at lag 1", RATIO),
}
_TESTS = {
    **{f"ljung_box_{lags}": f"Ljung-Box, {lags} lags" for lags in LJUNG_BOX_LAGS},
    "jarque_bera": "Jarque-Bera",
    "shapiro_wilk": "Shapiro-Wilk",
    "adf": "ADF",
    "arch": "ARCH",
}


def pairwise(evidence: Evidence) -> Section:
    loss = "squared" if evidence.metric == "rmse" else "absolute"
    block = statistics.block_of(evidence)
    own = {model: losses(evidence, model) for model in evidence.everything}
    records = [
        {"model": one.name, "against": other.name, **_paired_tests(own[one] - own[other], block)}
        for one, other in combinations(evidence.everything, 2)
        if one is evidence.best or one.row.role == other.row.role
    ]
    text = (
        "The best model on validation against each of the others, and the models with like settings against "
        f"each other, by their {loss} errors. A negative statistic favours the first of a pair."
    )
    note = "The t-test takes the rows for independent, so on a time series its p is usually too small. " + (
        f"Diebold-Mariano allows for dependence within {block:,} rows."
        if block
        else f"Diebold-Mariano needs more than these {len(evidence.test):,} test rows."
    )
    note += " No p here is adjusted for the number of pairs."
    return Section("Pairwise tests", text, [], [ReportTable("pairwise", "Pairs", note, records, _PAIRS)])


def _paired_tests(differences: Vector, block: int | None) -> dict[str, float]:
    """Two equal forecasts have no statistic."""
    rows, mean = len(differences), float(differences.mean())
    t = ratio(mean, math.sqrt(variance(differences) / (rows - 1)))
    found = {"t": t, "t_p": float(2 * stdtr(rows - 1, -abs(t)))}
    if block:
        found["dm"] = ratio(mean, math.sqrt(statistics.long_run_variance(differences, block) / rows))
        found["dm_p"] = statistics.diebold_mariano(differences, block)
    return found


def residuals(evidence: Evidence) -> Section:
    shapes, tests = [], []
    for model in evidence.everything:
        missed = evidence.test_residuals(model)
        shapes.append({"model": model.name} | dict.fromkeys(_SHAPE, math.nan) | _shape(missed))
        found = _tests(missed) if np.ptp(missed) else {}
        record: dict[str, object] = {"model": model.name}
        for name in _TESTS:
            record[name], record[f"{name}_p"] = found.get(name, (math.nan, math.nan))
        tests.append(record)
    columns = {name: Column(heading) for name, heading in _TESTS.items()}
    columns |= {f"{name}_p": Column("p", p_value) for name in _TESTS}
    about_shape = f"In {evidence.target_unit}. A normal distribution has a kurtosis of 3."
    about_tests = (
        "A small p means: the residuals are autocorrelated (Ljung-Box), are not normal (Jarque-Bera, "
        "Shapiro-Wilk), are stationary (ADF), or have calm and wild spells (ARCH). On thousands of rows even "
        "a slight effect has a small p. Ljung-Box needs twice as many rows as lags."
    )
    text = (
        f"Residuals are actual minus {evidence.noun} on the test range, in time order. A lag counts test "
        "rows, so it reaches across gaps. The figures are of the best model on validation."
    )
    tables = [
        ReportTable("residuals", "Distribution", about_shape, shapes, _SHAPE),
        ReportTable("residual-tests", "Tests", about_tests, tests, columns),
    ]
    drawn = (
        (_autocorrelation, _quantiles, _bland_altman)
        if np.ptp(evidence.test_residuals(evidence.best))
        else ()
    )
    return Section("Residuals", text, [panel(evidence) for panel in drawn], [*tables])


def _shape(missed: Vector) -> dict[str, float]:
    mean, deviation = float(missed.mean()), float(missed.std(ddof=1))
    found = {"mean": mean, "deviation": deviation, "lowest": missed.min(), "highest": missed.max()}
    found |= {"agreement_low": mean - Z * deviation, "agreement_high": mean + Z * deviation}
    if np.ptp(missed):
        found |= {"skewness": stats.skew(missed), "kurtosis": stats.kurtosis(missed, fisher=False)}
        found["lag_1"] = acf(missed, nlags=1)[1]
    return found


def _tests(missed: Vector) -> dict[str, tuple[float, float]]:
    """Each statistic with its p."""
    rows = len(missed)
    missed = missed / missed.std()  # no test depends on the unit, but the regressions' rounding does
    q, p = q_stat(acf(missed, nlags=min(max(LJUNG_BOX_LAGS), rows // 2))[1:], rows)
    with warnings.catch_warnings(action="ignore"):  # errors that are nearly all equal leave a test NaN
        # Choosing ADF's lags by AIC would take some forty regressions a model.
        adf = adfuller(missed, int(math.cbrt(rows - 1)), autolag=None, result_object=True)
        arch = het_arch(missed, min(ARCH_LAGS, rows // 5), result_object=True)
        shapiro = stats.shapiro(missed[:: math.ceil(rows / SHAPIRO_ROWS)])
    return {f"ljung_box_{lags}": (q[lags - 1], p[lags - 1]) for lags in LJUNG_BOX_LAGS if lags <= len(q)} | {
        "jarque_bera": tuple(stats.jarque_bera(missed)),
        "shapiro_wilk": tuple(shapiro),
        "adf": (adf.statistic, adf.pvalue),
        "arch": (arch.lm, arch.lmpval),
    }


def _autocorrelation(evidence: Evidence) -> Panel:
    def draw(axes: Axes) -> None:
        found = acf(evidence.test_residuals(evidence.best), nlags=min(LAGS, len(evidence.test) // 2))[1:]
        chance = Z / math.sqrt(len(evidence.test))
        axes.axhspan(-chance, chance, color=GREY, alpha=0.2, linewidth=0)
        axes.vlines(range(1, len(found) + 1), 0, found, BLUE, linewidth=2.5)
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.set(xlabel="Lag, test rows", ylabel="Correlation")

    note = "Independent residuals would stay in the band at 95 % of the lags."
    return Panel("residual-autocorrelation", f"Autocorrelation: {evidence.best.name}", note, draw, left=0.8)


def _quantiles(evidence: Evidence) -> Panel:
    def draw(axes: Axes) -> None:
        normal, ordered = stats.probplot(stats.zscore(evidence.test_residuals(evidence.best)), fit=False)
        canvas.dots(axes, normal, ordered, BLUE)
        axes.axline((0, 0), slope=1, color=INK, linewidth=0.8)
        axes.set(xlabel="Normal quantile", ylabel="Residual, standard deviations")

    note = "Normal residuals would lie on the line. Ends that are steeper mean heavier tails."
    return Panel("residual-quantiles", f"Q-Q: {evidence.best.name}", note, draw)


def _bland_altman(evidence: Evidence) -> Panel:
    def draw(axes: Axes) -> None:
        missed = evidence.test_residuals(evidence.best)
        shape = _shape(missed)
        canvas.dots(axes, evidence.actual - missed / 2, missed, BLUE)
        for name, dashes in [("mean", "-"), ("agreement_low", "--"), ("agreement_high", "--")]:
            axes.axhline(shape[name], color=INK, linewidth=0.8, linestyle=dashes)
        axes.set(xlabel=f"Mean of actual and {evidence.noun}", ylabel=f"Actual minus {evidence.noun}")

    note = (
        f"In {evidence.target_unit}. The lines are the bias, and {Z} standard deviations to each side of it."
    )
    return Panel("bland-altman", f"Bland-Altman: {evidence.best.name}", note, draw, left=0.8)
