"""A name has versions, and serves one of them, in the store and in an exported folder."""

import json
import lzma
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import tuner
from tests.farms import make_farm
from tests.serving.exports import tune
from tuner.cli.main import app
from tuner.families import get_family
from tuner.serving import folders, saved
from tuner.store.versions import Versions

FARM = make_farm(4000, seed=2)
SPACE = {"n_estimators": [40], "learning_rate": [0.15], "num_leaves": [8]}
CHEAPLY = {"space": SPACE, "strategy": "grid", "workers": 0, "mlflow": False, "report": False}
DAY = FARM[-144:]


def tune_farm(rows, store="store", **options):
    return tuner.tune("lightgbm", rows, name="farm", store=store, **CHEAPLY | options)


def forecast(name="farm"):
    return tuner.load(name, store="store").predict(DAY)["model_forecast"].iloc[-1]


def served(name="farm"):
    return tuner.versions(name, store="store").query("served")["version"].item()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    tune_farm(FARM[:1500], folder / "store")
    return SimpleNamespace(folder=folder)


def test_retraining_adds_each_export_to_all_earlier_rows(copied, command):
    first = forecast()
    FARM[1490:2500].to_csv("second.csv", index=False)
    done = json.loads(command("retrain", "farm", "--data", "second.csv", "--json").stdout)
    assert (done["version"], done["promoted"], done["rating"]["rows"]) == (2, True, 250)
    assert tuner.retrain("farm", FARM[2490:3500], store="store").version == 3

    model = tuner.load("farm", store="store")
    member = model.card.first_member
    rows = tune(copied, export=FARM, zone="UTC")[0].frame.query("time < @member.seen_until")
    alone = get_family("lightgbm").estimator(member.params, 0)
    x = rows[list(member.inputs)].to_numpy()
    found = model.predict(FARM).set_index("time")["model_forecast"][rows["time"]]
    assert found.to_numpy() == pytest.approx(alone.fit(x, rows["target"]).booster_.predict(x))

    assert forecast() != first
    listed = json.loads(command("versions", "farm", "--serve", "1", "--json").stdout)
    assert [(each["version"], each["served"]) for each in listed] == [(1, True), (2, False), (3, False)]
    assert forecast() == first
    assert "retraining 2" in command("versions", "farm").stdout
    with pytest.raises(tuner.InputError, match=r"no version 4\. It has: 1, 2, 3"):
        tuner.versions("farm", serve=4, store="store")


def test_the_same_data_makes_no_second_version(copied):
    with pytest.raises(tuner.InputError, match="too little new data"):
        tuner.retrain("farm", FARM[:1500], store="store")
    assert tuner.retrain("farm", FARM[:2000], store="store") == tuner.retrain(
        "farm", FARM[:2000], store="store"
    )
    assert len(tuner.versions("farm", store="store")) == 2


def test_a_challenger_that_is_clearly_worse_is_kept_but_not_served(copied):
    spoilt = FARM.copy()
    spoilt.loc[1500:3300, "power"] = np.random.default_rng(0).uniform(100, 2000, 1801)
    first, done = forecast(), tuner.retrain("farm", spoilt, store="store")
    assert (done.version, done.promoted, forecast()) == (2, False, first)
    assert "clearly worse" in str(done)
    assert tuner.retrain("farm", spoilt, store="store") == done
    assert tuner.retrain("farm", FARM, store="store").promoted


def test_retraining_widens_the_range(copied):
    extended = FARM[1400:].assign(power=1.5 * FARM["power"])
    assert tuner.load("farm", store="store").score(extended).drift
    tuner.retrain("farm", extended, store="store")
    found = tuner.load("farm", store="store").predict(extended)
    assert (found["status"] == "out_of_range").mean() < 0.01
    assert found.query("naive < 2000")["p90"].max() > 2100


def test_a_retraining_that_dies_changes_nothing(copied):
    first = forecast()
    with patch.object(Versions, "_serve", side_effect=KeyboardInterrupt), suppress(KeyboardInterrupt):
        tuner.retrain("farm", FARM, store="store")
    assert (forecast(), len(tuner.versions("farm", store="store"))) == (first, 1)
    assert tuner.retrain("farm", FARM, store="store").version == 2


def test_tuning_again_on_newer_data_makes_a_challenger(copied):
    first = tuner.result("farm", store="store").study
    second = tune_farm(FARM[:3000]).study
    listed = tuner.versions("farm", store="store")
    assert (list(listed["source"]), served()) == ([first, second], 2)
    assert listed["rating"][1]["rows"] == pytest.approx(300, abs=5)
    assert tune_farm(FARM[:1500]).study == first
    assert (tuner.result("farm", store="store").study, served()) == (second, 2)

    tune_farm(FARM, space=SPACE | {"n_estimators": [1]})
    assert (len(tuner.versions("farm", store="store")), served()) == (3, 2)
    with pytest.raises(tuner.InputError, match="belongs to a study with another"):
        tune_farm(FARM[:2000])


def test_forecasts_go_on_while_a_study_of_newer_data_is_unfinished(copied):
    first = forecast()
    with patch("tuner.tuning.study._refit", side_effect=KeyboardInterrupt), suppress(KeyboardInterrupt):
        tune_farm(FARM[:3000])
    assert forecast() == first
    tune_farm(FARM[:3000])
    assert served() == 2


