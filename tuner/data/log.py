"""What the preparation did to the data: a count for each rule, and sentences for the user."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

import pandas as pd

EXAMPLES = 3

RULES = {
    "short_rows": "rows left out, as they have fewer cells than the rest",
    "broken_cells": "cells blanked, as they are not numbers",
    "unreadable_time": "rows left out, as their time cannot be read",
    "clock_change": "rows left out, as a clock change makes their time uncertain",
    "off_grid": "rows left out, as they fall between the steps",
    "repeated_rows": "rows merged with another of the same time",
    "conflicting_duplicates": "values blanked, as rows of the same time disagree",
    "missing_codes": "values blanked, as they are missing-value codes",
    "out_of_range": "values blanked, as they are out of range",
    "carried_forward": "gaps in the inputs filled with the last value",
    "low_output": "targets removed for low output in good wind; they stay as inputs",
    "incomplete_inputs": "targets removed for want of inputs",
    "between_ranges": "targets removed so that no range sees the next",
}


@dataclass
class Log:
    counts: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(RULES, 0)))
    notices: list[str] = field(default_factory=list)

    def record(self, rule: str, hit: pd.Series, detail: str = "") -> None:
        """Count the entries that a rule hit. Where they are lines of a file, name the first few."""
        if not (count := int(hit.sum())):
            return
        self.counts[rule] += count
        if "line" in hit.index.names:
            detail = "; ".join(filter(None, [detail, lines(hit)]))
        self.notices.append(f"{rule}: {count:,} {RULES[rule]}" + (f" ({detail})." if detail else "."))


def lines(hit: pd.Series) -> str:
    """Where the first few marked rows are, for a series indexed by file and line."""
    places = hit.index[hit.to_numpy(dtype=bool)]
    file = places[0][0]
    numbers = [str(line) for name, line in places[:EXAMPLES] if name == file]
    more = ", ..." if len(places) > len(numbers) else ""
    return f"{file}, line{'s' * (len(places) > 1)} {', '.join(numbers)}{more}"


def spell(duration: timedelta) -> str:
    """A duration as the options take it."""
    seconds = duration.total_seconds()
    units = (("d", 86400), ("h", 3600), ("min", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds % size == 0), ("s", 1))
    return f"{seconds / size:.10g}{unit}"
