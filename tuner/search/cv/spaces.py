"""From a `param_grid` to the spaces that strategies search."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from tuner.core.fits import Params, identity
from tuner.errors import InputError
from tuner.families import booster_of
from tuner.search.cv.family import RUN, UNSET, EstimatorFamily, last_step, prefix_of
from tuner.space import Candidate, Space, parse_dimension, wide_space
from tuner.space.dimensions import Choices, Dimension, Interval
from tuner.strategies.grid import MAX_FITS

Grid = Mapping[str, Any]
# Of a range of tree counts so many are scored, since each is a row of `cv_results_` for every fit.
MAX_COUNTS = 30
# A distribution without ends is cut off at this share from either side.
TAIL = 1e-4


def is_listed(grid: Grid) -> bool:
    return not any(isinstance(each, Mapping) or _is_distribution(each) for each in grid.values())


class GridSpace(Space):
    """Every combination of a grid, or of a list of grids, and the fit that answers each."""

    is_finite = True

    def __init__(self, family: EstimatorFamily, grids: Sequence[Grid]) -> None:
        grid = ParameterGrid(grids)
        if len(grid) > MAX_FITS:
            raise InputError(
                f"A grid may have {MAX_FITS:,} combinations. List fewer values, or give a budget."
            )
        self.listed: list[dict[str, Any]] = list(grid)
        names = list(dict.fromkeys(name for each in grids for name in each))
        labelled = [
            {name: family.label(name, each[name]) if name in each else UNSET for name in names}
            for each in self.listed
        ]
        self.family = family
        self.dimensions = {name: _choices([each[name] for each in labelled]) for name in names}
        family.count_parameter = family.count_among(names)
        self.axes = {name: each for name, each in self.dimensions.items() if name != family.count_parameter}
        self.counts = (family.default_count,)

        groups: dict[str, _Combinations] = {}
        runs: Counter[str] = Counter()
        places = []
        for combination in labelled:
            key, params, point, count = _fit_for(family, combination)
            if key not in groups:
                run = runs[identity(params)] = runs[identity(params)] + 1
                groups[key] = _Combinations(params | {RUN: run} if run > 1 else params)
            group = groups[key]
            group.points[identity(point)] = point
            group.counts.add(count)
            places.append((group.params, count))
        # For each of `listed`, the parameters of its fit and its tree count.
        self.places: list[tuple[Params, int]] = places
        self._candidates = [
            Candidate(group.params, tuple(sorted(group.counts)), tuple(group.points.values()))
            for group in groups.values()
        ]
        self._by_values = {identity(self.values_of(each)): each for each in self._candidates}

    @property
    def combinations(self) -> int:
        return len(self.listed)

    @property
    def fits(self) -> int:
        return len(self._candidates)

    def candidate_number(self, number: int) -> Candidate:
        return self._candidates[number]

    def candidate_at(self, values: Params) -> Candidate:
        return self._by_values[identity(values)]


@dataclass
class _Combinations:
    params: Params
    points: dict[str, Params] = field(default_factory=dict)
    counts: set[int] = field(default_factory=set)


def _fit_for(family: EstimatorFamily, combination: Params) -> tuple[str, Params, Params, int]:
    """What tells its fit from others, that fit's parameters, and the combination as a point and a count."""
    point = dict(combination)
    count = point.get(family.count_parameter or "")
    shared = family.shared(combination)
    if type(count) is not int or count < 1:
        key = identity(shared.identity, shared.trees) if shared else identity(combination)
        return key, combination, point, family.default_count
    del point[str(family.count_parameter)]
    if shared and shared.trees == count:
        return shared.identity, point, point, count
    return identity(combination), combination, point, count


def sampled_space(family: EstimatorFamily, grid: Grid) -> Space:
    dimensions = {}
    for name, written in grid.items():
        try:
            dimensions[name] = _dimension(family, name, written)
        except InputError as error:
            raise InputError(f"param_grid['{name}']: {error}") from error
    counts: Any = (family.default_count,)
    if name := family.count_among(grid) or "":
        listed = _tree_counts(dimensions[name], is_listed({name: grid[name]}))
        if all(type(count) is int and count > 0 for count in listed.values):
            family.count_parameter, dimensions[name], counts = name, listed, listed.values
    family.settle(counts, dimensions)
    return Space(family, dimensions)


