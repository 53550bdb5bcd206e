"""What a worker does for `SearchCV`: score a fit on each fold, by a shared run or by the estimator itself."""

import json
import math
import socket
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.metrics import r2_score
from sklearn.metrics._scorer import _MultimetricScorer, _PassthroughScorer, _Scorer
from sklearn.model_selection._validation import _fit_and_score, _score
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import _check_method_params

from tuner.core.fits import Curve, Deadline, Fit, Outcome, Params, Rows, at_counts, curve_type
from tuner.core.metrics import Vector
from tuner.core.problem import Objective
from tuner.families import Booster
from tuner.search.cv.family import EstimatorFamily, Shared, prefix_of
from tuner.workers import Job
from tuner.workers.scoring import Interrupt, Scoring
from tuner.workers.training import MAX_PREPARED, Trainer

# What strategies minimise: how far the score that picks the winner is from a perfect one.
LOSS = "loss"
# Columns that begin with an underscore are not shown to users.
FIRST_FOLD = "_first_fold_loss"
SCORING_SECONDS = "_scoring_seconds"
# A curve's rmse, mae and mbe, which a search shows only if they are among its scorers.
_NO_ERRORS = (math.nan,) * 3
# What scikit-learn's `_fit_and_score` returns: the scores and times of one combination on one fold.
Result = dict[str, Any]
# From the parameters of a pipeline's earlier steps, as JSON, and a fold's number.
RowsOf = Callable[[str, int], Rows]


@dataclass(frozen=True, kw_only=True)
class CrossValidation(Job):
    """Of its problem only `x`, `y` and `folds` are read, and they may be anything that scikit-learn takes."""

    family: EstimatorFamily
    scorer: Any
    leading_scorer: str | None  # of several, the one that picks the winner
    fit_params: dict[str, Any]
    score_params: dict[str, Any]
    error_score: Any
    scores_training: bool
    verbose: int
    # Added to the parameters of shared fits that do not set them.
    threads: Params = field(default_factory=dict)

    def fold(self, number: int) -> tuple[Any, Any]:
        """The numbers of its training rows and of its test rows."""
        return self.problem.folds[number]

    def fit_and_score(self, combination: Params, number: int) -> Result:
        """On one fold, exactly as GridSearchCV does it."""
        train, test = self.fold(number)
        return _fit_and_score(
            clone(self.family.template),
            self.problem.x,
            self.problem.y,
            scorer=self.scorer,
            train=train,
            test=test,
            verbose=self.verbose,
            parameters=self.family.values(combination),
            fit_params=self.fit_params,
            score_params=self.score_params,
            return_train_score=self.scores_training,
            return_times=True,
            error_score=self.error_score,
        )

    @property
    def scorers(self) -> dict[str | None, Any]:
        return self.scorer._scorers if isinstance(self.scorer, _MultimetricScorer) else {None: self.scorer}

    @property
    def perfect_score(self) -> float:
        """0 for an error with a minus sign, and 1 for R² and the like. Only guesses depend on it."""
        leading = self.scorers.get(self.leading_scorer, next(iter(self.scorers.values())))
        return 1 if type(leading) is _PassthroughScorer or getattr(leading, "_sign", 0) > 0 else 0

    @property
    def can_share(self) -> bool:
        """A shared fit takes no other parameter than weights, and gives its scorers nothing but forecasts."""
        y, template = self.problem.y, self.family.template
        if isinstance(y, list) and not all(isinstance(each, Real) for each in y):
            return False
        return (
            np.ndim(y) == 1
            and np.asarray(y).dtype.kind in "iuf"
            and self.fit_params.keys() <= {f"{prefix_of(template)}sample_weight"}
            and all(type(each) in (_Scorer, _PassthroughScorer) for each in self.scorers.values())
        )


@dataclass(frozen=True)
class FoldResult:
    curve: Curve
    # For each of the curve's rows, if the estimator itself was fitted.
    results: list[Result] | None = None
    engine: str = "estimator"


