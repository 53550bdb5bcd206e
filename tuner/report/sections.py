"""What a page is made of: findings, and sections with figures and tables."""

import csv
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from io import StringIO
from itertools import chain
from typing import Any, NamedTuple

import pandas as pd

from tuner.report.canvas import Panel
from tuner.report.text import duration

TEST_PARTS = 4
COUNT, PERCENT, RATIO, SIGNED = (each.format for each in ("{:,.0f}", "{:z,.2f}", "{:z.4f}", "{:+z.2f}"))


_RANGES = {"train": "Training", "val": "Validation", "test": "Test"}


def amount(value: float) -> str:
    """Four digits, since a target may be in MW or in W."""
    return f"{value:,.0f}" if abs(value) >= 999.9 else f"{value:z#.4g}"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


class Column(NamedTuple):
    heading: str
    show: Callable[[float], str] = amount


COMMON = {
    **{
        f"{prefix}_n{measure}{end}": Column(f"{title} n{measure.upper()}{end.replace('_', ', ')}", RATIO)
        for prefix, title in _RANGES.items()
        for measure in ("rmse", "mae", "mbe")
        for end in ("", "_lowest", "_highest")
    },
    **{
        f"{prefix}_{name}": Column(f"{title} {name}, %", f"{{:.{digits}f}}".format)
        for prefix, title in _RANGES.items()
        for name, digits in [("coverage", 1), ("width", 2)]
    },
    **{f"skill_part_{part}": Column(f"Part {part}", SIGNED) for part in range(1, TEST_PARTS + 1)},
    **{
        name: Column(name.replace("_", " ").capitalize(), COUNT)
        for name in (
            "seeds",
            "rows",
            "count",
            "fits",
            "fits_reused",
            "fits_failed",
            "measured",
            "measured_rows",
        )
    },
    **{
        f"{prefix}_pinball": Column(f"{title} pinball (mean of P10, P50, P90), %", RATIO)
        for prefix, title in _RANGES.items()
    },
    **{f"{prefix}_npinball": Column(f"{title} pinball", RATIO) for prefix, title in _RANGES.items()},
    "val_loss": Column("Loss"),
    "combinations": Column("Combinations scored", COUNT),
    "test_skill_reference": Column("Test skill, %", SIGNED),
    "test_skill": Column("Over naive, %", SIGNED),
    "served_nrmse": Column("As served", RATIO),
    "measured_nrmse": Column("As served, all measured rows", RATIO),
    "measured_naive_nrmse": Column("Naive, all measured rows", RATIO),
    "measured_skill": Column("Over naive there, %", SIGNED),
    "weight": Column("Weight", "{:.3f}".format),
    "error_change": Column("Change in error, %", SIGNED),
    "gain": Column("Gain, %", SIGNED),
    "gain_low": Column("95 % from", SIGNED),
    "gain_high": Column("95 % to", SIGNED),
    "p_alone": Column("p alone", p_value),
    "p_holm": Column("p adjusted", p_value),
    "importance": Column("Importance, %", "{:.1f}".format),
    "train_seconds": Column("Training time", duration),
    "search_seconds": Column("Search, wall clock", duration),
    "reused_seconds": Column("Reused fits, worth", duration),
    "fits_to_good": Column("Fits to within 1 %", COUNT),
    "fits_to_close": Column("To within 0.1 %", COUNT),
    "fits_to_winner": Column("To the winner", COUNT),
    "shared_seconds": Column("Shared fits", duration),
    "separate_seconds": Column("Each alone (estimate)", duration),
    "whole_space_seconds": Column("Whole grid, each alone (estimate)", duration),
}


