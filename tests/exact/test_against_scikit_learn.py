import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.metrics import mean_pinball_loss, root_mean_squared_error
from sklearn.utils.estimator_checks import parametrize_with_checks

from tuner.exact import ExactGradientBoostingRegressor

X, Y = make_friedman1(1700, 6, noise=1.0, random_state=0)
X_TRAIN, Y_TRAIN, X_TEST, Y_TEST = X[:1300], Y[:1300], X[1300:], Y[1300:]
WITHOUT_TIES = {"n_estimators": 15, "min_samples_leaf": 15, "random_state": 3}


def assert_same_model(parameters, y=Y_TRAIN, sample_weight=None):
    ours = ExactGradientBoostingRegressor(**parameters).fit(X_TRAIN, y, sample_weight)
    theirs = GradientBoostingRegressor(**parameters).fit(X_TRAIN, y, sample_weight)
    for our_stage, their_stage in zip(ours.staged_predict(X), theirs.staged_predict(X), strict=True):
        np.testing.assert_allclose(our_stage, their_stage, rtol=0, atol=1e-9 * np.ptp(y))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    return ours


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"max_depth": 5, "subsample": 0.8},
        {"max_depth": None, "subsample": 0.5, "learning_rate": 0.5},
        {"min_samples_leaf": 0.033, "min_samples_split": 0.21, "max_depth": 7, "subsample": 0.7},
        {"min_samples_split": 300, "init": "zero"},
        {"min_samples_leaf": 1000, "subsample": 0.6},
        {"subsample": 1e-6},
        {"max_features": 1.0},
    ],
    ids=str,
)
def test_the_engine_gives_scikit_learns_model(parameters):
    assert assert_same_model(WITHOUT_TIES | parameters).engine_ == "exact"


@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e-8, 1e100])
def test_the_targets_scale_matters_as_it_does_to_scikit_learn(scale):
    assert_same_model(WITHOUT_TIES | {"subsample": 0.8}, y=scale * Y_TRAIN)


def test_values_within_1e_7_are_not_separated_by_either():
    close, y = np.array([[0.0], [9e-8], [1.0], [1 + 2**-23], [5.0]]), np.arange(5.0)
    ours = ExactGradientBoostingRegressor(n_estimators=3).fit(close, y).predict(close)
    np.testing.assert_allclose(ours, GradientBoostingRegressor(n_estimators=3).fit(close, y).predict(close))
    assert len(set(ours)) == 3


@pytest.mark.parametrize("subsample", [0.5, 1.0])
def test_a_shared_generator_is_left_as_scikit_learn_leaves_it(subsample):
    draws = []
    for estimator in (ExactGradientBoostingRegressor, GradientBoostingRegressor):
        generator = np.random.RandomState(5)
        estimator(n_estimators=4, subsample=subsample, random_state=generator).fit(X_TRAIN, Y_TRAIN)
        draws.append(generator.random_sample(3).tolist())
    assert draws[0] == draws[1]


@pytest.mark.parametrize(
    "parameters",
    [
        {"max_leaf_nodes": 6, "max_depth": None},
        {"ccp_alpha": 0.1},
        {"min_impurity_decrease": 0.3},
        {"min_weight_fraction_leaf": 0.1},
        {"n_iter_no_change": 1, "tol": 1.0},
    ],
    ids=str,
)
def test_other_settings_are_trained_by_scikit_learn(parameters):
    assert ExactGradientBoostingRegressor(**parameters).engine == "scikit-learn"
    assert assert_same_model(WITHOUT_TIES | parameters).engine_ == "scikit-learn"


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        {"subsample": 0.8},
        {"loss": "huber", "subsample": 0.8},
        {"loss": "absolute_error"},
        {"loss": "quantile", "alpha": 0.25, "subsample": 0.8},
    ],
    ids=str,
)
def test_losses_and_weights_give_scikit_learns_model_while_no_splits_tie(parameters, weighted):
    # Signs of residuals tie readily, so the leaves are large here. test_splits.py covers the ties.
    large_leaves = WITHOUT_TIES | {"min_samples_leaf": 60, "max_depth": 2}
    weights = np.maximum(np.random.default_rng(0).normal(1, 1, len(Y_TRAIN)), 0) if weighted else None
    assert assert_same_model(large_leaves | parameters, sample_weight=weights).engine_ == "exact"


def test_a_row_without_weight_has_no_effect_however_wild_it_is():
    weights = np.arange(len(Y_TRAIN)) % 7
    wild, tame = (
        ExactGradientBoostingRegressor(**WITHOUT_TIES).fit(X_TRAIN, y, weights).predict(X)
        for y in (np.where(weights, Y_TRAIN, 1e30), Y_TRAIN)
    )
    np.testing.assert_array_equal(wild, tame)


@pytest.mark.parametrize("odd", [-0.1, 1e-20])
def test_negative_or_vanishing_weights_are_trained_by_scikit_learn(odd):
    weights = np.r_[odd, np.ones(len(Y_TRAIN) - 1)]
    assert assert_same_model(WITHOUT_TIES, sample_weight=weights).engine_ == "scikit-learn"


def test_with_tied_signs_the_pinball_loss_is_within_scikit_learns_spread():
    def losses(estimator):
        settings = {"loss": "quantile", "n_estimators": 25, "max_depth": 5, "subsample": 0.8}
        models = (estimator(random_state=seed, **settings).fit(X_TRAIN, Y_TRAIN) for seed in range(6))
        return [mean_pinball_loss(Y_TEST, model.predict(X_TEST), alpha=0.9) for model in models]

    theirs = losses(GradientBoostingRegressor)
    assert min(theirs) < np.mean(losses(ExactGradientBoostingRegressor)) < max(theirs)


@pytest.mark.parametrize(
    "parameters",
    [{"max_features": 0.5}, {"max_features": "sqrt"}, {"max_depth": 7, "subsample": 0.8}],
    ids=str,
)
def test_with_ties_or_sampled_features_the_error_is_within_scikit_learns_spread(parameters):
    def errors(estimator):
        models = (estimator(n_estimators=25, random_state=seed, **parameters) for seed in range(8))
        return [
            root_mean_squared_error(Y_TEST, model.fit(X_TRAIN, Y_TRAIN).predict(X_TEST)) for model in models
        ]

    theirs = errors(GradientBoostingRegressor)
    assert min(theirs) < np.mean(errors(ExactGradientBoostingRegressor)) < max(theirs)


def test_constant_features_do_not_end_the_draw():
    inputs = np.c_[np.zeros((len(X), 9)), X[:, 3]]
    model = ExactGradientBoostingRegressor(n_estimators=10, max_features=1, random_state=0).fit(inputs, Y)
    assert all(tree.depth == 3 for tree in model.trees_)


def test_the_parameters_and_their_defaults_are_scikit_learns():
    assert ExactGradientBoostingRegressor().get_params() == GradientBoostingRegressor().get_params()


@parametrize_with_checks([ExactGradientBoostingRegressor(n_estimators=20)])
def test_estimator_checks(estimator, check):
    check(estimator)
