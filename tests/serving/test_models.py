"""Which model is served, and the folders that carry one."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tuner
from tests.serving.exports import TIMES, tune
from tuner.families import get_family
from tuner.serving.pyfunc import ServedModel
from tuner.serving.saved import SavedModel
from tuner.store.ledger import Ledger

LIST_IMPORTS = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from tuner.cli.main import main
main()
"""


def test_a_folder_forecasts_without_a_store_and_with_few_imports(study, copied, command, export):
    command("export", "--out", "model")
    shutil.rmtree("store")
    Path("model").rename("moved")
    arguments = [sys.executable, "-c", LIST_IMPORTS, "predict", "moved", "--data", "farm.csv"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True, timeout=600)
    found = pd.read_csv(io.StringIO(done.stdout))
    assert list(found["forecast"]) == pytest.approx(
        list(study.model.predict(export)["forecast"]), nan_ok=True
    )
    assert list(found.iloc[-1][["time", "issue_time", "status"]]) == [
        "2021-10-31T18:10:00+00:00",
        "2021-10-31T18:00:00+00:00",
        "model",
    ]
    assert not {"mlflow", "numba", "optuna", "ray", "plotly", "xgboost", "catboost"} & set(
        done.stderr.split()
    )


def test_a_reader_that_has_left_ends_the_command_quietly(copied, export):
    export.loc[:10].to_csv("hour.csv", index=False)  # so short that only a flush meets the closed pipe
    reading, writing = os.pipe()
    os.close(reading)
    arguments = [sys.executable, "-m", "tuner", "predict", "--data", "hour.csv", "--store", "store"]
    with os.fdopen(writing, "w") as pipe:
        done = subprocess.run(arguments, stdout=pipe, stderr=subprocess.PIPE, text=True, timeout=600)
    assert "Columns:" in done.stderr
    assert "Error" not in done.stderr


def test_a_copied_store_is_scored_on_the_command_line(study, copied, command):
    recorded = study.summary.reported["tuned"].scores["test_nrmse"]
    scored = json.loads(command("score", "live", "--data", "farm.csv", "--json").stdout)
    assert scored["normal"]["nrmse"] == pytest.approx(recorded)
    assert scored["measured"]["rows"] > scored["normal"]["rows"]
    assert sum(scored["shares"].values()) == pytest.approx(100)
    shown = command("score", "--data", "farm.csv").stdout.splitlines()
    assert ["nRMSE", f"{recorded:.4f}", f"{scored['measured']['nrmse']:.4f}"] in map(str.split, shown)
    assert max(map(len, shown)) <= 60


@pytest.mark.parametrize("name", [None, "live"])
def test_no_later_run_changes_what_is_served(tmp_path, monkeypatch, command, caplog, name):
    monkeypatch.chdir(tmp_path)
    first = tune(tmp_path, name=name, fits=1)[1]
    wanted = name or first.study.id

    def served(*options):
        return command("predict", wanted, "--data", "farm.csv", *options)

    before = served().stdout
    tune(tmp_path, name=None if name else "trial")
    extended = tune(tmp_path, name=name, fits=2)[1]
    assert extended.study.id == first.study.id
    assert extended.reported["tuned"].params != first.reported["tuned"].params

    assert served().stdout == before
    assert "--latest takes the new one" in served().stderr
    assert (
        tuner.load(tuner.export(wanted, "old", store="store")).card.first_member.params
        == first.reported["tuned"].params
    )
    with pytest.raises(tuner.InputError, match="several studies"):
        tuner.load(store="store")
    command("score", wanted, "--data", "farm.csv", "--latest")
    assert served().stdout == before

    after = served("--latest").stdout
    assert after != before
    assert served().stdout == after
    assert "--latest" not in served().stderr


