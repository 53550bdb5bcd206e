"""Inputs known in advance, such as a weather model's: each slot gets what had been issued by its forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from tuner.data.cleaning.grid import commonest_step, distinct, without_conflicts
from tuner.data.cleaning.rules import blank_bad_readings
from tuner.data.durations import MONTH, spell
from tuner.data.inputs.terms import parts_of
from tuner.data.log import Log, listed
from tuner.data.reading.cells import Source, read_sheets
from tuner.data.reading.clocks import NO_OFFSET, Times, read_times
from tuner.data.reading.headers import find_header, suggests
from tuner.data.reading.known_columns import find_known, time_columns, value_columns
from tuner.data.reading.layout import Sheet
from tuner.data.reading.numbers import parse_numbers, shared_mark
from tuner.data.reading.sensors import Sensor
from tuner.data.reading.stamps import joined_stamps
from tuner.data.settings import FileConventions, Known, Preparation, safe_code
from tuner.errors import InputError


@dataclass(frozen=True)
class Advance:
    values: pd.DataFrame  # a direction has a column for its sine and one for its cosine
    valid: pd.Series
    available: pd.Series  # from when each row could be used
    settings: Known  # with nothing left to infer
    habits: FileConventions


def read_known(
    sources: Sequence[Source], known: Known, settings: Preparation, log: Log, *, off_utc: bool = False
) -> Advance:
    sheets = read_sheets(sources, None, log)
    time, issued = time_columns(sheets[0], known)
    if not issued and not known.lead:
        raise InputError(
            f"{sheets[0].name} has no issue times. Say how long before its time every value was known, as in "
            "--known-lead 1h, or name the column as known.issued in an experiment file."
        )
    columns = value_columns(sheets[0], known, [time, *filter(None, [issued])])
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
            sheet.cells[find_known(columns, sheet)].set_axis(columns, axis="columns"), known.decimal, log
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
    step = known.step or commonest_step(distinct(valid))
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
    habits = FileConventions(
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
        for suffix, part in parts_of(column, header in directions).items():
            code = f"known_{safe_code(header)}{suffix}"
            inputs[f"{code}_{len(inputs) + 1}(T)" if f"{code}(T)" in inputs else f"{code}(T)"] = part
    return pd.DataFrame(inputs)
