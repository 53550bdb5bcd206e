"""From files or frames to the runs of each weather model. Files with the same columns are one model's."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from tuner.data.cleaning.grid import MAX_CONFLICTS, commonest_step, distinct, without_conflicts
from tuner.data.cleaning.rules import blank_bad_readings
from tuner.data.durations import MONTH, spell
from tuner.data.log import Log, listed
from tuner.data.reading.cells import Source, as_text, read_sheets
from tuner.data.reading.clocks import NO_OFFSET, Times, read_times, stated_zone, zone_in_stamps
from tuner.data.reading.garbled import under_stored_names
from tuner.data.reading.headers import find_header, matching
from tuner.data.reading.layout import NoRows, Sheet
from tuner.data.reading.numbers import parse_numbers, shared_mark
from tuner.data.reading.sensors import Sensor
from tuner.data.reading.stamps import JOIN, joined_stamps
from tuner.data.reading.turbines import site_names
from tuner.data.settings import FileConventions, Known, KnownFiles, Preparation, WeatherModel
from tuner.data.weather.columns import COMPASS, choose_columns, find_known, holds_compass_points
from tuner.data.weather.runs import WeatherRuns
from tuner.errors import InputError

MAX_HOURS_AHEAD = 10_000


def discover_weather(declared: KnownFiles, settings: Preparation, log: Log) -> list[WeatherRuns]:
    """A study's own files. What `declared` leaves open is worked out for each model."""
    sheets = read_sheets(declared.data, None, log, settings.encoding)
    every_header = list(dict.fromkeys(header for sheet in sheets for header in sheet.headers))
    for key, names in (("columns", declared.columns), ("directions", declared.directions or ())):
        for name in names:
            find_header(name, every_header, sheets[0].name, f"known.{key}")
    weather = []
    while sheets:
        known = choose_columns(sheets[0], declared, settings.site, log)
        own, sheets = _of_model(sheets, known)
        for sheet in own[1:]:
            if more := [header for header in sheet.headers if header not in own[0].headers]:
                log.say(f"{sheet.name} continues {own[0].name}, so its {listed(more)} are left out.")
        runs = _read(own, WeatherModel(known=known), settings, log, later=False)
        weather.append(runs)
        _describe(runs.known, log)
    return weather


def read_weather(
    sources: Sequence[Source], models: Sequence[WeatherModel], settings: Preparation, log: Log
) -> list[WeatherRuns]:
    """Later files, for the models that a study had. A model without a file has no runs."""
    sheets, weather = [], []
    for number, source in enumerate(sources, start=1):
        try:
            sheets += read_sheets([source], None, log, settings.encoding)
        except NoRows as error:
            if number == len(sources) and not sheets:
                raise
            log.warn(str(error))
    for model in models:
        stored = [*model.known.columns, *f"{model.known.time}{JOIN}{model.known.issued}".split(JOIN)]
        sheets = [under_stored_names(sheet, stored) for sheet in sheets]
        own, sheets = _of_model(sheets, model.known)
        weather.append(_read(own, model, settings, log, later=True) if own else _no_runs(model))
    for sheet in sheets:
        nearest = min(models, key=lambda model: len(_lacking(sheet, model.known)))
        find_known(_lacking(sheet, nearest.known), sheet)
    for runs in weather:
        if runs.keys.empty:
            log.warn(f"No --known file has the weather model with {listed(runs.known.columns)}.")
    return weather


def _lacking(sheet: Sheet, known: Known) -> list[str]:
    return [name for name in known.columns if not matching(name, sheet.headers)]


def _of_model(sheets: list[Sheet], known: Known) -> tuple[list[Sheet], list[Sheet]]:
    """The sheets that have a model's columns, and the rest."""
    own = [sheet for sheet in sheets if not _lacking(sheet, known)]
    return own, [sheet for sheet in sheets if _lacking(sheet, known)]


def _no_runs(model: WeatherModel) -> WeatherRuns:
    never = pd.DatetimeIndex([], dtype="datetime64[us, UTC]")
    keys = pd.DataFrame({"site": pd.Series(dtype=str), "issued": never, "time": never})
    return WeatherRuns(model, keys, pd.DataFrame(columns=list(model.known.columns), dtype=float))


