"""A fit's curves: scored along the way on each fold, with the time so far, and pooled over the folds."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from tuner.core.fits import Curve, Fit, Rows, curve_type, is_checkpoint
from tuner.core.metrics import Vector, errors
from tuner.core.problem import Objective

# A curve's row without its tree count: rmse, mae, mbe, seconds and cpu, then the objective's own.
Point = tuple[float, ...]
# Given a scored tree count and a way to get the curve so far, says whether to end the fit there.
Interrupt = Callable[[int, Callable[[], Curve]], bool]


def _cpu_time() -> float:
    """Fits that run in threads share their process."""
    return (
        time.process_time() if threading.current_thread() is threading.main_thread() else time.thread_time()
    )


@dataclass
class Stopwatch:
    seconds: float = 0
    cpu: float = 0

    def start(self) -> None:
        self._started = time.perf_counter(), _cpu_time()

    def stop(self) -> None:
        self.seconds += time.perf_counter() - self._started[0]
        self.cpu += _cpu_time() - self._started[1]

    @contextmanager
    def running(self) -> Iterator[None]:
        self.start()
        yield
        self.stop()


class Scoring:
    """Watches a fit through its folds. Only the last completes the pooled curve, so only it stops early."""

    def __init__(
        self, fit: Fit, folds: Sequence[Rows], objective: Objective, interrupt: Interrupt | None
    ) -> None:
        self._fit, self._folds, self._objective, self._interrupt = fit, folds, objective, interrupt
        self._listed, self._began = set(fit.counts), time.time()
        # A scorer of the user's may cost more than the trees between two checkpoints.
        self._scores_checkpoints = bool(fit.stop or not objective.scorer)
        self._type = curve_type(objective.names)
        self._column = list(self._type.names or ()).index(fit.metric) - 1
        sizes = [
            len(rows.y_validation) if rows.validation_weights is None else rows.validation_weights.sum()
            for rows in folds
        ]
        self._shares = [size / sum(sizes) for size in sizes]
        self._by_fold: list[dict[int, Point]] = []
        self._pooled: dict[int, Point] = {}
        self._errors: dict[int, float] = {}
        self.is_interrupted = self.is_late = False

    def begin_fold(self, clock: Stopwatch) -> None:
        self._clock, self._trees = clock, 0
        self._by_fold.append({})

    def after_tree(self, forecasts: Callable[[], Vector]) -> bool:
        """Whether to stop. The clock stands still while the forecasts are scored."""
        self._trees += 1
        trees = self._trees
        if trees in self._listed or (self._scores_checkpoints and is_checkpoint(trees)):
            self._clock.stop()
            self.score(trees, forecasts())
            if self._pooled and self._interrupt:
                self.is_interrupted = self._interrupt(trees, self.curve)
            self._clock.start()
            if self.is_interrupted or (self._pooled and self._fit.ends_at(self._errors, trees)):
                return True
        if deadline := self._fit.deadline:
            has_score = self._fit.counts[0] in self._pooled
            self.is_late = time.time() > (deadline.at if has_score else deadline.without_score(self._began))
        return self.is_late or trees >= self._fit.counts[-1]

    def score(self, trees: int, forecasts: Vector) -> None:
        rows, scorer = self._folds[len(self._by_fold) - 1], self._objective.scorer
        found = errors(rows.y_validation, forecasts, rows.validation_weights)
        if not math.isfinite(found.rmse):
            raise FloatingPointError(f"the forecasts are not finite after {trees} trees")
        own = scorer(rows.y_validation, forecasts, rows.validation_weights) if scorer else ()
        self._by_fold[-1][trees] = (*found, self._clock.seconds, self._clock.cpu, *own)
        if len(self._by_fold) == len(self._folds):
            self._pooled[trees] = self._pool([points[trees] for points in self._by_fold])
            self._errors[trees] = self._pooled[trees][self._column]

    def curve(self) -> Curve:
        return self._as_curve(self._pooled)

    def fold_curves(self) -> Curve | None:
        if len(self._folds) == 1 or not self._pooled:
            return None
        return np.stack([self._as_curve(points) for points in self._by_fold])

    def _as_curve(self, points: dict[int, Point]) -> Curve:
        return np.array([(trees, *points[trees]) for trees in self._pooled], self._type)

    def _pool(self, points: list[Point]) -> Point:
        if len(points) == 1:
            return points[0]
        rmse, mae, mbe, seconds, cpu, *own = np.array(points).T
        shares = self._shares
        own_weights = None if self._objective.weighs_folds_equally else shares
        pooled = math.sqrt(rmse**2 @ shares), mae @ shares, mbe @ shares, seconds.sum(), cpu.sum()
        return (*pooled, *(np.average(values, weights=own_weights) for values in own))
