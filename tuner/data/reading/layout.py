"""Where the table sits in a file: below any titles, with its header and perhaps a row of units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

import pandas as pd

from tuner.data.log import listed
from tuner.data.reading.headers import ROLE_WORDS, spellings, suggests, tidy, unit_in, words
from tuner.data.zones import fixed_zone, zone
from tuner.errors import InputError

SAMPLE_ROWS = 2000
SETTLED_AFTER = 20  # rows of data in a row, after which no header is looked for
NO_VALUE = r"(?i:#?n/?a|nan|null|none|-+|)"
DATE = r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}"
_NUMBER = re.compile(r"[-+]?\.?\d[-+\d\s.,:/eETZ]*")
_NOTE = re.compile(r"[#\s]*(turbine|time ?zone)\s*:\s*(\S.*)", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"(?i)\d\d?:\d\d.*|(hour|hr|he) ?\d\d?")
_ZONE_KEYS = {"utc offset seconds": 1, "time zone": 3600, "timezone": 3600}  # and the seconds in their unit
_OFFSET = re.compile(r"[-+]?\d{1,5}(\.\d+)?")
TOA5 = "TOA5"  # the first word of a Campbell logger's file


class NoRows(InputError):
    """A schedule can do without the measurements, or without one weather model."""


@dataclass(frozen=True)
class Sheet:
    """One table of a file. Its cells are indexed by file and line; delimited text stays text."""

    name: str
    cells: pd.DataFrame
    units: dict[str, str] = field(default_factory=dict)  # a column of times may have its zone here
    timezone: str | None = None
    spellings: dict[str, str] = field(default_factory=dict)
    stamps_end: bool = False  # their interval
    separator: str | None = None
    encoding: str = "utf_8"

    @property
    def headers(self) -> list[str]:
        return list(self.cells.columns)


@dataclass(frozen=True)
class Layout:
    headers: list[str]
    units: dict[str, str]
    above: Sequence[Sequence[str]]  # the rows above the header
    data_from: int

    @property
    def header_at(self) -> int:
        return len(self.above)

    def sheet(self, name: str, cells: pd.DataFrame, written: Sequence[str]) -> Sheet:
        """`written` is the header's row with all its spaces."""
        cells = cells.set_axis(self.headers, axis="columns")
        found = (_NOTE.fullmatch(" ".join(_filled(row))) for row in self.above)
        notes = {note[1].lower().replace(" ", ""): note[2] for note in found if note}
        if "turbine" in notes and not any(suggests(header, "turbine") for header in self.headers):
            cells = cells.assign(Turbine=notes["turbine"])
        timezone = notes.get("timezone") or _zone_in_block(self.above, name)
        is_toa5 = any(TOA5 in _filled(row) for row in self.above)
        return Sheet(name, cells, self.units, timezone, spellings(written), stamps_end=is_toa5)


def find_layout(rows: Sequence[Sequence[str]], width: int, name: str) -> Layout:
    """`rows` are a file's first, and `width` is the number of cells in its rows of data."""
    header_at = _header_position(rows, width, name)
    data_from = header_at + 1
    while data_from < len(rows) and not any(map(_is_value, _filled(rows[data_from]))):
        data_from += 1
    names = [tidy(cell) for cell in rows[header_at]]
    names[0] = names[0].lstrip("# ") or names[0]
    if len(names) == width - 1 and data_from < len(rows) and _has_row_name(rows[data_from], names):
        names.insert(0, "")
    headers = [header or f"column {position}" for position, header in enumerate(names, start=1)]
    if len(hours := [header for header in headers if _TIME_OF_DAY.fullmatch(header)]) >= 24:
        raise InputError(
            f"{name}: has a row per day and a column per time of day, from '{hours[0]}' to '{hours[-1]}'. "
            "Reshape it to one row per time, for example with pandas.melt."
        )
    above = rows[:header_at]
    units = _units_above(above, headers) | _units_below(rows[header_at + 1 : data_from], headers)
    return Layout(headers, units, above, data_from)