def wide_grid(estimator: Any) -> dict[str, Any]:
    """Our space for its booster, without the parameters that the user has set, except the tree count."""
    model = last_step(estimator)
    if not (booster := booster_of(model)):
        raise InputError(
            f"{type(model).__name__} needs a param_grid. Only the regressors of LightGBM, XGBoost "
            "and CatBoost, and GradientBoostingRegressor, have a space of their own."
        )
    defaults, count = type(model)().get_params(), str(booster.count_parameter)
    grid = wide_space(booster).document()["parameters"]
    if params := booster.params_of(model):
        # A default that changes with the tree count would keep the counts from sharing a fit.
        longest = params | booster.counted(max(grid[count]["values"]))
        grid |= {
            name: [value]
            for name, value in booster.effective(longest).items()
            if name not in longest and name not in grid
        }
    for name, value in model.get_params(deep=False).items():
        own = booster.aliases.get(name, name)
        if own in grid and repr(value) != repr(defaults.get(name)):
            written = grid.pop(own)
            if own == count:
                grid[name] = written
    return {prefix_of(estimator) + name: written for name, written in grid.items()}


@dataclass(frozen=True)
class _Quantiles(Interval):
    """One of SciPy's distributions, laid out by its quantiles."""

    distribution: Any = None

    def at(self, position: float) -> Any:
        value = float(np.clip(self.distribution.ppf(np.clip(position, 0, 1)), self.low, self.high))
        return round(value) if self.step else min(max(float(f"{value:.4g}"), self.low), self.high)

    def position(self, value: Any) -> float:
        if not isinstance(value, int | float):
            return 0.5
        half_step = self.distribution.pmf(round(value)) / 2 if self.step else 0
        return float(self.distribution.cdf(round(value) if self.step else value) - half_step)

    def document(self) -> dict[str, Any]:
        quartiles = [self.at(position) for position in (0.25, 0.5, 0.75)]
        return super().document() | {"quartiles": quartiles}


def _dimension(family: EstimatorFamily, name: str, written: Any) -> Dimension:
    if hasattr(written, "ppf"):
        return _of_scipy(written)
    if hasattr(written, "rvs"):
        raise InputError("a distribution needs the methods ppf and cdf, as SciPy's have. Or list its values.")
    if _is_distribution(written):
        written = _of_optuna(written)
    if isinstance(written, Mapping):
        if "min" in written or "max" in written:
            return parse_dimension(dict(written))
        written = [written["value"]] if "value" in written else written.get("values")
    return _choices([family.label(name, each[name]) for each in ParameterGrid({name: written})])


def _choices(labels: list[Any]) -> Choices:
    distinct = Choices(tuple({identity(label): label for label in labels}.values()))
    values: Any = distinct.values
    return Choices(tuple(sorted(values))) if distinct.is_ordered else distinct


def _is_distribution(written: Any) -> bool:
    return hasattr(written, "rvs") or type(written).__module__ == "optuna.distributions"


def _of_scipy(distribution: Any) -> Dimension:
    low, high = (
        float(end if math.isfinite(end) else distribution.ppf(share))
        for end, share in zip(distribution.support(), (TAIL, 1 - TAIL), strict=True)
    )
    is_log = getattr(getattr(distribution, "dist", None), "name", "") in ("loguniform", "reciprocal")
    return _Quantiles(low, high, is_log, 1 if hasattr(distribution, "pmf") else None, distribution)


def _of_optuna(distribution: Any) -> Any:
    """As a space file would give it."""
    if hasattr(distribution, "choices"):
        return distribution.choices
    low, high, step = distribution.low, distribution.high, distribution.step
    if low == high:
        return [low]
    if distribution.log:
        return {"min": low, "max": high, "distribution": "log_uniform_values"}
    if step is None or (step == 1 and type(low) is int):
        return {"min": low, "max": high}
    # Optuna steps from the low end, and a space file from zero.
    return [round(low + number * step, 12) for number in range(round((high - low) / step) + 1)]


def _tree_counts(dimension: Dimension, is_as_listed: bool) -> Choices:
    if isinstance(dimension, Choices) and (is_as_listed or len(dimension.values) <= MAX_COUNTS):
        return dimension
    return _choices([dimension.at(position) for position in np.linspace(0, 1, MAX_COUNTS).tolist()])
