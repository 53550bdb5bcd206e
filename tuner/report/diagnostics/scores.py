"""The papers' point metrics: on the test range, on parts of it, with intervals, and taken apart."""

import math

import numpy as np
import pandas as pd

from tuner.core.metrics import Vector, errors, percent, skill
from tuner.report import statistics
from tuner.report.evidence import Evidence
from tuner.report.sections import COMMON, PERCENT, RATIO, Column, ReportTable, Section

LOW, HIGH = 3, 8  # m/s
REGIMES = [f"under {LOW} m/s", f"{LOW} to {HIGH} m/s", f"over {HIGH} m/s", "wind unknown"]
SEASONS = ["Dec to Feb", "Mar to May", "Jun to Aug", "Sep to Nov"]
MEASURES = ("rmse", "mae", "mape", "mape_floored", "r2")
_ENDS = {"low": "from", "high": "to"}
_DECOMPOSITION = {
    "mse": Column("MSE"),
    "bias": Column("Bias, %", PERCENT),
    "spread": Column("Difference in spread, %", PERCENT),
    "random": Column("Random, %", PERCENT),
}
NO_SERIES = "the table was given as it is, and has no clock"
FLOOR = 0.01  # of the normaliser
COLUMNS = COMMON | {
    "rmse": Column("RMSE"),
    "mse": Column("MSE"),
    "mae": Column("MAE"),
    "mbe": Column("MBE"),
    "pbias": Column("PBIAS, %", PERCENT),
    "nrmse": Column("nRMSE, %", PERCENT),
    "rmse_of_range": Column("RMSE, % of range", PERCENT),
    "mape": Column("MAPE, %", PERCENT),
    "mape_floored": Column("Floored MAPE, %", PERCENT),
    "smape": Column("sMAPE, %", PERCENT),
    "r2": Column("R²", RATIO),
    "evs": Column("EVS", RATIO),
    "r": Column("r", RATIO),
    "skill": Column("Skill over naive, %", PERCENT),
}


def metrics(evidence: Evidence) -> Section:
    records = [
        {"model": model.name, **scores, "train_seconds": model.row.train_seconds}
        for model, scores in zip(evidence.everything, scored(evidence), strict=True)
    ]
    table = ReportTable("metrics", "Test metrics", conventions(evidence), records, COLUMNS)
    return Section("Metrics", "The trained models are in the order of their validation errors.", [], [table])


def regimes(evidence: Evidence) -> Section:
    title = "Wind regimes"
    speed = evidence.test["wind_speed"]
    if speed.isna().all():
        return Section.not_applicable(title, "the test range has no wind speed")
    codes = np.select([speed < LOW, speed <= HIGH, speed > HIGH], [0, 1, 2], 3)
    text = "By the wind speed that was measured together with the target."
    return Section(title, text, [], [by_group(evidence, "regime", pd.Categorical.from_codes(codes, REGIMES))])


