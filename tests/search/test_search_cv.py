"""SearchCV is held against GridSearchCV itself."""

import pickle
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import estimator_checks_generator
from xgboost import XGBRegressor

from tuner import SearchCV
from tuner.search.cv import training

X, Y = make_friedman1(240, 5, noise=1.0, random_state=0)
RNG = np.random.default_rng(0)
WEIGHTS, LABELS = RNG.uniform(0.2, 3, len(Y)), np.digitize(Y, [11, 17])
FRAME = pd.DataFrame(
    np.where(RNG.random(X.shape) < 0.1, np.nan, X), 3 * RNG.permutation(len(Y)), list("abcde")
)
FRAME["kind"] = pd.Categorical(np.array(list("xyz"))[(LABELS + (RNG.random(len(Y)) < 0.3)) % 3])
SERIES = pd.Series(Y, FRAME.index, name="power")
TREES = {"n_estimators": [9, 3], "learning_rate": [0.1, 0.3]}


def lightgbm(**params):
    return LGBMRegressor(verbose=-1, n_jobs=1, min_child_samples=5, **params)


def catboost(**params):
    return CatBoostRegressor(verbose=0, thread_count=1, allow_writing_files=False, depth=3, **params)


def gbdt(**params):
    return GradientBoostingRegressor(min_samples_leaf=15, random_state=0, **params)


@pytest.fixture
def alone(monkeypatch):
    """The combinations that the estimator itself was fitted for, in this process, once per fold."""
    fitted, fit_and_score = [], training._fit_and_score

    def counted(*arguments, **keywords):
        fitted.append(keywords["parameters"])
        return fit_and_score(*arguments, **keywords)

    monkeypatch.setattr(training, "_fit_and_score", counted)
    return fitted


def assert_same_results(ours, theirs):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, expected in theirs.cv_results_.items():
        found = ours.cv_results_[name]
        if name.startswith("param"):
            assert repr(found) == repr(expected)
        elif not name.endswith("_time"):
            np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9, err_msg=name)


def assert_same(estimator, grid, x=X, y=Y, fit=None, **options):
    options, fit = {"cv": 3} | options, fit or {}
    ours, theirs = (each(estimator, grid, **options).fit(x, y, **fit) for each in (SearchCV, GridSearchCV))
    assert_same_results(ours, theirs)
    fitted = [name for name in vars(theirs) if name.endswith("_") and not name.startswith("_")]
    assert sorted(fitted) == sorted(name for name in vars(ours) if name.endswith("_"))
    for name in set(fitted) - {"cv_results_", "refit_time_", "best_score_", "best_estimator_"}:
        assert repr(getattr(ours, name)) == repr(getattr(theirs, name))
    assert getattr(ours, "best_score_", 0) == pytest.approx(getattr(theirs, "best_score_", 0))
    if theirs.refit:
        assert type(ours.best_estimator_) is type(theirs.best_estimator_)
        np.testing.assert_allclose(ours.predict(x), theirs.predict(x), rtol=1e-9)
    return ours, theirs


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (lightgbm(colsample_bytree=0.6), TREES | {"subsample": [0.5, 1.0], "max_bin": np.array([15, 63])}),
        (lightgbm(objective="quantile", alpha=0.8), {"num_iterations": range(2, 5), "lambda_l2": [0, 9]}),
        (lightgbm(n_estimators=4), {"num_leaves": [3, 5], "monotone_constraints": [None, [1, 0, 0, 1, 0]]}),
        (XGBRegressor(n_jobs=1, max_depth=3, subsample=0.7), TREES),
        (catboost(), TREES),
        (gbdt(subsample=0.8), TREES | {"loss": ["squared_error", "huber"]}),
    ],
)
@pytest.mark.filterwarnings("ignore:Found `num_iterations`", "ignore:The scoring CatBoost")
def test_boosters_share_their_fits_and_change_no_result(estimator, grid, alone):
    assert_same(estimator, grid, fit={"sample_weight": WEIGHTS}, return_train_score=True)
    assert not alone


