"""What passes between strategies, workers and the ledger: requests for fits, and their results."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuner.core.formulations import Candidates, Posed
from tuner.core.metrics import Metric, Vector

Value = bool | int | float | str | None
Params = dict[str, Value]
Matrix = NDArray[np.float32]

# A curve has a row per scored tree count: validation errors in the target's unit, and the time so far.
# The ledger stores these bytes, so the layout is part of its format.
CURVE = np.dtype(
    [("trees", "<i4"), ("rmse", "<f8"), ("mae", "<f8"), ("mbe", "<f4"), ("seconds", "<f4"), ("cpu", "<f4")]
)
Curve = NDArray[np.void]


def identity(*parts: Any) -> str:
    """Equal for equal content. Unlike ==, it tells 1 from 1.0, as scikit-learn does."""
    return json.dumps(parts, sort_keys=True)


def digest(*parts: Any) -> str:
    """A hash of arrays and JSON values."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(identity(part.dtype.str, part.shape).encode())
            hasher.update(part.tobytes())
        else:
            hasher.update(identity(part).encode())
    return hasher.hexdigest()[:32]


def is_checkpoint(trees: int) -> bool:
    """Counts scored whether listed or not, so that a later space finds them. All would cost XGBoost 15 %."""
    return trees <= 20 or trees % 5 == 0


@dataclass(frozen=True)
class Rows:
    """One fold: rows to train on, and later rows to score. The test range is never here."""

    x_train: Matrix
    y_train: Vector
    x_validation: Matrix
    y_validation: Vector
    inputs: tuple[str, ...] = ()  # the columns' names
    train_weights: Vector | None = None

    def posed(self, posed: Posed) -> "Rows":
        (x_train, before), (x_validation, after) = (
            split_off(x, self.inputs, posed) for x in (self.x_train, self.x_validation)
        )
        return Rows(x_train, self.y_train - before, x_validation, self.y_validation - after, posed.inputs)

    @cached_property
    def digest(self) -> str:
        return digest(self.x_train, self.y_train, self.x_validation, self.y_validation)

    @cached_property
    def fewest_distinct_from_median(self) -> int:
        """Over the training columns that vary: small if one of them is almost constant."""
        varying = (int(np.count_nonzero(column != np.median(column))) for column in self.x_train.T)
        return min(filter(None, varying), default=0)


def split_off(x: Matrix, columns: tuple[str, ...], posed: Posed) -> tuple[Matrix, Vector]:
    """A model's inputs, and the baseline that its forecasts are added to."""
    baseline = x[:, columns.index(posed.baseline)].astype(float) if posed.baseline else np.zeros(len(x))
    if posed.inputs == columns:
        return x, baseline
    return x.take([columns.index(name) for name in posed.inputs], axis=1), baseline


@dataclass(frozen=True)
class Job:
    """What every worker of a search is given once. A score pools the validation rows of all `folds`."""

    model: str
    folds: tuple[Rows, ...]
    seed: int
    candidates: Candidates | None = None  # if so, each fit names a formulation among its parameters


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

    def fires(self, errors: Mapping[int, float], trees: int, counts: tuple[int, ...]) -> bool:
        if trees % 10 or trees < max(counts[0], 20):
            return False
        scored = (errors[count] for count in counts if count in errors)
        return outlook(errors, trees, counts[-1]) > min([self.bar, *scored])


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

    def ends_at(self, errors: Mapping[int, float], trees: int) -> bool:
        return trees >= self.counts[-1] or bool(self.stop and self.stop.fires(errors, trees, self.counts))

    def cut(self, curve: Curve) -> Curve | None:
        """What a fresh run would have shown, or None if `curve` does not answer this request."""
        errors: dict[int, float] = {}
        listed = set(self.counts)
        for row, (trees, error) in enumerate(curve[["trees", self.metric]].tolist()):
            if is_checkpoint(trees) or trees in listed:
                errors[trees] = error
                if self.ends_at(errors, trees):
                    complete = all(count in errors for count in self.counts if count <= trees)
                    return curve[: row + 1] if complete else None
        return None


@dataclass(frozen=True)
class Outcome:
    """What a fit gave. After the library's own `error`, the curve is what came before it."""

    curve: Curve
    engine: str
    host: str
    error: str | None = None


@dataclass(frozen=True)
class Refit:
    """A request to train the family's estimator on its own, and to forecast `x`, the whole table."""

    params: Params
    seed: int
    x: Matrix


@dataclass(frozen=True)
class Trained:
    """What a refit gave. `model` is the library's own file, from the last fold."""

    forecasts: Vector
    model: bytes
    seconds: float
    cpu_seconds: float
    engine: str
    host: str


def at_counts(curve: Curve, counts: tuple[int, ...]) -> Curve:
    """The rows of a curve at those of `counts` that it reached."""
    rows = curve["trees"].searchsorted(counts)
    return curve[rows[rows < len(curve)]]
