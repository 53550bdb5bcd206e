"""Inputs known in advance, such as a weather model's: each slot gets what had been issued by its forecast."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from tuner.data.cleaning.grid import commonest_step, without_conflicts
from tuner.data.cleaning.rules import blank_bad_readings
from tuner.data.durations import MONTH, spell
from tuner.data.inputs.terms import PARTS
from tuner.data.log import Log, listed
from tuner.data.reading.cells import Source, as_text, read_sheets
from tuner.data.reading.clocks import Times, read_times
from tuner.data.reading.headers import find_header, suggests, words
from tuner.data.reading.layout import DATE, Sheet
from tuner.data.reading.numbers import holds_numbers, parse_numbers, shared_mark
from tuner.data.reading.readings import Sensor
from tuner.data.reading.stamps import JOIN, joined_stamps, time_candidates, time_headers
from tuner.data.settings import MAX_INPUTS, Habits, Known, Preparation, safe_code
from tuner.data.zones import NO_OFFSET
from tuner.errors import InputError

_ISSUED = r"\b(issue|run\b|init|ref|creat|publi|origin|base|analysis|made|generated|available|as of|cycle)"
_HOUR_OF_ISSUE = r"(?!.*\b(lead|since|after|from|step)\b).*\b(hour|hr|hh|time|cycle|run|init)( utc| z)?"
_BARE_DATE = rf"(?:{DATE}|\d{{8}}|\d{{5}})"


@dataclass(frozen=True)
class Advance:
    values: pd.DataFrame  # a direction has a column for its sine and one for its cosine
    valid: pd.Series
    available: pd.Series  # from when each row could be used
    settings: Known  # with nothing left to infer
    habits: Habits


def read_known(
    sources: Sequence[Source], known: Known, settings: Preparation, log: Log, *, off_utc: bool = False
) -> Advance:
    sheets = read_sheets(sources, None, log)
    time, issued = _time_columns(sheets[0], known)
    if not issued and not known.lead:
        raise InputError(
            f"{sheets[0].name} has no issue times. Say how long before its time every value was known, as in "
            "--known-lead 1h, or name the column as known.issued in an experiment file."
        )
    columns = _value_columns(sheets[0], known, [time, *filter(None, [issued])])
    directions = [each for each in columns if suggests(each, "wind_direction")]
    if known.directions is not None:
        directions = [
            find_header(each, columns, sheets[0].name, "known.directions") for each in known.directions
        ]
    formats = [(time, known.date_format), *([(issued, known.issued_format)] if issued else [])]
    times = [_times(sheets, name, spelt, known, settings, log, off_utc) for name, spelt in formats]
    valid = pd.concat(times[0].by_file)
    made = pd.concat(times[1].by_file) if issued else valid - known.lead
    parsed = [
        parse_numbers(
            sheet.cells[_found(columns, sheet)].set_axis(columns, axis="columns"), known.decimal, log
        )
        for sheet in sheets
    ]
    dated = (valid.notna() & made.notna()).to_numpy()
    values, valid, made = pd.concat([numbers for numbers, _ in parsed])[dated], valid[dated], made[dated]
    sensors = {
        each: Sensor(each, "direction" if each in directions else "other", None, None) for each in columns
    }
    values = blank_bad_readings(values, sensors, settings.cleaning, log)
    place = pd.MultiIndex.from_arrays([valid, made]).factorize()[0]
    values = without_conflicts(values, place, log, "with several runs of a model, declare known.issued")
    step = known.step or commonest_step(valid)
    if step == MONTH:
        raise InputError(
            f"{sheets[0].name}: inputs known in advance need a fixed step, which a month is not."
        )
    source = f"as issued in '{issued}'" if issued else f"taken as issued {spell(known.lead or step)} ahead"
    log.say(f"Known in advance, every {spell(step)}, {source}: {listed(columns)}.")
    inferred = {
        "time": time,
        "issued": issued or "none",
        "columns": columns,
        "directions": directions,
        "date_format": times[0].date_format,
        "issued_format": times[1].date_format if issued else None,
        "decimal": shared_mark(mark for _, mark in parsed),
        "step": step,
    }
    resolved = Known.model_validate(known.model_dump(include=set(Known.model_fields)) | inferred)
    habits = Habits(
        off_utc=any(each.off_utc for each in times) and not any(each.bare for each in times),
        spellings=sheets[0].spellings,
    )
    return Advance(_as_inputs(values, directions), valid, made + known.delay, resolved, habits)


def join_known(advance: Advance, times: pd.DatetimeIndex, horizon: timedelta) -> pd.DataFrame:
    """Between two of the file's times a value is interpolated, or held if the later one is not yet issued."""
    known = advance.settings
    if known.issued == "none" and known.lead and horizon > known.lead - known.delay:
        raise InputError(
            f"A horizon of {spell(horizon)} is longer than the time by which the known inputs are known "
            f"ahead, {spell(max(known.lead - known.delay, timedelta(0)))}. Shorten --horizon, or use a file "
            "with issue times or a longer lead."
        )
    past = (times - advance.valid.min()) % known.step
    share = (past / known.step).to_numpy()
    inputs = {}
    for name, values in advance.values.items():
        issued = pd.DataFrame({"valid": advance.valid, "at": advance.available, "value": values})
        issued = issued.dropna().sort_values("at")
        before, after = (
            pd.merge_asof(
                pd.DataFrame({"valid": valid.as_unit("us"), "at": (times - horizon).as_unit("us")}),
                issued,
                on="at",
                by="valid",
            )["value"].to_numpy()
            for valid in (times - past, times - past + known.step)
        )
        inputs[name] = np.float32(np.where(np.isnan(after), before, before + share * (after - before)))
    return pd.DataFrame(inputs, index=times)


