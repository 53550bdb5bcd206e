"""From stamps to moments in UTC: time is made unambiguous once, here."""

import re
import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from tuner.data.log import Log, lines
from tuner.errors import InputError

ISO = "ISO8601"
MAX_LOST = 0.05  # a totals row or a damaged line is left out; more than this share means a misreading
SAMPLE = 25
_EPOCHS = {"epoch_seconds": (r"1\d{9}", "s"), "epoch_milliseconds": (r"1\d{12}", "ms")}
_OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|[-+]\d\d(?::?\d\d)?)$"
_SHORT_YEAR = re.compile(r"^(\d\d?[-/. ]\w{1,3}[-/. ])(\d\d)\b(?!:)")


def parse_stamps(stamps: pd.Series, date_format: str | None, log: Log) -> tuple[pd.Series, str]:
    """The stamps as dates, in UTC where they carry an offset, and the format that read them."""
    if pd.api.types.is_datetime64_any_dtype(stamps) and not date_format:
        log.record("unreadable_time", stamps.isna())
        return stamps, ISO
    codes, distinct = pd.factorize(stamps.astype(str).fillna("").str.strip())
    texts = pd.Series(distinct)
    readings = {each: _read(texts, each) for each in ([date_format] if date_format else _formats(texts))}
    date_format = _clearly_best(readings, texts)
    times = readings[date_format].iloc[codes].set_axis(stamps.index)
    lost = times.isna()
    if (lost & stamps.notna()).sum() > MAX_LOST * len(times) + 3 or lost.all():
        shown = lost & stamps.notna() if stamps.notna().any() else lost
        raise InputError(
            f"Cannot read {str(stamps[shown].iloc[0])[:40]!r} in '{stamps.name}' as a time in the format "
            f"{date_format} ({lines(shown)}). Spell all stamps one way, and give it as in "
            "--date-format '%d/%m/%Y %H:%M', or name another column with --time."
        )
    log.record("unreadable_time", lost)
    return times, date_format


def to_utc(times: pd.Series, timezone: str | None, turbines: pd.Series, log: Log) -> pd.Series:
    if times.dt.tz is not None:
        if timezone:
            log.notices.append(f"The stamps carry their own offsets, so the zone {timezone} is not used.")
    elif not timezone:
        log.notices.append("The stamps carry no offset and are read as UTC; --timezone changes that.")
        times = times.dt.tz_localize("UTC")
    else:
        local = times.groupby(turbines.to_numpy()).transform(_localise, timezone)
        log.record("clock_change", local.isna() & times.notna())
        times = local
    return times.dt.tz_convert("UTC").dt.as_unit("us")


def _localise(times: pd.Series, timezone: str) -> pd.Series:
    try:
        return times.dt.tz_localize(timezone, ambiguous="infer", nonexistent="NaT")
    except ValueError:  # the order of the rows does not tell autumn's two hours apart
        return times.dt.tz_localize(timezone, ambiguous="NaT", nonexistent="NaT")


def _formats(texts: pd.Series) -> list[str]:
    """Every format that the stamps may be in, with the day and the month both ways round."""
    sample = texts.iloc[:: max(1, len(texts) // SAMPLE)].str.slice(0, 60)
    for name, shape in {
        ISO: r"\d{4}-\d\d-\d\d([T ][-+\d:.Z ]+)?",
        **{k: v[0] for k, v in _EPOCHS.items()},
    }.items():
        if sample.str.fullmatch(shape).mean() > 0.5:
            return [name]
    formats = set()
    for text in sample:
        full = _SHORT_YEAR.sub(r"\g<1>20\2", text)  # pandas guesses only years of four digits
        with warnings.catch_warnings(action="ignore"):
            guess = guess_datetime_format(full)
        if not guess:
            continue
        guess = guess if full == text else guess.replace("%Y", "%y")
        formats.add(guess)
        if "%m" in guess and "%d" in guess and not guess.startswith("%Y"):
            formats.add(_swapped(guess, "%d", "%m"))
    formats |= {_swapped(each, "%d", "%y") for each in formats if re.match("%d.%m.%y", each)}
    return sorted(formats) or [ISO]


def _swapped(date_format: str, one: str, other: str) -> str:
    return re.sub(f"{one}|{other}", lambda found: other if found[0] == one else one, date_format)


def _read(texts: pd.Series, date_format: str) -> pd.Series:
    if date_format in _EPOCHS:
        shape, unit = _EPOCHS[date_format]
        return pd.to_datetime(texts.where(texts.str.fullmatch(shape)).astype(float), unit=unit, utc=True)
    if date_format != ISO and "%" not in date_format:
        raise InputError(f"--date-format: write {date_format!r} in strptime codes, as in '%d/%m/%Y %H:%M'.")
    has_offset = "%z" in date_format.lower()
    texts = texts.where(texts.str.contains(r"\d"))  # pandas would read 'now' and 'today'
    if date_format == ISO:
        with_offset = texts.str.contains(_OFFSET)
        has_offset = with_offset.mean() > 0.5
        texts = texts.where(with_offset == has_offset)  # the odd ones out could be in any zone
    try:
        times = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"--date-format {date_format!r}: {error}. Write it as '%d/%m/%Y %H:%M'.") from error
    return times if has_offset else times.dt.tz_localize(None)


def _clearly_best(readings: dict[str, pd.Series], texts: pd.Series) -> str:
    """Of the formats that read about the most stamps, the one whose series is much the most compact."""
    most = max(times.count() for times in readings.values())
    if len(readings) == 1 or not most:
        return next(iter(readings))
    spans = {
        each: times.quantile(0.99) - times.quantile(0.01)
        for each, times in readings.items()
        if times.count() >= (1 - MAX_LOST) * most
    }
    best = min(spans, key=lambda each: (spans[each], -readings[each].count()))
    for rival in spans:
        differ = (readings[rival] - readings[best]).abs() > pd.Timedelta(0)
        if spans[rival] <= 2 * spans[best] and differ.any():
            raise InputError(
                f"The stamp {texts[differ].iloc[0]!r} can be read two ways, and the rest do not settle it. "
                f"Give --date-format '{best}' or --date-format '{rival}'."
            )
    return best
