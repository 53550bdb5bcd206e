"""From an event log or a maintenance plan to periods of stop or curtailment."""

import re
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from tuner.data.log import Log, lines, listed
from tuner.data.reading.cells import Source, as_text, read_sheets
from tuner.data.reading.clocks import read_times, stated_zone
from tuner.data.reading.headers import matching, unit_in, words
from tuner.data.reading.layout import Sheet
from tuner.data.reading.numbers import parse_numbers
from tuner.data.reading.stamps import joined_stamps
from tuner.data.settings import FileConventions, Preparation
from tuner.data.zones import zone
from tuner.errors import InputError

# The words by which each column is known. The first role that a header fits takes it.
_ROLES = {
    "start": r"\b(start|started|begin|from|since)\b",
    "end": r"\b(end|ended|until|to|finish|stop (time|date))\b|^stop$",
    "lost": r"\b(unavailable|lost|loss|reduction|curtailed|installed|rated|nominal)\b",
    "left": r"\b(capacity|available|availability|remaining|left|limit|cap|setpoint)\b",
    "turbine": r"\b(turbine|wtg|unit|asset)\b",
    "site": r"\b(site|farm|zone|park|plant)\b",
    "status": r"^(status|category|type|severity)$",
}
_NO_OUTAGE = r"(?i)^(warning|info\w*|communication|cancell?ed|ok|normal|running)$"
_OFFSET = r":\d\d.*(?:Z|[-+]\d\d(?::?\d\d)?)$"
HOUR = timedelta(hours=1)
FOR_EVER = pd.Timestamp("2200-01-01", tz="UTC")


def read_outages(
    sources: Sequence[Source], settings: Preparation, conventions: FileConventions, log: Log
) -> pd.DataFrame:
    """A row for each period: `start`, `end`, `site`, `turbine`, and the capacity `left` with its `unit`.

    `site` and `turbine` are empty for all of them. Stamps without an offset are on the data's clock.
    """
    periods = pd.concat(
        _periods(sheet, settings, conventions, log) for sheet in read_sheets(sources, None, log)
    )
    log.say(f"Outages: {len(periods):,} {'period' if len(periods) == 1 else 'periods'}.")
    return periods.reset_index(drop=True)


def _periods(sheet: Sheet, settings: Preparation, conventions: FileConventions, log: Log) -> pd.DataFrame:
    headers = _headers(sheet, settings.site)
    text = {role: as_text(sheet.cells[headers[role][0]]).fillna("") for role in headers}
    periods = _times(sheet, headers, settings, conventions, log)
    periods = periods.assign(site=text.get("site", ""), turbine=text.get("turbine", ""), left=0.0, unit="%")
    if "left" in headers:
        header = headers["left"][0]
        periods["left"], periods["unit"] = _capacity_left(text["left"], header, sheet.units.get(header, ""))
    if "status" in text and (is_other := text["status"].str.match(_NO_OUTAGE)).any():
        log.say(
            f"{sheet.name}: events marked {listed(sorted(set(text['status'][is_other])))} are no outages."
        )
        periods = periods[~is_other]
    if (is_reversed := periods["end"] < periods["start"]).any():
        raise InputError(f"An outage ends before it starts ({lines(is_reversed)}). Correct its times.")
    return periods


def _headers(sheet: Sheet, site: str | None) -> dict[str, list[str]]:
    found = {"site": named} if site and (named := matching(site, sheet.headers)) else {}
    for header in sheet.headers:
        if role := next((role for role, shape in _ROLES.items() if re.search(shape, words(header))), None):
            found.setdefault(role, []).append(header)
    if "start" not in found or "end" not in found:
        raise InputError(
            f"{sheet.name}: outages need the columns 'start' and 'end'. It has: {listed(sheet.headers)}."
        )
    if len(found.get("left", ())) > 1:
        raise InputError(
            f"{sheet.name}: keep only one of {listed(found['left'])}: that of the capacity left."
        )
    if "left" not in found and any(
        re.search("capacity|power", words(each)) for each in found.get("lost", ())
    ):
        raise InputError(f"{sheet.name}: give the capacity that is left, in a column 'capacity left'.")
    return found


def _times(
    sheet: Sheet, headers: dict[str, list[str]], settings: Preparation, conventions: FileConventions, log: Log
) -> pd.DataFrame:
    """A blank end means until further notice, and a date alone includes that day."""
    starts, ends = (joined_stamps(sheet, " + ".join(headers[role][:2])) for role in ("start", "end"))
    is_open = as_text(ends).fillna("").isin(["", "-"])
    stamps = [starts, ends[~is_open]] if not is_open.all() else [starts]
    timezone = stated_zone(sheet, headers["start"][0], log) or settings.timezone
    times = read_times(
        stamps,
        [pd.Series("", index=each.index) for each in stamps],
        settings.date_format,
        [timezone] * len(stamps),
        Log(),
        dates_stay=False,
        off_utc=conventions.off_utc,
        later=True,
    ).by_file
    for each in times:
        if each.isna().any():
            raise InputError(
                f"An outage has no time that can be placed ({lines(each.isna())}). Write it with its offset, "
                "as in 2024-03-30T10:00+01:00."
            )
    end = times[-1].reindex(starts.index).mask(is_open, FOR_EVER)
    if not is_open.all() and not as_text(ends).str.contains(":").any():
        log.say(f"{sheet.name}: an outage includes the day on which it ends.")
        end += timedelta(days=1)
    if timezone and not as_text(starts).str.contains(_OFFSET).any():
        return pd.DataFrame(
            {"start": _either_way(times[0], -HOUR, timezone), "end": _either_way(end, HOUR, timezone)}
        )
    return pd.DataFrame({"start": times[0], "end": end})


def _either_way(times: pd.Series, shift: timedelta, timezone: str) -> pd.Series:
    """In the hour that a clock change repeats, a period takes in both readings of its time."""
    own, shifted = (
        each.dt.tz_convert(zone(timezone)).dt.tz_localize(None) for each in (times, times + shift)
    )
    return times.mask(own == shifted, times + shift)


def _capacity_left(cells: pd.Series, header: str, stated: str) -> tuple[pd.Series, pd.Series]:
    """Each value, and its unit: that of its cell, else the column's, else none. A blank means a stop."""
    parts = cells.str.extract(r"(?i)^(?P<number>.*?) ?(?P<unit>%|[kmg]?wh?)?$")
    is_given = cells != ""
    values = parse_numbers(parts[["number"]].where(is_given).set_axis([header], axis=1), None, Log())[0][
        header
    ]
    if (is_bad := is_given & ~(values >= 0)).any():
        raise InputError(f"'{header}' is no capacity ({lines(is_bad)}). Write it as 4.1MW or as 50%.")
    own = "%" if re.search("%|percent", header + stated) else unit_in(stated) or unit_in(header) or ""
    return values.fillna(0), pd.Series(np.where(values > 0, parts["unit"].fillna(own), "%"), cells.index)
