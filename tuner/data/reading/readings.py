"""From files to readings: a time, a turbine and the measurements of each line."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tuner.data.log import Log, lines, listed
from tuner.data.reading.cells import Source, as_text, read_sheets
from tuner.data.reading.clocks import read_times
from tuner.data.reading.headers import (
    METRES_PER_SECOND,
    find_header,
    kind_of,
    matching,
    offset_in,
    tidy,
    unit_in,
)
from tuner.data.reading.layout import Sheet
from tuner.data.reading.numbers import parse_numbers, shared_mark
from tuner.data.reading.roles import choose_columns, settled
from tuner.data.reading.stamps import joined_stamps
from tuner.data.reading.status import are_abnormal, check_status
from tuner.data.settings import Habits, Kind, Preparation
from tuner.data.zones import zone
from tuner.errors import InputError

MEASUREMENTS = ("target", "wind_speed", "wind_direction")
FURTHER = "column:"  # before a further column's name, so that it cannot clash with a role
_KIND_OF_ROLE: dict[str, Kind] = {"wind_speed": "speed", "wind_direction": "direction"}
_TOTAL = re.compile(
    r"(?i)\D*\b(total[es]?|sum(me)?|gesamt\w*)\b\D*"
    r"|all( turbines)?|(wind ?)?(farm|park)|plant|site|average|mean"
)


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
    found: list[str]  # the further columns that were looked for
    inferred: dict[str, Any]  # the settings that the file left to be worked out


def read_readings(
    sources: Sequence[Source],
    settings: Preparation,
    further: Sequence[str],
    log: Log,
    habits: Habits | None = None,
    look_for: Callable[[Sheet, dict[str, str]], list[str]] | None = None,
) -> Readings:
    """`habits` are those of the study's files, if these are later ones. `look_for` finds further columns."""
    sheets = read_sheets(sources, settings.sheet, log)
    ragged = log.counts["ragged_rows"]
    columns = choose_columns(sheets[0], settings.columns)
    log.say("Columns: " + ", ".join(f"{r.replace('_', ' ')} '{name}'" for r, name in columns.items()) + ".")
    more = look_for(sheets[0], columns) if look_for else []
    more = [header for header in more if all(header in sheet.headers for sheet in sheets)]
    sensors = _sensors(sheets[0], columns, [*further, *more], settings)
    by_file = not settings.timezone or (habits and habits.states_zone)
    stated = [
        _stated_zone(sheet.timezone or offset_in(columns["time"]), log) if by_file else None
        for sheet in sheets
    ]
    timezone = settings.timezone or next(filter(None, stated), None)
    found = [choose_columns(sheet, settled(columns)) for sheet in sheets]
    stamps = [joined_stamps(sheet, each["time"]) for sheet, each in zip(sheets, found, strict=True)]
    turbine = [_turbine_names(sheet, each) for sheet, each in zip(sheets, found, strict=True)]
    zones, off_utc = [each or timezone for each in stated], bool(habits and habits.off_utc)
    times = read_times(stamps, turbine, settings.date_format, zones, log, dates_stay=True, off_utc=off_utc)
    parts, marks, rows_read = [], set(), ragged
    for sheet, written, time, names in zip(sheets, stamps, times.by_file, turbine, strict=True):
        dated = time.notna().to_numpy()
        rows_read += int(dated.sum())
        headers = {name: _header_of(sensor, sheet) for name, sensor in sensors.items()}
        if not dated.all():
            rows_read += int(written[~dated].astype(str).str.match(r"\d").sum())
            _refuse_other_header(sheet.cells[~dated], list(headers.values()))
        cells = sheet.cells[list(dict.fromkeys(headers.values()))]
        numbers, mark = parse_numbers(cells[dated], settings.decimal, log)
        part = {name: numbers[header].array for name, header in headers.items()}
        part |= {"time": time.array[dated], "turbine": names.array[dated]}
        parts.append(pd.DataFrame(part, index=numbers.index))
        marks.add(mark)
    rows = pd.concat(parts) if len(parts) > 1 else parts[0]
    turbines = _turbines(rows, columns, settings.turbines, log)
    rows["abnormal"], status = False, settings.status
    if status:
        named = [find_header(status.column, sheet.headers, sheet.name, "status.column") for sheet in sheets]
        states = pd.concat(
            as_text(sheet.cells[header])[time.notna().to_numpy()]
            for sheet, header, time in zip(sheets, named, times.by_file, strict=True)
        )
        status = status.model_copy(update={"column": named[0]})
        rows["abnormal"] = are_abnormal(states, status).array
        if not habits:  # a later file may well lack a value
            check_status(states, status, log)
    inferred = {
        "date_format": times.date_format,
        "timezone": timezone,
        "decimal": shared_mark(marks),
        "status": status,
        "habits": Habits(
            off_utc=times.off_utc and not times.bare, states_zone=any(stated), spellings=sheets[0].spellings
        ),
    }
    if turbines and not (chosen := rows["turbine"].isin(turbines)).all():
        rows = rows[chosen]
    return Readings(rows, rows_read, columns, sensors, turbines, more, inferred)


def _refuse_other_header(undated: pd.DataFrame, used: list[str]) -> None:
    """Exports that were pasted together may repeat their header, but not change it."""
    headers = list(undated.columns)
    for (file, line), row in undated[as_text(undated[used[0]]).str.contains(r"^[^-+\d]")].iterrows():
        names = row.dropna().map(lambda cell: tidy(cell).lstrip('#\ufeff "').rstrip('"'))
        moved = [header for header in used if header in names and not matching(names[header], [header])]
        if moved and names.isin(headers).sum() > 1:
            raise InputError(
                f"{file}, line {line}: a second header has '{names[moved[0]]}' where the first has "
                f"'{moved[0]}'. Save the two parts as separate files, and give both."
            )


def _stated_zone(name: str | None, log: Log) -> str | None:
    if name and zone(name):
        log.say(f"A file gives its time zone as {name}.")
        return name
    if name:
        log.say(f"The file's time zone, '{name}', is not one that is known; --timezone names it.")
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
    turbines = sorted({spelt.get(name, spelt.get(name.casefold(), name)) for name in wanted})
    if not turbines:
        turbines = [name for name in present if not _TOTAL.fullmatch(name)] or present
        if totals := [name for name in present if name not in turbines]:
            log.say(f"The rows of {listed(totals)} are left out, as that is no turbine.")
    if absent := [name for name in turbines if name not in present]:
        # A few absent turbines leave the farm's total missing, which the steps after this one report.
        message = f"there is no turbine {listed(absent)} in the data. It has: {listed(present)}."
        if absent == turbines:
            raise InputError(f"--turbine: {message}")
        log.warn(f"The farm's total is missing, as {message}")
    log.say(f"{'Turbines, combined' if len(turbines) > 1 else 'Turbine'}: {listed(turbines)}.")
    return tuple(turbines)
