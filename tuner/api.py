"""The calls that `import tuner` offers. They print nothing: notices go to the logger named tuner."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar, Unpack

import pandas as pd
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from tuner.core.fits import Params, digest
from tuner.core.options import DEFAULT_STORE, MAX_SEED, MAX_WORKERS, SearchOptions
from tuner.data.options import DataOptions
from tuner.data.reading.cells import Source
from tuner.errors import InputError, TunerError, suggestion
from tuner.report.summary import summarise
from tuner.report.trials import trial_columns, trial_rows
from tuner.serving.finding import find_model
from tuner.serving.forecaster import Exports, Forecaster, as_sources, logger
from tuner.serving.scoring import Score
from tuner.store.ledger import Ledger

__all__ = ["Forecaster", "InputError", "Score", "TunerError"]  # for `tuner` to pass on

Location: TypeAlias = str | PathLike[str]
Group = TypeVar("Group", DataOptions, SearchOptions)


@with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True))
class Options(TypedDict, total=False):
    """Those of `tuner tune`, with `input_set` for --set."""

    target: str | None
    input_set: str | int
    horizon: str | None
    time: str | None
    speed: str | None
    direction: str | None
    turbine: str | None
    timezone: str | None
    date_format: str | None
    capacity: str | float | None
    turbine_column: str | None
    decimal: str | None
    resample: str | None
    delay: str | None
    folds: int | None
    known_lead: str | None
    known_timezone: str | None
    strategy: str
    budget: str | None
    fits: Annotated[int, Field(ge=1)] | None
    workers: Annotated[int, Field(ge=1, le=MAX_WORKERS)] | None
    parallel: Annotated[int, Field(ge=1)]
    name: Annotated[str, Field(min_length=1)] | None
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)]
    backend: str
    ray_address: str | None
    fit_limit: str | None
    report: bool


@dataclass(frozen=True)
class Result:
    study: str
    name: str | None
    params: Params  # the winner's
    scores: pd.DataFrame  # a row each for naive, mean, mix, default and tuned; errors in percent
    report: Path | None  # its folder


def tune(
    model: str | None = None,
    data: Exports = (),
    *,
    space: Mapping[str, Any] | Location | None = None,
    known: Exports = (),
    experiment: Location | None = None,
    store: Location = DEFAULT_STORE,
    **options: Unpack[Options],
) -> Result:
    """Search a model's space, as `tuner tune` does. `space` is a file, or its parameters as a dict."""
    from tuner.data.table import load_table
    from tuner.families import get_family
    from tuner.space import load_space, parse_space
    from tuner.tuning import study as tuning
    from tuner.tuning.settings import default_space

    class Logging(tuning.Observer):
        def notice(self, message: str) -> None:
            logger.warning(message)

    given = _checked(options) | {"store": Path(store), "experiment": experiment and Path(experiment)}
    if isinstance(space, Mapping):
        if model is None:
            raise InputError("Name a model, as in tune('lightgbm', ...).")
        parsed = parse_space({"parameters": _plain(space)}, get_family(model))
    else:
        parsed = load_space(model, file := Path(space) if space else None)
        given |= {"space": file}
    sources = {"data": as_sources(data), "known": as_sources(known)}
    with tempfile.TemporaryDirectory() as folder:
        given |= {key: tuple(_as_file(each, Path(folder)) for each in sources[key]) for key in sources}
        table = load_table(asked := _group(DataOptions, given))
        from_files = not any(Path(folder).iterdir())
    if not isinstance(space, Mapping) and not space:
        parsed = default_space(parsed.family.name, table.experiment)
    for notice in (*table.notices, *parsed.notes):
        logger.info(notice)
    tuned = tuning.tune(
        table, parsed, _group(SearchOptions, given), Logging(), data=asked if from_files else None
    )
    if failures := tuned.summary.failures:
        logger.warning(f"{len(failures):,} of {tuned.summary.fits:,} fits failed. The first: {failures[0]}")
    return result(tuned.summary.study.id, store=store)


def result(study: str | None = None, *, store: Location = DEFAULT_STORE) -> Result:
    """What `tune` returned, for a study's id or name; by default the latest."""
    with Ledger(Path(store)) as ledger:
        found = ledger.study(study)
        summary, report = summarise(ledger, found), ledger.facts(found.id).get("report")
    if not (rows := summary.reported):
        raise InputError(f"Study {found.name or found.id} has no result yet. Finish it by tuning it again.")
    scores = {role: row.scores | {"train_seconds": row.train_seconds} for role, row in rows.items()}
    scores["tuned"] |= summary.interval_scores
    folder = ledger.store / report["folder"] if report else None
    return Result(found.id, found.name, rows["tuned"].params, pd.DataFrame(scores, dtype=float).T, folder)


def studies(*, store: Location = DEFAULT_STORE) -> pd.DataFrame:
    """A row per study, the latest last, with the keys of `tuner studies --json` joined by underscores."""
    with Ledger(Path(store)) as ledger:
        documents = [summarise(ledger, study).document() for study in ledger.studies()]
    return pd.json_normalize(documents, sep="_", max_level=1)


def trials(study: str | None = None, *, store: Location = DEFAULT_STORE) -> pd.DataFrame:
    """A row per combination that a study scored, as in `tuner trials`."""
    with Ledger(Path(store)) as ledger:
        found = ledger.study(study)
        design, steps = found.design, ledger.steps(found.id)
    return pd.DataFrame(list(trial_rows(design, steps)), columns=trial_columns(design, steps))


def load(
    study: Location | None = None, *, store: Location = DEFAULT_STORE, latest: bool = False
) -> Forecaster:
    """The model that `tuner predict` would use, for a study's or a blend's id or name, or a folder."""
    return Forecaster(find_model(study, Path(store), logger.warning, latest=latest, serve=True))


def export(
    study: str | None,
    out: Location,
    *,
    store: Location = DEFAULT_STORE,
    refit: bool = False,
    latest: bool = False,
) -> Path:
    """Write a model folder, as `tuner export` does, and return its path."""
    from tuner.serving.exporting import export_model

    export_model(study, Path(out), Path(store), logger.warning, refit=refit, latest=latest)
    return Path(out)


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
    return checked | {
        name: str(checked[name]) for name in ("input_set", "capacity") if checked.get(name) is not None
    }


def _group(kind: type[Group], given: dict[str, Any]) -> Group:
    return kind(**{field.name: given[field.name] for field in fields(kind) if field.name in given})


def _plain(value: Any) -> Any:
    """Tuples, ranges and NumPy's values, as a space file would give them."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(each) for each in value]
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
    frame.to_parquet(path := folder / f"frame-{content[:8]}.parquet")
    return path