def seasons(evidence: Evidence) -> Section:
    if not evidence.has_series:
        return Section.not_applicable("Seasons", NO_SERIES)
    seasons = pd.Categorical.from_codes(evidence.test["local_time"].dt.month % 12 // 3, SEASONS)
    text = f"Those that the test range reaches, by the date in {evidence.timezone}."
    return Section("Seasons", text, [], [by_group(evidence, "season", seasons)])


def bootstrap(evidence: Evidence) -> Section:
    title = "Bootstrap intervals"
    rows, block = len(evidence.test), statistics.block_of(evidence)
    if block is None:
        return Section.not_applicable(
            title, f"{rows:,} test rows make fewer than {statistics.MIN_BLOCKS} blocks"
        )
    records = []
    for model, scores in zip(evidence.everything, scored(evidence), strict=True):
        record: dict[str, object] = {"model": model.name}
        for name, values in _resampled(evidence, evidence.test_residuals(model), block).items():
            known = values[np.isfinite(values)]
            low, high = statistics.interval(known, rows, block) if len(known) else (math.nan, math.nan)
            record |= {name: scores[name], f"{name}_low": low, f"{name}_high": high}
        records.append(record)
    ends = {
        f"{name}_{end}": Column(word, COLUMNS[name].show) for name in MEASURES for end, word in _ENDS.items()
    }
    text = (
        f"From {statistics.RESAMPLES:,} resamples of the test range in blocks of {block:,} consecutive rows, "
        "since errors that are close in time depend on each other. Models whose intervals overlap may still "
        "differ: they meet the same weather."
    )
    table = ReportTable("bootstrap", "95 % intervals", conventions(evidence), records, COLUMNS | ends)
    return Section(title, text, [], [table])


def _resampled(evidence: Evidence, missed: Vector, block: int) -> dict[str, Vector]:
    """NaN for a resample that leaves a metric undefined, such as one of calms alone."""

    def mean(values: Vector) -> Vector:
        return statistics.resampled_means(values, block)

    def positive(values: Vector) -> Vector:
        return np.where(values > 0, values, np.nan)

    actual, mse = evidence.actual, mean(missed**2)
    shifted = actual - np.median(actual)
    return {
        "rmse": np.sqrt(mse),
        "mae": mean(np.abs(missed)),
        "mape": mean(shares(missed, actual)) / positive(mean((actual != 0).astype(float))),
        "mape_floored": mean(shares(missed, floored(actual, evidence.design.normaliser))),
        "r2": 1 - mse / positive(mean(shifted**2) - mean(shifted) ** 2),
    }


def decomposition(evidence: Evidence) -> Section:
    records = []
    for model in evidence.everything:
        missed = evidence.test_residuals(model)
        mse, bias = float((missed**2).mean()), float(missed.mean()) ** 2
        spread = (
            math.sqrt(variance(evidence.test_forecasts(model))) - math.sqrt(variance(evidence.actual))
        ) ** 2
        parts = {"bias": bias, "spread": spread, "random": mse - bias - spread}
        in_percent = {name: 100 * ratio(part, mse) for name, part in parts.items()}
        records.append({"model": model.name, "mse": mse, **in_percent})
    note = (
        "Bias is the squared mean error. The difference in spread is the squared difference between the "
        f"standard deviations of {evidence.noun} and actual. The rest comes from their imperfect correlation."
    )
    table = ReportTable("decomposition", "Shares of the test MSE", note, records, _DECOMPOSITION)
    return Section("Error decomposition", tables=[table])


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def variance(values: Vector) -> float:
    """Exactly zero for a constant, whose mean may be rounded."""
    return float(np.var(values - values[0]))


def shares(missed: Vector, sizes: Vector) -> Vector:
    """Each error in percent of its size, and zero where that is zero."""
    return 100 * np.abs(missed) / np.where(sizes == 0, np.inf, np.abs(sizes))


def floored(actual: Vector, normaliser: float) -> Vector:
    return np.maximum(np.abs(actual), FLOOR * normaliser)


def point_metrics(actual: Vector, forecast: Vector, naive: Vector, normaliser: float) -> dict[str, float]:
    """NaN where one is undefined."""
    (rmse, mae, mbe), missed, spread = errors(actual, forecast), actual - forecast, variance(actual)
    covariance = float(np.mean((actual - actual.mean()) * (forecast - forecast.mean())))
    gain = skill(rmse, errors(actual, naive).rmse)
    return {
        "rmse": rmse,
        "mse": rmse**2,
        "mae": mae,
        "mbe": mbe,
        "pbias": 100 * ratio(mbe, actual.mean()),
        "nrmse": percent(rmse, normaliser),
        "rmse_of_range": 100 * ratio(rmse, float(np.ptp(actual))),
        "mape": ratio(shares(missed, actual).sum(), int(np.count_nonzero(actual))),
        "mape_floored": float(shares(missed, floored(actual, normaliser)).mean()),
        "smape": float(shares(missed, (np.abs(actual) + np.abs(forecast)) / 2).mean()),
        "r2": 1 - ratio(rmse**2, spread),
        "evs": 1 - ratio(variance(missed), spread),
        "r": ratio(covariance, math.sqrt(spread * variance(forecast))),
        "skill": math.nan if gain is None else gain,
    }


def scored(evidence: Evidence, chosen: slice | np.ndarray = slice(None)) -> list[dict[str, float]]:
    """For each of `evidence.everything`, over these of the test rows."""
    actual, naive = evidence.actual[chosen], evidence.test_forecasts(evidence.naive)[chosen]
    normaliser = evidence.design.normaliser
    return [
        point_metrics(actual, evidence.test_forecasts(each)[chosen], naive, normaliser)
        for each in evidence.everything
    ]


def conventions(evidence: Evidence) -> str:
    zeros, floor = np.count_nonzero(evidence.actual == 0), FLOOR * evidence.design.normaliser
    return (
        f"In {evidence.target_unit}. Bias is actual minus {evidence.noun}. MAPE leaves out the rows whose "
        f"actual value is zero ({zeros:,} of the {len(evidence.test):,} test rows), and values near zero can "
        f"swamp it. Floored MAPE keeps every row, and divides by at least {floor:.4g}, which is "
        f"{100 * FLOOR:g} % of the normaliser."
    )


def by_group(evidence: Evidence, kind: str, groups: pd.Categorical) -> ReportTable:
    """`groups` has a label for each test row."""
    records = []
    for label in groups.remove_unused_categories().categories:
        chosen = groups == label
        for model, scores in zip(evidence.everything, scored(evidence, chosen), strict=True):
            records.append({"model": model.name, kind: label, "rows": int(chosen.sum()), **scores})
    return ReportTable(f"{kind}s", f"Test errors by {kind}", conventions(evidence), records, COLUMNS)