def _time_columns(sheet: Sheet, known: Known) -> tuple[str, str | None]:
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


def _found(names: Sequence[str], sheet: Sheet) -> list[str]:
    return [find_header(name, sheet.headers, sheet.name, "known.columns") for name in names]


def _value_columns(sheet: Sheet, known: Known, times: list[str]) -> list[str]:
    used = [header for name in times for header in time_headers(name, sheet)]
    free = _found(known.columns or [header for header in sheet.headers if header not in used], sheet)
    columns = [
        header for header in dict.fromkeys(free) if known.columns or holds_numbers(sheet.cells[header])
    ]
    if not 0 < len(columns) <= MAX_INPUTS:
        raise InputError(
            f"{sheet.name} has {len(columns):,} columns of numbers. "
            f"List from 1 to {MAX_INPUTS} as known.columns."
        )
    return columns


def _times(
    sheets: list[Sheet],
    name: str,
    date_format: str | None,
    known: Known,
    settings: Preparation,
    log: Log,
    off_utc: bool,
) -> Times:
    stamps = [joined_stamps(sheet, name) for sheet in sheets]
    clocks = [pd.Series("", index=each.index) for each in stamps]
    own = Log(log.counts)
    zones = [known.timezone] * len(sheets)
    times = read_times(stamps, clocks, date_format, zones, own, dates_stay=False, off_utc=off_utc)
    # A wrong zone would let values be used before they were issued, so the data's own is not assumed.
    if times.bare and settings.timezone not in (None, "UTC"):
        raise InputError(
            f"The stamps of {sheets[0].name} carry no offset, and the data is in {settings.timezone}. Say "
            f"which they are in: --known-timezone UTC or --known-timezone {settings.timezone}."
        )
    for notice in own.notices:
        log.say(
            f"{sheets[0].name} is read as UTC; --known-timezone changes that."
            if notice == NO_OFFSET
            else notice
        )
    return times


def _as_inputs(values: pd.DataFrame, directions: list[str]) -> pd.DataFrame:
    inputs: dict[str, pd.Series] = {}
    for header, column in values.items():
        parts = {suffix: part(np.radians(column)) for suffix, part in PARTS.items()}
        for suffix, part in (parts if header in directions else {"": column}).items():
            code = f"known_{safe_code(header)}{suffix}"
            inputs[f"{code}_{len(inputs) + 1}(T)" if f"{code}(T)" in inputs else f"{code}(T)"] = part
    return pd.DataFrame(inputs)
