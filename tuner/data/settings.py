"""What an experiment file may declare."""

import re
import unicodedata
import zlib
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    model_validator,
)

from tuner.data.fields import (
    Capacity,
    Duration,
    Encoding,
    Limits,
    Moment,
    Positive,
    Share,
    Span,
    Texts,
    TimeColumns,
    TimesOfDay,
    Wait,
    Zone,
)
from tuner.data.formulations import AUTO, WEATHER

MAX_LAGS = 200
MAX_WINDOW = 1100
MAX_INPUTS = 500
MAX_FOLDS = 20
MAX_HORIZONS = 48
MAX_SEEDS = 20
MAX_WINSORISE = 100

Kind = Literal["power", "energy", "speed", "direction", "rainfall", "other"]


def later_key(default: object = None, **rules: Any) -> Any:
    """A study's identity hashes its recipe, so a key that format 1 lacks is left out while it is unused."""
    return Field(default, exclude_if=lambda value: value == default, **rules)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Roles(Settings):
    """The header for each role. One left out is recognised; the word 'none' does without it."""

    time: TimeColumns | None = None
    target: str | None = None
    wind_speed: str | None = None
    wind_direction: str | None = None
    turbine: str | None = None


class Status(Settings):
    column: str
    normal: Texts = ()
    abnormal: Texts = ()

    @model_validator(mode="after")
    def _lists_one_side(self) -> Self:
        if bool(self.normal) == bool(self.abnormal):
            raise ValueError("list either the normal values or the abnormal ones")
        return self


class LowOutput(Settings):
    share: Share
    speed: Positive


class ZeroOutput(Settings):
    speed: Positive


class Stuck(Settings):
    after: Duration
    direction_after: Duration
    calm_after: Duration
    calm_speed: Positive


class Cleaning(Settings):
    missing_codes: tuple[float, ...]
    speed_range: Limits
    direction_range: Limits
    output_range: Limits
    ranges: dict[str, Limits] = {}
    low_output: LowOutput | None
    zero_output: ZeroOutput | None = later_key()
    stuck: Stuck | None
    carry_forward_steps: int = Field(ge=0, le=MAX_LAGS, strict=True)


def safe_code(header: str) -> str:
    """A name that every booster accepts. Letters of other scripts become a checksum, so names stay apart."""
    folded = unicodedata.normalize("NFKD", header)
    parts = re.findall(r"[A-Za-z0-9]+", re.sub("[\u0300-\u036f]", "", folded))
    if not parts or re.search(r"[^\W\x00-\x7f]", folded):
        parts.append(f"x{zlib.crc32(header.encode()):08x}")
    return "_".join(parts)


class Turbulence(Settings):
    """The headers of one anemometer."""

    std: str
    mean: str


class Term(Settings):
    """Inputs from one source. A series is weighted, then differenced, then rolled, then lagged."""

    # Boosters refuse some punctuation in the names of their inputs.
    code: str | None = Field(default=None, pattern=r"^[A-Za-z][A-Za-z0-9_]*$")
    series: (
        Literal["target", "wind_speed", "wind_direction", "wind_direction_sin", "wind_direction_cos"] | None
    ) = None
    column: str | None = None
    mean_of: tuple[str, ...] | None = later_key(min_length=2, max_length=MAX_INPUTS)
    spread_of: tuple[str, ...] | None = later_key(min_length=2, max_length=MAX_INPUTS)
    turbulence: Turbulence | None = later_key()
    calendar: Literal["time_of_day", "day_of_week", "day_of_year"] | None = None
    lags: int = Field(default=1, ge=1, le=MAX_LAGS, strict=True)
    weights: tuple[Annotated[float, Field(ge=-100, le=100)], ...] = Field(
        default=(1.0,), min_length=1, max_length=MAX_LAGS
    )
    difference: int | None = Field(default=None, ge=1, le=MAX_WINDOW, strict=True)
    rolling: Literal["mean", "std", "min", "max"] | None = None
    window: int | None = Field(default=None, ge=2, le=MAX_WINDOW, strict=True)

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        sources = (self.series, self.column, self.mean_of, self.spread_of, self.turbulence, self.calendar)
        if sum(source is not None for source in sources) != 1:
            raise ValueError("give one of series, column, mean_of, spread_of, turbulence and calendar")
        if (self.rolling is None) != (self.window is None):
            raise ValueError("give rolling and window together, as in 'rolling: mean, window: 6'")
        if self.calendar and (self.lags > 1 or self.weights != (1,) or self.difference or self.rolling):
            raise ValueError("a calendar term takes only a code")
        return self

    @property
    def headers(self) -> tuple[str, ...]:
        """The further columns that it reads."""
        if self.turbulence:
            return self.turbulence.std, self.turbulence.mean
        return self.mean_of or self.spread_of or (() if self.column is None else (self.column,))

    @property
    def reach(self) -> int:
        """How many steps of its source the inputs of one slot draw on."""
        return self.lags + (len(self.weights) - 1) + (self.difference or 0) + (self.window or 1) - 1

    @property
    def name(self) -> str:
        source = safe_code(self.series or self.calendar or " ".join(self.headers))
        steps = [
            self.mean_of and "mean",
            self.spread_of and "spread",
            self.turbulence and "turbulence",
            self.difference and f"diff{self.difference}",
            self.rolling and f"{self.rolling}{self.window}",
        ]
        return self.code or "_".join([source, *(step for step in steps if step)])


