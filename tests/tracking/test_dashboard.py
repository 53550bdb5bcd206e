"""`tuner dashboard`."""

import json

import pytest
from werkzeug.test import Client

from tests.store.inline import table_of, tune_inline
from tests.tracking.servers import free_port, request, serving
from tuner.cli.commands.dashboard import dashboard as command
from tuner.store.ledger import Ledger
from tuner.tracking import loopback
from tuner.tracking.dashboard import LedgerStorage, dashboard_app


def dashboard(store):
    """Of all the store's studies."""
    with Ledger(store) as ledger:
        return Client(dashboard_app(ledger, ledger.studies()))


def test_it_shows_each_fit_and_only_to_this_machines_own_pages(recorded):
    best = recorded.trials().groupby("learning_rate")["val_nrmse"].min()
    with serving(recorded, "dashboard") as (port, link):
        assert request(port, link.partition(str(port))[2])[0] == 200
        trials = json.loads(request(port, "/api/studies/0")[1])["trials"]
        assert sorted(trial["values"][0] for trial in trials) == pytest.approx(sorted(best))
        assert [point["step"] for point in trials[0]["intermediate_values"]] == [2, 4]
        assert request(port, "/api/studies/0", Host="another.invalid")[0] == 400
        assert request(port, "/api/studies/0", Origin="http://another.invalid")[0] == 400
        assert "is not free" in recorded.run("ui", "--store", recorded.store, "--port", port, status=2)[1]


def test_a_whole_studys_name_shows_all_its_searches(blended, monkeypatch, capsys):
    port, shown = free_port(), []

    def look():
        shown.extend(json.loads(request(port, "/api/studies")[1])["study_summaries"])

    monkeypatch.setattr(loopback, "wait_for_interrupt", look)
    command("second", blended.store, port)
    assert [study["study_name"].startswith("second-") for study in shown] == [True, True]
    assert f":{port}/dashboard " in capsys.readouterr().err


def test_it_has_each_fits_formulation(blended):
    with Ledger(blended.store) as ledger:
        steps = ledger.steps((study := ledger.study()).id)
        trials = LedgerStorage(ledger, [study]).get_all_trials(0)
    shown = [(trial.params | trial.user_attrs)["formulation"] for trial in trials]
    assert sorted(shown) == sorted(step.points[0]["formulation"] for step in steps)


def test_a_constant_has_no_importance_and_notes_outlive_the_dashboard(project):
    table = table_of(project.data)
    space = {"n_estimators": [2, 4], "num_leaves": [4], "learning_rate": [0.1, 0.2, 0.3, 0.4]}
    tune_inline(table, project.store, space, fits=2)
    tune_inline(table, project.store, space, name="other")
    first = dashboard(project.store)
    (importances,) = first.get("/api/studies/1/param_importances").json["param_importances"]
    assert [each["name"] for each in importances] == ["learning_rate"]
    noted = first.get("/api/studies/1").json["trials"][1]
    for page, text in (("1", "of the study"), (f"1/{noted['trial_id']}", "of a fit")):
        assert first.put(f"/api/studies/{page}/note", json={"version": 1, "body": text}).status_code == 204
    assert first.post("/api/studies/1/rename", json={"study_name": "lost"}).status_code == 403

    tune_inline(table, project.store, space, fits=4)  # which changes the order of studies, and trials' ids
    study = dashboard(project.store).get("/api/studies/0").json
    assert (study["name"], study["note"]["body"]) == ("other", "of the study")
    assert [trial["note"]["body"] for trial in study["trials"]] == ["", "of a fit", "", ""]