@pytest.mark.parametrize(
    "estimator",
    [
        lightgbm(),
        XGBRegressor(n_jobs=1, max_depth=3, enable_categorical=True),
        catboost(cat_features=("kind",)),
    ],
)
def test_missing_values_and_categories_go_to_the_library(estimator, alone):
    assert_same(estimator, TREES, FRAME, SERIES)
    assert not alone


@pytest.mark.parametrize(
    ("estimator", "grid", "options"),
    [
        (lightgbm(boosting_type="dart"), TREES, {}),
        (lightgbm(random_state=np.random.RandomState(0), colsample_bytree=0.5), TREES, {}),
        (lightgbm(), TREES, {"scoring": lambda model, x, y: -model.feature_importances_.sum()}),
        (catboost(), {"iterations": [3, 6]}, {}),
        (gbdt(n_iter_no_change=1, tol=3), TREES, {}),
    ],
)
def test_what_cannot_be_shared_exactly_is_fitted_alone(estimator, grid, options, alone):
    ours, _ = assert_same(estimator, grid, **options)
    assert len(alone) == 3 * len(ours.cv_results_["params"])


@pytest.mark.parametrize(
    ("cv", "fit"),
    [
        (TimeSeriesSplit(2, gap=5), {}),
        (ShuffleSplit(1, test_size=0.3, random_state=0), {}),
        (GroupKFold(3), {"groups": np.arange(len(Y)) % 7}),
        ([(np.arange(100).repeat(2), np.arange(90, 150)), (LABELS > 0, LABELS == 0)], {}),
    ],
)
def test_any_splitter(cv, fit, alone):
    assert_same(lightgbm(), TREES, cv=cv, fit=fit, return_train_score=True)
    assert not alone


SCORERS = {"rmse": "neg_root_mean_squared_error", "loss": make_scorer(mean_pinball_loss, alpha=0.9)}


@pytest.mark.parametrize(
    ("scoring", "refit"),
    [
        ("neg_median_absolute_error", True),
        (SCORERS, "loss"),
        (["r2", "neg_max_error"], False),
        (SCORERS, lambda results: int(results["std_test_rmse"].argmin())),
        (lambda model, x, y: {"r2": model.score(x, y), "first": model.predict(x)[0]}, "r2"),
    ],
)
@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
def test_any_scorers_and_refit(scoring, refit):
    assert_same(lightgbm(), TREES, fit={"sample_weight": WEIGHTS}, scoring=scoring, refit=refit)


def test_metadata_is_routed(alone):
    with sklearn.config_context(enable_metadata_routing=True):
        model = gbdt().set_fit_request(sample_weight=True)
        scorer = make_scorer(mean_pinball_loss).set_score_request(sample_weight="for_scoring")
        assert_same(model, TREES, fit={"sample_weight": WEIGHTS, "for_scoring": 1 / WEIGHTS}, scoring=scorer)
        assert not alone
        # A pipeline may send the weights to its earlier steps too.
        steps = make_pipeline(StandardScaler().set_fit_request(sample_weight=True), model)
        grid = {"gradientboostingregressor__n_estimators": [2, 4]}
        assert_same(steps, grid, fit={"sample_weight": WEIGHTS, "for_scoring": WEIGHTS}, scoring=scorer)


def test_a_list_of_grids_may_overlap_and_swap_a_pipelines_steps(alone):
    steps = Pipeline([("select", SelectKBest(f_regression, k=4)), ("model", lightgbm(n_estimators=5))])
    grids = [
        {"select__k": [2, 3], "model__n_estimators": [2, 4]},
        {"select__k": [3], "model__n_estimators": [4, 7]},
        {
            "select": ["passthrough", StandardScaler()],
            "model": [gbdt(), gbdt(max_depth=1)],
            "model__n_estimators": [3],
        },
        {"model": [Ridge()], "model__alpha": [0.1, 10]},
        {},
    ]
    assert_same(steps, grids, fit={"model__sample_weight": WEIGHTS})
    assert len(alone) == 3 * 2


