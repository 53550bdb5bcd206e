"""One member of a schedule's blend: a model for each fold of weeks, for each site alone or for all pooled.

A week's forecasts come from the model that did not train on it, and any later forecast is the mean of all the
folds' models. That mean does better than one model of all weeks, and costs no further fit.
"""

import io
import json
import math
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuner.core.fits import Trained
from tuner.core.metrics import Vector
from tuner.core.problem import Fold, Objective, Problem, View
from tuner.data.folds import frame_problem, matrix
from tuner.data.formulations import Candidates
from tuner.data.split import week_folds
from tuner.families import Family
from tuner.search.engine import Settings, refit_folds
from tuner.workers import Workers

ARCHIVE = "model.zip"
SITES = "sites.json"  # in the archive: for each model, the sites that it forecasts
# With less than this measured, a site learns from all sites' rows, even where the others are fitted alone.
ENOUGH_ALONE = timedelta(weeks=12)


def normal_pinball(actual: Vector, forecast: Vector, _weights: Vector | None = None) -> tuple[float]:
    """The pinball loss over all quantiles of a normal distribution around each forecast, with their RMSE.

    It needs only a point forecast, so a trial is one fit for each fold, and not one for each quantile too.
    """
    from scipy.special import ndtr

    missed = np.subtract(actual, forecast, dtype=float)
    if not (rmse := math.sqrt(np.mean(missed**2))):
        return (0.0,)
    z = missed / rmse
    density = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    crps = rmse * np.mean(z * (2 * ndtr(z) - 1) + 2 * density - 1 / math.sqrt(math.pi))
    return (float(crps) / 2,)


def objective_for(metric: str) -> Objective:
    """`metric` is a column of a curve."""
    return Objective(metric, normal_pinball, ("pinball",)) if metric == "pinball" else Objective(metric)


@dataclass(frozen=True)
class SiteFolds:
    """What a member trains on. Each of the problem's folds serves the `sites` at its place."""

    problem: Problem
    sites: list[list[str]]

    def train(self, settings: Settings, workers: Workers) -> Iterator[tuple[Trained, float]]:
        """For each setting, all the folds' models and the seconds that they were waited for.

        The forecasts are those of each row from the fold that scores it.
        """
        for folds, waited in refit_folds(self.problem, settings, workers):
            forecasts = np.full(len(self.problem.y), np.nan)
            for fold, trained in zip(self.problem.folds, folds, strict=True):
                forecasts[fold.scored] = trained.forecasts
            archive = self._archive([each.model for each in folds])
            yield Trained.of_folds(folds, forecasts, archive), waited

    def _archive(self, models: Sequence[bytes]) -> bytes:
        files = {SITES: json.dumps(self.sites).encode()} | {str(n): model for n, model in enumerate(models)}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in files.items():
                # A ZipInfo has a fixed date, so that equal models give equal bytes.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
        return buffer.getvalue()


def site_folds(
    rows: pd.DataFrame,
    inputs: Sequence[str],
    *,
    is_pooled: bool,
    metric: str = "rmse",
    candidates: Candidates | None = None,
) -> SiteFolds:
    """`rows` are in shares, and each has a target."""
    weeks = week_folds(rows, np.ones(len(rows), bool))
    codes, names = pd.factorize(rows["site"], sort=True)
    days = rows["time"].dt.floor("D").groupby(codes).nunique().to_numpy()
    is_alone = (days >= ENOUGH_ALONE.days) & (not is_pooled)
    own_folds = [[_by_site(numbers, codes, len(names)) for numbers in fold] for fold in weeks]
    for train, _ in own_folds:
        is_alone &= [len(each) > 0 for each in train]

    served: list[tuple[Fold, pd.Index]] = []
    for code in np.flatnonzero(is_alone):
        served += [(Fold(train[code], scored[code]), names[[code]]) for train, scored in own_folds]
    served += [(Fold(train, scored[~is_alone[codes[scored]]]), names[~is_alone]) for train, scored in weeks]
    served = [(fold, sites) for fold, sites in served if len(codes[fold.scored])]

    problem = frame_problem(
        rows, inputs, tuple(fold for fold, _ in served), candidates, objective_for(metric)
    )
    return SiteFolds(problem, [list(sites) for _, sites in served])


def _by_site(numbers: NDArray[np.intp], codes: NDArray[np.intp], sites: int) -> list[NDArray[np.intp]]:
    in_order = numbers[codes[numbers].argsort(kind="stable")]
    return np.split(in_order, np.bincount(codes[numbers], minlength=sites).cumsum()[:-1])


class FoldModels:
    """A member's archive, loaded."""

    def __init__(self, family: Family, archive: bytes, view: View) -> None:
        self._view = view
        with zipfile.ZipFile(io.BytesIO(archive)) as files:
            self._sites: list[list[str]] = json.loads(files.read(SITES))
            self._models = [family.load(files.read(str(number))) for number in range(len(self._sites))]

    def predict(self, rows: pd.DataFrame) -> Vector:
        """In shares. A site that had nothing to learn from gets NaN."""
        x, of_site = matrix(rows, self._view.inputs), rows.groupby("site").indices
        sums, counts = np.zeros(len(rows)), np.zeros(len(rows))
        for sites, model in zip(self._sites, self._models, strict=True):
            if present := [of_site[site] for site in sites if site in of_site]:
                numbers = np.concatenate(present)
                sums[numbers] += model(x[numbers])
                counts[numbers] += 1
        baseline = rows[self._view.baseline].to_numpy(np.float32) if self._view.baseline else 0
        return baseline + sums / np.where(counts > 0, counts, np.nan)
