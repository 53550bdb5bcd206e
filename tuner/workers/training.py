"""What a worker does: train, score along the way, and keep time."""

import math
import socket
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tuner.core.fits import (
    CURVE,
    Curve,
    Fit,
    Job,
    Matrix,
    Outcome,
    Params,
    Refit,
    Rows,
    Trained,
    Value,
    identity,
    is_checkpoint,
    split_off,
)
from tuner.core.formulations import FORMULATION, Posed, pose
from tuner.core.metrics import Errors, Vector, errors, pooled
from tuner.errors import TunerError
from tuner.families import get_family

# A space can have any number of binning settings, and each holds a copy of the data, about as large as the
# data at most. So many are kept, and fewer of a table that would take more bytes than this.
MAX_PREPARED, MAX_PREPARED_BYTES = 6, 2**29

# Given a scored tree count, its error and a way to get the curve so far, says whether to end the fit there.
Interrupt = Callable[[int, float, Callable[[], Curve]], bool]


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
    """Builds a fit's curve on one fold, pooled with the `earlier` folds'. The clock stops while it scores."""

    def __init__(
        self, fit: Fit, actual: Vector, earlier: "_Scorer | None", interrupt: Interrupt | None = None
    ) -> None:
        self.interrupted, self._interrupt = False, interrupt
        self.clock = Stopwatch()
        self.points: dict[int, tuple[Errors, float, float]] = {}
        self.rows: int = len(actual) + (earlier.rows if earlier else 0)
        self._fit, self._actual, self._earlier = fit, actual, earlier
        self._listed = set(fit.counts)
        self._errors: dict[int, float] = {}
        self._trees = 0

    def after_tree(self, forecasts: Callable[[], Vector]) -> bool:
        self._trees += 1
        if not (is_checkpoint(self._trees) or self._trees in self._listed):
            return False
        self.clock.stop()
        self.score(self._trees, forecasts())
        if self._interrupt:
            self.interrupted = self._interrupt(self._trees, self._errors[self._trees], self.curve)
        done = self.interrupted or self._fit.ends_at(self._errors, self._trees)
        self.clock.start()
        return done

    def score(self, trees: int, forecasts: Vector) -> None:
        found, seconds, cpu = errors(self._actual, forecasts), self.clock.seconds, self.clock.cpu
        if not math.isfinite(found.rmse):
            raise FloatingPointError(f"the forecasts are not finite after {trees} trees")
        if self._earlier:
            before, more_seconds, more_cpu = self._earlier.points[trees]
            found = pooled(before, found, self._earlier.rows / self.rows)
            seconds, cpu = seconds + more_seconds, cpu + more_cpu
        self._errors[trees] = getattr(found, self._fit.metric)
        self.points[trees] = found, seconds, cpu

    def curve(self) -> Curve:
        return np.array([(trees, *found, *times) for trees, (found, *times) in self.points.items()], CURVE)


@contextmanager
def _quietly() -> Iterator[None]:
    """Some commands train in their own process, where a library's warnings would reach the user."""
    with warnings.catch_warnings(action="ignore"):
        yield


