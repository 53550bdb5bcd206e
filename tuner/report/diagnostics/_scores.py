"""Point metrics over any part of the test range."""

import math

import numpy as np
import pandas as pd

from tuner.core.metrics import Vector, errors, percent, skill
from tuner.report.diagnostics._case import Case
from tuner.report.sections.columns import COMMON, PERCENT, RATIO, Column
from tuner.report.sections.table import Table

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


def scored(case: Case, chosen: slice | np.ndarray = slice(None)) -> list[dict[str, float]]:
    """For each of `case.models`, over these of the test rows."""
    actual, naive = case.actual[chosen], case.forecast(case.evidence.naive)[chosen]
    normaliser = case.evidence.design.normaliser
    return [point_metrics(actual, case.forecast(each)[chosen], naive, normaliser) for each in case.models]


def conventions(case: Case) -> str:
    zeros = np.count_nonzero(case.actual == 0)
    return (
        f"In {case.unit}. Bias is actual minus {case.noun}. MAPE leaves out the rows whose actual value is "
        f"zero ({zeros:,} of the {len(case.test):,} test rows), and values near zero can swamp it. Floored "
        f"MAPE keeps every row, and divides by at least {FLOOR * case.evidence.design.normaliser:.4g}, which "
        f"is {100 * FLOOR:g} % of the normaliser."
    )


def by_group(case: Case, kind: str, groups: pd.Categorical) -> Table:
    """`groups` has a label for each test row."""
    records = [
        {"model": model.name, kind: label, "rows": int(chosen.sum()), **scores}
        for label in groups.categories
        if (chosen := groups == label).any()
        for model, scores in zip(case.models, scored(case, chosen), strict=True)
    ]
    return Table(f"{kind}s", f"Test errors by {kind}", conventions(case), records, COLUMNS)
