"""Every family, with every parameter and every known trap, scores what its estimator scores on its own."""

import dataclasses
import functools
import re

import numpy as np
import pytest
import xgboost

from tests.farms import job_on, make_rows
from tuner.core.budget import DEFAULT_WORK
from tuner.core.bundled import SEARCH_SPACES
from tuner.core.fits import Fit, Refit, Rows, StopRule, at_counts
from tuner.core.metrics import errors
from tuner.core.plugins import load_plugin
from tuner.families import family_names, get_family
from tuner.families._network import Network
from tuner.space import load_space, parse_space
from tuner.workers.training import Trainer

# A library's warning is likely to be a deprecation, or a sign that it is used wrongly.
pytestmark = pytest.mark.filterwarnings(
    "error::FutureWarning",
    "error::UserWarning",
    "ignore::sklearn.exceptions.ConvergenceWarning",
    "ignore::pytest.PytestWarning",
)

SEED = 3
COUNTS = [4, 23]
ROWS = dataclasses.replace(make_rows(), inputs=("A(T-1)", "A(T-2)", "B(T-1)", "B(T-2)", "C"))
SIGNS = "(1,0,0,0,0)"
DROPOUT_NEEDS_DART = xgboost.__version__.startswith("3.2.")

# A network compiles once per shape, so it has one small setting here, and its cases in test_networks.py.
NETWORKS = [name for name in family_names() if isinstance(load_plugin("tuner.families", name, ""), Network)]
SMALL_NETWORK = {"units": 4, "batch_size": 512}
ORDINARY = [name for name in family_names() if name not in NETWORKS]
COUNTED = [name for name in ORDINARY if get_family(name).count_parameter]
BOOSTED = [name for name in COUNTED if get_family(name).is_boosted]
SHIPPED = sorted(path.stem for path in SEARCH_SPACES.glob("*.yaml"))

GROWTH_CASES = [
    (3, {"max_depth": [3], "min_samples_leaf": [1, 40], "min_samples_split": [2, 70]}),
    (1, {"max_features": [0.4], "max_leaf_nodes": [9], "ccp_alpha": [0.01], "min_impurity_decrease": [0.01]}),
    (1, {"criterion": ["absolute_error"], "max_features": [1], "min_weight_fraction_leaf": [0.2]}),
]

