"""The scikit-learn estimator. All but `fit` comes from the class that GridSearchCV extends too."""

import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics._scorer import _MultimetricScorer
from sklearn.model_selection import check_cv
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._validation import _insert_error_scores, _warn_or_raise_about_fit_failures
from sklearn.utils import indexable
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_method_params

from tuner.core.budget import Budget, parse_seconds
from tuner.core.options import MAX_SEED, SearchOptions
from tuner.core.problem import Fold, Problem
from tuner.errors import InputError
from tuner.families import booster_of
from tuner.search.cv.family import EstimatorFamily, last_step
from tuner.search.cv.running import Trial, run_search
from tuner.search.cv.spaces import Grid, GridSpace, is_listed, sampled_space, wide_grid
from tuner.search.cv.strategies import make_strategy
from tuner.search.cv.training import CrossValidation, CrossValidator
from tuner.strategies import get_strategy

# For a search that is neither a grid nor given a limit.
DEFAULT_FITS = 30


class SearchCV(BaseSearchCV):
    """GridSearchCV's interface and results, with shared fits for boosted trees, budgets and a store.

    The parameters that GridSearchCV has mean the same here, except that `n_jobs=None` uses every core for
    shared fits. So do the methods and fitted attributes.

    Args:
        param_grid: A dict, or a list of them. Values are lists, distributions of SciPy or Optuna, or
            ranges such as `{"min": 1, "max": 8}`. A booster that is given none gets a wide space.
        strategy: "grid", "random", "auto", "tpe", "asha" or an Optuna sampler. By default "grid" if all
            values are listed and there is no `budget` or `fits`, and otherwise "auto".
        budget: The time to search, in seconds or as text such as "90s".
        fits: How many fits to try. One fit covers all folds, and all tree counts that it shares.
        random_state: The strategy's seed. The estimator keeps its own.
        store: A folder that records every fit, so that the same search resumes.
        name: The search's name in that store.
        backend: "local" or "ray".
        ray_address: A running Ray cluster to use.
    """

    _parameter_constraints = {
        **BaseSearchCV._parameter_constraints,
        "param_grid": [dict, list, None],
        "strategy": "no_validation",
        "budget": [Interval(Real, 0, None, closed="neither"), str, None],
        "fits": [Interval(Integral, 1, None, closed="left"), None],
        "random_state": [Interval(Integral, 0, MAX_SEED, closed="both"), None],
        "store": [str, PathLike, None],
        "name": [str, None],
        "backend": [StrOptions({"local", "ray"})],
        "ray_address": [str, None],
    }

    def __init__(
        self,
        estimator: Any,
        param_grid: Grid | list[Grid] | None = None,
        *,
        strategy: Any = None,
        budget: float | str | None = None,
        fits: int | None = None,
        scoring: Any = None,
        cv: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        error_score: float | str = np.nan,
        random_state: int | None = 0,
        store: str | PathLike[str] | None = None,
        name: str | None = None,
        backend: str = "local",
        ray_address: str | None = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.param_grid = param_grid
        self.strategy = strategy
        self.budget = budget
        self.fits = fits
        self.random_state = random_state
        self.store = store
        self.name = name
        self.backend = backend
        self.ray_address = ray_address

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, and then refit the best combination. `params` go where GridSearchCV sends them."""
        self._validate_params()
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(_check_method_params(X, params=params))
        scorer, refit_metric = self._get_scorers()
        job = CrossValidation(
            family=EstimatorFamily(clone(self.estimator)),
            problem=Problem(X, y, self._folds(X, y, routed.splitter.split)),
            trainer=CrossValidator,
            scorer=scorer,
            leading_scorer=self.refit if isinstance(self.refit, str) else None,
            fit_params=dict(routed.estimator.fit),
            score_params=dict(routed.scorer.score),
            error_score=self.error_score,
            scores_training=self.return_train_score,
            verbose=self.verbose,
        )
        trials = self._search(job)
        self.n_splits_ = len(job.problem.folds)
        self.scorer_ = scorer._scorers if isinstance(scorer, _MultimetricScorer) else scorer
        self._tabulate(trials, refit_metric)
        if self.refit:
            self._refit(X, y, job.fit_params)
        return self

    def _folds(self, X: Any, y: Any, params: Mapping[str, Any]) -> tuple[Fold, ...]:
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        folds = tuple(Fold(*map(_row_numbers, each)) for each in splitter.split(X, y, **params))
        if not folds:
            raise InputError("No fits were performed, because cv gave no splits.")
        return folds

    def _search(self, job: CrossValidation) -> list[Trial]:
        grid = wide_grid(self.estimator) if self.param_grid is None else self.param_grid
        grids = [grid] if isinstance(grid, Mapping) else grid
        if not grids:
            raise InputError("No fits were performed, because param_grid is an empty list.")
        seconds = parse_seconds(self.budget) if isinstance(self.budget, str) else self.budget
        has_limit, all_listed = bool(seconds or self.fits), all(map(is_listed, grids))
        wanted = self.strategy or ("grid" if all_listed and not has_limit else "auto")
        is_grid = isinstance(wanted, str) and get_strategy(wanted).exhaustive
        if is_grid and not all_listed:
            raise InputError("The strategy grid needs lists of values. List them, or use strategy='auto'.")

        # Only a grid can walk through several grids at once. Any other strategy takes them in turn.
        parts = [grids] if is_grid else [[each] for each in grids]
        fits = self.fits or (None if is_grid or has_limit else DEFAULT_FITS)
        trials: list[Trial] = []
        for number, part in enumerate(parts):
            family = EstimatorFamily(job.family.template, job.can_share)
            space = GridSpace(family, part) if is_grid else sampled_space(family, part[0])
            own_fits = fits and len(range(number, fits, len(parts)))
            if own_fits == 0:
                break
            budget = Budget(own_fits, seconds and seconds / len(parts))
            name = f"{self.name}-{number + 1}" if self.name and len(parts) > 1 else self.name
            options = SearchOptions(backend=self.backend, ray_address=self.ray_address, name=name)
            strategy = make_strategy(wanted, space, self.random_state)
            trials += run_search(
                replace(job, family=family), strategy, budget, options, self.n_jobs, self.store
            )
        return trials

    def _tabulate(self, trials: list[Trial], refit_metric: Any) -> None:
        results = [dict(result) for trial in trials for result in trial.results]
        _warn_or_raise_about_fit_failures(results, self.error_score)
        if callable(self.scoring):
            _insert_error_scores(results, self.error_score)
        table = self._format_results([trial.params for trial in trials], self.n_splits_, results)
        self.multimetric_ = isinstance(results[0]["test_scores"], dict)
        if callable(self.scoring) and self.multimetric_:
            self._check_refit_for_multimetric(results[0]["test_scores"])
            refit_metric = self.refit
        if self.refit or not self.multimetric_:
            self.best_index_ = self._select_best_index(self.refit, refit_metric, table)
            self.best_params_ = table["params"][self.best_index_]
            if not callable(self.refit):
                self.best_score_ = table[f"mean_test_{refit_metric}"][self.best_index_]
        self.cv_results_ = table

    def _refit(self, X: Any, y: Any, params: dict[str, Any]) -> None:
        best = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
        began = time.time()
        with _fastest_engine(last_step(best)):
            if y is None:
                best.fit(X, **params)
            else:
                best.fit(X, y, **params)
        self.best_estimator_, self.refit_time_ = best, time.time() - began
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_


def _row_numbers(rows: Any) -> Any:
    return np.flatnonzero(rows) if np.asarray(rows).dtype == bool else np.asarray(rows)


def _fastest_engine(model: Any) -> AbstractContextManager[None]:
    if type(model).__name__ != "GradientBoostingRegressor" or not booster_of(model):
        return nullcontext()
    from tuner.exact.scikit_learn import grown_by_the_engine

    return grown_by_the_engine(model)
