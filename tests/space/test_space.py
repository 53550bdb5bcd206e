import pytest

from tuner.errors import InputError
from tuner.families import get_family
from tuner.space import load_space, parse_space, wide_space


@pytest.fixture
def load(tmp_path):
    def load(parameters, model="lightgbm"):
        path = tmp_path / "mine.yaml"
        path.write_text(f"model: {model}\nparameters:\n  {parameters}\n")
        return load_space(None, path)

    return load


@pytest.mark.parametrize(
    ("model", "parameters", "expected"),
    [
        ("lightgbm", "lerning_rate: [0.1]", r"parameters.lerning_rate.*Did you mean 'learning_rate'"),
        ("xgboost", "reg_alfa: [0]", r"Did you mean 'reg_alpha'"),
        ("lightgbm", "min_child_samples: [5]\n  min_data_in_leaf: [5]", r"min_data_in_leaf: .*already given"),
        ("lightgbm", "num_threads: [2]", r"--workers"),
        ("catboost", "random_state: [2]", r"--seed"),
        ("lightgbm", "n_jobs: [2]", r"--workers"),
        ("gbdt", "n_iter_no_change: [2]", r"list the counts"),
        ("lightgbm", "max_depth: [3.5]", r"max_depth: 3.5 .*whole number"),
        ("lightgbm", "max_depth: [true]", r"max_depth: True .*whole number"),
        ("lightgbm", "learning_rate: [fast]", r"'fast' .*number above 0"),
        ("lightgbm", "learning_rate: [.nan]", r"nan .*number above 0"),
        ("lightgbm", "subsample: [1.5]", r"at most 1"),
        ("lightgbm", "subsample: [1, 1.0]", r"listed twice"),
        ("lightgbm", "max_depth: []", r"max_depth: the list is empty"),
        ("lightgbm", "max_depth: 3", r"max_depth: 3 stands alone"),
        ("lightgbm", "max_depth: {valus: [3]}", r"Did you mean 'values'"),
        ("lightgbm", "max_depth: {min: 5, max: 2}", r"min must be below max"),
        ("lightgbm", "max_depth: {min: 2, max: 5, distribution: uniform}", r"int_uniform"),
        ("lightgbm", "reg_alpha: {min: 0, max: 1, distribution: log_uniform_values}", r"above 0"),
        ("lightgbm", "eta: {min: 0.01, max: 0.3, distribution: log_uniform}", r"write log_uniform_values"),
        ("lightgbm", "subsample: {min: -1, max: 2, distribution: log_uniform}", r"at most 1.*exp\(max\)"),
        ("lightgbm", "max_depth: [3]\nmethod: hyperband", r"method: .*grid, random, bayes"),
        ("lightgbm", "monotone_constraints: [[2, 0]]", r"a sign per input"),
        ("xgboost", "objective: ['reg:quantileerror']", r"needs quantile_alpha"),
        ("lightgbm", "max_depth: [3\n  num_leaves: [4]", r"line \d: not valid YAML"),
        ("lightgbm", "max_depth: [3]\n  max_depth: [4]", r"line 4.*'max_depth' is given twice"),
        ("lightgbm", "max_depth: " + "[" * 50 + "]" * 50, r"levels deep"),
        ("lightgbm", "max_depth: &a [*a]", r"more than 100,000 values"),
        ("catboost", "bootstrap_type: [No]", r"in quotes"),
        ("lightgbm", "objective: [huber, quantile]\n  alpha: [5]", r"alpha below 1"),
        ("lightgbm", "n_estimators: {min: 1, max: 20000}", r"Add a step"),
        ("extra_trees", "max_samples: [0.5]", r"max_samples needs bootstrap"),
        ("svr", "max_iter: [-1]", r"from 1 to"),
        ("knn", "n_estimators: [10]", r"not a tunable parameter of knn"),
        ("catbost", "depth: [3]", r"Did you mean 'catboost'"),
    ],
)
def test_a_mistake_is_refused_with_the_file_the_key_and_the_fix(load, model, parameters, expected):
    with pytest.raises(InputError, match=rf"mine.yaml.*{expected}"):
        load(parameters, model)


def test_a_space_for_another_model_is_refused(load, tmp_path):
    load("max_depth: [3]")
    with pytest.raises(InputError, match="for lightgbm, but --model is xgboost"):
        load_space("xgboost", tmp_path / "mine.yaml")


def test_every_spelling_of_a_dimension(load):
    space = load(
        "n_estimators: {min: 100, max: 300, q: 100}\n  max_depth: {min: 5, max: 7}\n"
        "  reg_alpha: [1e-3, 1]\n  subsample: {min: 0.1, max: 0.3, q: 0.1}\n"
        "  subsample_freq: {value: 1}\n  max_bin: {values: [63, 15]}"
    )
    assert {name: each.values for name, each in space.dimensions.items()} == {
        "n_estimators": (100, 200, 300),
        "max_depth": (5, 6, 7),
        "reg_alpha": (0.001, 1),
        "subsample": (0.1, 0.2, 0.3),
        "subsample_freq": (1,),
        "max_bin": (15, 63),
    }
    assert (space.combinations, space.fits) == (108, 36)


