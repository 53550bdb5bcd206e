"""A network as an estimator on a table: from columns to sequences, through the epochs, and into a file."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from tuner.core.fits import Matrix
from tuner.core.metrics import Vector

if TYPE_CHECKING:
    from tuner.families._network_keras import Compiled

Layout = tuple[tuple[int, ...], ...]

_LAGGED = re.compile(r"(.+)\(T(?:-(\d+))?\)")


@dataclass(frozen=True)
class Architecture:
    """The parameters that compiled code depends on."""

    layer: str
    units: int
    layers: int
    taper: float
    dense_units: int
    activation: str
    dropout: float
    loss: str
    kernel_size: int | None = None

    @property
    def widths(self) -> list[int]:
        return [max(round(self.units * self.taper**depth), 1) for depth in range(self.layers)]


def lay_out(inputs: Sequence[str]) -> Layout:
    """For each step, oldest first, the column that each series has there.

    Every series ends at the last step. A shorter one repeats its oldest value before it begins, so an input
    without lags is the same at every step.
    """
    series: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for column, name in enumerate(inputs):
        code, lag = match.groups() if (match := _LAGGED.fullmatch(name)) else (name, 0)
        series[code].append((int(lag or 0), column))
    oldest_first = [[column for _, column in sorted(lags, reverse=True)] for lags in series.values()]
    steps = max(map(len, oldest_first))
    padded = [[columns[0]] * (steps - len(columns)) + columns for columns in oldest_first]
    return tuple(zip(*padded, strict=True))


class _Scale(NamedTuple):
    mean: Vector
    deviation: Vector

    @classmethod
    def of(cls, values: Matrix | Vector) -> Self:
        varies = np.ptp(values, axis=0) > 0
        return cls(values.mean(axis=0, dtype=float), np.where(varies, values.std(axis=0, dtype=float), 1))

    def standardise(self, values: Matrix | Vector) -> Matrix:
        return ((values - self.mean) / self.deviation).astype(np.float32)


@dataclass
class NetworkRegressor:
    """Every random draw comes from one generator, in turn, so a shorter run is the start of a longer one."""

    architecture: Architecture
    epochs: int
    learning_rate: float
    learning_rate_decay: float
    batch_size: int
    random_state: int

    def fit(self, x: Any, y: Any, inputs: Sequence[str] = ()) -> Self:
        """`inputs` names the columns, unless `x` is a data frame. Columns without names are one step."""
        for _ in self.fit_by_epoch(x, y, inputs):
            pass
        return self

    def fit_by_epoch(self, x: Any, y: Any, inputs: Sequence[str] = ()) -> Iterator[None]:
        """Pauses after each epoch, ready to predict."""
        columns = getattr(x, "columns", range(np.shape(x)[1]))
        self._layout = lay_out([str(name) for name in inputs or columns])
        x, y = _matrix(x), np.asarray(y, float)
        self._x_scale, self._y_scale = _Scale.of(x), _Scale.of(y)
        x, y = self._x_scale.standardise(x), self._y_scale.standardise(y)
        network, generator = self._network(), np.random.default_rng(self.random_state)
        state = network.first_state(generator)
        for epoch in range(self.epochs):
            rate, order = self.learning_rate * self.learning_rate_decay**epoch, generator.permutation(len(y))
            state = network.train(state, rate, x[order], y[order], min(self.batch_size, len(y)))
            self._weights = state.weights
            if not all(np.isfinite(each).all() for each in self._weights):
                raise FloatingPointError(f"the network diverged in epoch {epoch + 1}; lower learning_rate")
            yield

    def predict(self, x: Any) -> Vector:
        standard = self._network().predict(self._weights, self._x_scale.standardise(_matrix(x)))
        return standard * self._y_scale.deviation + self._y_scale.mean

    def save(self, path: Path) -> None:
        arrays = np.array(self._layout), *self._x_scale, *self._y_scale, *self._weights
        with path.open("wb") as file:
            np.savez(file, json.dumps(asdict(self)), *arrays)

    @classmethod
    def load(cls, model: bytes) -> Self:
        with np.load(io.BytesIO(model), allow_pickle=False) as archive:
            text, layout, *arrays = archive.values()
        settings = json.loads(text.item())
        network = cls(Architecture(**settings.pop("architecture")), **settings)
        network._layout, network._weights = tuple(map(tuple, layout.tolist())), arrays[4:]
        network._x_scale, network._y_scale = _Scale(*arrays[:2]), _Scale(*arrays[2:4])
        return network

    def _network(self) -> "Compiled":
        from tuner.families._network_keras import compiled

        return compiled(self.architecture, self._layout)


def _matrix(x: Any) -> Matrix:
    """In one memory order: it decides how sums round, and training magnifies the least difference."""
    return np.ascontiguousarray(x, np.float32)
