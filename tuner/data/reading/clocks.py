"""The stamps of several files on one clock, UTC, whatever the spelling and the zone of each."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd

from tuner.data.log import Log, lines
from tuner.data.reading.headers import words
from tuner.data.reading.layout import Sheet
from tuner.data.reading.stamps import ELAPSED, ZONE_IN_BRACKETS, time_headers
from tuner.data.reading.times import ISO, are_off_utc, parse_stamps, style_of, style_of_format
from tuner.data.zones import PLAIN_UTC, zone
from tuner.errors import InputError

BETWEEN_FORMATS = " | "
NO_OFFSET = "The stamps carry no offset and are read as UTC; --timezone changes that."
ORDERLY = 0.9  # the share of rows that must run one way in time


@dataclass(frozen=True)
class Times:
    by_file: list[pd.Series]
    date_format: str
    off_utc: bool  # some stamps carry an offset other than zero
    bare: bool  # some have neither an offset nor a zone, and were taken for UTC


def zone_in_stamps(sheet: Sheet, time: str) -> str | None:
    """As in '19.10.2023 00:00 (CET/CEST)'. Like an offset, it leaves nothing for --timezone to say."""
    first = " ".join(
        str(cell) for header in time_headers(time, sheet) for cell in sheet.cells[header].iloc[:5]
    )
    found = re.search(ZONE_IN_BRACKETS, first)
    return _zone_in(found[1]) if found else None


def stated_zone(sheet: Sheet, time: str, log: Log) -> str | None:
    """The zone that a file gives for its column `time`: in the stamps, the header, its unit or a note."""
    unit = sheet.units.get(time, "")
    name = zone_in_stamps(sheet, time) or _zone_in(time) or _zone_in(unit) or sheet.timezone
    if name and not zone(name):
        log.warn(f"The time zone of {sheet.name}, '{name}', is not one that is known; --timezone names it.")
        return None
    if name:
        log.say(f"A file gives its time zone as {name.removeprefix('Etc/')}.")
    return name


def _zone_in(text: str) -> str | None:
    if found := re.search(r"(?:UTC|GMT) ?[-+]\d\d?(?::?\d\d)?", text.upper()):
        return found[0]
    if (found := re.search(r"[A-Z][a-z]+(/[A-Z]\w+)+", text)) and zone(found[0]):
        return found[0]
    if found := re.search(r"\b(ces?t|ees?t|wet)\b", words(text)):
        return f"{found[1][0].upper()}ET"  # with its summer time
    if re.search(r"\b(utc|gmt)\b(?! bst)", words(text)):
        return PLAIN_UTC
    found = re.search(r"[(\[]([A-Z]{1,3}T|MES?Z|MSK)[)\]]", text)  # most of these name no single zone
    return found[1] if found else None


def read_times(
    stamps: Sequence[pd.Series],
    clocks: Sequence[pd.Series],
    date_format: str | None,
    zones: Sequence[str | None],
    log: Log,
    *,
    dates_stay: bool,
    off_utc: bool,
    later: bool = False,
) -> Times:
    """With `dates_stay`, bare dates get no zone. With `off_utc`, bare stamps are not taken for UTC.

    For `later` files, `date_format` is that of the study's own, which theirs may differ from.
    """
    stamps, elapsed = zip(*map(_without_elapsed, stamps), strict=True)
    styles, groups = [style_of(each) for each in stamps], defaultdict(list)
    # Files that need a format are read together, since a single day cannot tell its day from its month.
    for at, style in enumerate(styles):
        groups[style, at if style == ISO else None].append(at)
    formats = date_format.split(BETWEEN_FORMATS) if date_format else []
    declared = {style_of_format(each): each for each in formats}
    if formats and len(set(styles)) == 1:
        declared.setdefault(styles[0], formats[0])
    times, used, bare = {}, set(), False
    for (style, _), group in groups.items():
        joined, clock = (pd.concat([each[at] for at in group]) for each in (stamps, clocks))
        local, found = parse_stamps(joined.rename(stamps[0].name), declared.get(style), log, later)
        used.add(found)
        _refuse_12_hour_clock(local.rename(stamps[0].name), clock)
        are_dates = _are_dates(local)
        for at in group:
            stays = dates_stay and are_dates and elapsed[at] is None
            own, local = local.iloc[: len(stamps[at])], local.iloc[len(stamps[at]) :]
            bare |= own.dt.tz is None and not stays and not zones[at]
            if bare and off_utc:
                raise InputError(
                    f"{own.index[0][0]}: the stamps in '{stamps[0].name}' carry no offset, while the study's "
                    "did and were not in UTC. Export them with their offset, as in 2021-06-01T12:00+02:00."
                )
            times[at] = _to_utc(own, "UTC" if stays else zones[at], clocks[at], log)
            if elapsed[at] is not None:
                times[at] = _periods_after(times[at], elapsed[at], zones[at])
    by_file = [times[at] for at in range(len(stamps))]
    return Times(by_file, BETWEEN_FORMATS.join(sorted(used)), any(map(are_off_utc, stamps)), bare)


def _without_elapsed(stamps: pd.Series) -> tuple[pd.Series, pd.Series | None]:
    """The dates of numbered periods, and the time from midnight until each. Other stamps have none."""
    if not any(re.search(ELAPSED, str(stamp)) for stamp in stamps.iloc[:5]):
        return stamps, None
    minutes = stamps.str.extract(ELAPSED, expand=False).astype(float)
    return stamps.str.replace(ELAPSED, "", regex=True), pd.to_timedelta(minutes, unit="min").dt.as_unit("us")


def _periods_after(midnights: pd.Series, elapsed: pd.Series, name: str | None) -> pd.Series:
    """A day with an hour more or less shows that the days are local ones."""
    ends = elapsed.groupby(midnights).max() + elapsed[elapsed > pd.Timedelta(0)].min()
    is_short = (
        (ends == pd.Timedelta("23h")) & (ends.index.day_name() == "Sunday") & (ends.index < midnights.max())
    )
    times = midnights + elapsed
    local_days = [each.dt.tz_convert(zone(name or "UTC")).dt.normalize() for each in (midnights, times)]
    odd = local_days[1] > local_days[0]
    if not name:
        odd |= midnights.isin(ends.index[is_short])
    if odd.any():
        raise InputError(
            f"The periods of a day do not fit its length in {name or 'UTC'} ({lines(odd)}). If the clock "
            "changed on that day, give its zone, as in --timezone Europe/London."
        )
    return times


def _are_dates(times: pd.Series) -> bool:
    """Days and months are no moments: a zone would make their steps uneven."""
    return bool(times.min() < times.max() and not (times > times.dt.normalize()).any())


def _refuse_12_hour_clock(times: pd.Series, turbines: pd.Series) -> None:
    hours = times.dt.hour
    if times.dt.tz is None and (hours.min(), hours.max()) == (1, 12):
        repeats = pd.DataFrame({"time": times.array, "turbine": turbines.array}).duplicated()
        if repeats.mean() > 0.1:
            raise InputError(
                f"The times in '{times.name}' run only from {times.dropna().dt.time.min():%H:%M} to "
                f"{times.dropna().dt.time.max():%H:%M}, so stamps occur twice: a 12-hour clock without AM "
                f"and PM ({lines(repeats.set_axis(times.index))}). Export again with a 24-hour time."
            )


def _to_utc(times: pd.Series, name: str | None, clocks: pd.Series, log: Log) -> pd.Series:
    """`clocks` tells apart the runs of rows, such as turbines, that each pass a clock change once."""
    if times.dt.tz is None:
        if not name:
            log.say(NO_OFFSET)
        times = _localise(times, zone(name or "UTC"), clocks, log)
    return times.dt.tz_convert("UTC").dt.as_unit("us")


def _localise(times: pd.Series, where: tzinfo | None, clocks: pd.Series, log: Log) -> pd.Series:
    def read(summer: bool) -> pd.Series:
        return times.dt.tz_localize(where, ambiguous=np.full(len(times), summer), nonexistent="NaT")

    local = read(True)
    twice = (local != read(False)) & local.notna()
    if twice.any():
        files = times.index.codes[0]
        summer = times.groupby([files, clocks.to_numpy()]).transform(_first_pass, twice)
        local = local.where(~twice | (summer == 1), read(False).where(summer == 0))
    log.record("clock_change", local.isna() & times.notna())
    return local


def _first_pass(times: pd.Series, twice: pd.Series) -> pd.Series:
    """1 until the clock steps back in autumn, then 0. Each row is judged by those logged before it."""
    moves = times.diff().dropna()
    forward = (moves[moves != pd.Timedelta(0)] > pd.Timedelta(0)).mean()
    if 1 - ORDERLY < forward < ORDERLY:  # shuffled rows cannot be placed
        return pd.Series(np.nan, index=times.index)
    repeated = times[twice.loc[times.index]].iloc[:: -1 if forward < 0.5 else 1]
    night = repeated.dt.year.to_numpy()
    move = repeated.groupby(night).diff()
    second = (move < pd.Timedelta(0)).groupby(night).cummax() | (move == pd.Timedelta(0))
    return (~second).astype(float).reindex(times.index)