# Small spaces, with the number of fits that each must fold into. A family need not be listed.
CASES = {
    "gbdt": [
        (4, {"max_depth": [2, None], "subsample": [0.5, 1], "learning_rate": [0.2]}),
        (4, {"max_features": [1, 1.0, 0.5, "sqrt"]}),
        (3, {"min_samples_leaf": [1, 40], "min_samples_split": [2, 70]}),
        (3, {"loss": ["squared_error", "huber"], "alpha": [0.5, 0.9]}),
        (2, {"max_leaf_nodes": [5, None], "ccp_alpha": [0.01]}),
        (2, {"min_impurity_decrease": [0, 0.1], "min_weight_fraction_leaf": [0.05]}),
    ],
    "random_forest": [
        *GROWTH_CASES,
        (2, {"max_samples": [100, 0.1]}),
        (2, {"max_depth": [2], "max_samples": [1.0, None, 1]}),
        (1, {"max_depth": [2], "bootstrap": [False], "max_features": ["sqrt"]}),
    ],
    "extra_trees": [*GROWTH_CASES, (1, {"bootstrap": [True], "max_samples": [0.2]})],
    "decision_tree": [*GROWTH_CASES, (2, {"splitter": ["best", "random"]})],
    "knn": [
        (3, {"metric": ["minkowski", "chebyshev"], "p": [1, 2]}),
        (4, {"n_neighbors": [7], "weights": ["uniform", "distance"], "standardise": [True, False]}),
    ],
    "svr": [
        (7, {"kernel": ["linear", "rbf", "poly"], "gamma": [0.1, "auto"], "degree": [2, 3], "coef0": [1],
             "max_samples": [200]}),
        (2, {"C": [3], "epsilon": [0.3], "tol": [0.01], "max_iter": [50], "standardise": [True, False]}),
    ],
    "elastic_net": [
        (4, {"alpha": [0.01, 100], "l1_ratio": [0, 1], "max_iter": [50], "tol": [0.01]}),
        (1, {"fit_intercept": [False], "positive": [True], "standardise": [False]}),
    ],
    "linear": [(4, {"alpha": [0.001, 1], "by_level": [True, False]})],
    "xgboost": [
        (4, {"max_bin": [16, 256], "subsample": [0.5, 1], "learning_rate": [0.1]}),
        (5, {"tree_method": ["hist", "exact", "approx"], "max_bin": [16, 64]}),
        (2, {"colsample_bytree": [0.8], "colsample_bylevel": [0.8], "colsample_bynode": [0.5, 1]}),
        (2, {"max_depth": [0, None], "max_leaves": [6], "grow_policy": ["lossguide"],
             "num_parallel_tree": [2]}),
        (1, {"min_child_weight": [9], "gamma": [2], "reg_alpha": [2], "reg_lambda": [9]}),
        (4, {"objective": ["reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror"],
             "huber_slope": [5, 9]}),
        (5 if DROPOUT_NEEDS_DART else 8,
         {"booster": ["gbtree", "dart"], "rate_drop": [0.1, 0.3], "skip_drop": [0.1], "one_drop": [True]}),
        (3, {"tree_method": ["approx"], "subsample": [0.5, 0.8, 1]}),
        (1, {"monotone_constraints": [SIGNS], "max_delta_step": [2]}),
        (3, {"objective": ["reg:squarederror", "reg:quantileerror"], "quantile_alpha": [0.1, 0.9],
             "tweedie_variance_power": [1.2]}),
    ],
    "lightgbm": [
        (2, {"subsample": [0.5, 1], "subsample_freq": [0, 1], "learning_rate": [0.2]}),
        (5, {"max_depth": [-1, 0, 3], "num_leaves": [4, 31, 64]}),
        (2, {"max_depth": [2, 6]}),
        (6, {"max_bin": [7, 255, 4000], "min_child_samples": [2, 300], "colsample_bytree": [0.6]}),
        (2, {"min_split_gain": [300, 1e9], "subsample": [0.5], "subsample_freq": [1]}),  # stops short
        (4, {"extra_trees": [True], "feature_fraction_bynode": [0.6], "max_depth": [3], "num_leaves": [8, 20],
             "min_data_in_bin": [3, 50], "subsample_for_bin": [500, 200_000]}),
        (1, {"min_child_weight": [30], "reg_alpha": [2], "reg_lambda": [9], "max_delta_step": [2],
             "path_smooth": [2]}),
        (3, {"linear_tree": [True, False], "linear_lambda": [0, 9]}),
        (3, {"objective": ["l2", "fair"], "fair_c": [1, 3], "tweedie_variance_power": [1.2],
             "poisson_max_delta_step": [0.5], "monotone_constraints": [SIGNS]}),
        (6, {"objective": ["regression", "regression_l1", "huber", "quantile"], "alpha": [0.5, 0.9]}),
        (6, {"boosting_type": ["gbdt", "dart", "goss"], "drop_rate": [0.1, 0.4], "skip_drop": [0],
             "max_drop": [3], "top_rate": [0.3], "other_rate": [0.2]}),
    ],
    "catboost": [
        (2, {"depth": [3]}),  # the automatic learning rate depends on the tree count
        (2, {"l2_leaf_reg": [3, 9]}),  # which these turn into 0.03
        (1, {"leaf_estimation_iterations": [2]}),
        (1, {"leaf_estimation_method": ["Gradient"]}),
        *[
            (fits, {"learning_rate": [0.2], "depth": [3], **parameters})
            for fits, parameters in [
                (4, {"border_count": [8, 254], "feature_border_type": ["Uniform", "GreedyLogSum"]}),
                (3, {"grow_policy": ["SymmetricTree", "Depthwise"], "min_data_in_leaf": [1, 200]}),
                (1, {"bagging_temperature": [0, 5]}),
                (4, {"bootstrap_type": ["Bayesian", "Bernoulli"], "bagging_temperature": [0, 5],
                     "subsample": [0.5, 0.8]}),
                (2, {"bootstrap_type": ["MVS", "Bernoulli"], "subsample": [0.5], "rsm": [0.5]}),
                (2, {"bootstrap_type": ["No"], "random_strength": [0, 5], "colsample_bylevel": [0.5]}),
                (1, {"grow_policy": ["Lossguide"], "max_leaves": [5], "score_function": ["L2"]}),
                (2, {"boosting_type": ["Plain", "Ordered"]}),
                (3, {"model_shrink_rate": [0, 0.1]}),
                (3, {"langevin": [False, True]}),
                (3, {"posterior_sampling": [False, True]}),
                (2, {"monotone_constraints": [SIGNS]}),
                (5, {"loss_function": ["RMSE", "MAE", "Huber:delta=2"]}),
                (1, {"loss_function": ["Huber:delta=2"], "leaf_estimation_iterations": [2]}),
            ]
        ],
    ],
}  # fmt: skip


