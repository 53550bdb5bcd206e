"""Which columns hold the time, and the one stamp per row that they make."""

import re

import numpy as np
import pandas as pd

from tuner.data.reading.cells import as_text
from tuner.data.reading.headers import find_header, matching, suggests, words
from tuner.data.reading.layout import DATE, Sheet
from tuner.errors import InputError

JOIN = " + "
SAMPLE = 25
_PARTS = {
    "year": "year|yyyy|yr|jahr|año",
    "month": "month|mon|mo|monat|mes",
    "day": "day|dd|dy|tag|dia|día",
    "hour": "hour( ending)?|hh|hr|stunde|hora|heure|time|hhmm",
    "minute": "minutes?|min|mi",
    "second": "seconds?|sec|ss",
}
_PERIOD = r"((settlement|trading) )?(period|periodo|período|interval)( id| no| number)?|sp|isp|ptu"
ELAPSED = r" \+ (\d+) min$"  # the time since midnight, which a clock change makes differ from the clock's
ZONE_IN_BRACKETS = r" ?[(\[](UTC|GMT|(?:[CE]ES?T|WET)(?:/[CEW]EST)?)[)\]]"
_CLOCK = r"\d\d?:\d\d"
# Workbooks give a bare time one of these dates.
_TIME_ALONE = rf"(?:1899-12-3\d |1900-01-0\d )?{_CLOCK}(?!.*(?:{DATE}))"
_MIDNIGHT = r"[T ]0?0:00(:00)?$"
_MOMENT = rf"{_CLOCK}\S*(?: [AaPp][Mm])?"
_INTERVAL = f"({_MOMENT})(?: - | to | ?\u2013 ?)" + rf"(?:\S+ )?\S*{_MOMENT}"
_INTERVAL_OR_OFFSET = r"(\d\d?):(\d\d)(?::00)?-(\d\d?):(\d\d)(?::00)?$"


def time_candidates(sheet: Sheet, free: list[str]) -> list[str]:
    """Each way to make the time from the `free` columns; one of several columns reads 'Date + Time'."""
    samples = {header: _sample(column) for header, column in sheet.cells.items()}
    clocks = [header for header in free if _mostly(samples[header], _TIME_ALONE)]
    dated = [header for header in free if _mostly(samples[header], DATE) and header not in clocks]
    named = [header for header in free if suggests(header, "time")]
    parts = {part: h for part, spelt in _PARTS.items() for h in free if re.fullmatch(spelt, words(h))}
    calendar = [parts[part] for part in ("year", "month", "day") if part in parts]
    hours = [parts[part] for part in ("hour", "minute", "second") if part in parts and "hour" in parts]
    timed = [h for h in dated if any(re.search(_CLOCK, re.sub(_MIDNIGHT, "", cell)) for cell in samples[h])]
    if timed:
        return [header for header in timed if header in named] or timed
    dates = [header for header in dated if header in named] or dated
    if not dates and len(calendar) == 3:
        dates = [JOIN.join(calendar)]
    if not dates and clocks and calendar == [parts.get("day")]:
        dates = calendar  # numbered days, whose missing year is pointed out when they are read
    if not dates:  # spelt in digits alone, such as 20210302
        dates = [header for header in named if header not in clocks]
        dates = [header for header in dates if header not in hours] or dates
    if "year" not in parts and len(calendar) == 2 and set(dates) <= set(hours):
        raise InputError(f"{sheet.name}: has a month and a day, but no year. Add a column 'Year'.")
    dates_repeat = any(
        len(set(samples[h][:SAMPLE])) < SAMPLE / 2 for h in (*dates, *calendar[2:]) if h in free
    )
    periods = [h for h in free if dates_repeat and re.fullmatch(_PERIOD, words(h)) and _are_periods(sheet, h)]
    endings = [[clock] for clock in clocks] or [[hour for hour in hours if hour not in dates] or periods[:1]]
    return [JOIN.join([date, *ending]) for date in dates for ending in endings]


def time_headers(name: str, sheet: Sheet, how_to_name: str = "--time") -> list[str]:
    names = [name] if matching(name, sheet.headers) else re.split(r"\s*[+,]\s*", name)
    return [find_header(each, sheet.headers, sheet.name, how_to_name) for each in names]


