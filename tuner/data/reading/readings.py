"""The steps of reading, in their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from tuner.data.log import Log
from tuner.data.reading.cells import Source, as_text, read_sheets
from tuner.data.reading.clocks import read_times, stated_zone, zone_in_stamps
from tuner.data.reading.garbled import under_stored_names
from tuner.data.reading.headers import find_header, matching, tidy
from tuner.data.reading.layout import Sheet
from tuner.data.reading.numbers import parse_numbers, shared_mark
from tuner.data.reading.roles import choose_columns, settled
from tuner.data.reading.sensors import Sensor, header_of, sensors_of
from tuner.data.reading.stamps import JOIN, joined_stamps, stamps_end
from tuner.data.reading.status import are_abnormal, check_status
from tuner.data.reading.turbines import choose_sites, choose_turbines, site_names, turbine_names
from tuner.data.settings import Experiment, FileConventions, Preparation, Status
from tuner.data.zones import PLAIN_UTC
from tuner.errors import InputError


@dataclass(frozen=True)
class Readings:
    # Indexed by file and line: `time`, `site`, `turbine` (both empty without such a column), `abnormal`, and
    # each sensor.
    rows: pd.DataFrame
    rows_read: int
    columns: dict[str, str]
    sensors: dict[str, Sensor]
    turbines: tuple[str, ...]
    found: list[str]  # the further columns that were looked for
    inferred: dict[str, Any]  # the settings that the file left to be worked out

    def by_site(self, header: str | None, log: Log) -> dict[str, Self]:
        """Each site's own readings. Without a site column there is one site, with an empty name."""
        if not header:
            return {"": self}
        places, found = self.rows.groupby("site").indices, {}
        for site in choose_sites(self.rows["site"], header, log):
            rows = self.rows.iloc[places[site]]
            present = set(rows["turbine"].unique())
            found[site] = replace(self, rows=rows, turbines=tuple(t for t in self.turbines if t in present))
        return found


def read_readings(
    sources: Sequence[Source],
    settings: Preparation,
    further: Sequence[str],
    log: Log,
    conventions: FileConventions | None = None,
    look_for: Callable[[Sheet, dict[str, str]], list[str]] | None = None,
) -> Readings:
    """`conventions` are those of the study's files, if these are later. `look_for` finds further columns."""
    sheets = read_sheets(sources, settings.sheet, log, settings.encoding)
    sheets = [under_stored_names(sheet, _declared_headers(settings, further)) for sheet in sheets]
    ragged = log.counts["ragged_rows"]
    columns = choose_columns(sheets[0], settings.columns)
    log.say("Columns: " + ", ".join(f"{r.replace('_', ' ')} '{name}'" for r, name in columns.items()) + ".")
    more = look_for(sheets[0], columns) if look_for else []
    more = [header for header in more if all(header in sheet.headers for sheet in sheets)]
    sensors = sensors_of(sheets[0], columns, further, more, settings, log)
    found = [choose_columns(sheet, settled(columns)) for sheet in sheets]
    stamps = [joined_stamps(sheet, each["time"]) for sheet, each in zip(sheets, found, strict=True)]
    turbine = [
        turbine_names(sheet, each, settings.turbines) for sheet, each in zip(sheets, found, strict=True)
    ]
    sites = [site_names(sheet, settings.site) for sheet in sheets]
    stated = [_own_zone(sheet, columns["time"], settings, conventions, log) for sheet in sheets]
    noted = [each for each in stated if each and (each != PLAIN_UTC or settings.timezone)]
    timezone = settings.timezone or next(iter(noted), None)
    times = read_times(
        stamps,
        [site + names for site, names in zip(sites, turbine, strict=True)] if settings.site else turbine,
        settings.date_format,
        [each or timezone for each in stated],
        log,
        dates_stay=True,
        off_utc=bool(conventions and conventions.off_utc),
        later=conventions is not None,
    )
    parts, marks, rows_read = [], set(), ragged
    for sheet, written, time, site, names in zip(sheets, stamps, times.by_file, sites, turbine, strict=True):
        dated = time.notna().to_numpy()
        rows_read += int(dated.sum())
        headers = {name: header_of(sensor, sheet) for name, sensor in sensors.items()}
        if not dated.all():
            rows_read += int(written[~dated].astype(str).str.match(r"\d").sum())
            _refuse_other_header(sheet.cells[~dated], list(headers.values()))
        cells = sheet.cells[list(dict.fromkeys(headers.values()))]
        kept = slice(None) if dated.all() else dated  # a slice copies nothing
        numbers, mark = parse_numbers(cells.iloc[kept], settings.decimal, log, sheet.separator)
        part = {name: numbers[header].array for name, header in headers.items()}
        part |= {"time": time.array[kept], "site": site.array[kept], "turbine": names.array[kept]}
        parts.append(pd.DataFrame(part, index=numbers.index, copy=False))
        marks.add(mark)
    rows = pd.concat(parts) if len(parts) > 1 else parts[0]
    turbines = choose_turbines(rows, columns, settings.turbines, log, later=conventions is not None)
    rows["abnormal"], status = False, settings.status
    if status:
        status, states = _states(status, sheets, times.by_file)
        rows["abnormal"] = are_abnormal(states, status).array
        if not conventions:  # a later file may well lack a value
            check_status(states, status, log)
    inferred = {
        "date_format": times.date_format,
        "timezone": timezone,
        "decimal": shared_mark(marks),
        "status": status,
        "stamps": _stamps(sheets[0], columns["time"], settings),
        "habits": FileConventions(
            off_utc=times.off_utc and not times.bare, states_zone=bool(noted), spellings=sheets[0].spellings
        ),
    }
    if turbines and not (chosen := rows["turbine"].isin(turbines)).all():
        rows = rows[chosen]
    return Readings(rows, rows_read, columns, sensors, turbines, more, inferred)


