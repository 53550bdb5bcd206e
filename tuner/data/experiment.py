"""The experiment file: what it may declare, and how it combines with the defaults and the options."""

import contextlib
import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo

import pandas as pd
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from tuner.bundled import EXPERIMENTS
from tuner.data.options import DataOptions
from tuner.documents import read_yaml
from tuner.errors import InputError, suggestion

MAX_LAGS = 200
MAX_INPUTS = 500


def _duration(value: object) -> timedelta:
    # A unit is required: pandas would read a bare 10 as nanoseconds.
    if isinstance(value, timedelta) or re.fullmatch(r"(\d+(\.\d+)? ?[a-zA-Z]+ ?)+|P\w+", str(value)):
        with contextlib.suppress(ValueError, OverflowError):
            text = re.sub(r"(?<=[\d ])d\b", "D", str(value).lower()) if str(value)[0] != "P" else value
            if (duration := pd.Timedelta(text)) >= pd.Timedelta(seconds=1):
                return duration.to_pytimedelta()
    raise ValueError("write a positive time with its unit, such as 10min, 1h or 1d")


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("name a time zone such as UTC or Europe/Paris") from None
    return name


def _ascending(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] >= limits[1]:
        raise ValueError("write the lower limit first")
    return limits


def _not_yes_or_no(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write a number")
    return value


Duration = Annotated[timedelta, BeforeValidator(_duration)]
Limits = Annotated[tuple[float, float], AfterValidator(_ascending)]
Share = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_not_yes_or_no)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Columns(Settings):
    """The header for each role. One left out is recognised; the word 'none' does without it."""

    time: str | None = None
    target: str | None = None
    wind_speed: str | None = None
    wind_direction: str | None = None
    turbine: str | None = None


class LowOutput(Settings):
    share: Share
    speed: Positive


class Cleaning(Settings):
    missing_codes: tuple[float, ...]
    speed_range: Limits
    direction_range: Limits
    output_range: Limits
    low_output: LowOutput | None
    carry_forward_steps: int = Field(ge=0, le=MAX_LAGS, strict=True)


class Lags(Settings):
    """The latest values of a series, each a weighted sum of itself and those before it."""

    code: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")  # LightGBM and XGBoost refuse some punctuation
    series: Literal["target", "wind_speed", "wind_direction_sin", "wind_direction_cos"]
    lags: int = Field(ge=1, le=MAX_LAGS, strict=True)
    weights: tuple[Annotated[float, Field(ge=-100, le=100)], ...] = Field(
        (1.0,), min_length=1, max_length=MAX_LAGS
    )


def _usable_set(terms: tuple[Lags, ...]) -> tuple[Lags, ...]:
    if len({term.code for term in terms}) < len(terms):
        raise ValueError("give each entry a code of its own")
    if not 0 < sum(term.lags for term in terms) <= MAX_INPUTS:
        raise ValueError(f"a set holds from 1 to {MAX_INPUTS} inputs")
    return terms


InputSet = Annotated[tuple[Lags, ...], AfterValidator(_usable_set)]


class Split(Settings):
    train: Share
    validation: Share

    @model_validator(mode="after")
    def _leaves_a_test_range(self) -> Self:
        if self.train + self.validation >= 1:
            raise ValueError("train and validation must add up to less than 1, to leave a test range")
        return self


class Smoothing(Settings):
    """A weighted mean over offsets in steps; positive ones lie in the future."""

    label: str = Field(min_length=1, max_length=80)
    weights: dict[Annotated[int, Field(ge=-MAX_LAGS, le=MAX_LAGS)], Positive] = Field(min_length=1)
    gap_steps: int = Field(3, ge=0, le=MAX_LAGS, strict=True)


class Preparation(Settings):
    """The settings that say how to read and clean a file, wherever it is."""

    columns: Columns = Columns()
    turbines: tuple[str, ...] = ()
    timezone: Annotated[str, AfterValidator(_known_zone)] | None = None
    date_format: str | None = Field(None, min_length=1)
    decimal: Literal[".", ","] | None = None
    step: Duration | None = None
    horizon: Duration | None = None
    capacity: Positive | None = None
    wind_power: bool | None = None
    cleaning: Cleaning
    smoothing: Smoothing | None = None
    split: Split


