"""From stamps to dates: the day, the month and the offset are made unambiguous once, here."""

import contextlib
import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from tuner.data.log import MAX_LOST, Log, lines, too_many
from tuner.errors import InputError

ISO = "ISO8601"
SAMPLE = 25
YEARS = (1000, 9000)  # databases write 0001-01-01 and 9999-12-31 for no date
# Times as counts: their shape, their unit in seconds, and the count at the start of 1970.
_COUNTS = {
    "epoch_seconds": (r"1\d{9}(\.\d+)?", 1, 0),
    "epoch_milliseconds": (r"1\d{12}", 0.001, 0),
    "excel_days": (r"[3-5]\d{4}([.,]\d+)?", 86400, 25569),
}
_ISO_SHAPE = r"\d{4}-\d\d-\d\d([T ](?!\d\d\.\d\d)[-+\d:.Z ]+)?"
_OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|[-+]\d\d(?::?\d\d)?)$"
_SHORT_YEAR = re.compile(r"^(\d\d?[-/. ]\w{1,3}[-/. ])(\d\d)\b(?!:)")
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}


def style_of(stamps: pd.Series) -> str:
    """ISO, or else the mark between the parts of a date. Files of one style share a format."""
    sample = _sample(stamps).astype(str).fillna("")
    if sample.str.fullmatch(_ISO_SHAPE).mean() > 0.5:
        return ISO
    return str(sample.map(style_of_format).mode().iloc[0])


def style_of_format(date_format: str) -> str:
    return ISO if date_format == ISO else "".join(re.findall(r"[-/.]", date_format)[:1])


def are_off_utc(stamps: pd.Series) -> bool:
    """Whether the stamps carry an offset other than zero."""
    texts = _regular(_sample(stamps, 500).astype(str).fillna(""))[0]
    return bool((texts.str.contains(_OFFSET) & ~texts.str.contains(r"(?:Z|[-+]00(?::?00)?)$")).any())


def parse_stamps(stamps: pd.Series, date_format: str | None, log: Log, later: bool) -> tuple[pd.Series, str]:
    """The stamps as dates, in UTC where they carry an offset, and the format that read them.

    For `later` files, `date_format` is the study's, and gives way to one that clearly fits better.
    """
    if pd.api.types.is_datetime64_any_dtype(stamps):
        times, date_format = stamps, ISO
    elif date_format in (None, ISO) and (plain := _plain_iso(stamps)) is not None:
        times, date_format = plain, ISO
    else:
        written = stamps.astype(str).fillna("").array
        is_new = np.append(True, written[1:] != written[:-1])  # a row per turbine repeats each stamp
        texts, days_later = _regular(pd.Series(written[is_new]))
        formats = [date_format] if date_format else []
        if later or not formats:
            formats += [each for each in _formats(texts) if each != date_format]
        readings = {each: _read(texts, each) for each in formats}
        best = _clearly_best(readings, texts, date_format)
        if date_format not in (None, best) and best != ISO:
            log.warn(f"The stamps in '{stamps.name}' are read as {best}, not as the study's {date_format}.")
        date_format = best
        if "%" in best and not re.search("%[YyGcx]", best):
            log.warn(f"The stamps in '{stamps.name}' have no year, so 1900 is assumed for all of them.")
        times = (readings[best] + days_later).iloc[is_new.cumsum() - 1].set_axis(stamps.index)
    if not YEARS[0] <= times.min().year <= times.max().year <= YEARS[1]:
        times = times.where(times.dt.year.between(*YEARS))
    if (lost := times.isna()).any():
        _note_unreadable(stamps, lost, date_format, log)
    # Spreadsheets hold times as fractions of a day, which come back a few milliseconds out.
    exact = times if times.dt.tz is None else times.dt.tz_convert("UTC")
    return exact.dt.round("s"), date_format


def _plain_iso(stamps: pd.Series) -> pd.Series | None:
    """The usual case, which needs no search for a format: all are like 2021-03-02 10:00."""
    with contextlib.suppress(pa.ArrowInvalid):
        cells = pa.array(stamps.astype(str))
        cells[:SAMPLE].cast(pa.timestamp("us"))  # failing takes longer than succeeding
        return cells.cast(pa.timestamp("us")).to_pandas().set_axis(stamps.index)
    return None


