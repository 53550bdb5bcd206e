"""Random settings on awkward tables: a booster's shared fit forecasts what its estimator does alone.

To hunt with more seeds, set TUNER_TEST_SEEDS to their number.
"""

import os
import random
import re

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.ensemble import GradientBoostingRegressor
from xgboost import XGBRegressor

from tuner.core.fits import Fit, Refit, Rows, at_counts, identity
from tuner.core.metrics import errors
from tuner.core.problem import Fold, Problem
from tuner.errors import InputError
from tuner.families import booster_of, get_family
from tuner.space import parse_space
from tuner.workers import Job
from tuner.workers.training import Trainer

SEEDS = range(int(os.environ.get("TUNER_TEST_SEEDS", 6)))
SEED, COUNTS, INPUTS, SETTINGS_PER_TABLE = 3, (2, 7), 8, 5
REGRESSORS = {"lightgbm": LGBMRegressor, "xgboost": XGBRegressor, "catboost": CatBoostRegressor}

VALUES = [0, 1, 2, 3, 5, 8, 40, 100, 1000, 0.2, 0.5, 0.9, 1.3, -1, True, False, None]
SIGNS = [(1, 0, -1, 0, 0, 0, 0, 0), [0, 1, 0, 0, 0, 0, 0, 0]]
# Where a rule does not list its values, or where some would only be slow.
OWN_VALUES = {
    "learning_rate": [0.05, 0.3],
    "loss_function": ["MAE", "Huber:delta=2", "Quantile:alpha=0.8", "Poisson", "Tweedie:variance_power=1.4"],
    "monotone_constraints": SIGNS,
    "num_parallel_tree": [1, 2],
    "leaf_estimation_iterations": [1, 3],
    "model_shrink_rate": [0, 0.2],
    "depth": [1, 3, 5],
}
# What only a user's own estimator can have.
FIXED = {
    "lightgbm": {
        "random_state": [None, 7], "n_jobs": [2], "min_data_in_leaf": [3, 60], "feature_fraction": [0.5],
        "data_random_seed": [5], "categorical_feature": [[7]], "max_bin_by_feature": [[4, 30] * 4],
        "feature_pre_filter": [False], "use_missing": [False], "zero_as_missing": [True],
        "enable_bundle": [False], "is_enable_sparse": [False], "deterministic": [True],
        "force_col_wise": [True],
        "force_row_wise": [True], "histogram_pool_size": [0.01], "bagging_seed": [1], "drop_seed": [1],
        "feature_fraction_seed": [1], "extra_seed": [1], "cat_smooth": [1], "cat_l2": [1],
        "max_cat_threshold": [2], "max_cat_to_onehot": [9], "min_data_per_group": [5],
        "monotone_penalty": [1],
        "monotone_constraints_method": ["basic"], "interaction_constraints": [[[0, 1], [2, 3, 7]]],
        "feature_contri": [[0.5, 1] * 4], "reg_sqrt": [True],
        "uniform_drop": [True], "xgboost_dart_mode": [True],
    },
    "xgboost": {
        "random_state": [None, 7], "n_jobs": [2], "lambda": [4], "missing": [0], "enable_categorical": [True],
        "feature_types": [["q"] * INPUTS], "base_score": [0.7], "max_cat_to_onehot": [9], "device": ["cpu"],
        "max_cat_threshold": [2], "scale_pos_weight": [3], "validate_parameters": [False],
        "max_cached_hist_node": [2], "interaction_constraints": ["[[0, 1], [2, 3, 7]]"],
        "sampling_method": ["uniform"],
    },
    "catboost": {
        "random_seed": [7], "thread_count": [2], "cat_features": [None], "nan_mode": ["Max"],
        "ignored_features": [[1]], "has_time": [True],
        "per_float_feature_quantization": [["0:border_count=4"]],
        "one_hot_max_size": [9], "max_ctr_complexity": [2], "model_size_reg": [0], "mvs_reg": [2],
        "boost_from_average": [False], "leaf_estimation_backtracking": ["No"], "task_type": ["CPU"],
        "sampling_frequency": ["PerTreeLevel"], "fold_len_multiplier": [3], "feature_weights": [[0.5, 1] * 4],
    },
}  # fmt: skip
QUIET = {
    "lightgbm": {"verbose": -1, "n_jobs": 1},
    "xgboost": {"verbosity": 0, "n_jobs": 1},
    "catboost": {"silent": True, "allow_writing_files": False, "thread_count": 1},
}


