"""Where the table sits in a file: below any titles, with its header and perhaps a row of units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from tuner.data.reading.headers import ROLE_WORDS, spellings, suggests, tidy, unit_in
from tuner.errors import InputError

SAMPLE_ROWS = 2000
SETTLED_AFTER = 20  # rows of data in a row, after which no header is looked for
NO_VALUE = r"(?i:#?n/?a|nan|null|none|-+|)"
DATE = r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}"
_NUMBER = re.compile(r"[-+]?\.?\d[-+\d\s.,:/eETZ]*")
_NOTE = re.compile(r"[#\s]*(turbine|time ?zone)\s*:\s*(\S.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """One table of a file. Its cells are indexed by file and line; delimited text stays text."""

    name: str
    cells: pd.DataFrame
    units: dict[str, str] = field(default_factory=dict)
    timezone: str | None = None
    spellings: dict[str, str] = field(default_factory=dict)

    @property
    def headers(self) -> list[str]:
        return list(self.cells.columns)


@dataclass(frozen=True)
class Layout:
    headers: list[str]
    units: dict[str, str]
    notes: dict[str, str]  # what the lines above the header say of the turbine and the time zone
    header_at: int
    data_from: int

    def sheet(self, name: str, cells: pd.DataFrame, written: Sequence[str]) -> Sheet:
        """`written` is the header's row with all its spaces."""
        cells = cells.set_axis(self.headers, axis="columns")
        if "turbine" in self.notes and not any(suggests(header, "turbine") for header in self.headers):
            cells = cells.assign(Turbine=self.notes["turbine"])
        return Sheet(name, cells, self.units, self.notes.get("timezone"), spellings(written))


def find_layout(rows: Sequence[Sequence[str]], width: int, name: str) -> Layout:
    """`rows` are a file's first, and `width` is the number of cells in its rows of data."""
    header_at = _header_position(rows, width, name)
    names = [tidy(cell) for cell in rows[header_at]]
    names[0] = names[0].lstrip("# ") or names[0]
    headers = [header or f"column {position}" for position, header in enumerate(names, start=1)]
    data_from = header_at + 1
    while data_from < len(rows) and not any(map(_is_value, _filled(rows[data_from]))):
        data_from += 1
    between = rows[header_at + 1 : data_from]
    stated = [pair for row in between for pair in zip(headers, map(str.strip, row), strict=False) if pair[1]]
    # Beside the units there may be a row of statistics or descriptions. The first real unit counts.
    units = dict(reversed(stated)) | {header: cell for header, cell in reversed(stated) if unit_in(cell)}
    found = (_NOTE.fullmatch(" ".join(_filled(row))) for row in rows[:header_at])
    notes = {note[1].lower().replace(" ", ""): note[2] for note in found if note}
    return Layout(headers, units, notes, header_at, data_from)


def _filled(row: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in row if not re.fullmatch(NO_VALUE, cell.strip())]


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or re.match(DATE, cell))


def _header_position(rows: Sequence[Sequence[str]], width: int, name: str) -> int:
    """The first of the fullest rows of words: titles above it are shorter, and units come after it."""
    ranks, data_rows = {}, 0
    for position, row in enumerate(rows):
        filled = _filled(row)
        names = {cell for cell in filled if not _is_value(cell)}
        is_dated = any(re.match(DATE, cell) for cell in filled)
        mostly_names = 2 * len(names) > len(filled)
        data_rows = data_rows + 1 if is_dated or 2 * len(names) < len(filled) else 0
        if data_rows > SETTLED_AFTER:
            break
        if names and len(row) > 1 and not is_dated and "TOA5" not in names:  # that row describes the logger
            roles = sum(any(suggests(cell, role) for cell in names) for role in ROLE_WORDS)
            if mostly_names or roles:
                ranks[position] = (abs(len(row) - width) <= 1, len(names), roles)
    if not ranks:
        raise InputError(f"{name}: found no header. Add a first line that names the columns.")
    return max(ranks, key=lambda position: ranks[position])
