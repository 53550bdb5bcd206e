"""What a search's trials say: the Pareto front, what each parameter does, and what the search cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tuner.core.fits import Params
from tuner.report.evidence.records import Search
from tuner.store.records import Design

BANDS = 6
# A winner this close to an end of a continuous range, as a share of the range, is on its edge.
EDGE_SHARE = 0.02
MIN_FITS_FOR_IMPORTANCE = 20


def pareto_front(points: pd.DataFrame) -> pd.DataFrame:
    """The rows that no other beats on both `seconds` and `error`, the fastest first."""
    ordered = points.iloc[np.lexsort((points["error"], points["seconds"]))]
    return ordered[ordered["error"] < ordered["error"].cummin().shift(fill_value=np.inf)]


def even_sample(trials: pd.DataFrame, size: int) -> pd.DataFrame:
    """Evenly spaced by rank of error. Every nth proposal would keep in step with a grid's parameters."""
    ranks = np.linspace(0, len(trials) - 1, min(size, len(trials))).round().astype(int)
    return trials.iloc[np.argsort(trials["error"].to_numpy(), kind="stable")[ranks]]


def best_so_far(trials: pd.DataFrame) -> pd.Series:
    """The lowest error, by search time, at each improvement and at the end."""
    best = trials.groupby("found")["error"].min().cummin()
    return best[~best.duplicated().to_numpy() | (best.index == best.index[-1])]


def levels(design: Design, trials: pd.DataFrame) -> dict[str, pd.Series]:
    """Each parameter that varied, as ordered categories: its own values, or bands of them if it has many."""
    found = {}
    for name, dimension in design.space["parameters"].items():
        listed = dimension.get("values", [])
        order = float if _are_numbers(listed) else list(map(str, listed)).index
        column = trials[name].cat.remove_unused_categories()
        tried = sorted(column.cat.categories, key=order)
        labels = dict(zip(tried, tried, strict=True))
        if _are_numbers(listed) and (not listed or len(tried) > 2 * BANDS):
            for band in np.array_split(tried, min(BANDS, len(tried))):
                ends = dict.fromkeys(f"{float(end):.4g}" for end in (band[0], band[-1]))
                labels |= dict.fromkeys(band, " to ".join(ends))
        if len(names := list(dict.fromkeys(labels.values()))) > 1:
            found[name] = column.map(labels).astype("category").cat.set_categories(names)
    return found


def importances(columns: dict[str, pd.Series], trials: pd.DataFrame) -> pd.Series:
    """Percent of the variance of the trials' ranks that each parameter explains and the others do not.

    On a whole grid these are the main effects of a functional ANOVA. Ranks keep a few hopeless settings from
    deciding the result. Empty if there are too few fits to separate the parameters.
    """
    owners = np.array([name for name, column in columns.items() for _ in column.cat.categories[1:]])
    fits = trials["fit"].nunique()
    if not columns or fits < max(MIN_FITS_FOR_IMPORTANCE, 2 * len(owners)) or trials["error"].nunique() < 2:
        return pd.Series(dtype=float)
    parts = [np.eye(len(each.cat.categories), dtype=bool)[each.cat.codes, 1:] for each in columns.values()]
    centred = np.column_stack([*parts, trials["error"].rank()])
    centred -= centred.mean(axis=0)  # in place, where np.cov would copy hundreds of megabytes
    moments = centred.T @ centred * (1 / (len(centred) - 1))

    def explained(used: Any) -> float:
        shared = moments[:-1, -1][used]
        weights = np.linalg.lstsq(moments[:-1, :-1][np.ix_(used, used)], shared)[0]
        return float(weights @ shared / moments[-1, -1])

    whole = explained(owners != "")
    by_chance = (1 - whole) / (fits - len(owners) - 1)  # what any one column would explain
    shares = {
        name: whole - explained(owners != name) - by_chance * np.sum(owners == name) for name in columns
    }
    return 100 * pd.Series(shares).clip(lower=0).sort_values(ascending=False)


def edges(design: Design, winner: Params) -> dict[str, str]:
    """The parameters whose winning value is the "lowest" or the "highest" that the space offers."""
    found = {}
    for name, dimension in design.space["parameters"].items():
        listed = dimension.get("values", [])
        if not _are_numbers(listed) or 0 < len(listed) < 3:  # one of two values is always an end
            continue
        ends = (min(listed), max(listed)) if listed else (dimension["min"], dimension["max"])
        numbers = np.array([*ends, winner[name]], float)
        low, high, value = np.log(numbers) if "log" in dimension.get("distribution", "") else numbers
        margin = 0 if listed else EDGE_SHARE * (high - low)
        if low < high and not low + margin < value < high - margin:
            found[name] = "lowest" if value <= low + margin else "highest"
    return found


@dataclass(frozen=True)
class Cost:
    """One-thread training time in seconds."""

    shared: float  # of the fits that the search used
    separate: float  # of its combinations, had each been fitted alone
    whole_space: float | None  # the same for the whole grid, if the time per count is typical of it


def cost(search: Search) -> Cost:
    design, steps, trials = search.design, search.steps, search.trials
    shared = sum(step.shared_seconds for step in steps)
    mean = typical = float(trials["seconds"].mean())
    # Stopped fits score their small counts only, and the grid has all counts equally often.
    if listed := design.space["parameters"].get(design.count_parameter):
        typical *= np.mean(listed["values"]) / trials[design.count_parameter].astype(int).mean()
    return Cost(shared, mean * len(trials), design.combinations and typical * design.combinations)


def _are_numbers(listed: list[Any]) -> bool:
    """True also of a continuous range, which lists nothing."""
    return all(type(value) in (int, float) for value in listed)
