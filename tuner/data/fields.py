"""How single values are written in options and experiment files. Each is parsed here, once."""

import codecs
import re
from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from tuner.data.durations import parse_duration, spell
from tuner.data.zones import zone

NEXT_DAY = "next-day"
CAPACITY = re.compile(r"(\d+\.?\d*(?:e[-+]?\d{1,2})?) ?([kmg]?wh?)?", re.IGNORECASE)


def _at_least_a_second(duration: timedelta) -> timedelta:
    if duration < timedelta(seconds=1):
        raise ValueError("write a positive time with its unit, such as 10min, 1h or 1d")
    return duration


def _known_zone(name: str) -> str:
    if zone(name) is None:
        raise ValueError("name a time zone such as UTC, Europe/Paris or UTC+1")
    return name


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("name an encoding as Python does, such as cp1252, gbk or shift_jis") from None
    return codecs.lookup(name).name


def _ascending(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] >= limits[1]:
        raise ValueError("write the lower limit first")
    return limits


def _not_yes_or_no(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write a number")
    return value


def _capacity(value: object) -> float | str:
    text = str(value).strip()
    if (found := CAPACITY.fullmatch(text)) and float(found[1]) > 0:
        return text if found[2] else float(text)
    raise ValueError("write a positive number in the target's unit, or one with its own, such as 8.2MW")


def _capacities(value: object) -> float | str | dict[str, float | str]:
    """One for all sites, or one for each: a mapping, or text such as north=8MW,south=12MW."""
    if isinstance(value, str) and re.fullmatch(r"(?s).+=[^,=]+", value):
        value = dict(re.findall(r"(.+?)=([^,=]+)(?:,|$)", value))
    if isinstance(value, dict):
        return {str(site).strip(): _capacity(each) for site, each in value.items()}
    return _capacity(value)


def _times_of_day(value: object) -> list[time]:
    found = set()
    for each in value if isinstance(value, list | tuple) else [value]:
        if isinstance(each, int) and each >= 60:  # YAML reads 10:00 as a number of minutes
            each = f"{each // 60}:{each % 60:02}"
        for text in str(each).split(","):
            if not (clock := re.fullmatch(r"([01]?\d|2[0-3])(?::([0-5]\d))?(?::00)?", text.strip())):
                raise ValueError("write times of day, such as 10:00 or 00:00,12:00")
            found.add(time(int(clock[1]), int(clock[2] or 0)))
    return sorted(found)


def is_span(horizon: object) -> bool:
    return isinstance(horizon, str) and (".." in horizon or horizon.strip().lower().startswith("next"))


def _span(value: object) -> object:
    if str(value).strip().lower() == NEXT_DAY:
        return NEXT_DAY
    ends = value if isinstance(value, list | tuple) else str(value).split("..")
    if len(ends) != 2:
        raise ValueError(f"write {NEXT_DAY}, or a span such as 1h..48h")
    first, last = map(parse_duration, ends)
    if not timedelta(0) < first <= last:
        raise ValueError("write a span from a positive time to a longer one, such as 1h..48h")
    return first, last


def _moment(value: object) -> datetime:
    text = value.isoformat() if isinstance(value, date) else str(value)
    try:
        return datetime.fromisoformat(f"{text}-01-01" if len(text) == len("2015") else text)
    except ValueError:
        raise ValueError("write a year, or a date such as 2015-07-01, with a time if you wish") from None


def _as_texts(value: object) -> list[str]:
    return [str(each) for each in (value if isinstance(value, list | tuple) else [value]) if each is not None]


Wait = Annotated[timedelta, BeforeValidator(parse_duration), PlainSerializer(spell, when_used="json")]
Duration = Annotated[Wait, AfterValidator(_at_least_a_second)]
Span = Annotated[Literal["next-day"] | tuple[Duration, Duration], BeforeValidator(_span)]
Zone = Annotated[str, AfterValidator(_known_zone)]
Limits = Annotated[tuple[float, float], AfterValidator(_ascending)]
Share = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_not_yes_or_no)]
Moment = Annotated[datetime, BeforeValidator(_moment)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
TimeColumns = Annotated[str, BeforeValidator(lambda value: " + ".join(_as_texts(value)))]
TimesOfDay = Annotated[tuple[time, ...], BeforeValidator(_times_of_day)]
Encoding = Annotated[str, AfterValidator(_known_encoding)]
Capacity = Annotated[float | str | dict[str, float | str], BeforeValidator(_capacities)]
