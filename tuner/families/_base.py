"""What every family provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar

from tuner.core.fits import Matrix, Params, Rows, Value
from tuner.core.metrics import Vector
from tuner.families._kinds import Kind

# Called after each tree with a way to get the validation forecasts so far. True means stop.
Watch = Callable[[Callable[[], Vector]], bool]

_SEED = "the seed is set with --seed"
_THREADS = "each fit has one thread; --workers sets how many run at once"
_STOPPING = "every listed tree count is scored on the validation range, so list the counts instead"
RESERVED = {
    **dict.fromkeys(["random_state", "random_seed", "seed"], _SEED),
    **dict.fromkeys(["n_jobs", "nthread", "num_threads", "thread_count"], _THREADS),
    **dict.fromkeys(["early_stopping_rounds", "n_iter_no_change", "od_wait", "use_best_model"], _STOPPING),
    **dict.fromkeys(["verbose", "verbosity", "silent", "logging_level"], "fits always run silently"),
}


@dataclass(frozen=True)
class Inert:
    """A parameter has no effect as configured. It acts as `value`, or as if left out."""

    name: str
    reason: str
    value: Value = None
    is_refused: bool = False  # the library raises an error, so `estimator` must leave the parameter out


class ImpossiblePairing(ValueError):
    """The library refuses these values together. The message names the keys and the fix."""


class Family(ABC):
    """A model that is trained a tree or an epoch at a time. One that is not extends `Whole`."""

    # The packages whose versions, with `revision`, are part of every fit's key.
    distributions: ClassVar[tuple[str, ...]]
    parameters: ClassVar[Mapping[str, Kind]]
    count_parameter: ClassVar[str | None]
    default_count: ClassVar[int]

    # Raise it when a change to our code changes what a fit gives.
    revision: ClassVar[int] = 1
    # The library's other names for a parameter, each with ours.
    aliases: ClassVar[Mapping[str, str]] = {}
    # Every parameter whose value `inert` or `is_prefix` reads. Only these are enumerated to count fits.
    coupled: ClassVar[frozenset[str]] = frozenset()
    # Where `auto` begins, moved to the nearest points of the space. What they leave out is in its middle.
    starts: ClassVar[tuple[Params, ...]] = ({},)
    # Further ones for a space with many trees, where a table may reward far larger trees than a farm's does.
    large_starts: ClassVar[tuple[Params, ...]] = ()
    # What makes the first of `starts` quick enough to try each formulation with.
    quick_settings: ClassVar[Params] = {}
    model_file: ClassVar[str] = "model.bin"
    # A boosted model can overfit as it grows, so its best tree count is worth looking for.
    is_boosted: ClassVar[bool] = False
    # A blend wants one linear member.
    takes_missing_values: ClassVar[bool] = False  # among its inputs
    is_linear: ClassVar[bool] = False
    # An average only gains from more trees, so such a fit is never stopped early.
    averages_its_trees: ClassVar[bool] = False
    # Whether `fitted` and `train` use `Rows.train_weights`. If not, a search on weighted rows is refused.
    takes_weights: ClassVar[bool] = False
    # Whether what `load` gives may run in several threads, and gives a row the same in any block of rows.
    predicts_in_blocks: ClassVar[bool] = False
    # Where its results may differ from what users would take for the reference. Kept in a study's record.
    caveat: ClassVar[str | None] = None

    @property
    def name(self) -> str:
        """That of its module, by which it is found."""
        return type(self).__module__.rpartition(".")[2]

    @cached_property
    def version(self) -> str:
        found = (each for name in self.distributions for each in metadata.distributions(name=name))
        libraries = sorted({f"{each.name} {each.version}" for each in found})
        return ", ".join([*libraries, f"revision {self.revision}"])

    @property
    def defaults(self) -> Params:
        """Those that are fixed. The library works out the others from the data or from other settings."""
        fixed = {name: kind.defaults[0] for name, kind in self.parameters.items() if kind.defaults}
        return fixed | self.counted(self.default_count)

    def counted(self, count: int) -> Params:
        return {self.count_parameter: count} if self.count_parameter else {}

    def effective(self, params: Params) -> Params:
        """One spelling for all settings that train the same model."""
        acting = dict(params)
        for inert in self.inert(params):
            if inert.value is None:
                acting.pop(inert.name, None)
            else:
                acting[inert.name] = inert.value
        for name, kind in self.parameters.items():
            if name in acting and kind.is_default(acting[name]):
                del acting[name]
        return acting

    def inert(self, params: Mapping[str, Any]) -> Iterator[Inert]:
        """The parameters that are inert here. Raises ImpossiblePairing."""
        return iter(())

    def is_prefix(self, params: Mapping[str, Any]) -> bool:
        """Whether a shorter run with these effective parameters is the start of a longer one."""
        return True

    def fit_revision(self, params: Params, rows: Rows) -> int:
        """Like `revision`, for a change that alters only some fits. Above 0, it is part of their keys."""
        return 0

    def engine(self, params: Params) -> str:
        return self.name

    @abstractmethod
    def tree_cost(self, params: Mapping[str, Any]) -> float:
        """Roughly the milliseconds per tree on the bundled farm. A formula, so that budgets repeat."""

    def work(self, params: Params, trees: int) -> float:
        return trees * self.tree_cost(params) / 1000

    def check_size(self, values: Mapping[str, Sequence[Any]], rows: int) -> None:  # noqa: B027
        """Raise InputError if a combination of these values can give a model too large to store."""

    def check_installed(self) -> None:  # noqa: B027
        """Raise InputError if the library is in an extra that is missing. It imports nothing."""

    def load_library(self) -> None:
        """Import and compile now, so that no fit's time includes it."""
        self.estimator({}, 0)

    def compile(self, params: Params, rows: Rows) -> None:  # noqa: B027
        """What `load_library` cannot compile, because it depends on the fit. No fit's time includes it."""

    @abstractmethod
    def estimator(self, params: Params, seed: int) -> Any:
        """The library's scikit-learn estimator, silent and on one thread: what every score must equal."""

    def fitted(self, estimator: Any, rows: Rows) -> Any:
        """The estimator, trained on its own, in the form that `save` takes. It has `predict`."""
        if rows.train_weights is None:
            return estimator.fit(rows.x_train, rows.y_train)
        return estimator.fit(rows.x_train, rows.y_train, sample_weight=rows.train_weights)

    def reference(self, params: Params, seed: int) -> tuple[str, Any] | None:
        """The library that our own engine stands in for, and its estimator, so that a study can time both."""
        return None

    def binning(self, params: Mapping[str, Any], rows: Rows) -> Params:
        """The settings that prepared data depends on. Fits that agree on them share it."""
        return {}

    def prepare(self, rows: Rows, binning: Params, seed: int) -> Any:
        """What `train` gets: the rows, in the library's own binned form if it has one."""
        return rows

    @abstractmethod
    def train(self, prepared: Any, params: Params, seed: int, trees: int, watch: Watch) -> None:
        """Grow up to `trees` trees, calling `watch` after each."""

    @abstractmethod
    def save(self, estimator: Any, path: Path) -> None:
        """Write a fitted estimator in the library's own format, never as a pickle."""

    @abstractmethod
    def load(self, model: bytes) -> Callable[[Matrix], Vector]:
        """The predict function of a model, from the bytes of its file."""
