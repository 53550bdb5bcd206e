"""The columns that are read as measurements, each with its kind, unit and limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tuner.data.log import listed
from tuner.data.reading.headers import METRES_PER_SECOND, find_header, kind_of, unit_in
from tuner.data.reading.layout import Sheet
from tuner.data.settings import Kind, Preparation
from tuner.errors import InputError

MEASUREMENTS = ("target", "wind_speed", "wind_direction")
FURTHER = "column:"  # before a further column's name, so that it cannot clash with a role
_KIND_OF_ROLE: dict[str, Kind] = {"wind_speed": "speed", "wind_direction": "direction"}


@dataclass(frozen=True)
class Sensor:
    header: str
    kind: Kind
    unit: str | None
    limits: tuple[float, float] | None  # as declared


def sensors_of(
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


def header_of(sensor: Sensor, sheet: Sheet) -> str:
    header = find_header(sensor.header, sheet.headers, sheet.name, "column in its input set")
    if sensor.unit and (unit := unit_in(sheet.units.get(header, ""))) and unit != sensor.unit:
        raise InputError(
            f"{sheet.name}: '{header}' is in {unit}, not {sensor.unit}. Export it in {sensor.unit}."
        )
    return header