def test_a_whole_study_on_newer_data_makes_a_version_of_its_blend(tmp_path):
    spaces = {"lightgbm": SPACE, "linear": {"alpha": [0.01]}}
    (experiment := tmp_path / "farm.yaml").write_text(f"models: [lightgbm]\nseeds: 1\nspaces: {spaces}")
    options = {key: value for key, value in CHEAPLY.items() if key != "space"} | {"store": tmp_path / "store"}
    blends = [tuner.study(experiment, FARM[:rows], name="farm", **options).blend for rows in (700, 1500)]
    listed = tuner.versions("farm", store=tmp_path / "store")
    promoted = listed["rating"][1]["promoted"]
    assert (list(listed["source"]), list(listed["served"])) == (blends, [not promoted, promoted])
    assert listed["rating"][1]["rows"] == 150


def test_only_a_forecast_that_succeeded_switches_to_the_latest(copied):
    tuner.retrain("farm", FARM, store="store")
    tuner.versions("farm", serve=1, store="store")
    arguments = ["predict", "farm", "--latest", "--store", "store", "--data", "day.csv"]
    assert CliRunner().invoke(app, arguments).exit_code
    tuner.load("farm", store="store", latest=True).score(FARM)
    assert served() == 1
    DAY.to_csv("day.csv", index=False)
    assert not CliRunner().invoke(app, arguments).exit_code
    assert served() == 2


def test_a_folder_switches_in_one_step_and_keeps_its_versions(copied):
    tuner.export("farm", "model", store="store")
    first, seen = forecast("model"), set()
    tuner.retrain("farm", FARM[:3000], store="store")

    def write_and_read(path, content):
        path.write_bytes(content[:10])
        seen.add(forecast("model"))
        path.write_bytes(content)

    with (
        patch.object(saved, "write_durably", write_and_read),
        patch.object(folders, "write_durably", write_and_read),
    ):
        tuner.export("farm", "model", store="store")
    assert seen == {first}
    assert (forecast("model"), served("model")) == (forecast(), 2)
    tuner.versions("model", serve=1, store="store")
    assert forecast("model") == first
    assert tuner.retrain("model", FARM, store="store").version == served("model") == 3
    assert list(tuner.versions("model")["version"]) == [1, 2, 3]

    tuner.tune("lightgbm", FARM[:500], name="other", store="store", **CHEAPLY)
    with pytest.raises(tuner.InputError, match="is not empty"):
        tuner.export("other", "model", store="store")


def test_an_export_that_was_cut_short_completes(copied):
    with patch.object(folders, "write_durably", side_effect=KeyboardInterrupt), suppress(KeyboardInterrupt):
        tuner.export("farm", "model", store="store")
    assert Path("model/model.txt").is_file()
    tuner.export("farm", "model", store="store")
    assert sorted(path.name for path in Path("model").iterdir()) == ["model.json", "model.txt"]
    assert forecast("model") == forecast()


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE refits SET model = replace(model, '5', '6')",
        "UPDATE versions SET card = replace(card, '5', '6')",
    ],
)
def test_a_model_that_has_changed_in_the_ledger_is_refused(copied, change):
    first = forecast()
    with closing(sqlite3.connect("store/ledger.db")) as ledger, ledger:
        ledger.execute(change)
    with pytest.raises(tuner.InputError, match="checksum fails"):
        forecast()
    if "refits" in change:
        tune_farm(FARM[:1500])
        assert forecast() == first


def test_what_a_released_ledger_served_is_version_1(tmp_path):
    ledger = tmp_path / "ledger.db"
    ledger.write_bytes(lzma.decompress((Path(__file__).parents[1] / "released/ledger.db.xz").read_bytes()))
    with closing(sqlite3.connect(ledger)) as old, old:
        query = "SELECT study, params, scores, refit FROM reported JOIN studies ON id = study"
        query += " WHERE name = ? AND role = ?"
        study, params, scores, refit = old.execute(query, ["plain", "default"]).fetchone()
        row = {"role": "tuned", "params": json.loads(params), "scores": json.loads(scores), "refit": refit}
        old.execute("REPLACE INTO facts VALUES (?, 'served', ?)", [study, json.dumps(row)])
        old.execute("UPDATE blends SET served = 1")
    assert list(tuner.versions("plain", store=tmp_path)["served"]) == [True, False]
    assert tuner.load("plain", store=tmp_path).card.first_member.params == row["params"]
    assert list(tuner.versions("blend", store=tmp_path)["served"]) == [True]
    released = Path(__file__).parents[1] / "released"
    later = pd.concat(map(pd.read_csv, [released / "farm.csv", released / "later.csv"])).drop_duplicates()
    assert tuner.retrain("blend", later, store=tmp_path).version == 2


def test_score_fails_a_job_on_drift(copied):
    arguments = ["score", "farm", "--data", "later.csv", "--store", "store", "--fail-on-drift", "--json"]
    for noise, status in ((0, 0), (700, 3)):
        power = (FARM["power"] + np.random.default_rng(0).normal(0, noise, len(FARM))).clip(0, 2000)
        FARM.assign(power=power)[:1700].to_csv("later.csv", index=False)
        outcome = CliRunner().invoke(app, arguments)
        drift = json.loads(outcome.stdout)["drift"]
        assert (outcome.exit_code, drift["drifted"], bool(drift["errors"])) == (
            status,
            bool(noise),
            bool(noise),
        )
    FARM.assign(**{"wind speed": 1.2 * FARM["wind speed"]}).to_csv("later.csv", index=False)
    assert "'wind speed' reads +" in CliRunner().invoke(app, arguments[:-1]).stdout