def cases(model):
    """Those listed above, or else one per parameter: its default and two other values that it accepts."""
    if model in CASES:
        return CASES[model]
    family = get_family(model)
    return [
        (None, {name: some_values(kind)})
        for name, kind in family.parameters.items()
        if name != family.count_parameter
    ]


def some_values(kind):
    tried = [2, 5, 0.3, 0.7, 30, True, False, *re.findall(r"\w+", kind.rule)]  # a rule lists its words
    return [*kind.defaults, *[each for each in tried if kind.accepts(each) and each not in kind.defaults][:2]]


def forecasts_alone(family, params, rows):
    names = [rows.inputs] if family.name in NETWORKS else []
    weights = {} if rows.train_weights is None else {"sample_weight": rows.train_weights}
    estimator = family.estimator(params, SEED).fit(rows.x_train, rows.y_train, *names, **weights)
    return estimator.predict(rows.x_validation)


def alone(family, params, rows):
    return errors(rows.y_validation, forecasts_alone(family, params, rows))


def quick(model, learning_rate):
    """A quick setting, from the parameters that the family has."""
    settings = {"learning_rate": learning_rate, "max_samples": 200, "bootstrap": True}
    return {name: value for name, value in settings.items() if name in get_family(model).parameters}


def listed(params):
    return {name: [value] for name, value in params.items()}


def assert_exact(trainer, model, parameters, rows, counts=COUNTS):
    family = get_family(model)
    space = parse_space({"parameters": family.counted(counts) | parameters}, family)
    checked = 0
    for candidate in map(space.candidate_number, range(space.fits)):
        outcome = trainer.fit(Fit(candidate.params, candidate.counts))
        assert outcome.error is None
        for row in at_counts(outcome.curve, candidate.counts):
            for point in candidate.points:
                expected = alone(family, point | family.counted(int(row["trees"])), rows)
                assert (row["rmse"], row["mae"]) == pytest.approx(expected[:2], rel=1e-6), point
                assert row["mbe"] == pytest.approx(expected.mbe, abs=1e-6 * expected.rmse)
                checked += 1
    assert checked == space.combinations
    return space


@functools.cache
def trainer_of(model):
    """One per family for all its cases, so that stale binning would show."""
    return Trainer(job_on(model, (ROWS,), SEED))


@pytest.mark.parametrize(
    ("model", "fits", "parameters"), [(model, *case) for model in ORDINARY for case in cases(model)]
)
def test_every_combination_equals_a_fit_on_its_own(model, fits, parameters):
    space = assert_exact(trainer_of(model), model, parameters, ROWS)
    assert fits in (None, space.fits)


@pytest.mark.parametrize("model", NETWORKS)
def test_every_epoch_equals_a_fit_on_its_own(model):
    assert assert_exact(trainer_of(model), model, listed(SMALL_NETWORK), ROWS, counts=[1, 3]).fits == 1


@pytest.mark.parametrize("model", ORDINARY)
def test_the_cases_cover_every_parameter(model):
    family = get_family(model)
    covered = {name for _, parameters in cases(model) for name in parameters}
    assert covered | set(family.counted(1)) == set(family.parameters)