def awkward_table(seed, form="float32"):
    """With constant, nearly constant, duplicated and exclusive columns. Some have few rows, or weights."""
    generator = np.random.default_rng(seed)
    train = generator.choice([40, 300, 1600])
    rows = train + generator.choice([train, 50])
    x = generator.normal(size=(rows, INPUTS))
    awkward = [
        np.ones(rows),
        np.zeros(rows),
        x[:, 0],
        np.abs(x[:, 3]),
        np.where(generator.random(rows) < 0.02, x[:, 4], 1),
        np.where(x[:, 1] > 1, x[:, 5], 0),
        np.where(x[:, 1] < -1, x[:, 6], 0),
        x[:, 2].round(),
    ]
    for column in range(3, 3 + generator.integers(5)):
        x[:, column] = awkward[generator.integers(len(awkward))]
    x[:, 7] = generator.integers(6, size=rows)
    x[-1, 7] = 6  # a category that training never sees
    y = np.exp(0.4 * x[:, :3].sum(axis=1)) + x[:, 7] % 3 + np.abs(x[:, 4]) + generator.random(rows)
    weights = generator.choice([0, 0.5, 4], train) if generator.random() < 0.4 else None
    if form == "float32":
        x = x.astype(np.float32)
    else:
        x[generator.random(rows) < 0.1, 1] = np.nan
        x[-5:, 2] = np.nan  # and none in training
    if form == "frame":
        x = pd.DataFrame(x, columns=list("abcdefgh"))
        x["h"] = pd.Categorical([f"kind {each:.0f}" for each in x["h"]])
    return Rows(x[:train], y[:train], x[train:], y[train:], train_weights=weights)


def random_setting(family, chance):
    setting = {}
    for name, kind in family.parameters.items():
        if name != family.count_parameter and chance.random() < (0.9 if name == "learning_rate" else 0.22):
            words = re.findall(r"[\w:]+", kind.rule)
            values = OWN_VALUES.get(name) or [each for each in VALUES + words if kind.accepts(each)]
            setting[name] = chance.choice(values)
    return setting


def forecasts_alone(estimator, rows):
    """None if the library refuses."""
    try:
        estimator.fit(rows.x_train, rows.y_train, sample_weight=rows.train_weights)
    except Exception as error:
        print("Refused:", error)
        return None
    return estimator.predict(rows.x_validation)


def forecasts_shared(family, params, count, rows, prepared):
    """As a search gets them: from a longer run on binned data that other settings have used."""
    params = family.effective(params | family.counted(count))
    del params[family.count_parameter]
    if not family.is_prefix(params):
        estimator = family.estimator(params | family.counted(count), SEED)
        return family.fitted(estimator, rows).predict(rows.x_validation)
    binning, seen = family.binning(params, rows), []
    if identity(binning) not in prepared:
        prepared[identity(binning)] = family.prepare(rows, binning, SEED)

    def watch(forecasts):
        seen.append(np.array(forecasts()))
        return False

    family.train(prepared[identity(binning)], params, SEED, COUNTS[-1], watch)
    assert len(seen) == COUNTS[-1]
    return seen[count - 1]


def assert_same(shared, alone, setting):
    np.testing.assert_allclose(shared, alone, rtol=0, atol=1e-6 * np.abs(alone).max(), err_msg=str(setting))


def two_equal_folds(rows):
    half = len(rows.y_train) // 2
    first, second = slice(half), slice(half, 2 * half)
    folds = Fold(first, second), Fold(second, first)
    return Problem(rows.x_train, rows.y_train, folds, weights=rows.train_weights)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("model", ["gbdt", *REGRESSORS])
def test_a_setting_of_a_space_scores_on_each_fold_as_its_estimator(model, seed):
    family, chance, problem = get_family(model), random.Random(seed), two_equal_folds(awkward_table(seed))
    trainer, folds = Trainer(Job(family, problem, SEED)), [problem.rows(fold) for fold in problem.folds]
    checked = 0
    while checked < SETTINGS_PER_TABLE:
        listed = {name: [value] for name, value in random_setting(family, chance).items()}
        try:
            space = parse_space({"parameters": listed | family.counted(list(COUNTS))}, family)
        except InputError:  # a pairing that cannot be
            continue
        count = chance.choice(COUNTS)
        candidate = space.candidate(space.nearest({}).points[0], count)
        setting = candidate.points[0] | family.counted(count)
        alone = [forecasts_alone(family.estimator(setting, SEED), rows) for rows in folds]
        if any(each is None for each in alone):
            continue
        outcome = trainer.fit(Fit(candidate.params, candidate.counts))
        assert outcome.error is None, setting
        for rows, forecasts, curve in zip(folds, alone, outcome.folds, strict=True):
            expected = errors(rows.y_validation, forecasts, rows.validation_weights)
            (row,) = at_counts(curve, (count,))
            assert (row["rmse"], row["mae"]) == pytest.approx(expected[:2], rel=1e-6), setting
        checked += 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("model", REGRESSORS)
