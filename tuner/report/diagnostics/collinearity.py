"""How far each input repeats the others."""

import numpy as np
from numpy.typing import NDArray

from tuner.core.formulations import pose
from tuner.core.metrics import Vector
from tuner.report.diagnostics._case import Case
from tuner.report.evidence.records import Search
from tuner.report.sections.columns import Column
from tuner.report.sections.section import Section
from tuner.report.sections.table import Table

EXACT = 1e8  # a factor beyond this measures only the rounding of the inputs


def section(case: Case) -> Section:
    search = case.evidence.by_winner[0]
    about = search.description
    inputs = pose(about["inputs"], about.get("candidates"), search.models["tuned"].row.params).inputs
    factors = inflation(_training_inputs(search, [*inputs]))
    records = [
        {"input": inputs[place], "vif": factors[place], "remark": _remark(factors[place])}
        for place in np.argsort(-factors, kind="stable")
    ]
    note = (
        "1 / (1 - R²), where R² is that of an input's linear regression on all the others. Over 10 is "
        "usually called high. Lags of one series are, which blurs a linear model's weights but need not harm "
        "its accuracy."
    )
    table = Table("collinearity", "Variance inflation factors", note, records, {"vif": Column("VIF")})
    return Section("Collinearity", f"Of the inputs of {search.name}, on the training range.", [], [table])


def _training_inputs(search: Search, names: list[str]) -> NDArray[np.floating]:
    frame = search.read_table(["split", *names]).frame
    return frame.loc[frame["split"] == "train", names].to_numpy()


def inflation(x: NDArray[np.floating]) -> Vector:
    """The diagonal of the inverse correlation matrix, which spares a regression for each column."""
    factors, varies = np.full(x.shape[1], np.nan), np.ptp(x, axis=0) > 0
    if varies.any():
        values, vectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(x[:, varies], rowvar=False)))
        factors[varies] = vectors**2 @ (1 / values.clip(min=1e-14))
    return np.where(factors > EXACT, np.inf, factors)


def _remark(factor: float) -> str | None:
    return "constant" if np.isnan(factor) else "a weighted sum of others" if np.isinf(factor) else None


PLUGIN = section