@pytest.mark.parametrize("model", BOOSTED)
def test_shared_bins_are_exact_where_the_libraries_bin_on_a_sample(model):
    rows = make_rows(train=230_000, inputs=4)
    assert_exact(Trainer(job_on(model, (rows,), SEED)), model, listed(quick(model, 0.3)), rows, counts=[3])


@pytest.mark.parametrize("model", ORDINARY)
def test_constant_rare_and_mutually_exclusive_columns_are_exact(model):
    rows = make_rows(inputs=8)
    x, y = rows.x_train.copy(), rows.y_train.copy()
    x[:, 4] = 1
    x[10:, 5] = 0
    x[200:, 6] = x[:200, 7] = x[400:, 7] = 0  # LightGBM bundles these, but in validation both are set
    y += 5 * (x[:, 6] + x[:, 7])
    rows = dataclasses.replace(rows, x_train=x, y_train=y)
    sampling = {"max_features", "rsm", "colsample_bytree"} & get_family(model).parameters.keys()
    parameters = listed(quick(model, 0.3)) | {name: [0.6, 1.0] for name in sampling}
    assert_exact(Trainer(job_on(model, (rows,), SEED)), model, parameters or cases(model)[0][1], rows)


@pytest.mark.parametrize("model", [name for name in ORDINARY if get_family(name).takes_weights])
def test_weights_change_the_model_as_they_change_its_estimator(model):
    family = get_family(model)
    rows = dataclasses.replace(ROWS, train_weights=np.where(ROWS.x_train[:, 0] > 0, 5.0, 0.2))
    params, shared = quick(model, 0.3), []
    trees = 5 if family.count_parameter else 1

    def watch(forecasts):
        shared[:] = forecasts()
        return False

    family.train(family.prepare(rows, family.binning(params, rows), SEED), params, SEED, trees, watch)
    params |= family.counted(trees)
    expected = forecasts_alone(family, params, rows)
    assert shared == pytest.approx(expected)
    assert family.fitted(family.estimator(params, SEED), rows).predict(rows.x_validation) == pytest.approx(
        expected
    )
    assert expected != pytest.approx(forecasts_alone(family, params, ROWS), rel=1e-3)


def test_a_linear_model_takes_a_weight_of_three_as_three_rows():
    weights = np.arange(len(ROWS.y_train)) % 4
    repeated = dataclasses.replace(
        ROWS, x_train=ROWS.x_train.repeat(weights, 0), y_train=ROWS.y_train.repeat(weights)
    )
    weighted = dataclasses.replace(ROWS, train_weights=weights.astype(float))
    family, params = get_family("linear"), {"alpha": 0.5}
    assert forecasts_alone(family, params, weighted) == pytest.approx(
        forecasts_alone(family, params, repeated)
    )


def test_catboost_is_exact_across_its_change_of_defaults_at_200_trees():
    parameters = {"learning_rate": [0.1], "depth": [2], "loss_function": ["RMSE", "Huber:delta=2"]}
    assert_exact(trainer_of("catboost"), "catboost", parameters, ROWS, counts=[50, 210])


@pytest.mark.parametrize("model", COUNTED)
def test_training_ends_when_told_and_draws_no_warning(model):
    family, params, seen = get_family(model), quick(model, 0.1), []

    def watch(forecasts):
        seen.append(len(forecasts()))
        return len(seen) == 3

    family.train(family.prepare(ROWS, family.binning(params, ROWS), SEED), params, SEED, 9, watch)
    assert seen == [len(ROWS.y_validation)] * 3


@pytest.mark.parametrize("model", ["lightgbm", "xgboost", "catboost"])
def test_monotone_constraints_mean_the_same_by_name_and_by_position(model):
    family = get_family(model)

    def error(**parameters):
        space = parse_space(
            {"parameters": family.counted([5]) | {"learning_rate": [0.3], **parameters}}, family
        )
        candidate = space.candidate_number(0)
        return trainer_of(model).fit(Fit(candidate.params, candidate.counts)).curve["rmse"][-1]

    by_name = error(monotone_constraints=[{"A(T-1)": -1}])
    assert by_name == error(monotone_constraints=["(-1, 0, 0, 0, 0)"]) > 1.2 * error()


