"""In a file of inputs known in advance, which columns hold the time, the time of issue and the values."""

import re
from collections.abc import Sequence

import pandas as pd

from tuner.data.log import listed
from tuner.data.reading.cells import as_text
from tuner.data.reading.headers import find_header, words
from tuner.data.reading.layout import DATE, Sheet
from tuner.data.reading.numbers import holds_numbers
from tuner.data.reading.stamps import JOIN, joined_stamps, time_candidates, time_headers
from tuner.data.settings import MAX_INPUTS, Known
from tuner.errors import InputError

_ISSUED = r"\b(issue|run\b|init|ref|creat|publi|origin|base|analysis|made|generated|available|as of|cycle)"
_HOUR_OF_ISSUE = r"(?!.*\b(lead|since|after|from|step)\b).*\b(hour|hr|hh|time|cycle|run|init)( utc| z)?"
_BARE_DATE = rf"(?:{DATE}|\d{{8}}|\d{{5}})"


def time_columns(sheet: Sheet, known: Known) -> tuple[str, str | None]:
    def only(found: list[str], key: str) -> str:
        if len(found) != 1:
            raise InputError(
                f"{sheet.name}: {'several columns could be' if found else 'no column looks like'} "
                f"known.{key}. Choose it in an experiment file: {listed(found or sheet.headers)}."
            )
        return found[0]

    issued = None if known.issued in (None, "none") else known.issued
    if known.issued is None:
        named = [each for each in sheet.headers if re.search(_ISSUED, words(each)) and each != known.time]
        found = time_candidates(sheet, named)
        issued = _with_its_hour(only(found, "issued"), named, sheet) if found else None
    used = time_headers(issued, sheet, "known.issued") if issued else []
    time = known.time or only(time_candidates(sheet, [h for h in sheet.headers if h not in used]), "time")
    time_headers(time, sheet, "known.time")
    return time, issued


def _with_its_hour(issued: str, named: list[str], sheet: Sheet) -> str:
    """A date taken for midnight would let a run be used hours before it was issued."""

    def holds(cells: pd.Series, shape: str) -> bool:
        return bool(as_text(cells.dropna()).str.fullmatch(shape).mean() > 0.9)

    stamps = joined_stamps(sheet, issued)
    if not holds(stamps, rf"{_BARE_DATE}([T ]0?0:00[-+:.0Z]*)?"):
        return issued
    hours = [h for h in named if h not in issued.split(JOIN) and re.fullmatch(_HOUR_OF_ISSUE, words(h))]
    if len(hours) == 1 and holds(sheet.cells[hours[0]], r"([01]?\d|2[0-3])([0-5]\d)?(\.0)?"):
        return JOIN.join([issued, hours[0]])
    # A workbook holds a date as its midnight.
    if hours or holds(stamps, _BARE_DATE) or sheet.cells[issued.split(JOIN)[0]].dtype == object:
        raise InputError(
            f"{sheet.name}: '{issued}' holds dates without the hour of issue. In an experiment file, set "
            f"known.issued to '{issued} + HOUR', naming the column of hours, or to '{issued}' with "
            "known.delay for the time from midnight until a run is issued."
        )
    return issued


def find_known(names: Sequence[str], sheet: Sheet) -> list[str]:
    return [find_header(name, sheet.headers, sheet.name, "known.columns") for name in names]


def value_columns(sheet: Sheet, known: Known, times: list[str]) -> list[str]:
    used = [header for name in times for header in time_headers(name, sheet)]
    free = find_known(known.columns or [header for header in sheet.headers if header not in used], sheet)
    columns = [
        header for header in dict.fromkeys(free) if known.columns or holds_numbers(sheet.cells[header])
    ]
    if not 0 < len(columns) <= MAX_INPUTS:
        raise InputError(
            f"{sheet.name} has {len(columns):,} columns of numbers. "
            f"List from 1 to {MAX_INPUTS} as known.columns."
        )
    return columns
