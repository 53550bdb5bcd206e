"""The winds in a weather model's columns: two components, or a speed with perhaps a direction."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tuner.data.reading.headers import suggests
from tuner.data.settings import Known, Settings
from tuner.data.weather.columns import without_forecast_words

# An eastward component's header becomes its northward one's by one of these changes.
_EAST_TO_NORTH = {"u": "v", "east": "north", "zonal": "meridional", "x_wind": "y_wind", "wind_x": "wind_y"}
_SPEED = r"(wind|ff|si|mod|wspd|wspeed)( m)?"  # short names that the data's own columns do not have


class Wind(Settings):
    """The wind of one weather model at one height, by its headers."""

    model: int
    speed: str | None = None
    direction: str | None = None
    components: tuple[str, str] | None = None  # eastward and northward
    typical: float = 1  # its mean speed in training

    @property
    def headers(self) -> tuple[str, ...]:
        return self.components or tuple(filter(None, [self.speed, self.direction]))

    @property
    def height(self) -> int | None:
        return _height(self.headers[0])

    @property
    def has_direction(self) -> bool:
        return bool(self.components or self.direction)

    def parts(self, values: pd.DataFrame) -> dict[str, np.ndarray]:
        """`speed` and, if it has a direction, the components `u` and `v`."""
        if self.components:
            u, v = (values[header].to_numpy() for header in self.components)
            return {"speed": np.hypot(u, v), "u": u, "v": v}
        speed = values[self.speed].to_numpy()
        if not self.direction:
            return {"speed": speed}
        comes_from = np.radians(values[self.direction].to_numpy())
        return {"speed": speed, "u": -speed * np.sin(comes_from), "v": -speed * np.cos(comes_from)}


def find_winds(model: int, known: Known) -> list[Wind]:
    directions = known.directions or ()
    plain = [header for header in known.columns if header not in directions]
    winds = []
    for eastward in plain:
        if northward := _northward(eastward, plain):
            winds.append(Wind(model=model, components=(eastward, northward)))
    heights, used = {wind.height for wind in winds}, {header for wind in winds for header in wind.headers}
    for header in plain:
        if header not in used and _names_speed(header) and _height(header) not in heights:
            level = [each for each in directions if _height(each) == _height(header)] or directions
            winds.append(Wind(model=model, speed=header, direction=level[0] if level else None))
    return winds


def _northward(header: str, headers: Sequence[str]) -> str | None:
    by_spelling, name = {each.lower(): each for each in headers}, header.lower()
    for east, north in _EAST_TO_NORTH.items():
        for found in re.finditer(east, name):
            if partner := by_spelling.get(name[: found.start()] + north + name[found.end() :]):
                return partner
    return None


def _names_speed(header: str) -> bool:
    plain = without_forecast_words(header)
    return suggests(plain, "wind_speed") or bool(re.fullmatch(_SPEED, plain))


def _height(header: str) -> int | None:
    found = re.search(r"(\d+) ?m(?![a-z/])", header, re.IGNORECASE) or re.search(r"(\d+)", header)
    return int(found[1]) if found else None
