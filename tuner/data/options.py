"""What the user said about the data. Anything left out comes from the experiment file or the data."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class DataOptions:
    data: tuple[Path, ...] = ()
    table: tuple[Path, ...] = ()  # in place of `data`
    target: str | None = None
    input_set: str | None = None
    horizon: str | None = None
    experiment: Path | None = None
    time: str | None = None
    speed: str | None = None
    direction: str | None = None
    turbine: str | None = None
    timezone: str | None = None
    date_format: str | None = None
    capacity: str | None = None
    turbine_column: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    resample: str | None = None
    delay: str | None = None
    folds: int | None = None
    site: str | None = None
    issue: str | None = None
    test_from: str | None = None
    metric: str | None = None
    pooling: str | None = None
    outages: tuple[Path, ...] = ()
    known: tuple[Path, ...] = ()
    known_lead: str | None = None
    known_delay: str | None = None
    known_timezone: str | None = None
