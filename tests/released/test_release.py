"""A store, exported models and forecasts made by 0.3.0. The files are never rewritten.

farm.csv and later.csv are rows of La Haute Borne (see experiments/README.md), and weather.csv is made up.
"""

import io
import lzma
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import tuner

HERE = Path(__file__).parent
WEATHER = {"known": "weather.csv", "known_lead": "1h", "resample": "30min"}
SEARCHES = {
    "plain": {"model": "catboost", "strategy": "grid"},
    "folds": {"model": "gbdt", "strategy": "tpe", "fits": 2, "folds": 2, "input_set": 2},
    "weather": {"model": "lightgbm", "strategy": "random", "fits": 2, **WEATHER},
    "estimate": {"model": "linear", "strategy": "grid", "horizon": "0"},
}
COLUMNS = ["forecast", "status", "measured", "naive", "model_forecast", "p10", "p50", "p90"]


@pytest.fixture
def store(tmp_path, monkeypatch):
    for name in ("farm.csv", "weather.csv", "experiment.yaml"):
        shutil.copy(HERE / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "mlruns").mkdir()
    (folder / "ledger.db").write_bytes(lzma.decompress((HERE / "ledger.db.xz").read_bytes()))
    return folder


def keys(store):
    queries = [
        "SELECT id FROM studies",
        "SELECT digest FROM tables",
        "SELECT key FROM fits",
        "SELECT key FROM refits",
        "SELECT id FROM blends",
    ]
    with closing(sqlite3.connect(store / "ledger.db")) as ledger:
        return [sorted(ledger.execute(query)) for query in queries]


def test_repeating_its_commands_finds_every_study_table_and_fit(store):
    before = keys(store)
    for name, options in SEARCHES.items():
        tuner.tune(experiment="experiment.yaml", name=name, report=False, **options)
    tuner.study(
        "experiment.yaml", input_set="auto", horizon="10min,30min", fits=18, name="blend", report=False
    )
    assert keys(store) == before


def test_a_new_study_reuses_its_fits(store):
    _, *others = keys(store)
    tuner.tune(experiment="experiment.yaml", name="again", report=False, **SEARCHES["folds"])
    assert keys(store)[1:] == others


@pytest.mark.parametrize("source", [*SEARCHES, "blend", "blend-folder", "weather-folder"])
def test_its_models_forecast_as_they_did(store, source):
    name = source.removesuffix("-folder")
    model = tuner.load(name if name == source else HERE / source)
    found = model.predict(HERE / "later.csv", "weather.csv" if name == "weather" else ())
    expected = pd.read_csv(HERE / "forecasts" / f"{name}.csv")
    found = found.tail(len(expected)).reset_index(drop=True)
    pd.testing.assert_frame_equal(found[COLUMNS], expected[COLUMNS], check_dtype=False, rtol=1e-9)


def test_its_whole_study_is_found_by_name(store, project):
    rows = pd.read_csv(io.StringIO(project.run("trials", "blend", "--store", store)[0]))
    assert rows.groupby(["model", "horizon_seconds"])["study"].nunique().tolist() == [1] * 4
    own = rows[rows["model"] == "lightgbm"].drop_duplicates("study").iloc[0]
    assert own["val_nrmse"] == pytest.approx(tuner.trials(own["study"])["val_nrmse"][0])
    assert pd.isna(own["alpha"])
