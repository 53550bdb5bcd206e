"""What a worker does: train, score along the way, and keep time."""

import math
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tuner.errors import TunerError
from tuner.families import get_family
from tuner.fits import CURVE, Fit, Outcome, Params, Refit, Rows, Trained, identity, is_checkpoint
from tuner.metrics import Vector, errors

# A space can have any number of binning settings, and each holds a copy of the data.
MAX_PREPARED = 6


@dataclass
class Stopwatch:
    seconds: float = 0
    cpu: float = 0

    def start(self) -> None:
        self._started = time.perf_counter(), time.process_time()

    def stop(self) -> None:
        self.seconds += time.perf_counter() - self._started[0]
        self.cpu += time.process_time() - self._started[1]

    @contextmanager
    def running(self) -> Iterator[None]:
        self.start()
        yield
        self.stop()


class _Scorer:
    """Builds one fit's curve. The clock stands still while it scores."""

    def __init__(self, fit: Fit, actual: Vector) -> None:
        self.clock = Stopwatch()
        self.curve: list[tuple[float, ...]] = []
        self._fit, self._actual = fit, actual
        self._listed = set(fit.counts)
        self._errors: dict[int, float] = {}
        self._trees = 0

    def after_tree(self, forecasts: Callable[[], Vector]) -> bool:
        self._trees += 1
        if not (is_checkpoint(self._trees) or self._trees in self._listed):
            return False
        self.clock.stop()
        self.score(self._trees, forecasts())
        done = self._fit.ends_at(self._errors, self._trees)
        self.clock.start()
        return done

    def score(self, trees: int, forecasts: Vector) -> None:
        found = errors(self._actual, forecasts)
        if not math.isfinite(found.rmse):
            raise FloatingPointError(f"the forecasts are not finite after {trees} trees")
        self._errors[trees] = found.rmse
        self.curve.append((trees, *found, self.clock.seconds, self.clock.cpu))


class Trainer:
    """Trains one family on one table, building each binned form of it once."""

    def __init__(self, model: str, rows: Rows, seed: int) -> None:
        self._family, self._rows, self._seed = get_family(model), rows, seed
        self._family.load_library()
        self._prepared: dict[str, tuple[Any, Stopwatch]] = {}

    def run(self, task: Fit | Refit) -> Outcome | Trained:
        return self.fit(task) if isinstance(task, Fit) else self.refit(task)

    def fit(self, fit: Fit) -> Outcome:
        scorer, error = _Scorer(fit, self._rows.y_validation), None
        try:
            if self._family.count_parameter in fit.params:
                estimator = self._train_alone(fit.params, scorer.clock)
                scorer.score(fit.counts[0], estimator.predict(self._rows.x_validation))
            else:
                prepared, binning_time = self._prepare(fit.params)
                scorer.clock = replace(binning_time)
                with scorer.clock.running():
                    self._family.train(prepared, fit.params, self._seed, fit.counts[-1], scorer.after_tree)
        except Exception as raised:
            error = _reason(raised)
        curve = np.array(scorer.curve, CURVE)
        if error is None and fit.cut(curve) is None:
            error = "the library ended the training early"
        return Outcome(curve, self._family.engine(fit.params), socket.gethostname(), error)

    def refit(self, refit: Refit) -> Trained:
        clock = Stopwatch()
        try:
            estimator = self._train_alone(refit.params, clock)
        except Exception as raised:
            raise TunerError(f"Training {self._family.name} on its own failed: {_reason(raised)}") from None
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, self._family.model_file)
            self._family.save(estimator, path)
            model = path.read_bytes()
        # Through the saved file, so that the reported errors are those of the model that users get.
        forecasts = np.asarray(self._family.load(model)(refit.x), np.float64)
        engine = self._family.engine(refit.params)
        return Trained(forecasts, model, clock.seconds, clock.cpu, engine, socket.gethostname())

    def _train_alone(self, params: Params, clock: Stopwatch) -> Any:
        estimator = self._family.estimator(params, self._seed)
        with clock.running():
            return estimator.fit(self._rows.x_train, self._rows.y_train)

    def _prepare(self, params: Params) -> tuple[Any, Stopwatch]:
        binning = self._family.binning(params, self._rows)
        key = identity(binning)
        if key not in self._prepared:
            if len(self._prepared) == MAX_PREPARED:
                del self._prepared[next(iter(self._prepared))]
            clock = Stopwatch()
            with clock.running():
                self._prepared[key] = self._family.prepare(self._rows, binning, self._seed), clock
        return self._prepared[key]


def _reason(error: Exception) -> str:
    """One line about a library's own error. Running out of memory is not one, and is raised again."""
    if isinstance(error, MemoryError) or "bad_alloc" in str(error):
        raise MemoryError from error
    return f"{type(error).__name__}: {error}".strip().splitlines()[0]
