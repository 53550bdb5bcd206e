"""Every node of every tree is held against a plain search over all splits."""

import numpy as np
import pytest
from sklearn.ensemble._gradient_boosting import _random_sample_mask

from tuner.exact import ExactGradientBoostingRegressor

COLUMNS = {
    "continuous": lambda rng, n: rng.normal(size=(n, 4)),
    "constant": lambda rng, n: np.c_[np.ones(n), rng.normal(size=n), np.zeros(n)],
    "duplicated": lambda rng, n: np.tile(rng.normal(size=(n, 2)), 2),
    "heavy ties": lambda rng, n: rng.integers(0, [2, 5, 40, 400], size=(n, 4)),
    "runs of zeros": lambda rng, n: np.maximum(rng.normal(size=(n, 3)), 0),
    "closer than 1e-7": lambda rng, n: rng.uniform(0, 1e-7 * n, size=(n, 3)),
    "neighbouring floats": lambda rng, n: 1 + rng.integers(0, n + 1, size=(n, 3)) * 2.0**-23,
    "many": lambda rng, n: rng.normal(size=(n, 13)),
    "extreme": lambda rng, n: rng.uniform(-1e35, 1e35, size=(n, 2)),
}
TARGETS = {
    "noise": lambda rng, signal: rng.normal(size=len(signal)),
    "smooth": lambda rng, signal: signal**2,
    "heavy tails": lambda rng, signal: signal + rng.standard_cauchy(len(signal)),
    "few values": lambda rng, signal: np.round(2 * signal + rng.random(len(signal))),
    "huge": lambda rng, signal: 1e100 * (signal + rng.normal(size=len(signal))),
    "tiny": lambda rng, signal: 3e-8 * (signal + rng.normal(size=len(signal))),
    "far from zero": lambda rng, signal: 1e9 + signal + rng.normal(size=len(signal)),
}


def all_splits(X, residuals, min_leaf):
    """The decrease in squared error of every allowed split, by feature and threshold."""
    n, deviations, gains = len(X), residuals - residuals.mean(), {}
    deviations -= deviations.mean()
    for feature, column in enumerate(X.T):
        order = np.argsort(column)
        values, sums = column[order], np.cumsum(deviations[order])
        k = np.arange(min_leaf, n - min_leaf + 1)
        k = k[values[k] > values[k - 1] + np.float32(1e-7)]
        thresholds = values[k - 1].astype(float) / 2 + values[k].astype(float) / 2
        for threshold, gain in zip(thresholds, sums[k - 1] ** 2 * n / (k * (n - k)), strict=True):
            gains[feature, threshold] = gain
    return gains


def check_node(model, nodes, index, depth, X, residuals, tolerance):
    node = nodes[index]
    assert node["value"] == pytest.approx(model.learning_rate * residuals.mean(), abs=tolerance)
    may_split = depth != model.max_depth and len(X) >= model.min_samples_split
    is_pure = (residuals - residuals[0]).var() <= np.finfo(float).eps
    gains = all_splits(X, residuals, model.min_samples_leaf) if may_split and not is_pure else {}
    if not gains:
        assert node["left"] == index
        return
    if model.max_features:  # which were drawn is not recorded, but the winner was among them
        gains = {split: gain for split, gain in gains.items() if split[0] == node["feature"]}
    chosen = gains[node["feature"], node["threshold"]]
    assert np.sqrt(chosen) == pytest.approx(np.sqrt(max(gains.values())), rel=1e-10, abs=tolerance)
    goes_left = X[:, node["feature"]].astype(float) <= node["threshold"]
    for child, rows in enumerate([goes_left, ~goes_left], start=node["left"]):
        check_node(model, nodes, child, depth + 1, X[rows], residuals[rows], tolerance)


def check_model(model, X, y):
    model.fit(X, y)
    predictions, generator = np.full(len(y), model.baseline_), np.random.RandomState(model.random_state)
    for tree in model.trees_:
        residuals = y - predictions
        bag = _random_sample_mask(len(y), int(model.subsample * len(y)), generator)
        generator.randint(0, 2**31 - 1)
        check_node(model, tree.nodes, 0, 0, X[bag], residuals[bag], 1e-13 * np.abs(residuals).max())
        tree.add_to(predictions, X)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("columns", COLUMNS)
def test_every_split_is_a_best_split(columns, target):
    rng = np.random.default_rng([list(COLUMNS).index(columns), list(TARGETS).index(target)])
    for n_rows, max_depth in [(1, 3), (2, 3), (7, None), (60, None), (400, 6), (2500, 3)]:
        X = COLUMNS[columns](rng, n_rows).astype(np.float32)
        y = TARGETS[target](rng, X[:, 1].astype(float) / (np.abs(X[:, 1]).max() or 1))
        model = ExactGradientBoostingRegressor(
            n_estimators=2,
            learning_rate=0.7,
            max_depth=max_depth,
            min_samples_leaf=int(rng.choice([1, 1, 3, 20])),
            min_samples_split=int(rng.choice([2, 2, 50])),
        )
        check_model(model, X, y)


@pytest.mark.parametrize("max_features", [1, 2, 4, 6])
@pytest.mark.parametrize("target", ["noise", "smooth", "heavy tails"])
def test_histograms_handed_down_the_tree_stay_right_when_rows_and_features_are_sampled(target, max_features):
    rng = np.random.default_rng(max_features)
    X = rng.normal(size=(3001, 7)).cumsum(axis=0).astype(np.float32)
    y = TARGETS[target](rng, X[:, 1] / 50.0)
    model = ExactGradientBoostingRegressor(
        n_estimators=3, max_depth=7, subsample=0.6, max_features=max_features, random_state=0
    )
    check_model(model, X, y.astype(float))


def test_small_nodes_of_a_large_table_split_best(monkeypatch):
    """Nodes that are smaller than a bin collect their rows from their own list."""
    monkeypatch.setattr("tuner.exact.columns._MOST_BINS", 32)  # bins as full as those of a million rows
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 3)).astype(np.float32)
    y = X.sum(axis=1) + rng.standard_t(2, len(X))
    check_model(ExactGradientBoostingRegressor(n_estimators=1, max_depth=8, min_samples_leaf=40), X, y)


def test_a_threshold_between_neighbouring_floats_separates_them_in_training_too():
    X = 8 + np.arange(300, dtype=np.float32)[:, None] * np.float32(2**-20)
    y = np.random.default_rng(0).normal(size=len(X))
    check_model(ExactGradientBoostingRegressor(n_estimators=3, max_depth=6), X, y)


def test_a_split_without_gain_is_taken_to_reach_the_gain_below_it():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 50)
    y = X[:, 0] ^ X[:, 1]
    model = ExactGradientBoostingRegressor(n_estimators=1, learning_rate=1, max_depth=2).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)


def test_a_tree_may_be_as_deep_as_the_table_is_long():
    X, y = np.arange(1500)[:, None], np.arange(1500) % 2
    model = ExactGradientBoostingRegressor(n_estimators=1, learning_rate=1, max_depth=None).fit(X, y)
    assert model.trees_[0].depth > 1000
    np.testing.assert_array_equal(model.predict(X), y)