@dataclass(frozen=True)
class Failure(Outcome):
    """The ledger keeps only the error. GridSearchCV also shows the scores of the folds that did not fail."""

    results: dict[int, list[Result]] = field(default_factory=dict)  # by tree count, and then by fold


class CrossValidator(Trainer):
    def __init__(self, job: CrossValidation, rows: RowsOf | None = None) -> None:
        self._job = job
        self.rows: RowsOf = rows or lru_cache(MAX_PREPARED * len(job.problem.folds))(partial(_rows_of, job))
        self._folds_after = lru_cache(MAX_PREPARED)(partial(_SharedFolds, job, self.rows))

    def fit(self, fit: Fit, interrupt: Interrupt | None = None) -> Outcome:
        return pooled(fit, self.folds(fit, range(len(self._job.problem.folds)), interrupt))

    def outcome(self, fit: Fit, curve: Any) -> Outcome:
        """At a rung, where `folds` gave the results so far in place of a curve."""
        return pooled(fit, curve)

    def folds(self, fit: Fit, numbers: Sequence[int], interrupt: Interrupt | None = None) -> list[FoldResult]:
        """None at all if the time ran out."""
        if fit.deadline and not fit.deadline.grace and time.time() > fit.deadline.at:
            return []
        family = self._job.family
        if shared := family.shared_along(fit.params, fit.counts):
            folds = self._folds_after(shared.booster, json.dumps(shared.preprocessing, sort_keys=True))
            try:
                return _led_by_the_first(fit, numbers, partial(folds.train, shared), interrupt)
            except Exception as error:  # the estimator itself then fits, fails or warns as in GridSearchCV
                if self._job.verbose:
                    print(f"Each combination of {fit.params} is fitted on its own, because of {error!r:.200}")
        return _led_by_the_first(fit, numbers, self._by_the_estimator, interrupt)

    def _by_the_estimator(self, fit: Fit, number: int, interrupt: Interrupt | None) -> FoldResult:
        job, began = self._job, time.time()
        results: list[Result] = []
        losses = []
        for count in fit.counts:
            results.append(job.fit_and_score(job.family.counted(count) | fit.params, number))
            losses.append(_columns(results[-1], job)[LOSS])
            if fit.stop and (losses[-1] > min(losses) or count >= fit.stop.end(fit.counts)):
                break
            # The next count takes at least as long as the average one so far.
            if fit.deadline and time.time() + (time.time() - began) / len(results) > fit.deadline.at:
                break
            has_failed = any(result["fit_error"] for result in results)
            if interrupt and not has_failed and interrupt(count, partial(_as_curve, fit, results, job)):
                break
        return FoldResult(_as_curve(fit, results, job), results)


def _as_curve(fit: Fit, results: list[Result], job: CrossValidation) -> Curve:
    columns = [_columns(result, job) for result in results]
    if len({tuple(each) for each in columns}) > 1:  # a failure does not even give the scorers' names
        columns = [{} for _ in results]
    rows = [
        (count, *_NO_ERRORS, result["fit_time"], result["fit_time"], *own.values())
        for count, result, own in zip(fit.counts, results, columns, strict=False)
    ]
    return np.array(rows, curve_type(columns[0]))


def _led_by_the_first(
    fit: Fit,
    numbers: Sequence[int],
    train: Callable[[Fit, int, Interrupt | None], FoldResult],
    interrupt: Interrupt | None,
) -> list[FoldResult]:
    """The first fold finds out how many trees are worth their time, and the others grow as many."""
    found: list[FoldResult] = []

    def at_rung(trees: int, curve: Callable[[], Curve]) -> bool:
        def so_far() -> Any:
            return [*found, FoldResult(at_counts(curve(), fit.counts))]

        return bool(interrupt and interrupt(trees, so_far))

    run = replace(fit, deadline=_share_of(fit.deadline, len(numbers)))
    for number in numbers:
        found.append(train(run, number, at_rung if number == numbers[-1] else None))
        if not len(found[-1].curve):
            return []
        run = replace(run, counts=fit.counts[: len(found[-1].curve)], stop=None, deadline=None)
    return found


