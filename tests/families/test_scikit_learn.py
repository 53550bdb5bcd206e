"""The families that rest on scikit-learn forecast what scikit-learn does, also from their files."""

import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import ElasticNet
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from tests.farms import job_on, make_farm, make_rows
from tests.store.inline import table_of, tune_inline
from tuner.core.fits import Refit, Rows
from tuner.errors import InputError
from tuner.families import get_family
from tuner.space import parse_space
from tuner.workers.training import Trainer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def refit(model, params, rows, x, seed=0):
    return Trainer(job_on(model, (rows,), seed)).refit(Refit(params, seed, x=x))


def in_units(rows):
    """Inputs of very different sizes, and a target like kW."""
    sizes = np.float32(10) ** (np.arange(rows.x_train.shape[1], dtype=np.float32) % 5 - 1)
    return Rows(rows.x_train * sizes, 500 * rows.y_train + 4000, rows.x_validation * sizes, rows.y_validation)


def as_library(estimator, rows):
    return estimator.fit(rows.x_train.astype(float), rows.y_train).predict(rows.x_validation.astype(float))


@pytest.mark.parametrize("inputs", [4, 129])
@pytest.mark.parametrize("model", ["random_forest", "extra_trees", "decision_tree"])
def test_saved_trees_are_small_and_identical_even_beside_their_thresholds(model, inputs):
    rows, family = make_rows(train=600, inputs=inputs), get_family(model)
    params = family.counted(4) | {"max_features": 2}
    whole = family.estimator(params, 0).fit(rows.x_train, rows.y_train)
    trees = [each.tree_ for each in getattr(whole, "estimators_", [whole])]
    # Training rows, each moved to the float32 nearest to one of the thresholds on its path.
    moved, nodes = getattr(whole, "estimators_", [whole])[0].decision_path(rows.x_train).nonzero()
    moved, nodes = (each[trees[0].feature[nodes] >= 0] for each in (moved, nodes))
    x = rows.x_train[moved]
    x[np.arange(len(x)), trees[0].feature[nodes]] = trees[0].threshold[nodes]
    trained = refit(model, params, rows, x)
    assert np.array_equal(trained.forecasts, whole.predict(x))
    assert family.load(trained.model)(x[:1]) == trained.forecasts[0]
    assert len(trained.model) < 1200 + 16 * sum(tree.n_leaves for tree in trees)


def test_trees_without_a_split_are_saved():
    rows = make_rows(train=50)
    flat = Rows(rows.x_train, np.full(50, 7.0), rows.x_validation, rows.y_validation)
    assert set(refit("random_forest", {"n_estimators": 3}, flat, rows.x_validation).forecasts) == {7}


def test_a_forest_too_large_to_store_is_refused_before_training():
    def space(**parameters):
        return parse_space({"model": "extra_trees", "parameters": {"n_estimators": [10, 1000], **parameters}})

    for bound in ({"max_depth": [4, 15]}, {"min_samples_leaf": [2, 0.1]}, {"max_leaf_nodes": [26]}):
        space(**bound).check_rows(80_000)
    with pytest.raises(InputError, match=r"1,000 trees on 80,000 rows can grow 80,000,000 leaves.*max_depth"):
        space(max_depth=[4, None]).check_rows(80_000)
    with pytest.raises(InputError, match="its default"):
        space(max_depth=[4]).check_rows(1_000_000)
    family = get_family("extra_trees")
    with pytest.raises(InputError, match="a stored model holds"):
        family.fitted(family.estimator({"n_estimators": 100_000}, 0), make_rows())


@pytest.mark.parametrize("standardise", [True, False])
@pytest.mark.parametrize(
    ("model", "library", "params"),
    [
        ("elastic_net", ElasticNet, {"alpha": 0.3, "tol": 1e-10}),
        ("knn", KNeighborsRegressor, {}),
        ("knn", KNeighborsRegressor, {"n_neighbors": 7, "metric": "manhattan", "weights": "distance"}),
        ("svr", SVR, {"tol": 1e-9}),
        ("svr", SVR, {"kernel": "poly", "degree": 2, "coef0": 1, "tol": 1e-9}),
        ("svr", SVR, {"epsilon": 1e6, "gamma": "auto"}),
    ],
)
def test_a_standardised_model_is_the_librarys_behind_its_scaler(model, library, params, standardise):
    rows, expected = in_units(make_rows(train=300)), library(**params)
    if standardise:
        expected = make_pipeline(StandardScaler(), expected)
        if model == "svr":
            expected = TransformedTargetRegressor(expected, transformer=StandardScaler())
    found = refit(model, params | {"standardise": standardise}, rows, rows.x_validation).forecasts
    assert found == pytest.approx(as_library(expected, rows), abs=0.01)


@pytest.mark.parametrize("inputs", [4, 30])
@pytest.mark.parametrize("params", [{}, {"weights": "distance"}, {"p": 1, "weights": "distance"}])
def test_tied_neighbours_are_settled_as_a_tree_does_whatever_else_is_forecast(inputs, params):
    rows = make_rows(train=600, inputs=inputs)
    rows.x_train[:300] = rows.x_train[:300].round()
    rows.x_train[:40] = rows.x_validation[:9] = 0  # a calm
    rows.x_validation[9:20] = rows.x_train[-11:]
    rows.x_validation[200:] = rows.x_validation[200:].round()
    trained = refit("knn", params | {"standardise": False}, rows, rows.x_validation)
    expected = as_library(KNeighborsRegressor(**params, algorithm="kd_tree"), rows)
    assert trained.forecasts == pytest.approx(expected, abs=1e-12)
    assert get_family("knn").load(trained.model)(rows.x_validation[:1]) == trained.forecasts[0]


def test_svr_is_bounded_by_its_parameters_and_the_seed_draws_its_rows():
    rows = make_rows(train=60_000)

    def vectors(seed, **params):
        return get_family("svr").estimator(params, seed).fit(rows.x_train, rows.y_train).learnt["vectors"]

    assert 100 < len(vectors(0, max_samples=300)) <= 300
    assert np.array_equal(vectors(0, max_samples=300), vectors(0, max_samples=300))
    assert not np.array_equal(vectors(0, max_samples=300), vectors(1, max_samples=300))
    assert len(vectors(0, max_iter=20)) <= 40  # a step moves two rows' weights


@pytest.mark.parametrize("strategy", ["grid", "random", "tpe", "auto"])
def test_a_family_without_a_count_is_searched_and_resumed(tmp_path, strategy):
    make_farm(400).to_csv(tmp_path / "farm.csv", index=False)
    table, space = table_of(tmp_path / "farm.csv"), {"n_neighbors": [1, 3, 5, 9, 20, 50], "p": [1, 2]}
    first, whole = (
        tune_inline(table, tmp_path / "store", space, "knn", strategy=strategy, fits=fits) for fits in (4, 20)
    )
    assert (first.fits_run, whole.fits_run) == (4, 8)
    default, tuned = (whole.reported[role] for role in ("default", "tuned"))
    assert tuned.params.keys() == space.keys()
    assert tuned.scores["val_nrmse"] <= default.scores["val_nrmse"]
