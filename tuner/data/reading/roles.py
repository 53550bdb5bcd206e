"""Which column is the time, the target, the wind speed, the wind direction and the turbine."""

from tuner.data.log import listed
from tuner.data.reading.headers import ROLE_WORDS, find_header, suggests
from tuner.data.reading.layout import Sheet
from tuner.data.reading.stamps import JOIN, time_candidates, time_headers
from tuner.data.settings import Roles
from tuner.errors import InputError

REQUIRED = ("time", "target")
OPTIONS = {
    "time": "--time",
    "target": "--target",
    "wind_speed": "--speed",
    "wind_direction": "--direction",
    "turbine": "--turbine-column",
}


def choose_columns(sheet: Sheet, declared: Roles) -> dict[str, str]:
    """The header for each role that the file has: as declared, or else the one that fits."""
    wanted = declared.model_dump(exclude_none=True)
    chosen = {
        role: _find(name, role, sheet)
        for role, name in wanted.items()
        if role in REQUIRED or name.casefold() != "none"
    }
    questions = []
    for role in (role for role in ROLE_WORDS if role not in wanted):
        if role == "wind_speed" and suggests(chosen.get("target", ""), role):
            continue  # the target's own lags are the wind speed's
        free = [header for header in sheet.headers if header not in chosen.values()]
        fitting = time_candidates(sheet, free) if role == "time" else _fitting(sheet, free, role)
        if len(set(fitting)) == 1:
            chosen[role] = _find(fitting[0], role, sheet)
        elif fitting or role in REQUIRED:
            questions.append(
                f"{'several columns could be' if fitting else 'no header looks like'} the "
                f"{role.replace('_', ' ')}. Choose with {_options(role, sheet)}"
                f"{'' if role in REQUIRED else ' (or give none)'}: {listed(fitting or sheet.headers)}."
            )
    if questions:
        raise InputError(f"{sheet.name}: " + "\nAlso, ".join(questions))
    for role, header in chosen.items():
        others = [other for other in chosen if other != role and chosen[other] == header]
        if others and {role, *others} not in ({"target", "wind_speed"}, {"target", "wind_direction"}):
            raise InputError(
                f"{sheet.name}: '{header}' cannot be both {role} and {others[0]}. Name another column."
            )
    return {role: chosen[role] for role in ROLE_WORDS if role in chosen}


def settled(columns: dict[str, str]) -> Roles:
    """Roles that leave nothing to be recognised."""
    return Roles(**{role: columns.get(role, "none") for role in Roles.model_fields})


def _fitting(sheet: Sheet, free: list[str], role: str) -> list[str]:
    by_header = [header for header in free if suggests(header, role)]
    return by_header or [
        header for header in free if suggests(f"{header} {sheet.units.get(header, '')}", role)
    ]


def _find(name: str, role: str, sheet: Sheet) -> str:
    if role == "time":
        return JOIN.join(time_headers(name, sheet))
    return find_header(name, sheet.headers, sheet.name, _options(role, sheet))


def _options(role: str, sheet: Sheet) -> str:
    """A wrong guess of the encoding garbles the headers."""
    if sheet.encoding.startswith("utf"):
        return OPTIONS[role]
    return f"{OPTIONS[role]}, after giving --encoding if the file is not in {sheet.encoding}"