@pytest.mark.parametrize("model", COUNTED)
def test_a_stopped_fit_is_the_start_of_the_full_one(model):
    request = Fit(quick(model, 0.05), (30, 200), StopRule(bar=0))
    stopped, full = (
        trainer_of(model).fit(fit).curve for fit in (request, Fit(request.params, request.counts))
    )
    assert 30 <= stopped["trees"][-1] < 200
    assert np.array_equal(request.cut(full)["rmse"], stopped["rmse"])
    assert (np.diff(full["seconds"]) > 0).all()


@pytest.mark.parametrize("model", family_names())
def test_a_saved_model_forecasts_as_its_estimator(model):
    family = get_family(model)
    params = family.counted(10) | (SMALL_NETWORK if model in NETWORKS else {})
    trained = trainer_of(model).refit(Refit(params, SEED))
    assert trained.forecasts == pytest.approx(forecasts_alone(family, params, ROWS))


@pytest.mark.parametrize("model", ORDINARY)
def test_folding_reads_only_the_coupled_parameters(model):
    family, read = get_family(model), set()

    class Spy(dict):
        def get(self, name, default=None):
            read.add(name)
            return super().get(name, default)

        def __getitem__(self, name):
            return self.get(name)

    for _, parameters in cases(model):
        point = Spy({name: values[-1] for name, values in parameters.items()})
        list(family.inert(point))
        family.is_prefix(point)
    assert bool(read) == bool(family.coupled)
    assert read <= family.coupled


@pytest.mark.parametrize("model", SHIPPED)
def test_the_default_budget_buys_several_fits_of_the_shipped_space(model):
    space = load_space(model)
    for start in space.family.starts:
        assert start.keys() <= space.family.parameters.keys()
        assert 0 < space.family.work(space.nearest(start).params, space.counts[-1]) < DEFAULT_WORK / 4


PAPER_WINNERS = {
    "gbdt": [
        {"learning_rate": 0.1, "max_depth": 5, "min_samples_leaf": 20, "subsample": 0.8},
        {"learning_rate": 0.2, "max_depth": 5, "min_samples_leaf": 40, "subsample": 0.8},
    ],
    "xgboost": [{"learning_rate": 0.3, "max_depth": 4}],
    "lightgbm": [
        {"learning_rate": 0.2, "max_depth": 4, "subsample": 0.8, "max_bin": 4000, "reg_lambda": l2}
        for l2 in (0.0, 1.0)
    ],
    "catboost": [
        {"learning_rate": 0.12, "depth": 4, "subsample": 0.8, "border_count": 1000, "l2_leaf_reg": 1.5}
    ],
}


@pytest.mark.parametrize("model", PAPER_WINNERS)
def test_the_shipped_space_is_full_size_and_holds_the_papers_winners(model):
    space = load_space(model)
    fits = [space.candidate_number(number).params for number in range(space.fits)]
    assert space.counts == (100, 200, 300, 400, 500, 600)
    assert len({str(sorted(params.items())) for params in fits}) == space.fits >= 6667
    assert all(space.family.effective(winner) in fits for winner in PAPER_WINNERS[model])


@pytest.mark.parametrize("model", ORDINARY)
def test_folds_pool_their_validation_rows(model):
    family, x, y = get_family(model), ROWS.x_train, ROWS.y_train
    folds = Rows(x[:800], y[:800], x[800:1000], y[800:1000]), Rows(x[:995], y[:995], x[1000:], y[1000:])
    trainer, params = Trainer(job_on(model, folds, SEED)), quick(model, 0.2) | family.counted(10)
    expected = np.concatenate([forecasts_alone(family, params, rows) for rows in folds])
    counts = (10, 20) if family.count_parameter else (1,)
    row = at_counts(trainer.fit(Fit(quick(model, 0.2), counts)).curve, counts)[0]
    assert (row["rmse"], row["mae"]) == pytest.approx(errors(y[800:], expected)[:2], rel=1e-6)
    refitted = [trainer.refit(Refit(params, SEED, fold)).forecasts for fold in range(2)]
    assert np.concatenate(refitted) == pytest.approx(expected)