def _declared_headers(settings: Preparation, further: Sequence[str]) -> list[str]:
    roles = settings.columns.model_dump(exclude_none=True).values()
    status = [settings.status.column] if settings.status else []
    return [*(header for role in roles for header in role.split(JOIN)), *further, *status]


def _is_new_schedule(settings: Preparation) -> bool:
    return isinstance(settings, Experiment) and settings.is_schedule


def _own_zone(
    sheet: Sheet, time: str, settings: Preparation, conventions: FileConventions | None, log: Log
) -> str | None:
    """The zone that a file states, unless --timezone overrules it. A schedule's only sets its clock."""
    file_decides = conventions.states_zone if conventions else _is_new_schedule(settings)
    if not settings.timezone or file_decides or zone_in_stamps(sheet, time):
        return stated_zone(sheet, time, log)
    stated = (stated_zone(sheet, time, Log()) or settings.timezone).removeprefix("Etc/")
    if stated != settings.timezone:
        log.warn(
            f"{sheet.name} gives its time zone as {stated}, but is read in {settings.timezone}, as declared."
        )
    return None


def _stamps(sheet: Sheet, time: str, settings: Preparation) -> str:
    """Whether stamps start or end their interval. What a file says is recorded only where it matters."""
    if "stamps" in settings.model_fields_set or not (settings.resample or _is_new_schedule(settings)):
        return settings.stamps
    return "end" if stamps_end(sheet, time) else "start"


def _states(status: Status, sheets: list[Sheet], times: list[pd.Series]) -> tuple[Status, pd.Series]:
    """The status with its header as the file spells it, and its cells in the rows that have a time."""
    headers = [find_header(status.column, sheet.headers, sheet.name, "status.column") for sheet in sheets]
    states = pd.concat(
        as_text(sheet.cells[header])[time.notna().to_numpy()]
        for sheet, header, time in zip(sheets, headers, times, strict=True)
    )
    return status.model_copy(update={"column": headers[0]}), states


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
