"""The main job, through the real command."""

import json

import pandas as pd
import pytest

from tests.farms import make_farm
from tuner.core.metrics import errors
from tuner.families import get_family

SPACE = {"n_estimators": [20, 40, 80], "learning_rate": [0.02, 0.05, 0.1, 0.3], "num_leaves": [4, 8, 16, 32]}
TIMELESS = ["n_estimators", "learning_rate", "num_leaves", "val_nrmse"]


@pytest.mark.parametrize("model", ["gbdt", "xgboost", "lightgbm", "catboost"])
def test_trials_and_the_logged_model_match_fits_on_the_exported_table(project, model):
    family = get_family(model)
    project.space(model, **{family.count_parameter: [10, 30]}, learning_rate=[0.1, 0.3], subsample=[0.7])
    result = project.tune("--strategy", "grid", "--seed", 5)
    about = json.loads(
        project.run("inspect", "--data", project.data, "--table", "table.parquet", "--json")[0]
    )
    ranges = dict(tuple(pd.read_parquet(project.folder / "table.parquet").groupby("split")))
    inputs = about["inputs"]

    def nrmse(predict, split):
        rows = ranges[split]
        return 100 * errors(rows["target"].to_numpy(), predict(rows[inputs])).rmse / about["normaliser"]

    def fitted(params):
        return family.estimator(params, 5).fit(ranges["train"][inputs], ranges["train"]["target"]).predict

    trials = project.trials()
    assert len(trials) == result["combinations"] == 4
    for params, score in zip(trials.iloc[:, :3].to_dict("records"), trials["val_nrmse"], strict=True):
        assert nrmse(fitted(params), "validation") == pytest.approx(score, rel=1e-6)
    assert result["tuned"]["val_nrmse"] == pytest.approx(trials["val_nrmse"].min(), rel=1e-6)
    assert result["default"]["test_nrmse"] == pytest.approx(nrmse(fitted({}), "test"), rel=1e-6)
    assert result["naive"]["test_nrmse"] == pytest.approx(nrmse(lambda x: x["EG(T-1)"], "test"), rel=1e-5)

    runs = project.runs().set_index("tags.tuner.role")
    assert sorted(runs.index) == ["default", "fit", "fit", "study", "tuned"]
    assert set(runs["status"]) == {"FINISHED"}
    assert runs.loc["fit", "metrics.val_nrmse"].min() == pytest.approx(trials["val_nrmse"].min())
    assert runs.loc["fit", "metrics.test_nrmse"].isna().all()
    mlflow = project.mlflow()
    curve = mlflow.MlflowClient().get_metric_history(runs.loc["fit", "run_id"].iloc[0], "curve/val_nrmse")
    assert [point.step for point in curve] == [10, 30]
    served = mlflow.pyfunc.load_model(f"runs:/{runs.loc['tuned', 'run_id']}/model")
    forecasts = served.predict(pd.read_csv(project.data)).set_index("time")["forecast"]
    tested = forecasts[ranges["test"]["time"]].to_numpy()
    assert nrmse(lambda _: tested, "test") == pytest.approx(result["tuned"]["test_nrmse"])
    assert {path.name for path in project.folder.iterdir()} == {
        "farm.csv",
        "space.yaml",
        "table.parquet",
        "my store",
    }