def test_ranges_stay_within_their_ends_and_survive_the_record(load):
    space = load(
        "learning_rate: {min: 0.01, max: 0.3, distribution: log_uniform_values}\n"
        "  num_leaves: {min: 4, max: 256, distribution: q_log_uniform_values}"
    )
    assert space.combinations is None
    assert [space.axes["num_leaves"].at(position) for position in (0, 0.5, 1)] == [4, 32, 256]
    assert space.axes["learning_rate"].extremes == (0.01, 0.3)
    assert parse_space(space.document()).dimensions == space.dimensions


def test_a_position_outside_an_axis_gives_its_nearer_end(load):
    for axis in load("reg_alpha: [1, 2, 3]\n  reg_lambda: {min: 1.0, max: 3.0}").axes.values():
        assert (axis.at(-0.5), axis.at(1.5)) == (1, 3)


def test_an_inert_parameter_is_folded_and_explained(load):
    space = load("n_estimators: [10, 20]\n  subsample: [0.5, 0.8]")
    assert (space.combinations, space.fits) == (4, 1)
    assert space.notes == ("subsample has no effect unless subsample_freq is above 0",)


def test_a_vast_space_is_counted_without_listing_it(load):
    names = ("min_child_samples", "max_bin", "min_data_in_bin", "subsample_for_bin")
    space = load("\n  ".join(f"{name}: {{min: 2, max: 1001}}" for name in names))
    assert space.fits == 1000**4


def test_other_names_of_parameters_and_objectives_give_the_same_space(load):
    theirs = load("num_iterations: [5, 9]\n  min_data_in_leaf: [5]\n  objective: [mae, l2]")
    ours = load("n_estimators: [5, 9]\n  min_child_samples: [5]\n  objective: [regression_l1, regression]")
    assert theirs.document() == ours.document()


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("[1, 0, -1]", "(1,0,-1)"),
        ("[[1, 0, -1]]", "(1,0,-1)"),
        ("{value: [1, 0, -1]}", "(1,0,-1)"),
        ("['1,0,-1']", "(1,0,-1)"),
        ("['(1, 0, -1)']", "(1, 0, -1)"),
        ("{speed: 1}", '{"speed": 1}'),
        ("[{vítr: 1, age: -1}]", '{"age": -1, "v\\u00edtr": 1}'),
    ],
)
def test_monotone_constraints_are_read_in_every_form_and_survive_the_record(load, written, value):
    space = load(f"monotone_constraints: {written}")
    assert space.axes["monotone_constraints"].values == (value,)
    assert parse_space(space.document()).dimensions == space.dimensions


@pytest.mark.parametrize(("signs", "expected"), [("[1, 0]", "each of the 3"), ("{sped: 1}", "mean 'speed'")])
def test_monotone_constraints_must_fit_the_inputs(load, signs, expected):
    with pytest.raises(InputError, match=expected):
        load(f"monotone_constraints: {signs}").check_inputs(3, ("speed", "power", "hour"))


def test_a_sweep_of_weights_and_biases_is_read_as_it_is(load):
    space = load(
        "learning_rate: {min: -4.6052, max: 0, distribution: log_uniform}\n"
        "  num_leaves: {min: 1.3863, max: 5.5452, distribution: q_log_uniform}\n"
        "program: train.py\nmethod: bayes\nmetric: {name: val/MAE, goal: minimize}"
    )
    assert (space.strategy, space.metric) == ("auto", "mae")
    assert [space.axes["learning_rate"].at(position) for position in (0, 0.5, 1)] == [0.01, 0.1, 1]
    assert [space.axes["num_leaves"].at(position) for position in (0, 0.5, 1)] == [4, 32, 256]


def test_a_space_that_crosses_alternatives_folds_what_does_not_apply(load):
    space = load(
        "bootstrap_type: [Bayesian, Bernoulli, 'No']\n  subsample: [0.5, 0.8]\n"
        "  bagging_temperature: [0, 1, 2]",
        "catboost",
    )
    assert (space.combinations, space.fits) == (18, 3 + 2 + 1)
    assert "subsample applies only if bootstrap_type is MVS or Bernoulli" in space.notes


@pytest.mark.parametrize("model", ["lightgbm", "xgboost", "catboost", "gbdt"])
def test_one_fit_of_a_wide_space_answers_all_its_tree_counts(model):
    space = wide_space(get_family(model))
    counts = space.nearest({}).counts
    assert (space.is_finite, counts[0], counts[-1]) == (False, 25, 3200)
