"""What passes between strategies, workers and the ledger: requests for fits, and their results."""

import hashlib
import json
import math
import pickle
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tuner.core.metrics import Metric, Vector

Value = bool | int | float | str | None
Params = dict[str, Value]
Matrix = NDArray[np.float32]

# The parameter that names a fit's view of the columns. No family ever sees it.
VIEW = "formulation"
CHECKPOINT_EVERY = 5

# A curve has a row per scored tree count: validation errors in the target's unit, and the time so far.
# The ledger stores these bytes, so the layout is part of its format. An objective may add columns.
CURVE = np.dtype(
    [("trees", "<i4"), ("rmse", "<f8"), ("mae", "<f8"), ("mbe", "<f4"), ("seconds", "<f4"), ("cpu", "<f4")]
)
Curve = NDArray[np.void]


def curve_type(added: Iterable[str]) -> np.dtype[np.void]:
    return np.dtype([*CURVE.descr, *((name, "<f8") for name in added)])


def added_columns(curve: Curve) -> tuple[str, ...]:
    return (curve.dtype.names or ())[len(CURVE.descr) :]


def identity(*parts: Any) -> str:
    """Equal for equal content. Unlike ==, it tells 1 from 1.0, as scikit-learn does."""
    return json.dumps(parts, sort_keys=True)


def digest(*parts: Any) -> str:
    """A hash of arrays, data frames and JSON values."""
    hasher = hashlib.sha256()
    for part in parts:
        if hasattr(part, "iloc"):  # a data frame, whose columns may hold anything
            hasher.update(pickle.dumps([part.to_dict("list"), list(map(repr, part.dtypes))]))
        elif isinstance(part, np.ndarray):
            hasher.update(identity(part.dtype.str, part.shape).encode())
            hasher.update(part.tobytes())
        else:
            hasher.update(identity(part).encode())
    return hasher.hexdigest()[:32]


def is_checkpoint(trees: int) -> bool:
    """Counts scored whether listed or not, so that a later space finds them. All would cost XGBoost 15 %."""
    return trees <= 20 or trees % CHECKPOINT_EVERY == 0


@dataclass(frozen=True)
class Rows:
    """A fold's rows to train on and to score, as a family gets them."""

    x_train: Matrix
    y_train: Vector
    x_validation: Matrix
    y_validation: Vector
    inputs: tuple[str, ...] = ()  # the columns' names
    train_weights: Vector | None = None
    validation_weights: Vector | None = None

    @cached_property
    def digest(self) -> str:
        weights = [each for each in (self.train_weights, self.validation_weights) if each is not None]
        return digest(self.x_train, self.y_train, self.x_validation, self.y_validation, *weights)

    @cached_property
    def distinct_from_median(self) -> NDArray[np.intp]:
        """For each column, the training rows with another value than its median: none if it is constant."""
        return np.array([np.count_nonzero(column != np.median(column)) for column in self.x_train.T])


def own_params(params: Params) -> Params:
    """Those that the family gets."""
    return {name: value for name, value in params.items() if name != VIEW}


def outlook(errors: Mapping[int, float], trees: int, end: int) -> float:
    """The error at `end` trees if every doubling of the trees gains as much as the last quarter suggests.

    Boosting curves flatten faster than that, so the guess is optimistic.
    """
    earlier = trees - 5 * (trees // 20)
    gain = max(errors[earlier] - errors[trees], 0)
    return errors[trees] - gain * math.log(end / trees) / math.log(trees / earlier)


@dataclass(frozen=True)
class StopRule:
    """Stop a fit whose outlook is above `bar`, or above what one of its own listed counts has scored."""

    bar: float
    last_tree: int | None = None  # where it stops at the latest, if sooner than the last listed count

    def end(self, counts: tuple[int, ...]) -> int:
        return next((count for count in counts if self.last_tree and count >= self.last_tree), counts[-1])

    @staticmethod
    def looks_at(trees: int) -> bool:
        return trees >= 20 and trees % 10 == 0

    def fires(self, errors: Mapping[int, float], trees: int, counts: tuple[int, ...]) -> bool:
        if trees >= (end := self.end(counts)):
            return True
        if trees < counts[0] or not self.looks_at(trees):
            return False
        scored = (errors[count] for count in counts if count in errors)
        return outlook(errors, trees, end) > min([self.bar, *scored])


@dataclass(frozen=True)
class Deadline:
    """When a search's time is up. Until a fit has a score, it may still take `grace` seconds in all."""

    at: float  # as time.time() tells it
    grace: float = 0

    def without_score(self, began: float) -> float:
        return max(self.at, began + self.grace)


@dataclass(frozen=True)
class Fit:
    """A request for one training run.

    `params` are the effective parameters. They include the tree count only where a shorter run is not a
    prefix of a longer one; `counts` is then that count alone.
    """

    params: Params
    counts: tuple[int, ...]
    stop: StopRule | None = None
    metric: Metric = "rmse"  # the error that `stop`, or any other watcher, sees
    deadline: Deadline | None = None

    def ends_at(self, errors: Mapping[int, float], trees: int) -> bool:
        return trees >= self.counts[-1] or bool(self.stop and self.stop.fires(errors, trees, self.counts))

    def cut(self, curve: Curve) -> Curve | None:
        """What a fresh run would have shown, or None if `curve` does not answer this request."""
        errors: dict[int, float] = {}
        listed, previous = set(self.counts), 0
        for row, (trees, error) in enumerate(curve[["trees", self.metric]].tolist()):
            if self.stop and len(listed) > 1 and any(map(is_checkpoint, range(previous + 1, trees))):
                return None  # the rule cannot be followed on a curve without checkpoints
            previous = trees
            if is_checkpoint(trees) or trees in listed:
                errors[trees] = error
                if self.ends_at(errors, trees):
                    complete = all(count in errors for count in self.counts if count <= trees)
                    return curve[: row + 1] if complete else None
        return None


@dataclass(frozen=True)
class Outcome:
    """What a fit gave. After the library's own `error`, the curve is what came before it."""

    curve: Curve  # pooled over the folds
    engine: str
    host: str
    error: str | None = None
    folds: Curve | None = None  # a curve for each fold, as long as the pooled one. None if there is only one


@dataclass(frozen=True)
class Refit:
    """A request to train the family's estimator on its own, on one fold, and to forecast with it."""

    params: Params
    seed: int
    fold: int = -1
    x: Matrix | None = None  # with all the problem's columns. By default, the rows that the fold scores


@dataclass(frozen=True)
class Trained:
    """What a refit gave. `model` is the library's own file."""

    forecasts: Vector
    model: bytes
    seconds: float
    cpu_seconds: float
    engine: str
    host: str

    @classmethod
    def of_folds(cls, folds: Sequence[Self], forecasts: Vector, model: bytes) -> Self:
        """With the time that all of them took."""
        seconds = sum(each.seconds for each in folds)
        cpu_seconds = sum(each.cpu_seconds for each in folds)
        return cls(forecasts, model, seconds, cpu_seconds, folds[-1].engine, folds[-1].host)


def at_counts(curve: Curve, counts: tuple[int, ...]) -> Curve:
    """The rows of a curve at those of `counts` that it reached."""
    rows = curve["trees"].searchsorted(counts)
    return curve[rows[rows < len(curve)]]