class Experiment(Preparation):
    data: tuple[Path, ...]
    sets: dict[str, InputSet]
    metric: Literal["nrmse", "nmae"] = "nrmse"
    models: tuple[str, ...] = Field(min_length=1)
    budget: Duration | None = None
    fits: int | None = Field(None, ge=1, strict=True)
    # Configurations that a study reports beside the default and the winner: name, model, input set.
    settings: dict[str, dict[str, dict[str, dict[str, bool | int | float | str | None]]]] = {}


def load_experiment(options: DataOptions) -> Experiment:
    """The defaults, then the bundled farm if no data is named, then the user's file, then the options."""
    own = _read(options.experiment) if options.experiment else {}
    given = _declared_by(options)
    layers = (
        [own, given] if "data" in own | given else [_read(EXPERIMENTS / "la-haute-borne.yaml"), own, given]
    )
    declared = _read(EXPERIMENTS / "default.yaml")
    for layer in layers:
        if _changes_target(declared, layer):  # these two describe the target that was declared with them
            declared |= {"capacity": None, "wind_power": None}
        declared = _merged(declared, layer)
    try:
        experiment = Experiment.model_validate(declared)
    except ValidationError as error:
        raise InputError(_explain(error, given, options.experiment)) from error
    if options.input_set not in experiment.sets:
        raise InputError(
            f"--set: there is no input set '{options.input_set}'. "
            f"{suggestion(options.input_set, experiment.sets)}"
        )
    return experiment


def _read(path: Path) -> dict[str, Any]:
    document = read_yaml(path)
    if "data" in document:
        files = document["data"] if isinstance(document["data"], list) else [document["data"]]
        if not files or not all(isinstance(file, str) for file in files):
            raise InputError(f"{path}: data: name a file, or a list of files.")
        document["data"] = [path.parent / file for file in files]
    if isinstance(document.get("sets"), dict):
        document["sets"] = {str(name): terms for name, terms in document["sets"].items()}
    return document


def _declared_by(options: DataOptions) -> dict[str, Any]:
    def given(**values: object) -> dict[str, Any]:
        return {key: value for key, value in values.items() if value is not None}

    columns = given(
        time=options.time, target=options.target, wind_speed=options.speed, wind_direction=options.direction
    )
    return given(
        data=options.data or None,
        columns=columns or None,
        turbines=None if options.turbine is None else [options.turbine],
        timezone=options.timezone,
        date_format=options.date_format,
        horizon=options.horizon,
        capacity=options.capacity,
    )


def _changes_target(declared: dict[str, Any], layer: dict[str, Any]) -> bool:
    before, after = (
        each["columns"].get("target") if isinstance(each.get("columns"), dict) else None
        for each in (declared, layer)
    )
    return bool(before and after) and str(before).casefold() != str(after).casefold()


def _merged(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return changes


def _explain(error: ValidationError, given: dict[str, Any], file: Path | None) -> str:
    # A misspelt key also makes the right one missing; the misspelling is the one to report.
    fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    path = fault["loc"]
    if path[0] in given and path[0] != "columns":
        place = f"--{path[0]}".replace("_", "-")
    else:
        place = f"{file}: {'.'.join(map(str, path))}"
    if fault["type"] == "extra_forbidden":
        return f"{place}: unknown key. {suggestion(path[-1], _keys_beside(path))}"
    if fault["type"] == "missing":
        return f"{place}: missing; add it."
    rule = {"tuple_type": "write a list, in [brackets]", "model_type": "write 'key: value' pairs"}.get(
        fault["type"], fault["msg"].removeprefix("Value error, ")
    )
    return f"{place}: got {str(fault['input'])[:80]!r}; {rule[0].lower()}{rule[1:]}."


def _keys_beside(path: tuple[int | str, ...]) -> list[str]:
    if path[0] == "sets" and len(path) > 1:
        return list(Lags.model_fields)
    model: Any = Experiment
    for key in path[:-1]:
        annotation = model.model_fields[key].annotation
        model = (get_args(annotation) or [annotation])[0]
    return list(model.model_fields)
