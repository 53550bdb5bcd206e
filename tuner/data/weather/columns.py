"""In a weather model's file, which columns hold the site, the time, the time of issue and the values."""

import re
from collections.abc import Sequence
from datetime import timedelta

import pandas as pd

from tuner.data.log import Log, listed
from tuner.data.reading.cells import as_text
from tuner.data.reading.headers import find_header, matching, suggests, words
from tuner.data.reading.layout import DATE, Sheet
from tuner.data.reading.numbers import holds_numbers
from tuner.data.reading.stamps import JOIN, joined_stamps, time_candidates, time_headers
from tuner.data.settings import MAX_INPUTS, Known, KnownFiles
from tuner.errors import InputError

_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"
COMPASS = {point: 22.5 * at for at, point in enumerate(_POINTS.split())}

# A weather model starts from the state at this time, and its run exists only hours later.
_STARTED = r"\b(run\b|init|ref|origin|base|analysis|cycle|model)"
_PUBLISHED = r"\b(issue|creat|publi|made|generated|available|as of|updat|retriev|fetch|download|receiv|arriv)"
_ISSUED = rf"{_STARTED}|{_PUBLISHED}|\bsource"
_HOUR_OF_ISSUE = r"(?!.*\b(lead|since|after|from|step)\b).*\b(hour|hr|hh|time|cycle|run|init)( utc| z)?"
_HOURS_AHEAD = r"(lead( ?time)?|step|horizon)( h| hours?)?|(forecast|fcst) hours?|fhr|hours ahead"
_BARE_DATE = rf"(?:{DATE}|\d{{8}}|\d{{5}})"


def choose_columns(sheet: Sheet, declared: KnownFiles, site: str | None, log: Log) -> Known:
    """`site` is the header that names the sites in the data."""
    time, issued = _time_columns(sheet, declared)
    hours_ahead = _hours_ahead(sheet, declared) if time == issued else None
    _require_arrival(sheet.name, issued, declared)
    site = declared.site or (site if site and matching(site, sheet.headers) else None)
    site = site and find_header(site, sheet.headers, sheet.name, "known.site")
    used = [header for name in filter(None, [time, issued]) for header in time_headers(name, sheet)]
    columns = _value_columns(
        sheet, declared, [h for h in sheet.headers if h not in (*used, site, hours_ahead)], log
    )
    if declared.directions is None:
        directions = [h for h in columns if _names_direction(h) or holds_compass_points(sheet.cells[h])]
    else:
        directions = [header for name in declared.directions for header in matching(name, columns)]
    chosen = {
        "site": site,
        "time": time,
        "issued": issued or "none",
        "hours_ahead": hours_ahead,
        "delay": declared.delay or timedelta(0),
        "columns": columns,
        "directions": directions,
    }
    return Known.model_validate(declared.model_dump(exclude={"data"}) | chosen)


def _require_arrival(name: str, issued: str | None, declared: KnownFiles) -> None:
    if not issued and not declared.lead:
        raise InputError(
            f"{name} has no issue times. Say how long before its time every value was known, as in "
            "--known-lead 1h, or name the column as known.issued in an experiment file."
        )
    if not issued or declared.delay is not None:
        return
    if re.search(_STARTED, words(issued)) and not re.search(_PUBLISHED, words(issued)):
        raise InputError(
            f"{name}: '{issued}' is when the weather model started, and a run arrives hours after that. Say "
            "how much later you get it, as in --known-delay 6h, or give --known-delay 0 if these are the "
            "times of arrival."
        )


def _time_columns(sheet: Sheet, known: KnownFiles) -> tuple[str, str | None]:
    """Of the time and of the issue time. They are the same if only hours ahead give the time."""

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
        published = [each for each in found if re.search(_PUBLISHED, words(each))]
        # The only column of times is the time forecast, whatever its header says.
        has_time = known.time or time_candidates(sheet, _without_leads(sheet, named, known))
        if found and (has_time or _hours_ahead(sheet, known)):
            issued = _with_its_hour(only(published or found, "issued"), named, sheet, known)
    used = time_headers(issued, sheet, "known.issued") if issued else []
    found = time_candidates(sheet, _without_leads(sheet, used, known))
    if issued and not known.time and (known.hours_ahead or not found) and _hours_ahead(sheet, known):
        return issued, issued
    time = known.time or only(found, "time")
    time_headers(time, sheet, "known.time")
    return time, issued


