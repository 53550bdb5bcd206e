import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression

from tuner.exact import Columns, ExactGradientBoostingRegressor, boosting, tree, warm_up

X, Y = make_friedman1(600, 12, noise=1.0, random_state=0)
X = X.astype(np.float32)
both_engines = pytest.mark.parametrize("leaves", [None, 6])


def model(**parameters):
    random = {"n_estimators": 8, "max_depth": 5, "subsample": 0.7, "max_features": 0.5, "random_state": 1}
    return ExactGradientBoostingRegressor(**random | parameters)


@both_engines
def test_a_short_fit_is_the_start_of_a_long_one(leaves):
    stages = list(model(max_leaf_nodes=leaves).fit(X, Y).staged_predict(X))
    np.testing.assert_array_equal(
        model(max_leaf_nodes=leaves, n_estimators=3).fit(X, Y).predict(X), stages[2]
    )


@both_engines
def test_shared_columns_give_the_same_model_and_stay_unchanged(leaves):
    columns = Columns(X)
    before = pickle.dumps(columns)
    model(max_depth=None).fit_columns(columns, -Y)
    shared = model(max_leaf_nodes=leaves).fit_columns(columns, Y)
    np.testing.assert_array_equal(shared.predict(X), model(max_leaf_nodes=leaves).fit(X, Y).predict(X))
    assert pickle.dumps(columns) == before


def test_the_seed_decides_which_features_are_drawn():
    first, second = (model(subsample=1.0, random_state=seed).fit(X, Y).predict(X) for seed in (1, 2))
    assert not np.array_equal(first, second)


@both_engines
def test_on_tree_follows_the_fit_and_stops_it(leaves):
    estimator, running = model(max_leaf_nodes=leaves), []

    def on_tree(tree):
        running.append(running[-1].copy() if running else np.full(len(X), estimator.baseline_))
        tree.add_to(running[-1], X)
        return len(running) == 5

    estimator.fit_columns(Columns(X), Y, on_tree)
    assert estimator.n_estimators_ == 5
    np.testing.assert_array_equal(running, list(estimator.staged_predict(X)))
    np.testing.assert_array_equal(running[-1], estimator.predict(X))


@both_engines
def test_a_saved_or_pickled_model_is_the_same_model(leaves, tmp_path):
    frame = pd.DataFrame(X).add_prefix("input ")
    fitted = model(max_leaf_nodes=leaves, max_depth=np.int64(4)).fit(frame, Y)
    fitted.save(tmp_path / "model.bin")
    assert [path.name for path in tmp_path.iterdir()] == ["model.bin"]
    for copy in (
        ExactGradientBoostingRegressor.load(tmp_path / "model.bin"),
        pickle.loads(pickle.dumps(fitted)),
    ):
        np.testing.assert_array_equal(copy.predict(frame), fitted.predict(frame))
        np.testing.assert_array_equal(copy.feature_importances_, fitted.feature_importances_)
        assert (copy.get_params(), copy.engine_) == (fitted.get_params(), fitted.engine_)
        assert list(copy.feature_names_in_) == list(frame)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 2}, "Upgrade"), ({"n_features": 1}, "damaged"), ({"sizes": [1] * 8}, "damaged")],
)
def test_a_newer_or_inconsistent_file_is_refused(change, message, tmp_path):
    model().fit(X, Y).save(tmp_path / "good")
    with np.load(tmp_path / "good") as archive:
        np.savez(tmp_path / "bad.npz", **dict(archive) | change)
    with pytest.raises(ValueError, match=message):
        ExactGradientBoostingRegressor.load(tmp_path / "bad.npz")


def test_a_cut_off_file_is_refused(tmp_path):
    path = tmp_path / "model"
    model().fit(X, Y).save(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match="damaged"):
        ExactGradientBoostingRegressor.load(path)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_values_that_are_not_finite_are_refused(value, message):
    bad = X.copy()
    bad[5, 0] = value
    with pytest.raises(ValueError, match=f"X contains {message}"):
        Columns(bad)
    with pytest.raises(ValueError, match=f"y contains {message}"):
        model().fit_columns(Columns(X), bad[:, 0])
    with pytest.raises(ValueError, match=f"X contains {message}"):
        model().fit(X, Y).predict(bad)


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({"init": LinearRegression()}, Y, "init="),
        ({"warm_start": True}, Y, "staged_predict"),
        ({"subsample": 1.5}, Y, "subsample"),
        ({"learning_rate": 1e100}, Y, "diverged"),
        ({"random_state": np.random.RandomState(np.random.PCG64(0))}, Y, "MT19937"),
        ({}, Y[:-1], "599 values"),
        ({}, Y * 1e300, "Rescale"),
    ],
)
def test_what_cannot_be_fitted_is_refused(parameters, y, message):
    with pytest.raises(ValueError, match=message):
        model(**parameters).fit_columns(Columns(X), y)


@pytest.mark.parametrize(("n", "inputs"), [(600, X[:, :3].copy()), (600, X.astype(float)), (5, X)])
def test_add_to_refuses_arrays_that_do_not_fit(n, inputs):
    with pytest.raises(ValueError, match="must be"):
        model().fit(X, Y).trees_[0].add_to(np.zeros(n), inputs)


def test_a_subsample_without_any_weight_is_refused():
    with pytest.raises(ValueError, match="only rows of weight zero"):
        model(subsample=0.01).fit(X, Y, np.arange(len(Y)) == 0)


def test_nothing_is_compiled_after_warming_up():
    warm_up()
    warm_up(weighted=True)
    kernels = (boosting.grow_trees, tree.add_output)
    compiled = [kernel.signatures for kernel in kernels]
    assert len(compiled[0]) == 2
    frozen = np.asfortranarray(X)
    frozen.flags.writeable = False
    columns = pickle.loads(pickle.dumps(Columns(frozen)))
    model(max_depth=None, learning_rate=1).fit_columns(columns, frozen[:, 0]).predict(frozen)
    model(min_samples_leaf=np.int32(2)).fit(X[:, :1], np.c_[Y, Y][:, 0]).predict(X[:1, :1])
    model(loss="quantile", alpha=np.float32(0.5)).fit(X, Y, np.c_[Y, Y][:, 0] > 10)
    assert [kernel.signatures for kernel in kernels] == compiled