def test_a_folder_and_a_study_of_one_name_are_never_confused(copied):
    tuner.export("live", "live", store="store")
    assert not tuner.load("live", store="store").card.refitted
    shutil.rmtree("live")
    tuner.export("live", "live", store="store", refit=True)
    with pytest.raises(tuner.InputError, match="both a study and a folder"):
        tuner.load("live", store="store")
    assert tuner.load("./live", store="store").card.refitted
    with pytest.raises(tuner.InputError, match="Did you mean 'live'"):
        tuner.load("lives", store="store")
    with pytest.raises(tuner.InputError, match="There is no folder"):
        tuner.load("models/live", store="store")


def test_a_study_without_a_result_serves_nothing(study, copied):
    with Ledger(Path("store")) as ledger:
        ledger.add_study(study.summary.study.design, "begun", study.summary.study.provenance)
    with pytest.raises(tuner.InputError, match="has no model yet"):
        tuner.load("begun", store="store")


@pytest.mark.parametrize("settings", ["", "set: last+lags3+differences"])
def test_a_refit_is_the_winner_trained_on_every_row(tmp_path, export, settings):
    table, summary = tune(tmp_path, settings=settings)
    model = tuner.load(tuner.export(None, tmp_path / "model", store=tmp_path / "store", refit=True))
    rows = table.exported()[model.card.first_member.recipe.history :]
    x = table.exported().drop(columns=["time", "split", "target", "baseline"], errors="ignore")
    baseline = table.exported().get("baseline", 0)
    estimator = get_family("lightgbm").estimator(summary.document()["tuned"]["params"], 0)
    booster = estimator.fit(x.to_numpy(), table.frame["target"] - baseline).booster_
    expected = np.asarray(baseline + booster.predict(x.to_numpy()))[rows.index]
    found = model.predict(export).set_index("time")["model_forecast"][rows["time"]]
    assert found.to_numpy() == pytest.approx(expected)
    assert model.card.first_member.seen_until > TIMES[-1]
    with pytest.raises(tuner.InputError, match="nothing new to score"):
        model.score(export)


@pytest.mark.parametrize("out", ["store", "farm.csv", "farm.csv/model"])
def test_an_export_overwrites_nothing(copied, out):
    before = set(copied.rglob("*"))
    with pytest.raises(tuner.InputError, match="--out"):
        tuner.export("live", out, store="store")
    assert set(copied.rglob("*")) == before


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.json", lambda text: '{"format": 4}', "has format 4.*Upgrade tuner"),
        ("model.json", lambda text: text[:100], "not a whole model"),
        ("model.json", lambda text: "[]", "not a whole model"),
        ("model.json", lambda text: text.replace('"format": 3', '"format": 2'), "not a whole model"),
        ("model.json", lambda text: text.replace('"usual_move": ', '"usual_move": 1'), "json has changed"),
        ("model.txt", lambda text: text[:-100], "model.txt has changed"),
    ],
)
def test_a_newer_or_damaged_folder_is_refused(copied, file, change, message):
    path = tuner.export("live", "model", store="store") / file
    path.write_text(change(path.read_text()))
    with pytest.raises(tuner.InputError, match=message):
        tuner.load("model")


def test_a_model_of_future_values_is_refused_everywhere(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    summary = tune(tmp_path, settings="smoothing: {label: centred, weights: {-1: 1, 0: 1, 1: 1}}")[1]
    for arguments in (["predict", "--data", "farm.csv"], ["score", "--data", "farm.csv"], ["export"]):
        with pytest.raises(tuner.InputError, match="uses future values"):
            command(*arguments)
    assert not Path("model").exists()
    with Ledger(Path("store")) as ledger:
        SavedModel.of_study(ledger, summary.study, summary.reported["tuned"]).write(Path("logged"))
    with pytest.raises(tuner.InputError, match="uses future values"):
        ServedModel(Path("logged"))


def test_an_empty_folder_is_filled_and_not_replaced(copied, monkeypatch):
    Path("here").mkdir()
    monkeypatch.chdir("here")
    tuner.export("live", ".", store=copied / "store")
    assert sorted(path.name for path in Path().iterdir()) == ["model.json", "model.txt"]
    assert tuner.load(Path.cwd()).card.name == "live"