def _usable_set(terms: tuple[Term, ...]) -> tuple[Term, ...]:
    if len({term.name for term in terms}) < len(terms):
        raise ValueError("give each entry a code of its own")
    if not 0 < sum(term.lags for term in terms) <= MAX_INPUTS:
        raise ValueError(f"a set holds from 1 to {MAX_INPUTS} inputs")
    return terms


InputSet = Annotated[tuple[Term, ...], AfterValidator(_usable_set)]


class Split(Settings):
    train: Share
    validation: Share
    validation_from: Moment | None = None
    test_from: Moment | None = None
    folds: int = Field(1, ge=1, le=MAX_FOLDS, strict=True)
    held_out_months: tuple[Annotated[int, Field(ge=1, le=12, strict=True)], ...] = later_key(())
    shuffle: bool = later_key(False)

    @model_validator(mode="after")
    def _leaves_a_test_range(self) -> Self:
        if self.validation_from and not self.test_from:
            raise ValueError("give validation_from and test_from together")
        if self.train + self.validation >= 1:
            raise ValueError("train and validation must add up to less than 1, to leave a test range")
        if self.shuffle and (self.test_from or self.folds > 1 or self.held_out_months):
            raise ValueError("a shuffled split takes only the shares; remove its dates, folds or months")
        return self


class Smoothing(Settings):
    """A weighted mean over offsets in steps; positive ones lie in the future."""

    label: str = Field(min_length=1, max_length=80)
    weights: dict[Annotated[int, Field(ge=-MAX_LAGS, le=MAX_LAGS)], Positive] = Field(min_length=1)
    gap_steps: int = Field(3, ge=0, le=MAX_LAGS, strict=True)


class Known(Settings):
    """How to read a file of inputs that are known in advance."""

    time: TimeColumns | None = None
    issued: str | None = None
    lead: Duration | None = None
    delay: Wait = timedelta(0)
    columns: Texts = ()
    directions: Texts | None = None
    timezone: Zone | None = None
    date_format: str | None = Field(None, min_length=1)
    issued_format: str | None = Field(None, min_length=1)
    decimal: Literal[".", ","] | None = None
    step: Duration | None = None
    site: str | None = later_key()
    hours_ahead: str | None = later_key()  # in a file whose times are hours after the issue time

    @property
    def has_runs(self) -> bool:
        """Whether the file has issue times. Otherwise each value was known `lead` before its time."""
        return self.issued != "none"


class KnownFiles(Known):
    data: tuple[Path, ...]
    delay: Wait | None = None  # type: ignore[assignment]  # some headers need it to be stated


class FileConventions(Settings):
    """What a study's files showed of the way they are written, which a later file is held to."""

    off_utc: bool = False  # so stamps without an offset cannot be taken for UTC
    states_zone: bool = False  # so a file's own line counts, and `timezone` only stands in for it
    spellings: dict[str, str] = {}  # of the headers that have outer or doubled spaces