@pytest.mark.parametrize("model", [lightgbm(), XGBRegressor(n_jobs=1, max_depth=3), gbdt()])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_pipeline_may_encode_its_inputs(model):
    sparse = make_column_transformer((OneHotEncoder(), ["kind"]), sparse_threshold=1)
    by_target = make_column_transformer((TargetEncoder(cv=sklearn.model_selection.KFold(2)), ["kind"]))
    steps = Pipeline([("encode", sparse), ("model", model)])
    grid = {"encode": [sparse, by_target], "model__n_estimators": [2, 5]}
    assert_same(steps, grid, FRAME, SERIES, return_train_score=True)


def test_a_pipelines_steps_see_the_test_and_the_training_rows_apart(alone):
    steps = Pipeline([("centre", FunctionTransformer(lambda x: x - x.mean(axis=0))), ("model", lightgbm())])
    assert_same(steps, {"model__n_estimators": [2, 5]}, return_train_score=True)
    assert not alone


def test_a_default_that_changes_with_the_tree_count_parts_the_fits(alone):
    model = catboost(cat_features=("kind", "other"), learning_rate=0.1).set_params(depth=2)
    grids = [{"iterations": [199, 200]}, {"iterations": [200], "max_ctr_complexity": [1]}]
    assert_same(model, grids, FRAME[["kind"]].assign(other=LABELS), SERIES, cv=2, refit=False)
    assert not alone


def test_any_other_estimator():
    assert_same(LGBMClassifier(verbose=-1, n_jobs=1), TREES, X, LABELS, scoring="neg_log_loss")
    assert_same(KMeans(random_state=0, n_init=1), {"n_clusters": [2, 3]}, X, None)
    assert_same(SVC(kernel="precomputed"), {"C": [0.1, 1], "class_weight": [None, {0: 5}]}, X @ X.T, LABELS)
    assert_same(Ridge(), {"alpha": [1, 1, 1.0]}, X.tolist(), np.c_[Y, -Y])
    texts = [f"word{label} other{row % 5}" for row, label in enumerate(LABELS)]
    steps = make_pipeline(CountVectorizer(), LogisticRegression())
    assert_same(steps, {"countvectorizer__ngram_range": [(1, 1), (1, 2)]}, texts, LABELS)


class Fragile(RegressorMixin, BaseEstimator):
    def __init__(self, refuses=None):
        self.refuses = refuses

    def fit(self, x, y):
        if self.refuses == y[0]:
            raise KeyError("not this fold")
        self.mean_ = y.mean()
        return self

    def predict(self, x):
        return np.full(len(x), self.mean_)


@pytest.mark.parametrize("error_score", [np.nan, 5])
@pytest.mark.parametrize(
    ("estimator", "grid", "scoring"),
    [
        (Fragile(), {"refuses": [None, Y[80]]}, None),
        (Fragile(), {"refuses": [Y[80], None]}, lambda model, x, y: {"a": model.mean_, "b": 1}),
        (lightgbm(), {"n_estimators": [2, 4], "num_leaves": [1, 3]}, ["r2", "neg_max_error"]),
    ],
)
@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_a_failed_fit_gets_the_error_score(estimator, grid, scoring, error_score):
    with pytest.warns(FitFailedWarning) as caught:
        assert_same(estimator, grid, scoring=scoring, error_score=error_score, refit=False)
    ours, theirs = (str(each.message).split("\n")[1] for each in caught if each.category is FitFailedWarning)
    assert ours == theirs


def test_a_scorer_that_fails_on_a_shared_fit_does_so_as_in_grid_search():
    with pytest.warns(UserWarning, match="Scoring failed"):
        assert_same(lightgbm(), TREES, y=Y - 5, scoring="neg_mean_squared_log_error", error_score=-9)


