"""From files to readings: a time, a turbine and the measurements of each line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tuner.data.cells import Source, as_text, read_sheets
from tuner.data.headers import METRES_PER_SECOND, find_header, kind_of, unit_in
from tuner.data.layout import Sheet
from tuner.data.log import Log, lines, listed
from tuner.data.numbers import parse_numbers
from tuner.data.roles import choose_columns, settled
from tuner.data.settings import Kind, Preparation, Status
from tuner.data.stamps import joined_stamps
from tuner.data.times import ISO, is_iso, parse_stamps
from tuner.data.zones import to_utc, zone
from tuner.errors import InputError

MEASUREMENTS = ("target", "wind_speed", "wind_direction")
FURTHER = "column:"  # before a further column's name, so that it cannot clash with a role
_KIND_OF_ROLE: dict[str, Kind] = {"wind_speed": "speed", "wind_direction": "direction"}
# YAML turns these words into true and false, so both sides of a comparison are brought to one spelling.
_SWITCHES = dict.fromkeys(("true", "yes", "on"), "1") | dict.fromkeys(("false", "no", "off"), "0")


@dataclass(frozen=True)
class Sensor:
    header: str
    kind: Kind
    unit: str | None
    limits: tuple[float, float] | None  # as declared


@dataclass(frozen=True)
class Readings:
    # Indexed by file and line: `time`, `turbine` (empty without such a column), `abnormal`, and each sensor.
    rows: pd.DataFrame
    rows_read: int
    columns: dict[str, str]
    sensors: dict[str, Sensor]
    turbines: tuple[str, ...]
    inferred: dict[str, Any]  # the settings that the file left to be worked out


def read_readings(
    sources: Sequence[Source], settings: Preparation, further: Sequence[str], log: Log
) -> Readings:
    sheets = read_sheets(sources, settings.sheet, log)
    ragged = log.counts["ragged_rows"]
    columns = choose_columns(sheets[0], settings.columns)
    log.say("Columns: " + ", ".join(f"{r.replace('_', ' ')} '{name}'" for r, name in columns.items()) + ".")
    sensors = _sensors(sheets[0], columns, further, settings)
    timezone = settings.timezone or _stated_zone(sheets[0], log)
    found = [choose_columns(sheet, settled(columns)) for sheet in sheets]
    stamps = [joined_stamps(sheet, each["time"]) for sheet, each in zip(sheets, found, strict=True)]
    turbine = [_turbine_names(sheet, each) for sheet, each in zip(sheets, found, strict=True)]
    times, date_format = read_times(stamps, turbine, settings.date_format, timezone, log, dates_stay=True)
    parts, marks, rows_read = [], set(), ragged
    for sheet, written, time, names in zip(sheets, stamps, times, turbine, strict=True):
        dated = time.notna().to_numpy()
        rows_read += int(dated.sum())
        if not dated.all():
            rows_read += int(written[~dated].astype(str).str.match(r"\d").sum())
        headers = {name: _header_of(sensor, sheet) for name, sensor in sensors.items()}
        cells = sheet.cells[list(dict.fromkeys(headers.values()))]
        numbers, mark = parse_numbers(cells[dated], settings.decimal, log)
        part = {name: numbers[header].array for name, header in headers.items()}
        part |= {"time": time.array[dated], "turbine": names.array[dated]}
        part["abnormal"] = _abnormal(sheet, settings.status).array[dated]
        parts.append(pd.DataFrame(part, index=numbers.index))
        marks.add(mark)
    rows = pd.concat(parts) if len(parts) > 1 else parts[0]
    turbines = _turbines(rows, columns, settings.turbines, log)
    marks -= {None}
    inferred = {
        "date_format": date_format,
        "timezone": timezone,
        "decimal": marks.pop() if len(marks) == 1 else None,
    }
    if settings.turbines:
        rows = rows[rows["turbine"].isin(turbines)]
    return Readings(rows, rows_read, columns, sensors, turbines, inferred)


def read_times(
    stamps: list[pd.Series],
    clocks: list[pd.Series],
    date_format: str | None,
    timezone: str | None,
    log: Log,
    *,
    dates_stay: bool,
) -> tuple[list[pd.Series], str]:
    """Each file's stamps in UTC, and their format. With `dates_stay`, bare dates get no zone."""
    # Files that need a format are read together, since a single day cannot tell its day from its month.
    plain = [is_iso(each) for each in stamps]
    together = [at for at, iso in enumerate(plain) if not iso]
    groups = [[at] for at, iso in enumerate(plain) if iso] + [together] * bool(together)
    times, used = {}, ISO
    for group in groups:
        joined, clock = (pd.concat([each[at] for at in group]) for each in (stamps, clocks))
        declared = ISO if together and group is not together else date_format
        local, used = parse_stamps(joined.rename(stamps[0].name), declared, log)
        _refuse_12_hour_clock(local.rename(stamps[0].name), clock)
        utc = to_utc(local, "UTC" if dates_stay and _are_dates(local) else timezone, clock, log)
        for at in group:
            times[at], utc = utc.iloc[: len(stamps[at])], utc.iloc[len(stamps[at]) :]
    return [times[at] for at in range(len(stamps))], used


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