def test_a_users_own_estimator_and_data_forecast_as_they_do_alone(model, seed):
    family, chance, form = get_family(model), random.Random(-seed), ["float64", "frame"][seed % 2]
    rows, prepared, checked = awkward_table(seed, form), {}, 0
    categories = {"xgboost": {"enable_categorical": True}, "catboost": {"cat_features": ["h"]}}
    while checked < SETTINGS_PER_TABLE:
        setting, count = random_setting(family, chance), chance.choice(COUNTS)
        setting |= {
            name: chance.choice(each) for name, each in FIXED[model].items() if chance.random() < 0.12
        }
        if form == "frame":
            setting |= categories.get(model, {})
        estimator = REGRESSORS[model](**QUIET[model] | setting | family.counted(count))
        params = booster_of(estimator).params_of(estimator)
        if params is not None and (alone := forecasts_alone(estimator, rows)) is not None:
            assert_same(forecasts_shared(family, params, count, rows, prepared), alone, setting)
            checked += 1


@pytest.mark.parametrize("model", REGRESSORS)
def test_every_fixed_parameter_is_among_those_drawn(model):
    assert get_family(model).fixed_parameters.keys() <= FIXED[model].keys()


@pytest.mark.parametrize(
    "estimator",
    [
        LGBMRegressor(eta=0.5),  # it loses to the default of learning_rate
        LGBMRegressor(min_child_samples=5, min_data_in_leaf=9),
        LGBMRegressor(early_stopping_round=5),
        LGBMRegressor(boosting_type="rf"),
        LGBMRegressor(objective=lambda y, forecasts: (forecasts - y, np.ones(len(y)))),
        LGBMRegressor(boost_from_average=False),  # its running forecasts can be off
        GradientBoostingRegressor(n_iter_no_change=3),
        XGBRegressor(booster="gblinear"),
        XGBRegressor(random_state=np.random.RandomState(0)),
        CatBoostRegressor(loss_function="RMSEWithUncertainty"),
        CatBoostRegressor(bootstrap_type="Bayesian", subsample=0.5),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_estimator_is_not_shared_unless_that_is_known_to_be_exact(estimator):
    assert booster_of(estimator).params_of(estimator) is None


def test_numpys_numbers_and_other_names_are_read_but_a_subclass_is_not():
    estimator = XGBRegressor(n_estimators=np.int64(30), eta=np.float64(0.2), seed=4, verbosity=2)
    expected = {"n_estimators": 30, "learning_rate": 0.2, "random_state": 4}
    assert identity(booster_of(estimator).params_of(estimator)) == identity(expected)
    assert booster_of(type("XGBRegressor", (XGBRegressor,), {})()) is None


def test_catboost_with_categories_shares_the_counts_on_either_side_of_200_trees():
    family, rows = get_family("catboost"), awkward_table(0, "frame")
    setting = {"learning_rate": 0.1, "depth": 3, "cat_features": ["h"]}
    assert not family.is_prefix(setting)
    for count in (199, 200):
        alone = CatBoostRegressor(**setting, **QUIET["catboost"], iterations=count)
        default = alone.fit(rows.x_train, rows.y_train).get_all_params()["max_ctr_complexity"]
        assert family.effective(setting | {"iterations": count})["max_ctr_complexity"] == default


def test_lightgbm_names_memory_where_its_histograms_would_not_fit(monkeypatch):
    monkeypatch.setattr("tuner.families.lightgbm._BYTES_PER_BIN", 2**40)
    trainer = Trainer(Job(get_family("lightgbm"), two_equal_folds(awkward_table(0))))
    assert re.search("num_leaves 999 needs .* of memory", trainer.fit(Fit({"num_leaves": 999}, (2,))).error)


@pytest.mark.parametrize(
    ("model", "loss"),
    [
        ("lightgbm", {"objective": "tweedie"}),
        ("xgboost", {"objective": "count:poisson", "max_delta_step": 0.0}),
        ("catboost", {"loss_function": "Poisson", "leaf_estimation_iterations": 1}),
        ("catboost", {"loss_function": "Tweedie:variance_power=1.5", "leaf_estimation_iterations": 1}),
    ],
)
def test_a_loss_with_a_log_link_is_scored_and_served_in_the_targets_unit(model, loss):
    family, problem = get_family(model), two_equal_folds(awkward_table(1))
    trainer, rows = Trainer(Job(family, problem, SEED)), problem.rows(problem.folds[-1])
    setting = loss | {"learning_rate": 0.1}
    alone = forecasts_alone(family.estimator(setting | family.counted(30), SEED), rows)
    served = trainer.refit(Refit(family.effective(setting | family.counted(30)), SEED)).forecasts
    scored = trainer.fit(Fit(family.effective(setting), (30,))).folds[-1][-1]
    assert_same(served, alone, setting)
    assert scored["rmse"] == pytest.approx(errors(rows.y_validation, alone, rows.validation_weights).rmse)
    assert alone.mean() == pytest.approx(rows.y_validation.mean(), rel=0.3)