SCHEDULE_COLUMNS = COMMON | {
    "test_pinball": Column("Pinball (mean of P1 to P99), %", RATIO),
    "tuned_gain": Column("Tuned gains, %", SIGNED),
    "default_nrmse": Column("Default's nRMSE", RATIO),
    "naive_nrmse": Column("Power curve's", RATIO),
    "climatology_nrmse": Column("Climatology's", RATIO),
    "persistence_nrmse": Column("Persistence's", RATIO),
    "test_skill": Column("Skill over the curve, %", SIGNED),
    "ramps": Column("Ramps", COUNT),
    "foreseen": Column("Foreseen, %", "{:.0f}".format),
    "alarms": Column("Forecast ramps", COUNT),
    "false_alarms": Column("False alarms, %", "{:.0f}".format),
    "below": Column("Below, %", "{:.1f}".format),
    "at_or_below": Column("At or below, %", "{:.1f}".format),
}

Record = dict[str, Any]


@dataclass(frozen=True)
class ReportTable:
    name: str  # of its files
    title: str
    note: str
    records: list[Record]
    numbers: Mapping[str, Column] = field(default_factory=lambda: COMMON)  # the other columns hold text
    leading: Sequence[str] = ()  # shown to people before the rest, since a phone has room for few

    @cached_property
    def columns(self) -> list[str]:
        """For people, so without the empty ones."""
        filled = {name for record in self.records for name, value in record.items() if not pd.isna(value)}
        return [name for name in dict.fromkeys(chain(self.leading, *self.records)) if name in filled]

    @property
    def headings(self) -> list[str]:
        return [
            self.numbers[name].heading if name in self.numbers else name.replace("_", " ").capitalize()
            for name in self.columns
        ]

    @property
    def numeric(self) -> list[bool]:
        return [name in self.numbers for name in self.columns]

    @property
    def cells(self) -> list[list[str]]:
        return [[self.cell(record, name) for name in self.columns] for record in self.records]

    def cell(self, record: Record, column: str) -> str:
        show = self.numbers[column].show if column in self.numbers else str
        return "" if pd.isna(record.get(column)) else show(record[column])

    def csv(self, caveat: str) -> str:
        records = [record | {"caveat": caveat} for record in self.records] if caveat else self.records
        names = list(dict.fromkeys(name for record in records for name in record))
        text = StringIO()
        writer = csv.DictWriter(text, names, lineterminator="\n")
        writer.writeheader()
        for record in records:
            writer.writerow(
                {name: spreadsheet_text(each) for name, each in record.items() if not pd.isna(each)}
            )
        return text.getvalue()

    def markdown(self, caveat: str) -> str:
        rule = ["--:" if numeric else "---" for numeric in self.numeric]
        rows = [self.headings, rule, *([_markdown_text(cell) for cell in row] for row in self.cells)]
        title = _markdown_text(titled(self.title, caveat))
        lines = (f"| {' | '.join(row)} |" for row in rows)
        return "\n".join([f"### {title}", "", *lines, "", _markdown_text(self.note), ""])


def titled(title: str, caveat: str) -> str:
    return f"{title} ({caveat})" if caveat else title


def spreadsheet_text(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def grid_table(name: str, title: str, note: str, values: pd.DataFrame) -> ReportTable:
    """Numbers of one kind, all with the decimals that give the largest four digits.

    The index, which must have a name, becomes the first column.
    """
    values = values.rename(columns=str)
    decimals = max(0, 3 - math.floor(math.log10(values.abs().max(axis=None) or 1)))
    formats = {column: Column(column, f"{{:z,.{decimals}f}}".format) for column in values.columns}
    return ReportTable(name, title, note, values.reset_index().to_dict("records"), formats)


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str
    is_reservation: bool = False  # shown near the top of the page, in place of in its section


@dataclass
class Section:
    title: str
    text: str = ""
    panels: list[Panel] = field(default_factory=list)
    tables: list[ReportTable] = field(default_factory=list)
    folded: list["Section"] = field(default_factory=list)  # each opens and closes on a click
    is_open: bool = True
    findings: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.tables = [table for table in self.tables if table.records]

    @classmethod
    def not_applicable(cls, title: str, reason: str) -> "Section":
        return cls(title, f"This does not apply: {reason}.")
