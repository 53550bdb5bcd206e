"""Which column is the time, the target, the wind speed, the wind direction and the turbine."""

import re
import unicodedata

import pandas as pd

from tuner.data.experiment import Columns
from tuner.errors import InputError

REQUIRED = ("time", "target")
MAX_LISTED = 40

_HOW_TO_NAME = {
    "time": "--time",
    "target": "--target",
    "wind_speed": "--speed",
    "wind_direction": "--direction",
    "turbine": "columns.turbine in an experiment file",
}
_WORDS = {
    "time": r"\b(date|time|datetime|timestamp|stamp|ts|utc|fecha|datum|zeit|zeitstempel)\b",
    "target": r"power|energ|\b(production|generation|output|[kmg]wh?|p avg|leistung"
    r"|potencia|puissance)\b|^p$",
    "wind_speed": r"speed|\b(w?spd|ws|velocity|velocidad|vitesse|windgeschwindigkeit|m s)\b|^wind$",
    "wind_direction": r"direc|\b(w?dir|winddir|wd|wa avg|windrichtung)\b",
    "turbine": r"^(wind )?(turbine|wtg|turb|asset)( ?(name|id|no|number))?$",
}
# Columns that sit beside a measurement and share its words.
_LOOKALIKES = re.compile(
    r"\b(std|stdev|stddev|sd|deviation|min|minimum|max|maximum|gust|theoretical|curve|reactive|apparent|factor"
    r"|forecast|expected|potential|possible|available|rated|setpoint|limit|lost|rotor|rpm|yaw|zone|status)\b"
    r"|generator speed|nacelle direction"
)
_METRES_PER_SECOND = {r"\b(km h|kmh|kph)\b": 1 / 3.6, r"\bmph\b": 0.44704, r"\b(knots?|kts?|kn)\b": 0.514444}


def choose_columns(cells: pd.DataFrame, declared: Columns) -> dict[str, str]:
    """The header for each role that the file has: as declared, or else the one that fits."""
    file, headers = cells.index[0][0], list(cells.columns)
    wanted = declared.model_dump(exclude_none=True)
    chosen = {
        role: _find(name, role, headers, file)
        for role, name in wanted.items()
        if role in REQUIRED or name.casefold() != "none"
    }
    for role in (role for role in _WORDS if role not in wanted):
        free = [header for header in headers if header not in chosen.values()]
        fitting = [header for header in free if suggests(header, role)]
        if role == "time" and not fitting:
            fitting = [header for header in free if _holds_dates(cells.iloc[:20, headers.index(header)])]
        if len(fitting) == 1:
            chosen[role] = fitting[0]
        elif fitting or role in REQUIRED:
            raise InputError(
                f"{file}: {'several columns could be' if fitting else 'no header looks like'} the "
                f"{role.replace('_', ' ')}. Choose with {_HOW_TO_NAME[role]}: {listed(fitting or headers)}."
            )
    for role, header in chosen.items():
        if headers.count(header) > 1:
            raise InputError(f"{file}: several columns are headed '{header}'. Rename all but one.")
        others = [other for other in chosen if other != role and chosen[other] == header]
        if others and ("time" in (role, *others) or "target" not in (role, *others)):
            raise InputError(
                f"{file}: '{header}' cannot be both {role} and {others[0]}. Name another column."
            )
    return {role: chosen[role] for role in _WORDS if role in chosen}


def suggests(header: str, role: str) -> bool:
    words = _words(header)
    return bool(re.search(_WORDS[role], words)) and not _LOOKALIKES.search(words)


def suggests_wind_power(header: str) -> bool:
    return suggests(header, "target") and not re.search(
        r"\b(solar|pv|load|demand|consumption|price)\b", _words(header)
    )


def speed_factor(header: str) -> float:
    """What turns the header's unit into metres per second."""
    return next((factor for unit, factor in _METRES_PER_SECOND.items() if re.search(unit, _words(header))), 1)


def listed(names: list[str]) -> str:
    more = f" and {len(names) - MAX_LISTED:,} more" if len(names) > MAX_LISTED else ""
    return ", ".join(f"'{name}'" for name in names[:MAX_LISTED]) + more


def _find(name: str, role: str, headers: list[str], file: str) -> str:
    alike = [header for header in headers if header.casefold() == name.strip().casefold()]
    if name in headers or len(alike) == 1:
        return name if name in headers else alike[0]
    raise InputError(f"{file}: no column '{name}'. Choose with {_HOW_TO_NAME[role]}: {listed(headers)}.")


def _words(header: str) -> str:
    """'WindSpeed80m_Avg' gives 'wind speed m avg'. The 'min' of '10 min' is not a minimum."""
    text = re.sub(r"\d+[- _]?min", " ", unicodedata.normalize("NFKC", header), flags=re.IGNORECASE)
    text = re.sub(r"(?<=[a-zA-Z])(?=[A-Z][a-z])(?!Wh)", " ", text)
    return " ".join(re.findall(r"[^\W\d_]+", text.lower()))


def _holds_dates(column: pd.Series) -> bool:
    return bool(column.astype(str).str.match(r"\d{1,4}[-/. ]\w{1,3}[-/. ]\d{2,4}").mean() > 0.5)