def _note_unreadable(stamps: pd.Series, lost: pd.Series, date_format: str, log: Log) -> None:
    garbled = stamps[lost].astype(str).fillna("").loc[lambda text: text != ""]
    if too_many(len(garbled), len(stamps)) or lost.all():
        if len(garbled) and (without_year := _format_without_year(garbled.iloc[0])):
            raise InputError(
                f"The stamps in '{stamps.name}' have no year, as in {garbled.iloc[0]!r}. Export them with "
                f"the year. Or give --date-format '{without_year}', which assumes the year 1900."
            )
        example = f"{garbled.iloc[0][:40]!r}" if len(garbled) else "the empty cells"
        raise InputError(
            f"Cannot read {example} in '{stamps.name}' as a time in the format {date_format} "
            f"({lines(garbled.notna() if len(garbled) else lost)}). Spell all stamps one way, and give it as "
            "in --date-format '%d/%m/%Y %H:%M', or name another column with --time."
        )
    log.record("unreadable_time", lost)


def _format_without_year(text: str) -> str | None:
    """For a day and a month, or a day's number, before a time of day."""
    found = re.fullmatch(r"(\d{1,3}|\d\d?[-/. ]\w{1,9}\.?|[A-Za-z]{3,9} \d\d?)(,? +\d\d?:\d\d.*)", text)
    if not found:
        return None
    clock = (_guess_apart(f"2001-01-01{found[2]}") or "").removeprefix("%Y-%m-%d")
    date = re.sub(r"\d+", "%m", re.sub(r"\d+", "%d", found[1], count=1))
    date = "%j" if found[1].isdigit() else re.sub(r"[A-Za-z]{3}\b", "%b", re.sub(r"[A-Za-z]{4,}", "%B", date))
    return date + clock if clock else None


