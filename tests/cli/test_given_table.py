"""`--table`: a table that the user made."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor

import tuner
from tests.farms import make_farm
from tuner.core.options import SearchOptions
from tuner.data.experiment import load_experiment
from tuner.data.given import table_for
from tuner.data.options import DataOptions
from tuner.data.table import load_table
from tuner.space import wide_space
from tuner.tuning.planning import plan_comparison

SPACE = {"n_estimators": [5, 20], "num_leaves": [4, 8]}
QUICK = {"strategy": "grid", "workers": 0, "mlflow": False}


def tune(store, model="lightgbm", report=False, **options):
    return tuner.tune(model, space=SPACE, store=store, report=report, **QUICK, **options)


def plain(rows=300):
    generator = np.random.default_rng(0)
    table = pd.DataFrame({"size (m²)": generator.normal(size=rows), "kind": generator.choice([*"abc"], rows)})
    return table.assign(target=table["size (m²)"] + 3 * table["kind"].eq("b"))


@pytest.mark.parametrize("input_set", ["2", "last+lags3+differences"])
def test_an_exported_table_gives_the_scores_of_its_export(tmp_path, input_set):
    make_farm(800).to_csv(farm := tmp_path / "farm.csv", index=False)
    table = load_table(DataOptions(data=(farm,), input_set=input_set))
    table.exported().to_csv(exported := tmp_path / "table.csv", index=False)
    expected = tune(tmp_path, data=farm, input_set=input_set).scores
    found = tune(tmp_path, table=exported, capacity=table.normaliser, report=True)
    compared = ["default", "tuned"], ["val_nrmse", "test_nrmse"]
    pd.testing.assert_frame_equal(found.scores.loc[compared], expected.loc[compared], rtol=1e-6)
    assert (found.report / "report.html").is_file()


def test_a_table_is_neither_shifted_nor_cleaned(tmp_path):
    table = plain().drop(columns="kind").assign(split=["train", "train", "validation", "test"] * 75)
    table.loc[::7, "size (m²)"], table.loc[::11, "size (m²)"] = -9999, np.nan
    found = tune(tmp_path, table=table, capacity=100)
    train, test = (table[table["split"] == each] for each in ("train", "test"))
    x_train, x_test = (each[["size (m²)"]].to_numpy(np.float32) for each in (train, test))
    alone = LGBMRegressor(**found.params, verbose=-1, n_jobs=1).fit(x_train, train["target"])
    missed = test["target"] - alone.predict(x_test)
    assert found.scores.loc["tuned", "test_nrmse"] == pytest.approx(np.sqrt(np.mean(missed**2)))


@pytest.mark.parametrize("has_split", [False, True])
def test_no_fold_trains_on_a_time_that_it_scores_or_a_later_one(tmp_path, has_split):
    times = pd.date_range("2024-01-01", periods=200, freq="h")
    one_farm_after_another = plain(600).assign(time=np.tile(times, 3))
    if has_split:
        one_farm_after_another["split"] = np.tile(["train"] * 175 + ["test"] * 25, 3)
    one_farm_after_another.to_parquet(file := tmp_path / "table.parquet")
    (experiment := tmp_path / "mine.yaml").write_text("split: {train: 0.6, validation: 0.2}")
    options = DataOptions(table=(file,), experiment=experiment, folds=4)
    table = table_for(options, load_experiment(options))
    time = table.frame["time"]
    assert len(table.folds) == 4
    for train_stop, start, stop in table.folds:
        assert time[:train_stop].max() < time[start:stop].min()
        assert train_stop > start - 3


def test_a_whole_study_takes_a_table_without_times_or_ranges(project):
    plain().to_parquet(project.folder / "table.parquet")
    spaces = {"lightgbm": SPACE, "xgboost": {"n_estimators": [20]}}
    (project.folder / "mine.yaml").write_text(
        json.dumps({"models": list(spaces), "spaces": spaces, "seeds": 1})
    )
    output, notices = project.run(
        "study", "mine.yaml", "--table", "table.parquet", "--name", "mine", "--workers", 0
    )
    assert "at random" in notices
    assert "MLflow is behind" not in notices
    assert "Blend:" in output
    assert tuner.studies(store=project.folder / "mlruns")["tuned_test_nrmse"].min() < 5
    assert "is reproduced" in project.run("reproduce", "mine", "--trials", 1, "--workers", 0)[0]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.rename(columns={"target": "targets"}), {}, "no column 'target'"),
        (lambda table: table.assign(split="dev"), {}, "split has 'dev'"),
        (lambda table: table.assign(time="01/02/2020"), {}, "not written like"),
        (lambda table: table[:40], {}, "validation range has 4 rows"),
        (lambda table: table[["target"]], {}, "no inputs"),
        (lambda table: table, {"horizon": "1h"}, "--horizon has no meaning"),
        (lambda table: table, {"capacity": {"a": 5, "b": 8}}, "Give a plain number"),
    ],
)
def test_a_wrong_table_is_refused_with_its_cause(tmp_path, change, options, message):
    with pytest.raises(tuner.InputError, match=message):
        tune(tmp_path, table=change(plain()), **options)


def test_without_a_baseline_the_terminal_shows_only_the_mean_and_two_fits_settle_nothing(project):
    plain().to_parquet(project.folder / "table.parquet")
    quick = ["--fits", "2", "--workers", "0", "--no-mlflow", "--no-report"]
    shown, _ = project.run("tune", "--model", "lightgbm", "--table", "table.parquet", *quick)
    assert "Skill is against the training mean." in shown
    assert "validation  mean" in shown
    assert "naive" not in shown
    assert "More fits may well help." in shown


def test_a_study_gives_each_booster_its_wide_space(tmp_path):
    plain().to_parquet(file := tmp_path / "table.parquet")
    plans = plan_comparison(DataOptions(table=(file,)), SearchOptions(space=Path("wide")), None)
    assert [plan.space.family.name for plan in plans] == ["gbdt", "xgboost", "lightgbm", "catboost"]
    assert all(plan.space.dimensions == wide_space(plan.space.family).dimensions for plan in plans)
    with pytest.raises(tuner.InputError, match="Name one with --model"):
        tuner.tune(table=file, space="wide", store=tmp_path)