class _SharedFolds:
    """The folds as one booster gets them after one setting of a pipeline's earlier steps, with their bins."""

    def __init__(self, job: CrossValidation, rows: RowsOf, booster: Booster, preprocessing: str) -> None:
        by_position = replace(job.problem, y=np.asarray(job.problem.y))
        self._job, self._trainer = job, Trainer(Job(booster, by_position))
        self._rows = partial(rows, preprocessing)

    def train(self, shared: Shared, fit: Fit, number: int, interrupt: Interrupt | None) -> FoldResult:
        job = self._job
        rows, scorer = self._rows(number), _FoldScorer(job, number)
        # A fit that has its own tree count, or the estimator's, is listed under a nominal one.
        run = replace(fit, counts=(shared.trees,), stop=None) if job.family.has_own_count(fit.params) else fit
        scoring = Scoring(run, [rows], Objective(LOSS, scorer, scorer.names), interrupt)
        self._trainer.train_fold(job.threads | shared.params, run.counts[-1], number, rows, scoring)
        listed = at_counts(scoring.curve(), run.counts)
        listed["trees"] = fit.counts[: len(listed)]
        listed[["rmse", "mae", "mbe"]] = _NO_ERRORS
        return FoldResult(listed, engine=shared.booster.engine(shared.params))


def _rows_of(job: CrossValidation, preprocessing: str, number: int) -> Rows:
    """To score the training rows too, they follow the test rows."""
    problem, (train, test) = job.problem, job.fold(number)
    parts = [test, train] if job.scores_training else [test]
    x_train = _safe_indexing(problem.x, train)
    x_parts = [_safe_indexing(problem.x, rows) for rows in parts]
    estimator = job.family.estimator(json.loads(preprocessing))
    if type(estimator) is Pipeline and len(estimator) > 1:
        earlier = estimator[:-1]
        x_train = earlier.fit_transform(x_train, _safe_indexing(problem.y, train))
        x_parts = [earlier.transform(part) for part in x_parts]
    scored, x_scored = np.concatenate(parts), _stacked(x_parts)
    y, weights = np.asarray(problem.y, np.float64), next(iter(job.fit_params.values()), None)
    train_weights = None if weights is None else np.asarray(weights, np.float64)[train]
    return Rows(x_train, y[train], x_scored, y[scored], (), train_weights)


def _stacked(parts: list[Any]) -> Any:
    if hasattr(parts[0], "iloc"):
        import pandas as pd

        return pd.concat(parts)
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts)
    if isinstance(parts[0], np.ndarray) and parts[0].dtype.kind in "iufb":
        return np.concatenate(parts)
    raise TypeError("only the estimator knows how to read these inputs")


class _FoldScorer:
    """Gives forecasts to scikit-learn's scorers, which expect an estimator."""

    def __init__(self, job: CrossValidation, number: int) -> None:
        train, test = job.fold(number)
        self._job, self._n_test = job, len(test)
        # scikit-learn's own metrics would take longer to check a pandas Series than to score it.
        functions = (getattr(each, "_score_func", r2_score) for each in job.scorers.values())
        are_built_in = all(getattr(each, "__module__", "").startswith("sklearn.") for each in functions)
        y = np.asarray(job.problem.y) if are_built_in else job.problem.y
        self._test, self._train = (
            (_safe_indexing(y, rows), _check_method_params(job.problem.x, job.score_params, rows))
            for rows in (test, train)
        )
        blank = dict.fromkeys(job.scorers, 0.0) if None not in job.scorers else 0.0
        self.names = tuple(self._as_columns(blank, blank, 0))

    def __call__(self, actual: Vector, forecasts: Vector, weights: Vector | None) -> list[float]:
        began = time.perf_counter()
        test = self._score(forecasts[: self._n_test], *self._test)
        seconds = time.perf_counter() - began
        train = self._score(forecasts[self._n_test :], *self._train) if self._job.scores_training else None
        return list(self._as_columns(test, train, seconds).values())

    def _score(self, forecasts: Vector, y: Any, params: dict[str, Any]) -> Any:
        return _score(_Forecasts(forecasts), None, y, self._job.scorer, params, "raise")

    def _as_columns(self, test: Any, train: Any, seconds: float) -> dict[str, float]:
        result = {"test_scores": test, "score_time": seconds}
        if self._job.scores_training:
            result["train_scores"] = train
        return _columns(result, self._job)


