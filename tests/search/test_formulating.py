"""A search on the set auto."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor

from tests.farms import make_farm
from tests.store.inline import tune_inline
from tuner.data.formulations import Formulation
from tuner.data.options import DataOptions
from tuner.data.table import load_table
from tuner.report.trials import trials_frame
from tuner.store.ledger import Ledger

SPACE = {"n_estimators": [10, 30], "num_leaves": [4, 8], "learning_rate": [0.1, 0.3], "max_bin": [31]}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Output follows the wind two steps late, so that the best formulation can foresee it."""
    farm, path = make_farm(1500), tmp_path_factory.mktemp("farm") / "farm.csv"
    farm.assign(power=farm["power"].shift(2)).dropna().to_csv(path, index=False)
    return path


def table_of(export, name="auto", **options):
    return load_table(DataOptions(data=(export,), input_set=name, **options))


def trials_of(store):
    with Ledger(store) as ledger:
        study = ledger.study()
        design, steps = study.design, ledger.steps(study.id)
        trials = trials_frame(design, steps)
        return trials, ledger.facts(study.id).get("formulations")


def test_every_trial_equals_the_estimator_on_its_formulations_table(export, tmp_path):
    table = table_of(export)
    tuned = tune_inline(table, tmp_path, SPACE)
    trials, fact = trials_of(tmp_path)
    assert {name.split("+")[0] for name in trials["formulation"]} == {"last", "linear", "none"}
    assert len(trials[trials["formulation"] == fact["chosen"]]) == 8
    for name, own in trials.groupby("formulation"):
        frame = table_of(export, name).exported()
        train, validation = (frame[frame["split"] == each] for each in ("train", "validation"))
        for trial in own.to_dict("records")[:3]:
            model = LGBMRegressor(**{key: trial[key] for key in SPACE}, random_state=0, n_jobs=1, verbose=-1)
            model.fit(train.iloc[:, 4:], train["target"] - train["baseline"])
            missed = validation["target"] - validation["baseline"] - model.predict(validation.iloc[:, 4:])
            assert 100 * np.sqrt(np.mean(missed**2)) / table.normaliser == pytest.approx(trial["val_nrmse"])
    rows = tuned.reported
    assert rows["tuned"].scores["val_nrmse"] == pytest.approx(trials["val_nrmse"].min())
    assert rows["default"].params == {"formulation": rows["tuned"].params["formulation"]}

    errors = {each["formulation"]: each["error"] for each in fact["tried"]}
    start = Formulation.parse(fact["tried"][0]["formulation"])
    assert errors[fact["chosen"]] == min(errors.values())
    assert errors[start.name.replace("lags3", "lags1")] > errors[start.name]


@pytest.mark.parametrize("strategy", ["auto", "random"])
def test_a_search_in_instalments_equals_one_in_a_single_run(export, tmp_path, strategy):
    table = table_of(export, folds=2)
    for fits in (3, 14, 15):
        last = tune_inline(table, tmp_path / "parts", SPACE, strategy=strategy, fits=fits)
    whole = tune_inline(table, tmp_path / "whole", SPACE, strategy=strategy, fits=15)
    assert last.reported["tuned"].scores == whole.reported["tuned"].scores
    (parts, fact), (single, same_fact) = trials_of(tmp_path / "parts"), trials_of(tmp_path / "whole")
    compared = ["formulation", *SPACE, "val_nrmse"]
    assert parts[compared].equals(single[compared])
    assert fact == same_fact
    assert tune_inline(table, tmp_path / "parts", SPACE, strategy=strategy, fits=4).fits_run == 0
    assert trials_of(tmp_path / "parts")[1] == fact


def test_a_named_formulation_is_not_searched_and_shares_the_fits_of_auto(export, tmp_path):
    tune_inline(table_of(export), tmp_path, SPACE)
    chosen = trials_of(tmp_path)[1]["chosen"]
    assert tune_inline(table_of(export, chosen), tmp_path, SPACE).fits_run == 0
    assert set(trials_of(tmp_path)[0]["formulation"]) == {chosen}


def test_a_search_scores_the_same_trials_whatever_the_store_holds(export, tmp_path):
    space, table = SPACE | {"n_estimators": [20, 60, 200], "learning_rate": [0.3]}, table_of(export)
    fresh, reusing = (tune_inline(table, tmp_path, space, name=name) for name in "ab")
    assert reusing.fits_run == 0
    assert reusing.combinations == fresh.combinations


def test_the_default_budget_is_left_for_the_second_stage(export, tmp_path, monkeypatch):
    monkeypatch.setattr("tuner.core.budget.FORMULATED_WORK", 0.001)
    table = table_of(export)
    tune_inline(table, tmp_path, SPACE, strategy="random")
    neighbours = list(Formulation.start(table.candidates).neighbours(table.candidates))
    assert len(trials_of(tmp_path)[1]["tried"]) > len(neighbours)


def test_no_choice_depends_on_the_test_range(export, tmp_path):
    farm = pd.read_csv(export)
    farm.loc[1360:, "power"] *= 0.5
    farm.to_csv(other := tmp_path / "farm.csv", index=False)
    one, two = (tune_inline(table_of(each), tmp_path, SPACE) for each in (export, other))
    assert two.fits_run == 0
    before, after = (each.reported for each in (one, two))
    assert all(before[role].params == after[role].params for role in before)
    assert before["tuned"].scores["test_nrmse"] != after["tuned"].scores["test_nrmse"]
    assert one.interval_scores["val_pinball"] == two.interval_scores["val_pinball"]
