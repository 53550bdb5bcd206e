"""The columns that are read as measurements, each with its kind, unit and limits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tuner.data.log import Log, listed
from tuner.data.reading.headers import METRES_PER_SECOND, find_header, kind_of, unit_in, words
from tuner.data.reading.layout import Sheet
from tuner.data.settings import Kind, Preparation
from tuner.errors import InputError

MEASUREMENTS = ("target", "wind_speed", "wind_direction")
FURTHER = "column:"  # before a further column's name, so that it cannot clash with a role
_KIND_OF_ROLE: dict[str, Kind] = {"wind_speed": "speed", "wind_direction": "direction"}
_UNIT = re.compile(r"(?i)[(\[ _](m/s|km/h|mph|knots|°|deg(rees)?|mm)[)\]]?$")
_DERIVED = re.compile(r"\b(lag|diff|delta|change|anomal|error|roll|daily|clip|squar|cub|sin\b|cos\b)")


@dataclass(frozen=True)
class Sensor:
    header: str
    kind: Kind
    unit: str | None
    limits: tuple[float, float] | None  # as declared
    is_guessed: bool = False  # only its name suggests its kind, which is too little to clean it by


def sensors_of(
    sheet: Sheet,
    columns: dict[str, str],
    further: Sequence[str],
    fleet: Sequence[str],
    settings: Preparation,
    log: Log,
) -> dict[str, Sensor]:
    """`further` are the columns that the user's inputs name, and `fleet` those of single turbines."""

    def by_header(declared: dict[str, Any], key: str) -> dict[str, Any]:
        return {find_header(name, sheet.headers, sheet.name, key): value for name, value in declared.items()}

    kinds, units = by_header(settings.kinds, "kinds"), by_header(settings.units, "units")
    ranges = by_header(settings.cleaning.ranges, "cleaning.ranges")
    headers = {role: columns[role] for role in MEASUREMENTS if role in columns}
    for name in [*further, *fleet]:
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
        has_unit = header in sheet.units or _UNIT.search(header)
        is_instrument = (has_unit or header in fleet) and not _DERIVED.search(words(header))
        is_vouched = is_instrument or header in kinds or header in columns.values()
        is_guessed = kind in ("speed", "direction", "rainfall") and not is_vouched
        if is_guessed:
            log.say(
                f"'{header}' is not cleaned as a {kind}, which only its name suggests; see the key kinds."
            )
        sensors[name] = Sensor(header, kind, unit, ranges.get(header), is_guessed)
    return sensors


def header_of(sensor: Sensor, sheet: Sheet) -> str:
    header = find_header(sensor.header, sheet.headers, sheet.name, "column in its input set")
    if sensor.unit and (unit := unit_in(sheet.units.get(header, ""))) and unit != sensor.unit:
        raise InputError(
            f"{sheet.name}: '{header}' is in {unit}, not {sensor.unit}. Export it in {sensor.unit}."
        )
    return header
