"""`tuner study` and `tuner reproduce`."""

import io
import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from tests.farms import make_farm
from tuner.core.bundled import EXPERIMENTS
from tuner.store.ledger import Ledger

EXPERIMENT = """
data: farm.csv
models: [gbdt, lightgbm]
fits: 1
settings:
  mine: {lightgbm: {2: {n_estimators: 7, num_leaves: 4}}}
"""


def test_a_study_covers_every_model_and_set_and_then_trains_nothing(project):
    (project.folder / "mine.yaml").write_text(EXPERIMENT)
    result = json.loads(project.run("study", "mine.yaml", "--store", project.store, "--json")[0])
    searches = {(each["model"], each["set"]): each for each in result["studies"]}
    assert list(searches) == [("gbdt", "1"), ("gbdt", "2"), ("lightgbm", "1"), ("lightgbm", "2")]
    assert len({each["naive"]["test_nrmse"] for each in searches.values()}) == 1
    assert "lightgbm" in (project.folder / result["report"]).read_text()
    (blend,) = result["blend"]["horizons"]
    assert sum(each["weight"] for each in blend["members"]) == pytest.approx(1)
    assert blend["val_nrmse"] <= min(each["tuned"]["val_nrmse"] for each in searches.values()) + 1e-9

    with Ledger(project.store) as ledger:
        assert "linear" in [ledger.study(each).design.model for each in ledger.blends()[0].studies]
        rows = ledger.reported(searches["lightgbm", "2"]["study"])
        reference = ledger.facts(searches["gbdt", "1"]["study"])["reference_time"]
    seeds = {f"{role}_seed_{seed}" for role in ("default", "tuned") for seed in (1, 2)}
    assert set(rows) == {"naive", "mean", "mix", "default", "tuned", "default_count", "mine", *seeds}
    assert rows["mine"].params == {"n_estimators": 7, "num_leaves": 4}
    assert rows["default_count"].scores["val_nrmse"] <= rows["default"].scores["val_nrmse"]
    assert rows["tuned_seed_1"].scores != rows["tuned"].scores
    assert (reference["library"], reference["default"]["trees"]) == ("scikit-learn", 100)

    before = project.count("fits"), project.count("refits")
    output, _ = project.run(
        "study", "mine.yaml", "--store", project.store, "--model", "gbdt", "--set", 2, "--no-report"
    )
    assert (project.count("fits"), project.count("refits")) == before
    assert f"{searches['gbdt', '2']['tuned']['test_nrmse']:.4f}" in output


def test_a_study_on_auto_spans_horizons_and_one_call_forecasts_them_all(project):
    store = ("--store", project.store)
    options = ("--model", "linear", "--set", "auto", "--horizon", "1h,10min", "--name", "farm", "--fits", 3)
    output, _ = project.run("study", "--data", project.data, *options, *store)
    assert output.index("10 min ahead") < output.index("1 h ahead") < output.index("tuner predict farm")
    forecasts = pd.read_csv(io.StringIO(project.run("predict", "farm", "--data", project.data, *store)[0]))
    latest = forecasts.groupby("horizon", sort=False).last()
    assert list(latest["status"]) == ["model", "model"]
    assert latest["issue_time"].nunique() == 1
    assert ((latest["p10"] <= latest["p50"]) & (latest["p50"] <= latest["p90"])).all()
    project.run("reproduce", *store)


def test_a_mistake_in_a_named_setting_is_refused_before_training(project):
    (project.folder / "mine.yaml").write_text(EXPERIMENT.replace("num_leaves", "num_leavs"))
    assert (
        "settings.mine.lightgbm.2" in project.run("study", "mine.yaml", "--store", project.store, status=2)[1]
    )
    assert not project.store.exists()


def test_reproduce_agrees_and_then_names_what_changed(project):
    def reproduce(status):
        result = json.loads(project.run("reproduce", "--store", project.store, "--json", status=status)[0])
        differing = {
            each["model"] for each in result["checks"] if each["found"] != pytest.approx(each["recorded"])
        }
        return len(result["checks"]), differing, [each["what"] for each in result["changes"]]

    project.space("xgboost", n_estimators=[5, 20], subsample=[0.5, 0.8])
    project.tune("--strategy", "grid")
    assert reproduce(status=0) == (6, set(), [])

    project.space("xgboost", n_estimators=[5, 20], subsample=[0.5])
    make_farm(seed=1).to_csv(project.data, index=False)
    with closing(sqlite3.connect(project.store / "ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE studies SET provenance = json_set(provenance, '$.versions.numpy', '1.0')")
        ledger.execute(
            "UPDATE reported SET scores = json_set(scores, '$.test_nrmse', 1) WHERE role = 'tuned'"
        )
    assert reproduce(status=1) == (6, {"tuned"}, ["versions", "space", "data"])


def test_a_replication_is_labelled_wherever_its_results_appear(project):
    project.space("lightgbm", n_estimators=[5])
    project.tune("--experiment", EXPERIMENTS / "replication-paper-mean.yaml")
    for command in ("studies", "trials"):
        assert "uses future values" in project.run(command, "--store", project.store)[0]
