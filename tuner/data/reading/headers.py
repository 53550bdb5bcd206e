"""What a header says: the role that its column may have, the kind of measurement, and the unit."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from tuner.data.log import listed
from tuner.data.settings import Kind
from tuner.errors import InputError

ROLE_WORDS = {
    "time": r"\b(date|time|datetime|timestamp|stamp|ts|utc|fecha|hora|datum|(uhr)?zeit(stempel)?|heure)\b",
    "target": r"power|energ|leistung|\b(production|generation|output|[kmg]wh?|p avg|potencia|potência"
    r"|potenza|puissance|patv)\b|^p$|功率|мощност|выработк",
    "wind_speed": r"speed|geschwindigkeit|\b(w?spd|ws|velocity|velocidade?|vitesse|m s)\b|^wind$|风速|風速"
    r"|скорость ветра",
    "wind_direction": r"direc|direç|richtung|\b(w?dir|winddir|wd|wa avg)\b|风向|風向|направление ветра",
    "turbine": r"^(wind )?(turbine|wtg|wec|wea|turb|asset|device|machine)( ?(name|id|no|number))?$"
    r"|^unit (name|id)$|^alternative title$",
}
# Columns that sit beside a measurement and share its words.
_LOOKALIKES = re.compile(
    r"\b(std|stdev|stddev|sd|deviation|min|minimum|max|maximum|gust|theoretical|curve|reactive|apparent|factor"
    r"|forecast|expected|potential|possible|available|rated|setpoint|limit|lost|rotor|rpm|yaw|zone|status)\b"
    r"|\bgen(erator)? speed|nacelle direction|blindleistung|\bdirect\b"
)
METRES_PER_SECOND = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704, "knots": 0.514444, "ft/s": 0.3048}
_SPEED_UNITS = {
    "m/s": r"\b(m s|mps|met(re|er)s( per)? second)\b",
    "km/h": r"\b(km hr?|kmh|kph)\b",
    "mph": r"\bmph\b",
    "ft/s": r"\b(ft s|fps)\b",
    "knots": r"\b(knots?|kts?|kn)\b",
}
_HOURS = re.compile(r"(?<=w)[ ·⋅.*-]?h(?:ours?|rs?)?(?![a-z\d])(?: ?/ ?(?:\d+ ?(?:min|h)|day)[a-z]*)?", re.I)
_WATTS = re.compile(r"(?i:(?<![a-z])([kmg]wh?|wh)(?![a-z/]))|(kWh?|MWh?)(?![a-z/])|(?:^|[(\[])(W)(?:$|[)\]])")


def tidy(header: object) -> str:
    return " ".join(str(header).split())


def spellings(written: Iterable[object]) -> dict[str, str]:
    """The headers that tidying changes, each with its spelling in the file."""
    return {tidy(header): str(header) for header in written if tidy(header) != str(header)}


@lru_cache(maxsize=4096)
def words(header: str) -> str:
    """'WindSpeed80m_Avg' gives 'wind speed m avg'. The 'min' of '10 min' is not a minimum."""
    text = re.sub(r"\d+[- _]?min", " ", unicodedata.normalize("NFKC", header), flags=re.IGNORECASE)
    text = re.sub(r"(?<=[a-zA-Z])(?=[A-Z][a-z])(?!Wh)", " ", text)
    return " ".join(re.findall(r"[^\W\d_]+", text.lower()))


def suggests(header: str, role: str) -> bool:
    if role == "turbine" and re.search(r"\d", header):  # 'Turbine 2' holds one turbine's values
        return False
    return bool(re.search(ROLE_WORDS[role], words(header))) and not _LOOKALIKES.search(words(header))


def suggests_wind_power(header: str) -> bool:
    return suggests(header, "target") and not re.search(
        r"\b(solar|pv|load|demand|consumption|price)\b", words(header)
    )


def unit_in(text: str) -> str | None:
    """A unit of power, energy or speed, in its usual spelling."""
    watts = re.sub(r"(?i)(?<=w)h ?/ ?h\b", "", _HOURS.sub("h", text))  # kW·h is kWh, and kWh/h is kW
    if found := _WATTS.search(watts):
        return found[found.lastindex or 0].upper().replace("K", "k").replace("H", "h")
    return next((unit for unit, spelt in _SPEED_UNITS.items() if re.search(spelt, words(text))), None)


def is_in_radians(header: str) -> bool:
    return bool(re.search(r"\brad(ians?)?\b", words(header)))


def kind_of(header: str, unit: str | None) -> Kind:
    if re.search(r"\b(price|cost)\b", words(header)):
        return "other"
    if suggests(header, "wind_direction"):
        return "direction"
    if suggests(header, "wind_speed"):
        return "speed"
    if unit and _WATTS.fullmatch(unit):
        return "energy" if unit.endswith("h") else "power"
    if suggests(header, "target"):
        return "energy" if "energ" in words(header) else "power"
    return "rainfall" if re.search(r"\b(precp|prcp|precip\w*|rain(fall)?)\b", words(header)) else "other"


def matching(name: str, headers: Sequence[str]) -> list[str]:
    """The headers that a name means: itself, or else those that differ from it only in their typography."""
    for form in (str, lambda text: tidy(text).lower(), _bare):
        wanted = form(name)
        if found := [header for header in headers if form(header) == wanted]:
            return found
    return []


def _bare(header: str) -> str:
    """'Wind Speed (m/s)' and 'wind_speed [m/s]' are alike. Digits stay apart, as in 'T1_11' and 'T11_1'."""
    spaced = re.sub(r"[\s_()\[\]]+", " ", unicodedata.normalize("NFKC", header).casefold())
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced)


class MissingColumn(InputError):
    """Keeps its parts, since the advice differs once a model has settled the columns."""

    def __init__(self, name: str, headers: Sequence[str], file: str, how_to_name: str) -> None:
        super().__init__(f"{file}: no column '{name}'. Choose with {how_to_name}: {listed(headers)}.")
        self.name, self.headers, self.file = name, headers, file


def find_header(name: str, headers: Sequence[str], file: str, how_to_name: str) -> str:
    found = matching(name, headers)
    if len(found) > 1:
        raise InputError(f"{file}: several columns are headed '{name}'. Rename all but one.")
    if not found:
        raise MissingColumn(name, headers, file, how_to_name)
    return found[0]