class Trainer:
    """Trains one family on one table, building each binned form of it once."""

    def __init__(self, job: Job) -> None:
        self._family, self._folds, self._seed = get_family(job.model), job.folds, job.seed
        self._family.load_library()
        self._candidates, self._columns = job.candidates, job.folds[0].inputs
        self._latest: dict[Value, tuple[Rows, ...]] = {None: job.folds}
        self._prepared: dict[str, tuple[Any, Stopwatch]] = {}

    def run(self, task: Fit | Refit) -> Outcome | Trained:
        return self.fit(task) if isinstance(task, Fit) else self.refit(task)

    @_quietly()
    def fit(self, fit: Fit, interrupt: Interrupt | None = None) -> Outcome:
        curve, error, scorer = np.empty(0, CURVE), None, None
        posed, folds = self._posed(fit.params)
        for rows in folds:
            is_last = rows is folds[-1]
            # The rule needs the pooled curve, so only the last fold can stop.
            if is_last:
                scorer = _Scorer(fit, rows.y_validation, scorer, interrupt)
            else:
                scorer = _Scorer(replace(fit, stop=None), rows.y_validation, scorer)
            try:
                self._train(replace(fit, params=posed.params), rows, scorer)
            except Exception as raised:
                error = _reason(raised)
            if is_last:
                curve = scorer.curve()
            elif error:
                break
        if error is None and not (scorer and scorer.interrupted) and fit.cut(curve) is None:
            error = "the library ended the training early"
        return self.outcome(fit, curve, error)

    def outcome(self, fit: Fit, curve: Curve, error: str | None = None) -> Outcome:
        return Outcome(
            curve, self._family.engine(self._posed(fit.params)[0].params), socket.gethostname(), error
        )

    @_quietly()
    def refit(self, refit: Refit) -> Trained:
        self._prepared.clear()  # the estimator bins for itself, and needs the room
        clock, (posed, folds) = Stopwatch(), self._posed(refit.params)
        try:
            models = [self._saved(self._alone(posed.params, refit.seed, rows, clock)) for rows in folds]
        except Exception as raised:
            raise TunerError(f"Training {self._family.name} on its own failed: {_reason(raised)}") from None
        # Through the saved files, so that the reported errors are those of the model that users get.
        forecasts = self._forecast(models[-1], refit.x, posed)
        start = len(self._folds[0].y_train)
        for model, rows in zip(models[:-1], self._folds, strict=False):
            forecasts[start : start + len(rows.y_validation)] = self._forecast(
                model, rows.x_validation, posed
            )
            start += len(rows.y_validation)
        engine = self._family.engine(posed.params)
        return Trained(forecasts, models[-1], clock.seconds, clock.cpu, engine, socket.gethostname())

    def _posed(self, params: Params) -> tuple[Posed, tuple[Rows, ...]]:
        """A formulation's folds are a copy, so only the latest are kept, and only their binned forms."""
        posed, name = pose(self._columns, self._candidates, params), params.get(FORMULATION)
        if name not in self._latest:
            self._latest, self._prepared = {}, {}
            self._latest[name] = tuple(rows.posed(posed) for rows in self._folds)
        return posed, self._latest[name]

    def _forecast(self, model: bytes, x: Matrix, posed: Posed) -> Vector:
        inputs, baseline = split_off(x, self._columns, posed)
        return baseline + self._family.load(model)(inputs)

    def _train(self, fit: Fit, rows: Rows, scorer: _Scorer) -> None:
        if self._family.count_parameter in fit.params:
            estimator = self._alone(fit.params, self._seed, rows, scorer.clock)
            scorer.score(fit.counts[0], estimator.predict(rows.x_validation))
        else:
            prepared, binning_time = self._prepare(fit.params, rows)
            self._family.compile(fit.params, rows)
            scorer.clock = replace(binning_time)
            with scorer.clock.running():
                self._family.train(prepared, fit.params, self._seed, fit.counts[-1], scorer.after_tree)

    def _alone(self, params: Params, seed: int, rows: Rows, clock: Stopwatch) -> Any:
        estimator = self._family.estimator(params, seed)
        self._family.compile(params, rows)
        with clock.running():
            return self._family.fitted(estimator, rows)

    def _saved(self, estimator: Any) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, self._family.model_file)
            self._family.save(estimator, path)
            return path.read_bytes()

    def _prepare(self, params: Params, rows: Rows) -> tuple[Any, Stopwatch]:
        binning = self._family.binning(params, rows)
        key = identity(binning, len(rows.y_train))
        if key not in self._prepared:
            size = rows.x_train.nbytes * len(self._folds)
            kept = min(max(MAX_PREPARED_BYTES // size, 1), MAX_PREPARED) * len(self._folds)
            while len(self._prepared) >= kept:
                del self._prepared[next(iter(self._prepared))]
            clock = Stopwatch()
            with clock.running():
                self._prepared[key] = self._family.prepare(rows, binning, self._seed), clock
        return self._prepared[key]


def _reason(error: Exception) -> str:
    """One line about a library's own error. Running out of memory is not one, and is raised again."""
    if isinstance(error, MemoryError) or "bad_alloc" in str(error):
        raise MemoryError from error
    return f"{type(error).__name__}: {error}".strip().splitlines()[0]
