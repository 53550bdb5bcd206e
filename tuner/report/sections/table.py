"""A table for people (HTML, Markdown) and for spreadsheets (CSV)."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from tuner.report.sections.columns import COMMON, Column

Record = dict[str, Any]


@dataclass(frozen=True)
class Table:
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
        return [name for name in dict.fromkeys([*self.leading, *self.records[0]]) if name in filled]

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
        frame = pd.DataFrame(self.records, dtype=object).map(spreadsheet_text)
        return frame.assign(**{"caveat": caveat} if caveat else {}).to_csv(index=False, lineterminator="\n")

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