def _hours_ahead(sheet: Sheet, known: KnownFiles) -> str | None:
    """The column that counts the hours from a run's issue time, as GRIB files do."""
    if known.hours_ahead:
        return find_header(known.hours_ahead, sheet.headers, sheet.name, "known.hours_ahead")
    named = (header for header in sheet.headers if re.fullmatch(_HOURS_AHEAD, words(header)))
    return next((header for header in named if holds_numbers(sheet.cells[header])), None)


def _without_leads(sheet: Sheet, used: list[str], known: KnownFiles) -> list[str]:
    """The headers that are free to be the time."""
    taken = {*used, _hours_ahead(sheet, known)}
    return [header for header in sheet.headers if header not in taken]


def _with_its_hour(issued: str, named: list[str], sheet: Sheet, known: KnownFiles) -> str:
    """A date taken for midnight would let a run be used hours before it was issued."""

    def holds(cells: pd.Series, shape: str) -> bool:
        return bool(as_text(cells.dropna().drop_duplicates()).str.fullmatch(shape).mean() > 0.9)

    stamps = joined_stamps(sheet, issued)
    if not holds(stamps, rf"{_BARE_DATE}([T ]0?0:00[-+:.0Z]*)?"):
        return issued
    hours = [h for h in named if h not in issued.split(JOIN) and re.fullmatch(_HOUR_OF_ISSUE, words(h))]
    if len(hours) == 1 and holds(sheet.cells[hours[0]], r"([01]?\d|2[0-3])([0-5]\d)?(\.0)?"):
        return JOIN.join([issued, hours[0]])
    # A workbook holds a date as its midnight.
    is_date = sheet.cells[issued.split(JOIN)[0]].dtype == object
    is_date |= holds(stamps, _BARE_DATE) and not pd.api.types.is_datetime64_any_dtype(stamps)
    if hours or (is_date and known.delay is None):
        raise InputError(
            f"{sheet.name}: '{issued}' holds dates without the hour of issue. In an experiment file, set "
            f"known.issued to '{issued} + HOUR', naming the column of hours, or to '{issued}' with "
            "--known-delay for the time from midnight until a run is issued."
        )
    return issued


def find_known(names: Sequence[str], sheet: Sheet) -> list[str]:
    return [find_header(name, sheet.headers, sheet.name, "known.columns") for name in names]


def _value_columns(sheet: Sheet, declared: KnownFiles, free: list[str], log: Log) -> list[str]:
    if declared.columns:
        columns = find_known([name for name in declared.columns if matching(name, sheet.headers)], sheet)
    else:
        cells = {header: sheet.cells[header] for header in find_known(free, sheet)}
        columns = [h for h, column in cells.items() if holds_numbers(column) or holds_compass_points(column)]
        if left_out := [header for header in free if header not in columns]:
            log.say(f"Left out of {sheet.name}, as they hold no numbers: {listed(left_out)}.")
    if not 0 < len(columns) <= MAX_INPUTS:
        raise InputError(
            f"{sheet.name} has {len(columns):,} columns of numbers. "
            f"List from 1 to {MAX_INPUTS} as known.columns."
        )
    return list(dict.fromkeys(columns))


def without_forecast_words(header: str) -> str:
    """In the data they mark a column that is no measurement. Here every column is a forecast."""
    return re.sub(r"\b(forecast|expected)\b", "", words(header)).strip()


def _names_direction(header: str) -> bool:
    plain = without_forecast_words(header)
    return suggests(plain, "wind_direction") or bool(re.search(r"\bwind (deg|bearing|angle)|^dd$", plain))


def holds_compass_points(column: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(column):
        return False
    text = as_text(column.dropna().iloc[:1000]).str.upper()
    is_point = text[text != ""].isin(COMPASS)
    is_yes_or_no = text.isin(["Y", "N", ""]).all()
    return bool(is_point.mean() > 0.8 and not is_yes_or_no)
