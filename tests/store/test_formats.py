"""What each release stored still opens. The fixtures are never rewritten."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import tuner
from tests.store.inline import table_of, tune_inline
from tuner.errors import InputError
from tuner.store.database import FORMAT
from tuner.store.ledger import Ledger


def contents(store):
    """The format, and every table's rows."""
    with closing(sqlite3.connect(store / "ledger.db")) as ledger:
        names = ledger.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        tables = {name: ledger.execute(f"SELECT * FROM {name}").fetchall() for (name,) in names}
        return ledger.execute("PRAGMA user_version").fetchone()[0], tables


def export_of(table):
    measured = table.series[["target", "wind_speed", "wind_direction"]].reset_index()
    return measured.rename(columns=table.description["columns"])


def test_a_ledger_of_format_1_migrates_whole(recorded):
    found, before = contents(recorded.store)
    (study,) = json.loads(recorded.run("studies", "--json", "--store", recorded.store)[0])
    _, after = contents(recorded.store)
    added = {name: [] for name in after} | {"checksums": after["checksums"]}
    assert (found, contents(recorded.store)) == (1, (FORMAT, added | before))
    assert len(after["checksums"]) == len(before["refits"])
    assert (study["name"], study["status"], study["combinations"]) == ("first", "finished", 6)
    trials = tuner.trials("first", store=recorded.store)
    assert trials["val_nrmse"].min() == pytest.approx(study["tuned"]["val_nrmse"], rel=1e-6)
    assert sorted(set(trials["learning_rate"])) == [0.1, 0.2, 0.3]


@pytest.mark.parametrize(
    "source", ["first", Path(__file__).with_name("model-format-1")], ids=["ledger", "folder"]
)
def test_a_model_of_format_1_forecasts_as_it_did(recorded, source):
    with Ledger(recorded.store) as ledger:
        study = ledger.study()
        expected = ledger.refit(ledger.reported(study.id)["tuned"].refit).forecasts
        table = ledger.table(study.design.table)
    model, export = tuner.load(source, store=recorded.store), export_of(table)
    found = model.predict(export).set_index("time")
    assert list(found) == [
        "forecast",
        "issue_time",
        "status",
        "measured",
        "naive",
        "model_forecast",
        "last_measured",
    ]
    assert list(found["forecast"][table.frame["time"]]) == list(expected)
    assert "coverage" not in model.score(export).errors
    with pytest.raises(InputError, match=r"stored without intervals.*Repeat its tuner tune command"):
        model.predict(export, quantiles=[0.5])


def test_a_ledger_of_format_2_gives_its_blends_recorded_scores(blended):
    with Ledger(blended.store) as ledger:
        table, (mixture,) = ledger.table(ledger.study().design.table), ledger.blends()[0].mixtures
    normal = tuner.load("second", store=blended.store).score(export_of(table)).errors.loc["normal"]
    for name in ("nrmse", "pinball", "coverage", "width"):
        assert normal[name] == pytest.approx(mixture.scores[f"test_{name}"])


def test_a_newer_format_is_refused_untouched(recorded):
    with closing(sqlite3.connect(recorded.store / "ledger.db")) as ledger:
        ledger.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = {path: path.read_bytes() for path in recorded.store.iterdir()}
    assert "Upgrade tuner" in recorded.run("trials", "--store", recorded.store, status=2)[1]
    with pytest.raises(InputError, match=f"has format {FORMAT + 1}"):
        tune_inline(table_of(recorded.data), recorded.store, {"n_estimators": [5]})
    assert {path: path.read_bytes() for path in recorded.store.iterdir()} == before


def test_an_emptied_ledger_beside_other_results_is_refused(recorded):
    (recorded.store / "reports").mkdir()
    (recorded.store / "ledger.db").write_bytes(b"")
    with pytest.raises(InputError, match="is empty, though the store has held results"):
        tune_inline(table_of(recorded.data), recorded.store, {"n_estimators": [5]})
    assert (recorded.store / "ledger.db").stat().st_size == 0


def test_any_zeroed_page_gives_the_right_trials_or_a_message(blended):
    path, page = blended.store / "ledger.db", 4096
    expected, whole, refused = tuner.trials(store=blended.store), path.read_bytes(), 0
    for start in range(0, len(whole), page):
        path.write_bytes(whole[:start] + bytes(page) + whole[start + page :])
        try:
            assert tuner.trials(store=blended.store).equals(expected)
        except tuner.TunerError:
            refused += 1
    assert refused