def _read(
    sheets: list[Sheet], model: WeatherModel, settings: Preparation, log: Log, *, later: bool
) -> WeatherRuns:
    known = model.known
    assert known.time
    assert known.issued
    sites = [site_names(sheet, known.site) for sheet in sheets]
    times = _times(sheets, known.time, known.date_format, sites, model, settings, log, later)
    issues = None
    keys = pd.DataFrame({"site": pd.concat(sites), "time": pd.concat(times.by_file)})
    if known.has_runs:
        issues = _times(sheets, known.issued, known.issued_format, sites, model, settings, log, later)
    keys.insert(1, "issued", pd.concat(issues.by_file) if issues else keys["time"] - known.lead)
    if known.hours_ahead:
        keys["time"] += pd.concat([_hours(sheet, known.hours_ahead, log) for sheet in sheets])
    parsed = [_numbers(sheet, known, log) for sheet in sheets]
    dated = keys.notna().all(axis="columns").to_numpy()
    keys, values = keys[dated], pd.concat([numbers for numbers, _ in parsed])[dated]
    sensors = {
        each: Sensor(each, "direction" if each in (known.directions or ()) else "other", None, None)
        for each in known.columns
    }
    values = blank_bad_readings(values, sensors, settings.cleaning, log)
    place = keys.groupby(list(keys)).ngroup().to_numpy()
    if not known.site and len(sheets) == 1:
        _refuse_row_per_site(sheets[0].cells[dated], place, sheets[0].name, settings)
    advice = (
        "with several runs of a model, declare known.issued; two models need different headers, and two "
        "sites a column that names them"
    )
    values = without_conflicts(values, place, log, advice)
    if keys.empty:
        raise InputError(f"{sheets[0].name} has no row with both a time and an issue time.")
    step = known.step or commonest_step(distinct(keys["time"]))
    if step == MONTH:
        raise InputError(
            f"{sheets[0].name}: inputs known in advance need a fixed step, which a month is not."
        )
    inferred = {
        "date_format": times.date_format,
        "issued_format": issues.date_format if issues else None,
        "decimal": shared_mark(mark for _, mark in parsed),
        "step": step,
    }
    both = [times, issues or times]
    conventions = FileConventions(
        off_utc=any(each.off_utc for each in both) and not any(each.bare for each in both),
        spellings=sheets[0].spellings,
    )
    model = WeatherModel(known=known.model_copy(update=inferred), conventions=conventions)
    first_rows = np.unique(place, return_index=True)[1]
    return WeatherRuns(model, keys.iloc[first_rows].reset_index(drop=True), values.groupby(place).first())


def _numbers(sheet: Sheet, known: Known, log: Log) -> tuple[pd.DataFrame, str | None]:
    cells = sheet.cells[find_known(known.columns, sheet)].set_axis(known.columns, axis="columns")
    for header in known.directions or ():
        if holds_compass_points(cells[header]):
            degrees = as_text(cells[header]).str.upper().map(COMPASS).astype(object)
            cells[header] = degrees.where(degrees.notna(), cells[header])  # other text is reported as broken
    return parse_numbers(cells, known.decimal, log, sheet.separator)


def _hours(sheet: Sheet, header: str, log: Log) -> pd.Series:
    cells = sheet.cells[[find_header(header, sheet.headers, sheet.name, "known.hours_ahead")]]
    hours = parse_numbers(cells, None, log, sheet.separator)[0].iloc[:, 0]
    return (
        pd.to_timedelta(hours.where(hours.between(0, MAX_HOURS_AHEAD)), unit="h")
        .dt.round("s")
        .dt.as_unit("us")
    )


def _times(
    sheets: list[Sheet],
    name: str,
    date_format: str | None,
    sites: list[pd.Series],
    model: WeatherModel,
    settings: Preparation,
    log: Log,
    later: bool,
) -> Times:
    stamps = [joined_stamps(sheet, name) for sheet in sheets]
    zones = [
        zone_in_stamps(sheet, name) or model.known.timezone or stated_zone(sheet, name, log)
        for sheet in sheets
    ]
    own, off_utc = Log(log.counts, warnings=log.warnings), model.conventions.off_utc
    times = read_times(stamps, sites, date_format, zones, own, dates_stay=False, off_utc=off_utc, later=later)
    # A wrong zone would let values be used before they were issued, so the data's own is not assumed.
    if times.bare and settings.timezone not in (None, "UTC"):
        raise InputError(
            f"The stamps of {sheets[0].name} carry no offset, and the data is in {settings.timezone}. Say "
            f"which they are in: --known-timezone UTC or --known-timezone {settings.timezone}."
        )
    for notice in own.notices:
        if notice == NO_OFFSET:
            log.say(f"{sheets[0].name} is read as UTC; --known-timezone changes that.")
        else:
            log.say(notice)
    return times


def _refuse_row_per_site(cells: pd.DataFrame, place: np.ndarray, name: str, settings: Preparation) -> None:
    """Where times repeat, a column with about as many values as there are repeats names the sites."""
    repeats = np.bincount(place)
    if (repeats > 1).mean() <= MAX_CONFLICTS:
        return
    for header, column in cells.items():
        codes, sites = pd.factorize(column, use_na_sentinel=False)
        if len(sites) <= repeats.max() and pd.Index(place * len(sites) + codes).is_unique:
            fix = f"head it '{settings.site}', as in the data" if settings.site else f"give --site '{header}'"
            raise InputError(
                f"{name} has a row for each of {len(sites):,} values of '{header}'. If those are the farms "
                f"to forecast, {fix}. Otherwise keep the rows of one, or give each its own columns."
            )


def _describe(known: Known, log: Log) -> None:
    assert known.step
    if known.has_runs:
        source = f"as issued in '{known.issued}'"
    else:
        source = f"taken as issued {spell(known.lead or known.step)} ahead"
    if known.delay > timedelta(0):
        source += f" and arriving {spell(known.delay)} later"
    log.say(f"Known in advance, every {spell(known.step)}, {source}: {listed(known.columns)}.")
    if known.directions:
        log.say(f"Taken as directions: {listed(known.directions)}; known.directions changes that.")