def _has_row_name(row: Sequence[str], names: list[str]) -> bool:
    """R numbers its rows in a column without a header, so the date stands one place after its own."""
    shifted = zip(names, row[1:], strict=False)
    return row[0].isdigit() and any(suggests(name, "time") and re.match(DATE, cell) for name, cell in shifted)


def _units_below(rows: Sequence[Sequence[str]], headers: list[str]) -> dict[str, str]:
    """Beside the units there may be a row of statistics or descriptions. The first real unit counts."""
    stated = [pair for row in rows for pair in zip(headers, map(str.strip, row), strict=False) if pair[1]]
    return dict(reversed(stated)) | {header: cell for header, cell in reversed(stated) if unit_in(cell)}


def _units_above(rows: Sequence[Sequence[str]], headers: list[str]) -> dict[str, str]:
    """From a line such as 'Units: time in UTC, electricity in kW'."""
    text = " ".join(cell for row in rows if row and "units:" in row[0].lower() for cell in row)
    return {header: unit for header, unit in re.findall(r"(\w+) in ([\w/+-]+)", text) if header in headers}


def _zone_in_block(rows: Sequence[Sequence[str]], name: str) -> str | None:
    """From a row of names over a row for each site. An offset comes first: such files keep it all year."""
    for position, row in enumerate(rows):
        keys = [words(cell) for cell in row]
        for key, seconds in _ZONE_KEYS.items():
            if key not in keys:
                continue
            below = takewhile(_filled, rows[position + 1 :])
            stated = {cell.strip() for each in below for cell in each[keys.index(key) :][:1]}
            zones = {
                fixed_zone(float(each) * seconds) if _OFFSET.fullmatch(each) else each for each in stated
            }
            if len(known := sorted(filter(zone, zones))) > 1:
                raise InputError(
                    f"{name}: its sites are in different zones, {listed(known)}. Export it in UTC."
                )
            if known:
                return known[0]
    return None


def _filled(row: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in row if not re.fullmatch(NO_VALUE, cell.strip())]


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or re.match(DATE, cell))


class _Rank(NamedTuple):
    """How much a row looks like the header. Earlier fields count first."""

    fits_the_data: bool
    names: int
    names_a_time: bool
    roles: int


def _rank(row: Sequence[str], names: set[str], width: int) -> _Rank:
    roles = {role for role in ROLE_WORDS if any(suggests(name, role) for name in names)}
    is_comment = row[0].startswith("#")
    return _Rank(
        abs(len(row) - width) <= 1, min(len(names), width), "time" in roles and not is_comment, len(roles)
    )


def _header_position(rows: Sequence[Sequence[str]], width: int, name: str) -> int:
    """The first of the fullest rows of words: titles above it are shorter, and units come after it."""
    ranks: dict[int, _Rank] = {}
    data_rows, has_dates_above, has_values_above = 0, False, False
    for position, row in enumerate(rows):
        filled = _filled(row)
        names = {cell for cell in filled if not _is_value(cell)}
        is_dated = any(re.match(DATE, cell) for cell in filled)
        is_data = is_dated or 2 * len(names) < len(filled)
        data_rows = data_rows + 1 if is_data else 0
        if data_rows > SETTLED_AFTER:
            break
        if names and len(row) > 1 and not is_dated and TOA5 not in names:
            rank = _rank(row, names, width)
            # Words over values without dates describe the site, as in Open-Meteo's files.
            follows_site_block = has_values_above and not has_dates_above
            is_repeated = any(rows[earlier] == row for earlier in ranks)
            if follows_site_block and rank.fits_the_data and rank.names_a_time and not is_repeated:
                ranks.clear()
            if 2 * len(names) > len(filled) or rank.roles:
                ranks[position], has_values_above = rank, False
        if ranks:
            has_values_above |= is_data
            has_dates_above |= is_dated
    if not ranks:
        raise InputError(f"{name}: found no header. Add a first line that names the columns.")
    return max(ranks, key=lambda position: ranks[position])