def _sample(texts: pd.Series, size: int = SAMPLE) -> pd.Series:
    """Cell by cell, since a slice with a step would copy the whole column."""
    cells = texts.array
    return pd.Series(
        [cells[at] for at in range(0, len(cells), max(1, len(cells) // size))], dtype=texts.dtype
    )


def _regular(texts: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Zone names become offsets, and 24:00 becomes 00:00 with a day to add."""
    if texts.str.contains(r"[A-Z]{3}$").any():
        for name, hours in _ZONE_HOURS.items():
            texts = texts.str.replace(rf"(\d) ?{name}$", rf"\1+0{hours}:00", regex=True)
    ends_day = texts.str.contains(r"[T ]24:00")
    if ends_day.any():
        texts = texts.str.replace(r"([T ])24:00", r"\g<1>00:00", regex=True)
    return texts, pd.to_timedelta(ends_day.astype(int), unit="D")


def _plain_am_pm(texts: pd.Series) -> pd.Series:
    """Windows writes 'a.m.' or 'a. m.' in several languages, which no format can read."""
    return texts.str.replace("([ap])\\.[ \u00a0]?m\\.", r"\1m", regex=True)


def _formats(texts: pd.Series) -> list[str]:
    """Every format that the stamps may be in, with the day and the month both ways round."""
    sample = _plain_am_pm(_sample(texts).str.slice(0, 60))
    for name, shape in {ISO: _ISO_SHAPE, **{name: count[0] for name, count in _COUNTS.items()}}.items():
        if sample.str.fullmatch(shape).mean() > 0.5:
            return [name]
    formats = set()
    for text in sample:
        full = _SHORT_YEAR.sub(r"\g<1>20\2", text)  # pandas guesses only years of four digits
        with warnings.catch_warnings(action="ignore"):
            guess = guess_datetime_format(full) or _guess_apart(full)
        if not guess or not re.search("%[Yy]", guess):
            continue
        guess = guess if full == text else guess.replace("%Y", "%y")
        formats.add(guess)
        if "%m" in guess and "%d" in guess and not guess.startswith("%Y"):
            formats.add(_swapped(guess, "%d", "%m"))
    formats |= {_swapped(each, "%d", "%y") for each in formats if re.match("%d.%m.%y", each)}
    read = {each: _read(sample, each).count() for each in formats}
    return sorted(each for each in formats if 2 * read[each] >= max(read.values())) or [ISO]


def _guess_apart(text: str) -> str | None:
    """The spellings that pandas does not guess whole: odd separators, 12-hour clocks and bare digits."""
    if re.fullmatch(r"(19|20)\d{8}", text):
        return "%Y%m%d%H"
    if (found := re.fullmatch(r"(.+:\d\d:\d\d),\d+", text)) and (whole := guess_datetime_format(found[1])):
        return f"{whole},%f"
    if marks := re.fullmatch(r"\d{4}(\D?)\d\d?(\D?)\d\d?(\D\D?)\d\d?(\D?)\d\d(?:(\D?)\d\d)?", text):
        seconds = "" if marks[5] is None else f"{marks[5]}%S"
        return f"%Y{marks[1]}%m{marks[2]}%d{marks[3]}%H{marks[4]}%M{seconds}"
    found = re.fullmatch(r"(.+?)(,? +)\d\d?([:.])\d\d(\3\d\d)?( ?[AaPp][Mm])?", text)
    if not found or not (date := guess_datetime_format(found[1])):
        return None
    _, gap, mark, seconds, am_pm = found.groups("")
    clock = ["%I" if am_pm else "%H", "%M"]
    if seconds:
        clock.append("%S")
    return date + gap + mark.join(clock) + re.sub(r"\w+", "%p", am_pm)


def _swapped(date_format: str, one: str, other: str) -> str:
    return re.sub(f"{one}|{other}", lambda found: other if found[0] == one else one, date_format)


def _read(texts: pd.Series, date_format: str) -> pd.Series:
    if date_format in _COUNTS:
        shape, seconds, in_1970 = _COUNTS[date_format]
        counts = texts.where(texts.str.fullmatch(shape)).str.replace(",", ".").astype(float)
        times = pd.to_datetime(((counts - in_1970) * seconds).round(), unit="s")
        # Days are local, and are often printed with too few decimals for seconds.
        return times.dt.round("min") if date_format == "excel_days" else times.dt.tz_localize("UTC")
    if date_format != ISO and "%" not in date_format:
        raise InputError(f"--date-format: write {date_format!r} in strptime codes, as in '%d/%m/%Y %H:%M'.")
    has_offset = "%z" in date_format.lower()
    if "%p" in date_format:
        texts = _plain_am_pm(texts)
    if date_format == ISO:
        with_offset = texts.str.contains(_OFFSET)
        has_offset = with_offset.mean() > 0.5
        # The odd ones out could be in any zone, and a bare number in a totals row is no year.
        texts = texts.where((with_offset == has_offset) & texts.str.match(r"\d{4}-?\d\d"))
    else:
        texts = texts.where(texts.str.contains(r"\d"))  # pandas would read 'now' and 'today'
    try:
        times = _as_dates(texts, date_format)
        for relative in _relatives(date_format):
            if (left := times.isna() & texts.notna()).any():
                times[left] = _as_dates(texts[left], relative)
    except (ValueError, re.error) as error:
        raise InputError(f"--date-format {date_format!r}: {error}. Write it as '%d/%m/%Y %H:%M'.") from error
    return times if has_offset else times.dt.tz_localize(None)


def _as_dates(distinct: pd.Series, date_format: str) -> pd.Series:
    def by_pandas(texts: pd.Series) -> pd.Series:
        times = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True, cache=False)
        return times.dt.as_unit("us")

    if not re.fullmatch(r"%[dm]\W%[dm]\W%Y %H:%M(:%S)?", date_format) or date_format[1] == date_format[4]:
        return by_pandas(distinct)
    # Arrow is far quicker, but takes 30 February for 2 March and 21 for a year.
    times = pc.strptime(pa.array(distinct), date_format, "us", error_is_null=True).to_pandas()
    times = times.set_axis(distinct.index).dt.tz_localize("UTC")
    doubtful = ~((times.dt.day > 3) & (times.dt.year >= YEARS[0]))
    return times.mask(doubtful, by_pandas(distinct[doubtful]))


def _relatives(date_format: str) -> list[str]:
    """Spellings that share a file: with and without seconds, and midnight as a bare date."""
    if "%M" not in date_format:
        return []
    seconds = date_format.replace(":%S", "") if "%S" in date_format else date_format.replace("%M", "%M:%S")
    bare_date = re.sub(r"[ T,]+%[HI].*", "", date_format)
    return [seconds] if "%z" in date_format else [seconds, bare_date]


def _clearly_best(readings: dict[str, pd.Series], texts: pd.Series, usual: str | None) -> str:
    """Of the formats that read about the most stamps, the one whose series is much the most compact.

    The `usual` one settles a tie. It also stands for bare dates, as twelve months are twelve days swapped.
    """
    most = max(times.count() for times in readings.values())
    if len(readings) == 1 or not most:
        return next(iter(readings))
    naive = {each: times.dt.tz_localize(None) for each, times in readings.items()}
    spans = {
        each: times.quantile(0.99) - times.quantile(0.01)
        for each, times in naive.items()
        if times.count() >= (1 - MAX_LOST) * most
    }
    best = min(spans, key=lambda each: (spans[each], -naive[each].count()))
    if usual in spans and (spans[usual] <= 2 * spans[best] or "%H" not in usual.replace("%I", "%H")):
        return usual
    for rival in spans:
        differ = (naive[rival] - naive[best]).abs() > pd.Timedelta(0)
        if spans[rival] <= 2 * spans[best] and differ.any():
            raise InputError(
                f"The stamp {texts[differ].iloc[0]!r} can be read two ways, and the rest do not settle it. "
                f"Give --date-format '{best}' or --date-format '{rival}'."
            )
    return best
