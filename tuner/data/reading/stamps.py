"""Which columns hold the time, and the one stamp per row that they make."""

import re

import numpy as np
import pandas as pd

from tuner.data.reading.cells import as_text
from tuner.data.reading.headers import find_header, matching, suggests, words
from tuner.data.reading.layout import DATE, Sheet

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
_CLOCK = r"\d\d?:\d\d"
# Workbooks give a bare time one of these dates.
_TIME_ALONE = rf"(?:1899-12-3\d |1900-01-0\d )?{_CLOCK}(?!.*(?:{DATE}))"
_MIDNIGHT = r"[T ]0?0:00(:00)?$"
_MOMENT = rf"{_CLOCK}\S*(?: [AaPp][Mm])?"
_INTERVAL = f"({_MOMENT})(?: - | to | ?\u2013 ?)" + rf"(?:\S+ )?\S*{_MOMENT}"
_INTERVAL_OR_OFFSET = r"(\d\d?):(\d\d)(?::00)?-(\d\d?):(\d\d)(?::00)?$"


def time_candidates(sheet: Sheet, free: list[str]) -> list[str]:
    """Each way to make the time from the `free` columns; one of several columns reads 'Date + Time'."""
    samples = {header: _sample(sheet, header) for header in free}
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
    if not dates:  # spelt in digits alone, such as 20210302
        dates = [header for header in named if header not in clocks]
        dates = [header for header in dates if header not in hours] or dates
    endings = [[clock] for clock in clocks] or [[hour for hour in hours if hour not in dates]]
    return [JOIN.join([date, *ending]) for date in dates for ending in endings]


def time_headers(name: str, sheet: Sheet, how_to_name: str = "--time") -> list[str]:
    names = [name] if matching(name, sheet.headers) else re.split(r"\s*[+,]\s*", name)
    return [find_header(each, sheet.headers, sheet.name, how_to_name) for each in names]


def joined_stamps(sheet: Sheet, name: str) -> pd.Series:
    """A date, or a year, a month and a day; then a time of day, or its hour, minute and second."""
    headers = time_headers(name, sheet)
    if len(headers) == 1:
        column = sheet.cells[headers[0]]
        return (column if pd.api.types.is_datetime64_any_dtype(column) else _starts(_whole(column))).rename(
            name
        )
    parts = [_starts(_whole(sheet.cells[header])) for header in headers]
    if parts[0].str.fullmatch(r"\d{4}").mean() > 0.5:
        day = parts[2].str.zfill(2) if parts[2:] else "01"
        date, clock = parts[0] + "-" + parts[1].str.zfill(2) + "-" + day, parts[3:]
    else:
        date, clock = parts[0].str.replace(_MIDNIGHT, "", regex=True), parts[1:]
        if (is_serial := date.str.fullmatch(r"[3-5]\d{4}")).any():  # a spreadsheet's count of days
            days = pd.to_datetime(date.where(is_serial).astype(float), unit="D", origin="1899-12-30")
            date = date.mask(is_serial, days.dt.strftime("%Y-%m-%d"))
    return (date + " " + _time_of_day(clock) if clock else date).rename(name)


def _starts(text: pd.Series) -> pd.Series:
    """Of an interval, its start. In 00:00-01:00 an end moves with the start, and an offset does not."""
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
    return (hours + ":" + (rest[0] if rest else "00") + ":" + (rest[1] if rest[1:] else "00")).where(
        hour != ""
    )


def _whole(column: pd.Series) -> pd.Series:
    text = as_text(column)
    return text if column.dtype == "str" and not text.iloc[0].endswith(".0") else text.str.removesuffix(".0")


def _sample(sheet: Sheet, header: str) -> list[str]:
    column = sheet.cells.iloc[:, sheet.headers.index(header)].array
    rows = range(len(column))
    picked = (column[row] for row in (*rows[:SAMPLE], *rows[:: max(1, len(rows) // SAMPLE)]))
    return [str(cell).strip(' "') for cell in picked if np.all(pd.notna(cell))]


def _mostly(sample: list[str], shape: str) -> bool:
    return 2 * sum(bool(re.match(shape, cell)) for cell in sample) > len(sample)