def joined_stamps(sheet: Sheet, name: str) -> pd.Series:
    """A date, or a year, a month and a day; then a time of day, or its hour, minute and second."""
    headers = time_headers(name, sheet)
    if len(headers) == 1:
        column = sheet.cells[headers[0]]
        is_parsed = pd.api.types.is_datetime64_any_dtype(column)
        return (column if is_parsed else _starts(_whole(column))).rename(name)
    parts = [_starts(_whole(sheet.cells[header])) for header in headers]
    if parts[0].str.fullmatch(r"\d{4}").mean() > 0.5:
        day = parts[2].str.zfill(2) if parts[2:] else "01"
        date, clock = parts[0] + "-" + parts[1].str.zfill(2) + "-" + day, parts[3:]
    else:
        date, clock = parts[0].str.replace(_MIDNIGHT, "", regex=True), parts[1:]
        if (is_serial := date.str.fullmatch(r"[3-5]\d{4}")).any():  # a spreadsheet's count of days
            days = pd.to_datetime(date.where(is_serial).astype(float), unit="D", origin="1899-12-30")
            date = date.mask(is_serial, days.dt.strftime("%Y-%m-%d"))
    if len(clock) == 1 and _are_periods(sheet, headers[-1]):
        return (date + " + " + _minutes_before(clock[0], headers[-1]) + " min").rename(name)
    return (date + " " + _time_of_day(clock) if clock else date).rename(name)


def stamps_end(sheet: Sheet, name: str) -> bool:
    """Whether the file says that its stamps end their interval, as 'Hour ending' does."""
    return sheet.stamps_end or bool(re.search(r"\bend(ing)?\b", words(name)))


def _are_periods(sheet: Sheet, header: str) -> bool:
    """Whether a column numbers the parts of each day: by its name, or because it passes 25."""
    first = as_text(sheet.cells.iloc[:2000, sheet.headers.index(header)])
    numbers = pd.to_numeric(first, errors="coerce")
    if not 1 <= numbers.min() <= numbers.max() <= 100 or re.fullmatch(_PARTS["hour"], words(header)):
        return False
    return bool(numbers.max() > 25 or re.fullmatch(_PERIOD, words(header)))


def _minutes_before(periods: pd.Series, header: str) -> pd.Series:
    """Periods are hours, half-hours or quarters, and a day may have an hour more."""
    numbers = pd.to_numeric(periods.where(periods.str.fullmatch(r"[1-9]\d?|0[1-9]|100")))
    if numbers.max() > 50:
        length = 15
    elif numbers.max() > 25 or "settlement" in words(header):
        length = 30
    else:
        length = 60
    return ((numbers - 1) * length).astype("Int64").astype(str)


def _starts(text: pd.Series) -> pd.Series:
    """Of an interval, its start. In 00:00-01:00 an end moves with the start, and an offset does not."""
    if text.iloc[:2000].str.contains(r"[)\]]").any():
        text = text.str.replace(ZONE_IN_BRACKETS, "", regex=True)
    first = text.iloc[:2000].drop_duplicates()
    if first.str.count(_INTERVAL).any():
        return text.str.replace(_INTERVAL, r"\1", regex=True)
    if not first.str.count(_INTERVAL_OR_OFFSET).any():
        return text
    clocks = first.str.extract(_INTERVAL_OR_OFFSET).dropna().astype(int).drop_duplicates()
    minutes = (clocks @ [-60, -1, 60, 1]) % 1440
    if len(minutes) > 1 and minutes.value_counts(normalize=True).iloc[0] > 0.8:
        return text.str.replace(rf"-{_CLOCK}(:00)?$", "", regex=True)
    return text


def _time_of_day(parts: list[pd.Series]) -> pd.Series:
    hour = parts[0]
    if hour.str.contains(":").mean() > 0.5:
        clock = hour.str.replace(r"^\d{4}-\d\d-\d\d ", "", regex=True)
        return clock.str.replace(r"^(\d:)", r"0\1", regex=True).where(clock != "")
    if len(parts) == 1 and hour.str.fullmatch(r"\d{3,4}").any():  # 930 is half past nine
        parts = [hour.str.zfill(4).str[:2], hour.str.zfill(4).str[2:]]
    hours, *rest = (part.str.zfill(2) for part in parts)
    minutes, seconds = [*rest, "00", "00"][:2]
    return (hours + ":" + minutes + ":" + seconds).where(hour != "")


def _whole(column: pd.Series) -> pd.Series:
    text = as_text(column)
    return text if column.dtype == "str" and not text.iloc[0].endswith(".0") else text.str.removesuffix(".0")


def _sample(column: pd.Series) -> list[str]:
    rows, cells = range(len(column)), column.array
    picked = (cells[row] for row in (*rows[:SAMPLE], *rows[:: max(1, len(rows) // SAMPLE)]))
    return [str(cell).strip(' "') for cell in picked if np.all(pd.notna(cell))]


def _mostly(sample: list[str], shape: str) -> bool:
    return 2 * sum(bool(re.match(shape, cell)) for cell in sample) > len(sample)