@pytest.mark.parametrize(
    ("estimator", "grid", "options", "error", "message"),
    [
        (Fragile(), {"refuses": [Y[0]]}, {"error_score": "raise"}, KeyError, "not this fold"),
        (lightgbm(), {"num_leaves": [0, 1]}, {}, ValueError, "All the 10 fits failed"),
        (gbdt(), {"depth": [1]}, {}, ValueError, "Invalid parameter 'depth'"),
        (gbdt(), {"max_depth": 3}, {}, TypeError, "needs to be a list"),
        (gbdt(), TREES, {"scoring": SCORERS}, ValueError, "refit must be set to a scorer key"),
    ],
)
def test_mistakes_raise_what_grid_search_raises(estimator, grid, options, error, message):
    for search in (GridSearchCV, SearchCV):
        with pytest.raises(error, match=message):
            search(estimator, grid, **options).fit(X, Y)


@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_the_best_estimator_is_scikit_learns_own_with_all_its_attributes(loss, monkeypatch):
    model = gbdt(subsample=0.7, loss=loss)
    theirs = clone(model).set_params(n_estimators=6).fit(X, Y, WEIGHTS)
    monkeypatch.setattr(sklearn.tree.DecisionTreeRegressor, "fit", None)
    ours = SearchCV(model, {"n_estimators": [6]}, cv=2).fit(X, Y, sample_weight=WEIGHTS).best_estimator_
    ours = pickle.loads(pickle.dumps(ours))
    assert (vars(ours).keys(), ours.get_params()) == (vars(theirs).keys(), theirs.get_params())
    for name in ("feature_importances_", "train_score_", "oob_improvement_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    np.testing.assert_allclose(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))


def test_threads_and_processes_give_the_same_and_take_a_notebooks_functions(tmp_path):
    assert_same(XGBRegressor(max_depth=3, subsample=0.7), TREES, n_jobs=2)
    with joblib.parallel_config(max_nbytes=1, temp_folder=tmp_path):  # as if the arrays were large
        assert_same(Ridge(), {"alpha": [1, 10]}, n_jobs=2, scoring=lambda model, x, y: model.coef_[0])
        assert_same(catboost(), TREES, FRAME.drop(columns="kind"), SERIES, n_jobs=2)
        assert not list(tmp_path.glob("*/*"))
    with pytest.raises(ValueError, match="'alpha' parameter"):
        SearchCV(Ridge(), {"alpha": [1, -1]}, n_jobs=2, error_score="raise").fit(X, Y)


def test_it_clones_pickles_and_nests():
    ours, theirs = (each(lightgbm(), TREES, cv=2) for each in (SearchCV, GridSearchCV))
    np.testing.assert_allclose(cross_val_score(ours, X, Y, cv=2), cross_val_score(theirs, X, Y, cv=2))
    assert_same(ours, {"estimator__num_leaves": [2, 4]}, cv=2)
    copy = pickle.loads(pickle.dumps(clone(ours).fit(X, Y)))
    np.testing.assert_array_equal(copy.predict(X), theirs.fit(X, Y).predict(X))


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [(GaussianNB(), {"var_smoothing": [1e-9]}), (GradientBoostingRegressor(), {"n_estimators": [2, 15]})],
)
def test_it_passes_every_estimator_check_that_grid_search_passes(estimator, grid):
    def passes(search, check):
        with warnings.catch_warnings(action="ignore"):
            try:
                check(search)
            except Exception:
                return False
        return True

    ours, theirs = (each(estimator, grid, cv=2, error_score="raise") for each in (SearchCV, GridSearchCV))
    checks = [check for _, check in estimator_checks_generator(ours)]
    assert len(checks) > 40
    assert [
        check for check in checks if not passes(clone(ours), check) and passes(clone(theirs), check)
    ] == []