def test_a_budget_is_the_total_and_workers_and_ledger_do_not_change_the_search(project):
    project.space("lightgbm", **SPACE)
    assert project.tune("--fits", 5, "--parallel", 3, "--workers", 1)["fits_run"] == 5
    again = project.tune("--fits", 5, "--parallel", 3)
    assert (again["fits_run"], again["fits_reused"], project.count("refits")) == (0, 5, 2)
    extended = project.tune("--fits", 14, "--parallel", 3, "--workers", 1)
    assert (extended["study"], extended["fits_run"], extended["fits_reused"]) == (again["study"], 9, 5)
    assert (
        "already had a larger budget" in project.run(*project.tune_arguments("--fits", 5, "--parallel", 3))[1]
    )
    in_steps = project.trials()[TIMELESS]
    roles = project.runs()["tags.tuner.role"].value_counts()
    assert (roles["study"], roles["fit"], roles["tuned"], roles["default"]) == (1, 14, 1, 1)

    project.store = project.folder / "with a grid in it"
    project.tune("--strategy", "grid", "--fits", 8)
    at_once = project.tune("--fits", 14, "--parallel", 3, "--workers", 3)
    assert 0 < at_once["fits_reused"] < 14
    assert at_once["tuned"]["params"] == extended["tuned"]["params"]
    pd.testing.assert_frame_equal(project.trials()[TIMELESS], in_steps)


def test_the_test_range_changes_nothing_but_the_test_scores(project):
    project.space("lightgbm", **SPACE)
    before, trials = project.tune("--fits", 12), project.trials()[TIMELESS]
    farm = make_farm()
    farm.loc[2700:, "power"] = 1.1 * farm.loc[2700:, "power"].to_numpy()[::-1]
    farm.to_csv(project.data, index=False)
    project.store = project.folder / "another"
    after = project.tune("--fits", 12)
    pd.testing.assert_frame_equal(project.trials()[TIMELESS], trials)
    assert after["tuned"]["params"] == before["tuned"]["params"]
    assert after["tuned"]["test_nrmse"] != before["tuned"]["test_nrmse"]


def test_a_wider_space_reuses_fits_and_another_seed_does_not(project):
    project.space("lightgbm", n_estimators=[40], learning_rate=[0.05, 0.2])
    project.tune("--strategy", "grid", "--name", "mine")
    project.space("lightgbm", n_estimators=[25, 40], learning_rate=[0.05, 0.2], num_leaves=[8, 31])
    wider = project.tune("--strategy", "grid")
    assert (wider["fits_run"], wider["fits_reused"], wider["combinations"]) == (2, 2, 8)
    assert project.tune("--strategy", "grid", "--seed", 1)["fits_reused"] == 0

    assert "another space" in project.run(*project.tune_arguments("--name", "mine"), status=2)[1]
    assert len(project.trials("mine")) == 2
    assert "mine" in project.run("studies", "--store", project.store)[0]


def test_a_spent_time_budget_trains_nothing_more(project):
    project.space("lightgbm", learning_rate={"min": 0.01, "max": 0.3})
    first = project.tune("--budget", "1s")
    assert first["fits_run"] > 0
    assert not first["repeatable"]
    assert project.tune("--budget", "1s")["fits_run"] == 0


def test_the_table_says_when_the_default_wins(project):
    project.space("lightgbm", n_estimators=[2], subsample=[0.5, 0.8])
    output, notices = project.run("tune", "--data", project.data, "--space", "space.yaml")
    assert "The default beats the winner" in output
    assert "The winner does worse than" in output
    assert "Scored 2 of 2 combinations (100 %)" in output
    assert "subsample has no effect unless subsample_freq" in notices


def test_plan_counts_and_estimates(project):
    plan = json.loads(project.run("plan", "--model", "xgboost", "--data", project.data, "--json")[0])
    assert (plan["combinations"], plan["fits"]) == (40_320, 6_720)
    assert 0 < plan["default_seconds"] < plan["grid_seconds"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["tune"], "--model"),
        (["tune", "--model", "xgbost"], "Did you mean 'xgboost'"),
        (["tune", "--model", "gbdt", "--strategy", "best"], "grid"),
        (["tune", "--model", "gbdt", "--budget", "90"], "90s"),
        (["tune", "--model", "gbdt", "--space", "absent.yaml"], "absent.yaml"),
        (["trials"], "no results"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_store(project, arguments, expected):
    output, notices = project.run(*arguments, status=2)
    assert expected in notices.splitlines()[-1]
    assert not output
    assert not (project.folder / "mlruns").exists()
