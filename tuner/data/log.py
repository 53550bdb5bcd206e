"""What the preparation did to the data: a count for each rule, and sentences for the user."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pandas as pd

from tuner.errors import InputError

Result = TypeVar("Result")

EXAMPLES = 3
MAX_LISTED = 40
MAX_LOST = 0.05  # a totals row or a damaged line is left out; more than this share means a misreading

RULES = {
    "ragged_rows": "rows left out, as they have more or fewer cells than the rest",
    "broken_cells": "cells blanked, as they are not numbers",
    "unreadable_time": "rows left out, as their time cannot be read",
    "clock_change": "rows left out, as a clock change makes their time uncertain",
    "off_grid": "rows left out, as they fall between the steps",
    "repeated_rows": "rows merged with another of the same time",
    "conflicting_duplicates": "values blanked, as rows of the same time disagree",
    "missing_codes": "values blanked, as they are missing-value codes",
    "out_of_range": "values blanked, as they are out of range",
    "stuck": "values blanked, as their sensor had stuck",
    "incomplete_farm": "targets blanked, as a turbine is missing",
    "incomplete_intervals": "resampled values blanked, as part of their interval is missing",
    "carried_forward": "gaps in the inputs filled with the last value",
    "abnormal_status": "targets removed for their status; they stay as inputs",
    "outages": "steps of declared outages are no targets; they stay as inputs",
    "low_output": "targets removed for low output in good wind; they stay as inputs",
    "zero_output": "targets removed for no output in wind; they stay as inputs",
    "held_out": "targets removed so that only the test range has their months",
    "incomplete_inputs": "targets removed for want of inputs",
    "no_weather": "rows left out, as no run that had arrived gives their wind",
    "between_ranges": "targets removed so that no range sees the next",
}


@dataclass
class Log:
    counts: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(RULES, 0)))
    notices: list[str] = field(default_factory=list)
    warnings: set[str] = field(default_factory=set)  # the notices that must be seen

    def say(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)

    def warn(self, notice: str) -> None:
        self.say(notice)
        self.warnings.add(notice)

    def record(self, rule: str, hit: pd.Series, detail: str = "") -> None:
        """Count the entries that a rule hit. Where they are lines of a file, name the first few."""
        if not (count := int(hit.sum())):
            return
        self.counts[rule] += count
        if "line" in hit.index.names:
            detail = "; ".join(filter(None, [detail, lines(hit)]))
        self.notices.append(f"{rule}: {count:,} {RULES[rule]}" + (f" ({detail})." if detail else "."))


def for_each_site(sites: Iterable[str], work: Callable[[str, Log], Result], log: Log) -> dict[str, Result]:
    """Errors and notices name their site, unless they hold for all. Of like notices only a few are told."""
    results: dict[str, Result] = {}
    told = defaultdict(list)
    for site in sites:
        if not site:  # the data has no sites
            results[site] = work(site, log)
            continue
        own = Log(log.counts)
        try:
            results[site] = work(site, own)
        except InputError as error:
            raise InputError(f"Site '{site}': {error}") from error
        for notice in own.notices:
            if notice in own.warnings:
                log.warn(f"Site '{site}': {notice}")
            else:
                told[notice.split()[0]].append((site, notice))
    for alike in told.values():
        counts = Counter(notice for _, notice in alike)
        of_all_sites = [notice for notice, count in counts.items() if count > 1 and count == len(results)]
        for notice in of_all_sites:
            log.say(notice)
        particular = [(site, notice) for site, notice in alike if notice not in of_all_sites]
        for site, notice in particular[:EXAMPLES]:
            log.say(f"Site '{site}': {notice}")
        if others := list(dict.fromkeys(site for site, _ in particular[EXAMPLES:])):
            log.notices[-1] += f" Likewise at {listed(others)}."
    return results


def places(file: str, numbers: Sequence[int] | np.ndarray) -> pd.MultiIndex:
    """The index by which rows remember their file and line."""
    codes = [np.zeros(len(numbers), int), np.arange(len(numbers))]
    return pd.MultiIndex([[file], numbers], codes, names=["file", "line"], verify_integrity=False)


def lines(hit: pd.Series) -> str:
    """Where the first few marked rows are, for a series indexed by file and line."""
    found = hit.index[hit.to_numpy(dtype=bool)]
    file = found[0][0]
    numbers = [
        str(line) for name, line in (found[at] for at in range(min(EXAMPLES, len(found)))) if name == file
    ]
    more = ", ..." if len(found) > len(numbers) else ""
    noun = "lines" if len(found) > 1 else "line"
    return f"{file}, {noun} {', '.join(numbers)}{more}"


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_LISTED:,} more" if len(names) > MAX_LISTED else ""
    return ", ".join(f"'{name}'" for name in names[:MAX_LISTED]) + more


def too_many(lost: int, rows: int) -> bool:
    return lost > MAX_LOST * rows + EXAMPLES