def _stated_zone(sheet: Sheet, log: Log) -> str | None:
    if sheet.timezone and zone(sheet.timezone):
        log.say(f"The file gives its time zone as {sheet.timezone}.")
        return sheet.timezone
    if sheet.timezone:
        log.say(f"The file's time zone, '{sheet.timezone}', is not one that is known; --timezone names it.")
    return None


def _sensors(
    sheet: Sheet, columns: dict[str, str], further: Sequence[str], settings: Preparation
) -> dict[str, Sensor]:
    def by_header(declared: dict[str, Any], key: str) -> dict[str, Any]:
        return {find_header(name, sheet.headers, sheet.name, key): value for name, value in declared.items()}

    kinds, units = by_header(settings.kinds, "kinds"), by_header(settings.units, "units")
    ranges = by_header(settings.cleaning.ranges, "cleaning.ranges")
    headers = {role: columns[role] for role in MEASUREMENTS if role in columns}
    for name in further:
        headers[FURTHER + name] = find_header(name, sheet.headers, sheet.name, "column in its input set")
    sensors = {}
    for name, header in headers.items():
        stated = units.get(header) or sheet.units.get(header)
        unit = unit_in(stated or "") or units.get(header) or unit_in(header)
        if name == "wind_speed" and (unit := unit or "m/s") not in METRES_PER_SECOND:
            raise InputError(
                f"units: '{unit}' is no unit of '{header}'. Choose from: {listed([*METRES_PER_SECOND])}."
            )
        kind = _KIND_OF_ROLE.get(name) or kinds.get(header) or kind_of(header, unit)
        sensors[name] = Sensor(header, kind, unit, ranges.get(header))
    return sensors


def _header_of(sensor: Sensor, sheet: Sheet) -> str:
    header = find_header(sensor.header, sheet.headers, sheet.name, "column in its input set")
    if sensor.unit and (unit := unit_in(sheet.units.get(header, ""))) and unit != sensor.unit:
        raise InputError(
            f"{sheet.name}: '{header}' is in {unit}, not {sensor.unit}. Export it in {sensor.unit}."
        )
    return header


def _turbine_names(sheet: Sheet, columns: dict[str, str]) -> pd.Series:
    if "turbine" in columns:
        return as_text(sheet.cells[columns["turbine"]])
    return pd.Series("", index=sheet.cells.index)


def _abnormal(sheet: Sheet, status: Status | None) -> pd.Series:
    """An empty status says nothing against its row."""
    if not status:
        return pd.Series(False, index=sheet.cells.index)

    def plain(values: pd.Series) -> pd.Series:
        return as_text(values).str.lower().str.replace(r"[.,]0+$", "", regex=True).replace(_SWITCHES)

    found = plain(sheet.cells[find_header(status.column, sheet.headers, sheet.name, "status.column")])
    is_listed = found.isin(plain(pd.Series(status.normal or status.abnormal)))
    return ~is_listed & (found != "") if status.normal else is_listed


def _turbines(
    rows: pd.DataFrame, columns: dict[str, str], wanted: tuple[str, ...], log: Log
) -> tuple[str, ...]:
    if "turbine" not in columns:
        if wanted:
            raise InputError(
                "--turbine needs a row per turbine, and no column names the turbines. Name it with "
                "--turbine-column or, if each turbine has its own columns, "
                "choose them with --target and --speed."
            )
        return ()
    present = sorted(rows["turbine"].unique())
    if "" in present:
        raise InputError(
            f"'{columns['turbine']}' names no turbine ({lines(rows['turbine'] == '')}). Fill it in."
        )
    spelt = {name.casefold(): name for name in present} | {name: name for name in present}
    turbines = sorted({spelt.get(name, spelt.get(name.casefold(), name)) for name in wanted}) or present
    if absent := [name for name in turbines if name not in present]:
        # A few absent turbines leave the farm's total missing, which the steps after this one report.
        message = f"there is no turbine {listed(absent)} in the data. It has: {listed(present)}."
        if absent == turbines:
            raise InputError(f"--turbine: {message}")
        log.say(f"The farm's total is missing, as {message}")
    log.say(f"{'Turbines, combined' if len(turbines) > 1 else 'Turbine'}: {listed(turbines)}.")
    return tuple(turbines)
