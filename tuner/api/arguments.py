"""From the keywords and frames of a Python call to the options and files that the commands have."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar

import pandas as pd
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from tuner.core.fits import digest
from tuner.core.options import MAX_SEED, MAX_WORKERS, SearchOptions
from tuner.data.options import DataOptions
from tuner.data.reading.cells import Source
from tuner.errors import InputError, suggestion
from tuner.serving.forecaster import Exports, as_sources

Location: TypeAlias = str | PathLike[str]
Group = TypeVar("Group", DataOptions, SearchOptions)


@with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True))
class Options(TypedDict, total=False):
    """Those of `tuner tune`, with `input_set` for --set."""

    table: Any  # a file or a frame
    target: str | None
    input_set: str | int
    horizon: str | None
    time: str | None
    speed: str | None
    direction: str | None
    turbine: str | None
    timezone: str | None
    date_format: str | None
    capacity: str | float | dict[str, str | float] | None
    turbine_column: str | None
    decimal: str | None
    encoding: str | None
    resample: str | None
    delay: str | None
    folds: int | None
    site: str | None
    issue: str | None
    test_from: str | date | None
    metric: str | None
    pooling: str | None
    known_lead: str | None
    known_delay: str | None
    known_timezone: str | None
    strategy: str
    budget: str | None
    fits: Annotated[int, Field(ge=1)] | None
    workers: Annotated[int, Field(ge=0, le=MAX_WORKERS)] | None
    parallel: Annotated[int, Field(ge=1)]
    name: Annotated[str, Field(min_length=1)] | None
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)]
    backend: str
    ray_address: str | None
    fit_limit: str | None
    report: bool
    mlflow: bool


@contextmanager
def data_options(
    data: Exports, known: Exports, outages: Exports, experiment: Location | None, options: Options
) -> Iterator[tuple[DataOptions, bool]]:
    """Also whether all were files. Frames are written to files that last as long as the block."""
    given = _checked(options) | {"experiment": experiment and Path(experiment)}
    with tempfile.TemporaryDirectory() as folder:
        table = () if given.get("table") is None else given["table"]
        for key, exports in {"data": data, "known": known, "outages": outages, "table": table}.items():
            given[key] = tuple(_as_file(each, Path(folder)) for each in as_sources(exports))
        yield _group(DataOptions, given), not any(Path(folder).iterdir())


def search_options(space: Location | None, store: Location, options: Options) -> SearchOptions:
    return _group(SearchOptions, _checked(options) | {"space": space and Path(space), "store": Path(store)})


def _checked(options: Options) -> dict[str, Any]:
    try:
        checked = dict(TypeAdapter(Options).validate_python(options))
    except ValidationError as error:
        fault = error.errors()[0]
        name = fault["loc"][0]
        if fault["type"] == "extra_forbidden":
            raise InputError(
                f"There is no option '{name}'. {suggestion(name, Options.__annotations__)}"
            ) from None
        raise InputError(f"{name}: got {fault['input']!r}. {fault['msg']}.") from None
    if isinstance(by_site := checked.get("capacity"), dict):
        checked["capacity"] = ",".join(f"{site}={capacity}" for site, capacity in by_site.items())
    as_text = [name for name in ("input_set", "capacity", "test_from") if checked.get(name) is not None]
    return checked | {name: str(checked[name]) for name in as_text}


def _group(kind: type[Group], given: dict[str, Any]) -> Group:
    return kind(**{field.name: given[field.name] for field in fields(kind) if field.name in given})


def plain(value: Any) -> Any:
    """Tuples, ranges and NumPy's values, as a space file would give them."""
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _as_file(source: Source, folder: Path) -> Path:
    """A frame is named by its content, so that only studies of the same data are ranked together."""
    if isinstance(source, Path):
        return source
    if source.columns.has_duplicates:
        raise InputError(
            f"Several columns are headed '{source.columns[source.columns.duplicated()][0]}'. Rename them."
        )
    # Parquet cannot hold a column that mixes numbers and text.
    frame = source.astype(dict.fromkeys(source.columns[source.dtypes == "object"], "str")).rename(columns=str)
    content = digest(list(frame), pd.util.hash_pandas_object(frame).to_numpy())
    path = folder / f"frame-{content[:8]}.parquet"
    frame.to_parquet(path)
    return path