class _Forecasts(RegressorMixin, BaseEstimator):
    def __init__(self, forecasts: Vector) -> None:
        self.forecasts = forecasts

    def predict(self, X: None) -> Vector:
        return self.forecasts.copy()  # the library goes on using its array


def _share_of(deadline: Deadline | None, n_folds: int) -> Deadline | None:
    """When the first fold must end if all are to end in time."""
    now = time.time()
    return deadline and Deadline(now + (deadline.at - now) / n_folds, deadline.grace / n_folds)


def pooled(fit: Fit, folds: list[FoldResult]) -> Outcome:
    """Without folds, it is a fit for which the time ran out."""
    host, nothing = socket.gethostname(), np.empty(0, curve_type([LOSS]))
    if not folds:
        return Outcome(nothing, "", host)
    errors = [each["fit_error"] for fold in folds for each in fold.results or () if each["fit_error"]]
    kinds = {fold.curve.dtype for fold in folds}
    if errors or len(kinds) > 1 or LOSS not in (kinds.pop().names or ()):
        by_fold = [fold.results or list(map(result_of, fold.curve)) for fold in folds]
        results = dict(zip(fit.counts, map(list, zip(*by_fold, strict=False)), strict=False))
        reason = errors[0].strip().splitlines()[-1] if errors else "the scorer failed on some folds"
        return Failure(nothing, folds[0].engine, host, reason, results=results)

    length = min(len(fold.curve) for fold in folds)
    curves = np.stack([fold.curve[:length] for fold in folds])
    curve = curves[0].copy()
    for name in (curve.dtype.names or ())[1:]:
        is_time = name in ("seconds", "cpu", SCORING_SECONDS)
        curve[name] = curves[name].sum(axis=0) if is_time else curves[name].mean(axis=0)
    curve[FIRST_FOLD] = curves[0][LOSS]
    return Outcome(curve, folds[0].engine, host, folds=curves if len(folds) > 1 else None)


# A result as a curve's columns, and back


def _columns(result: Result, job: CrossValidation) -> dict[str, float]:
    test = result["test_scores"]
    leading = test.get(job.leading_scorer, next(iter(test.values()))) if isinstance(test, dict) else test
    loss = job.perfect_score - leading if math.isfinite(leading) else math.inf
    columns = {LOSS: loss, FIRST_FOLD: loss, SCORING_SECONDS: result["score_time"]}
    for key, column in _SCORE_COLUMNS.items():
        if isinstance(scores := result.get(key), dict):
            columns |= {f"{column}_{name}": score for name, score in scores.items()}
        elif scores is not None:
            columns[column] = scores
    return columns


def result_of(row: Any) -> Result:
    names = row.dtype.names
    result = {"fit_error": None, "fit_time": row["seconds"], "score_time": row[SCORING_SECONDS]}
    for key, column in _SCORE_COLUMNS.items():
        several = {
            name.removeprefix(f"{column}_"): row[name] for name in names if name.startswith(f"{column}_")
        }
        if several or column in names:
            result[key] = several or row[column]
    return result


_SCORE_COLUMNS = {"test_scores": "score", "train_scores": "train_score"}