class WeatherModel(Settings):
    """How the files of one weather model are read."""

    known: Known
    conventions: FileConventions = FileConventions()


class Preparation(Settings):
    """The settings that say how to read and clean a file, wherever it is."""

    sheet: str | None = None
    encoding: Encoding | None = later_key()
    columns: Roles = Roles()
    site: str | None = later_key()  # the header that names each row's farm
    kinds: dict[str, Kind] = {}
    units: dict[str, str] = {}
    turbines: Texts = ()
    status: Status | None = None
    timezone: Zone | None = None
    date_format: str | None = Field(None, min_length=1)
    decimal: Literal[".", ","] | None = None
    stamps: Literal["start", "end"] = "start"
    step: Duration | None = None
    resample: Duration | None = None
    horizon: Wait | None = None  # 0 estimates the target from readings of its own time
    delay: Wait = timedelta(0)
    capacity: Capacity | None = None
    wind_power: bool | None = None
    cleaning: Cleaning
    smoothing: Smoothing | None = None
    split: Split
    min_correlation: Share | None = later_key()
    # In interquartile ranges beyond the quartiles.
    winsorise: Annotated[float, Field(gt=0, le=MAX_WINSORISE, strict=True)] | None = later_key()
    scaling: Literal["minmax", "zscore"] | None = later_key()
    seasonal_naive: Duration | None = later_key()

    @property
    def is_estimate(self) -> bool:
        return self.horizon == timedelta(0)


class Scenario(Settings):
    set: str
    horizon: Duration


class Experiment(Preparation):
    data: tuple[Path, ...]
    set: str | None = None  # as --set
    horizons: tuple[Duration, ...] = Field((), max_length=MAX_HORIZONS)  # where `horizon` lists several
    span: Span | None = None  # where `horizon` is a span, or the next day
    issue: TimesOfDay = ()
    # What a study runs, where that is not every set at every horizon.
    scenarios: tuple[Scenario, ...] = ()
    known: KnownFiles | None = None
    outages: tuple[Path, ...] = ()
    sets: dict[str, InputSet]
    metric: Literal["nrmse", "nmae", "pinball"] = "nrmse"
    models: Texts = Field(min_length=1)
    budget: Duration | None = None
    fits: int | None = Field(None, ge=1, strict=True)
    # Configurations that a study reports beside the default and the winner: name, model, input set.
    settings: dict[str, dict[str, dict[str, dict[str, bool | int | float | str | None]]]] = {}
    blend: bool = True
    # Whether a site's models learn from the others' rows.
    pooling: Literal["alone", "pooled", "both"] = "alone"
    # By model, what replaces the library's defaults in the default row, where those would take too long.
    defaults: dict[str, dict[str, bool | int | float | str | None]] = {}
    seeds: int = Field(3, ge=1, le=MAX_SEEDS, strict=True)  # that a study trains its default and winner with
    evaluation: Texts = ()  # diagnostics that the report adds
    spaces: dict[str, dict[str, Any]] = {}  # by model, the `parameters` that replace its shipped space
    # The file's name as the user gave it, which `load_experiment` fills in.
    asked_as: Path | None = Field(None, exclude=True)

    @property
    def is_schedule(self) -> bool:
        reads_only_weather = self.set == WEATHER and WEATHER not in self.sets
        return bool(self.issue or self.span or self.site or reads_only_weather)

    @property
    def input_set(self) -> str:
        return self.set or next(iter(self.sets), AUTO)

    @property
    def curve_metric(self) -> str:
        """The column of a fit's curve that a search minimises. Curves are not normalised."""
        return self.metric.removeprefix("n")

    @property
    def is_formulated(self) -> bool:
        """Whether the set is `auto` or one of its formulations."""
        return self.input_set not in self.sets

    @property
    def needs_declared_set(self) -> str | None:
        """A setting that the set `auto` cannot take: its baselines are inputs, in the target's own unit."""
        keys = (key for key in ("scaling", "winsorise", "min_correlation") if getattr(self, key))
        return "a horizon of 0" if self.is_estimate else next(keys, None)
