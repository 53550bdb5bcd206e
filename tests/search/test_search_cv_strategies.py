"""What SearchCV has beyond GridSearchCV: distributions, strategies, budgets and a store."""

import csv
import io
import subprocess
import sys
import time

import numpy as np
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from scipy import sparse, stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from typer.testing import CliRunner

from tests.search.test_search_cv import (
    FRAME,
    SERIES,
    TREES,
    Fragile,
    X,
    Y,
    assert_same_results,
    gbdt,
    lightgbm,
)
from tuner import InputError, SearchCV, studies
from tuner.cli.main import app
from tuner.report.publishing import choose, publish
from tuner.report.trials import write_trials
from tuner.search.cv.training import CrossValidator
from tuner.store.ledger import Ledger


def assert_true_scores(search, x=X, y=Y, every=1):
    """Each row is what GridSearchCV finds for that combination."""
    rows = search.cv_results_["params"][::every]
    grids = [{name: [value] for name, value in params.items()} for params in rows]
    theirs = GridSearchCV(search.estimator, grids, cv=search.cv, refit=False).fit(x, y).cv_results_
    np.testing.assert_allclose(search.cv_results_["split1_test_score"][::every], theirs["split1_test_score"])


@pytest.fixture
def fits(monkeypatch):
    """Those that were trained."""
    trained, folds = [], CrossValidator.folds

    def counted(self, fit, *arguments):
        trained.append(fit)
        return folds(self, fit, *arguments)

    monkeypatch.setattr(CrossValidator, "folds", counted)
    return trained


@pytest.mark.parametrize(
    "strategy", [None, "random", "tpe", optuna.samplers.RandomSampler(seed=1)], ids=lambda each: str(each)[:9]
)
def test_every_kind_of_value_is_drawn_within_its_bounds_and_scored_truly(strategy):
    grid = {
        "n_estimators": stats.randint(2, 5),
        "learning_rate": stats.loguniform(0.05, 0.5),
        "reg_lambda": stats.expon(scale=3),
        "min_child_samples": stats.randint(3, 30),
        "num_leaves": IntDistribution(3, 15, step=4),
        "max_bin": IntDistribution(8, 64, log=True),
        "colsample_bytree": FloatDistribution(0.5, 1.0),
        "boosting_type": CategoricalDistribution(["gbdt", "dart"]),
        "reg_alpha": {"min": 0.01, "max": 1, "distribution": "log_uniform_values"},
        "monotone_constraints": [None, [1, 0, 0, 0, 0]],
    }
    search = SearchCV(lightgbm(), grid, strategy=strategy, fits=6, cv=2).fit(X, Y)
    drawn = {name: [each[name] for each in search.cv_results_["params"]] for name in grid}
    assert len(set(drawn["learning_rate"])) > 2
    assert all(0.05 <= rate <= 0.5 for rate in drawn["learning_rate"])
    assert set(drawn["n_estimators"]) <= {2, 3, 4}
    assert set(drawn["num_leaves"]) <= {3, 7, 11, 15}
    assert all(type(each) is int and 3 <= each < 30 for each in drawn["min_child_samples"])
    assert all(type(each) is int and 8 <= each <= 64 for each in drawn["max_bin"])
    assert_true_scores(search, every=2)


def test_a_booster_without_a_grid_gets_a_wide_space_and_keeps_what_its_user_set():
    steps = Pipeline([("scale", StandardScaler()), ("model", gbdt(learning_rate=0.5))])
    first, second = (SearchCV(steps, fits=7, cv=2, n_jobs=n, refit=False).fit(X, Y) for n in (1, 2))
    assert_same_results(first, second)
    assert {"model__n_estimators", "model__max_depth"} < first.best_params_.keys()
    assert "model__learning_rate" not in first.best_params_
    assert max(first.cv_results_["param_model__n_estimators"]) < 3200  # each has stopped early
    assert first.best_score_ > 0.6


def test_a_booster_that_turns_out_to_share_nothing_still_stops_early():
    grid = {"n_estimators": [1, 20, 200], "learning_rate": stats.uniform(1, 0.1)}
    x, noise = sparse.csr_array(X), np.random.default_rng(0).normal(size=len(Y))
    search = SearchCV(gbdt(), grid, fits=1, cv=2, n_jobs=1).fit(x, noise)
    assert search.cv_results_["param_n_estimators"].tolist() == [1, 20]
    assert_true_scores(search, x, noise)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.FitFailedWarning")
def test_a_value_that_the_library_refuses_does_not_end_the_sharing(fits):
    grid = {"n_estimators": [2, 4], "min_samples_split": [1, 40]}
    assert len(SearchCV(gbdt(), grid, fits=2, cv=2, n_jobs=1).fit(X, Y).cv_results_["params"]) == 4
    assert len(fits) == 2


def test_a_list_of_spaces_shares_the_budget():
    grids = [{"max_depth": {"min": 1, "max": 50}}, {"ccp_alpha": stats.uniform(0, 1)}]
    search = SearchCV(DecisionTreeRegressor(random_state=0), grids, fits=5, cv=2).fit(X, Y)
    assert [next(iter(each)) for each in search.cv_results_["params"]] == 3 * ["max_depth"] + 2 * [
        "ccp_alpha"
    ]
    assert_true_scores(search)


def test_a_time_budget_shortens_a_fit_so_that_all_its_folds_end(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "time", lambda: next(ticks))  # a second a tree
    search = SearchCV(lightgbm(), {"n_estimators": [5, 30, 60]}, budget=150, cv=3, strategy="grid").fit(X, Y)
    assert search.cv_results_["params"] == [{"n_estimators": 5}, {"n_estimators": 30}]


