"""A table for people (HTML, Markdown) and for spreadsheets (CSV)."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tuner.report.text import duration

_RANGES = {"train": "Training", "val": "Validation", "test": "Test"}
_SIGNED = "{:+z.2f}".format
_COUNT = "{:,.0f}".format


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


# A CSV column's heading and format for people. The columns that are not here hold text.
_NUMBERS: dict[str, tuple[str, Callable[[Any], str]]] = {
    **{
        f"{prefix}_n{measure}{end}": (f"{title} n{measure.upper()}{end.replace('_', ', ')}", "{:z.4f}".format)
        for prefix, title in _RANGES.items()
        for measure in ("rmse", "mae", "mbe")
        for end in ("", "_lowest", "_highest")
    },
    **{
        f"{prefix}_{name}": (f"{title} {heading}, %", f"{{:.{digits}f}}".format)
        for prefix, title in _RANGES.items()
        for name, heading, digits in [
            ("pinball", "pinball", 4),
            ("coverage", "coverage", 1),
            ("width", "width", 2),
        ]
    },
    **{f"skill_part_{part}": (f"Part {part}", _SIGNED) for part in range(1, 10)},
    **{name: (name.replace("_", " ").capitalize(), _COUNT) for name in ("seeds", "rows", "count", "fits")},
    "combinations": ("Combinations scored", _COUNT),
    "fits_reused": ("Fits reused", _COUNT),
    "fits_failed": ("Fits failed", _COUNT),
    "test_skill_reference": ("Test skill, %", _SIGNED),
    "test_skill": ("Over naive, %", _SIGNED),
    "weight": ("Weight", "{:.3f}".format),
    "error_change": ("Change in error, %", _SIGNED),
    "gain": ("Gain, %", _SIGNED),
    "gain_low": ("95 % from", _SIGNED),
    "gain_high": ("95 % to", _SIGNED),
    "p_alone": ("p alone", _p_value),
    "p_holm": ("p adjusted", _p_value),
    "importance": ("Importance, %", "{:.1f}".format),
    "train_seconds": ("Training time", duration),
    "search_seconds": ("Search, wall clock", duration),
    "shared_seconds": ("Its fits", duration),
    "separate_seconds": ("Each alone (estimate)", duration),
    "whole_space_seconds": ("Whole grid, each alone (estimate)", duration),
}


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    note: str
    records: list[dict[str, Any]]

    @property
    def columns(self) -> list[str]:
        """For people, so without the empty ones."""
        filled = {name for record in self.records for name, value in record.items() if not pd.isna(value)}
        return [name for name in self.records[0] if name in filled]

    @property
    def headings(self) -> list[str]:
        return [
            _NUMBERS[name][0] if name in _NUMBERS else name.replace("_", " ").capitalize()
            for name in self.columns
        ]

    @property
    def numeric(self) -> list[bool]:
        return [name in _NUMBERS for name in self.columns]

    @property
    def cells(self) -> list[list[str]]:
        columns = self.columns
        return [[shown(name, record.get(name)) for name in columns] for record in self.records]

    def csv(self, caveat: str) -> str:
        frame = pd.DataFrame(self.records, dtype=object).map(spreadsheet_text)
        return frame.assign(**{"caveat": caveat} if caveat else {}).to_csv(index=False, lineterminator="\n")

    def markdown(self, caveat: str) -> str:
        rule = ["--:" if numeric else "---" for numeric in self.numeric]
        rows = [self.headings, rule, *([_markdown_text(cell) for cell in row] for row in self.cells)]
        title = _markdown_text(titled(self.title, caveat))
        lines = (f"| {' | '.join(row)} |" for row in rows)
        return "\n".join([f"### {title}", "", *lines, "", _markdown_text(self.note), ""])


def shown(column: str, value: Any) -> str:
    return "" if pd.isna(value) else _NUMBERS[column][1](value) if column in _NUMBERS else str(value)


def titled(title: str, caveat: str) -> str:
    return f"{title} ({caveat})" if caveat else title


def spreadsheet_text(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
