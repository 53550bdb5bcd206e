"""Every node of every tree is held against a plain search over all splits, and scikit-learn's losses.

Where splits tie, any of them passes. So this holds the engine to scikit-learn's algorithm even where the
two models part ways.
"""

import numpy as np
import pytest
from sklearn._loss import AbsoluteError, HalfSquaredError, HuberLoss, PinballLoss
from sklearn.ensemble._gb import set_huber_delta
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
WEIGHTS = {
    "none": lambda rng, n: None,
    "uneven": lambda rng, n: rng.lognormal(sigma=2, size=n),
    "counts with zeros": lambda rng, n: np.r_[1, rng.integers(0, 4, n - 1)].astype(float),
    "fading": lambda rng, n: 1e-30 * np.geomspace(1e-4, 1, n),
}
LOSSES = {
    "squared_error": lambda alpha: HalfSquaredError(),
    "absolute_error": lambda alpha: AbsoluteError(),
    "quantile": lambda alpha: PinballLoss(quantile=alpha),
    "huber": lambda alpha: HuberLoss(quantile=alpha),
}


def all_splits(X, gradients, weights, min_leaf):
    """The decrease in squared error of every allowed split, by feature and threshold."""
    deviations, gains = gradients - np.average(gradients, weights=weights), {}
    deviations -= np.average(deviations, weights=weights)
    weights = weights / weights.mean()
    for feature, column in enumerate(X.T):
        order = np.argsort(column)
        values, sums = column[order], np.cumsum((weights * deviations)[order])
        left, right = np.cumsum(weights[order]), np.cumsum(weights[order][::-1])[::-1]
        k = np.arange(min_leaf, len(X) - min_leaf + 1)
        k = k[values[k] > values[k - 1] + np.float32(1e-7)]
        thresholds = values[k - 1].astype(float) / 2 + values[k].astype(float) / 2
        for threshold, gain in zip(
            thresholds, sums[k - 1] ** 2 * len(X) / (left[k - 1] * right[k]), strict=True
        ):
            gains[feature, threshold] = gain
    return gains


def check_tree(model, nodes, loss, X, residuals, gradients, weights, bag):
    tolerance = 1e-13 * np.abs(gradients).max()
    waiting = [(0, 0, np.flatnonzero(bag & (weights > 0)))]
    while waiting:
        index, depth, rows = waiting.pop()
        node, gains = nodes[index], {}
        may_split = depth != model.max_depth and len(rows) >= model.min_samples_split
        variance = np.cov(gradients[rows] - gradients[rows[0]], aweights=weights[rows], ddof=0)
        if may_split and variance > np.finfo(float).eps:
            gains = all_splits(X[rows], gradients[rows], weights[rows], model.min_samples_leaf)
        if not gains:
            assert node["left"] == index
            value = model.learning_rate * loss.fit_intercept_only(residuals[rows], weights[rows])
            assert node["value"] == pytest.approx(value, abs=1e-13 * np.abs(residuals).max())
            continue
        if model.max_features:  # which were drawn is not recorded, but the winner was among them
            gains = {split: gain for split, gain in gains.items() if split[0] == node["feature"]}
        chosen = gains[node["feature"], node["threshold"]]
        assert np.sqrt(chosen) == pytest.approx(np.sqrt(max(gains.values())), rel=1e-10, abs=tolerance)
        goes_left = X[rows, node["feature"]].astype(float) <= node["threshold"]
        waiting.append((node["left"], depth + 1, rows[goes_left]))
        waiting.append((node["left"] + 1, depth + 1, rows[~goes_left]))


def check_model(model, X, y, weights=None):
    model.fit(X, y, weights)
    weights, loss = np.ones(len(y)) if weights is None else weights, LOSSES[model.loss](model.alpha)
    predictions, generator = np.full(len(y), model.baseline_), np.random.RandomState(model.random_state)
    for tree in model.trees_:
        if model.loss == "huber":
            set_huber_delta(loss, y, predictions, weights)
        bag = _random_sample_mask(len(y), int(model.subsample * len(y)), generator)
        generator.randint(0, 2**31 - 1)
        check_tree(model, tree.nodes, loss, X, y - predictions, -loss.gradient(y, predictions), weights, bag)
        tree.add_to(predictions, X)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("loss", LOSSES)
def test_every_split_and_leaf_is_a_best_one_for_any_loss_and_weights(loss, weights):
    rng = np.random.default_rng([list(LOSSES).index(loss), list(WEIGHTS).index(weights)])
    for n_rows, max_depth, subsample in [(1, 3, 1), (2, 3, 1), (60, None, 1), (400, 5, 0.7), (2500, 4, 0.8)]:
        X = COLUMNS[rng.choice(list(COLUMNS))](rng, n_rows).astype(np.float32)
        y = TARGETS[rng.choice(list(TARGETS))](rng, X[:, 1].astype(float) / (np.abs(X[:, 1]).max() or 1))
        model = ExactGradientBoostingRegressor(
            loss=loss,
            alpha=rng.choice([0.07, 0.5, 0.9]),
            n_estimators=2,
            learning_rate=0.7,
            max_depth=max_depth,
            subsample=subsample,
            min_samples_leaf=int(rng.choice([1, 1, 3, 20])),
            random_state=0,
        )
        check_model(model, X, y, WEIGHTS[weights](rng, n_rows))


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
    check_model(model, X, y.astype(float), WEIGHTS["uneven" if max_features == 2 else "none"](rng, len(y)))


def test_weighted_splits_are_best_where_a_node_leaves_many_bins_empty():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3)).cumsum(axis=0).astype(np.float32)
    model = ExactGradientBoostingRegressor(n_estimators=12, max_depth=5, min_samples_leaf=20, random_state=0)
    check_model(model, X, np.sin(np.arange(len(X)) / 40), np.linspace(0.1, 1, len(X)))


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