@pytest.mark.parametrize(
    ("estimator", "grid", "options", "message"),
    [
        (Ridge(), None, {}, "Ridge needs a param_grid"),
        (Ridge(), {"alpha": stats.uniform()}, {"strategy": "grid"}, "needs lists of values"),
        (Ridge(), {"alpha": [1]}, {"strategy": "gird"}, "Did you mean 'grid'"),
        (Ridge(), {"alpha": [1]}, {"strategy": 3}, "an Optuna sampler"),
        (Ridge(), {"alpha": {"min": 2, "max": 1}}, {}, r"param_grid\['alpha'\]: min must be below max"),
        (Ridge(), {"alpha": [1]}, {"budget": "soon"}, "not a length of time"),
        (Ridge(), dict.fromkeys(["alpha", "tol"], range(2000)), {}, "may have 1,000,000 combinations"),
    ],
)
def test_a_mistake_is_named(estimator, grid, options, message):
    with pytest.raises(InputError, match=message):
        SearchCV(estimator, grid, **options).fit(X, Y)


def test_a_store_resumes_and_then_trains_nothing(tmp_path, fits):
    def search(**options):
        return SearchCV(lightgbm(), TREES, strategy="grid", cv=2, store=tmp_path, **options).fit(
            FRAME, SERIES
        )

    assert len(search(fits=1).cv_results_["params"]) == 2
    search()
    assert_same_results(search(), GridSearchCV(lightgbm(), TREES, cv=2).fit(FRAME, SERIES))
    assert len(fits) == 2


def test_a_resumed_strategy_goes_on_as_if_it_had_not_stopped(tmp_path, fits):
    def search(limit, store):
        grid = {
            "n_estimators": [20, 40, 320],
            "learning_rate": stats.uniform(0.03, 0.9),
            "max_depth": [1, 2, 3],
        }
        return SearchCV(gbdt(), grid, fits=limit, cv=2, n_jobs=1, store=store, refit=False).fit(X, Y)

    search(6, tmp_path)
    resumed = search(9, tmp_path)
    assert len(fits) == 9
    assert_same_results(resumed, search(9, None))


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.FitFailedWarning")
def test_a_resumed_search_shows_its_failures_as_before(tmp_path):
    search = SearchCV(Fragile(), {"refuses": [None, Y[80]]}, cv=3, store=tmp_path)
    for _ in range(2):
        assert_same_results(search.fit(X, Y), GridSearchCV(Fragile(), search.param_grid, cv=3).fit(X, Y))


def test_a_store_never_answers_for_other_data_settings_or_code(tmp_path, fits):
    def steps(code="x", **params):
        namespace = {"__name__": "notebook"}
        exec(f"def change(x): return {code}", namespace)
        return Pipeline([("change", FunctionTransformer(namespace["change"])), ("model", Ridge(**params))])

    def search(estimator, x=X, fit=None, **options):
        search = SearchCV(estimator, {"model__alpha": [1]}, store=tmp_path, **{"cv": 2} | options)
        search.fit(x, Y, **fit or {})
        return len(fits)

    assert [search(steps()), search(steps(), X.copy())] == [1, 1]
    assert search(steps("x ** 2")) == 2
    assert search(steps(fit_intercept=False)) == 3
    assert search(steps(), X + 1e-9) == 4
    assert search(steps(), cv=3) == 5
    assert search(steps(), fit={"model__sample_weight": Y}) == 6
    assert [search(steps(), scoring=lambda *_, score=score: score) for score in (1, 2, 2)] == [7, 8, 8]


def test_a_stored_search_has_trials_and_a_report(tmp_path):
    steps = Pipeline([("model", lightgbm())])
    grids = [{"model__n_estimators": [2, 5]}, {"model": [Ridge()], "model__alpha": [1, 10]}]
    search = SearchCV(steps, grids, cv=2, store=tmp_path, name="mixed").fit(X, Y)
    with Ledger(tmp_path) as ledger:
        study = ledger.study("mixed")
        write_trials(study.design, ledger.steps(study.id), text := io.StringIO())
        page = publish(ledger, choose(ledger, [])[0]).read_text()
    rows = list(csv.DictReader(text.getvalue().splitlines()))
    found = sorted(float(row["val_score"]) for row in rows)
    assert found == pytest.approx(sorted(search.cv_results_["mean_test_score"]))
    assert sorted(row["model__n_estimators"] for row in rows) == ["(unset)", "(unset)", "2", "5"]
    assert [name for name in rows[0] if name.startswith("val_")] == ["val_loss", "val_score"]
    assert "Ridge()" in page
    assert studies(store=tmp_path)["tuned_val_score"].tolist() == pytest.approx([search.best_score_])
    assert "mixed" in CliRunner().invoke(app, ["studies", "--store", str(tmp_path)]).stdout


def test_without_a_store_it_leaves_no_file_and_imports_nothing_heavy(tmp_path):
    script = """
import sys, tuner
from sklearn.linear_model import Ridge
tuner.SearchCV(Ridge(), {"alpha": [1, 2]}, cv=2).fit([[1], [2], [3], [4]], [1, 2, 3, 5])
print(*{"mlflow", "pydantic", "numba", "optuna", "ray", "matplotlib", "tuner.data"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip() == ""
    assert not list(tmp_path.iterdir())
