"""The store's own MLflow database follows the ledger, whatever happens to either."""

import json
import shutil
from dataclasses import replace
from functools import partialmethod

import pytest

from tests.farms import make_farm
from tests.store.inline import table_of, tune_inline
from tests.tracking.servers import column_headings, request, serving
from tuner.store.ledger import Ledger
from tuner.tracking import connection
from tuner.tracking.client import Client
from tuner.tracking.copying import Mirror, catch_up
from tuner.tracking.dashboard import optuna_storage
from tuner.tracking.runs import blend_run, step_run


def mirrored(store):
    """A client, and the runs by role, after catching up."""
    with Ledger(store) as ledger:
        client = Client(ledger)
        catch_up(ledger, client)
        roles = {}
        for run in client.find(client.experiment(ledger.study().design.task)):
            roles.setdefault(run.data.tags["tuner.role"], []).append(run)
        return client, roles


def counted(roles):
    assert {run.info.status for runs in roles.values() for run in runs} == {"FINISHED"}
    return {role: len(runs) for role, runs in roles.items()}


WHOLE = {"study": 1, "fit": 3, "default": 1, "tuned": 1}


def add_report(store, text):
    (store / "reports/first").mkdir(parents=True, exist_ok=True)
    (store / "reports/first/report.html").write_text(text)
    with Ledger(store) as ledger:
        ledger.set_fact(ledger.study().id, "report", {"folder": "reports/first", "written": text})


def test_a_deleted_database_is_rebuilt_even_beside_its_old_log(recorded):
    assert counted(mirrored(recorded.store)[1]) == WHOLE
    copy = shutil.copytree(recorded.store, recorded.folder / "copy")
    assert (copy / "mlflow.db-wal").stat().st_size
    (copy / "mlflow.db").unlink()
    client, roles = mirrored(copy)
    assert (counted(roles), client.runs_created) == (WHOLE, 6)


def test_the_latest_report_is_attached_and_a_deleted_one_stops_nothing(recorded):
    for text in ("first draft", "rewritten"):
        add_report(recorded.store, text)
        client, roles = mirrored(recorded.store)
        (attached,) = (recorded.store / "artifacts" / roles["study"][0].info.run_id).rglob("report/*")
        assert attached.read_text() == text
    assert client.runs_created == 0
    add_report(recorded.store, "gone")
    shutil.rmtree(recorded.store / "reports")
    assert counted(mirrored(recorded.store)[1]) == WHOLE


def test_a_request_that_arrives_late_leaves_no_duplicate(recorded):
    with Ledger(recorded.store) as ledger:
        client, study = Client(ledger), ledger.study()
        answers = iter([True, True, False])
        Mirror(ledger, client, study, lambda: next(answers)).update()
        experiment = client.experiment(study.design.task)
        (parent,) = client.find(experiment, "tags.`tuner.role` = 'study'")
        client.create(experiment, step_run(study.design, ledger.steps(study.id)[0]), parent.info.run_id)
    roles = mirrored(recorded.store)[1]
    assert counted(roles) == WHOLE
    assert all("val_nrmse" in run.data.metrics for run in roles["fit"])


def test_a_fit_that_grew_while_its_run_was_half_written_has_one_run(recorded):
    with Ledger(recorded.store) as ledger:
        client, study = Client(ledger), ledger.study()
        Mirror(ledger, client, study, lambda: False).update()
        experiment, step = client.experiment(study.design.task), ledger.steps(study.id)[0]
        (parent,) = client.find(experiment)
        client.create(experiment, step_run(study.design, step), parent.info.run_id)
        same = {name: getattr(step, name) for name in ("number", "points", "counts", "trees", "error")}
        ledger.add_step(study.id, step.key, ledger.fits(step.key)[0][0], **same, search_seconds=1)
    assert counted(mirrored(recorded.store)[1]) == WHOLE


def test_what_was_deleted_comes_back_once_even_from_a_server_with_short_pages(recorded, monkeypatch):
    client, roles = mirrored(recorded.store)
    search = type(client.api).search_runs
    monkeypatch.setattr(type(client.api), "search_runs", partialmethod(search, max_results=2))
    parent = roles["study"][0].info
    for delete in (
        lambda: client.api.delete_experiment(parent.experiment_id),
        lambda: client.api.delete_run(parent.run_id),
        lambda: [client.api.delete_run(run.info.run_id) for runs in roles.values() for run in runs],
    ):
        delete()
        assert counted(mirrored(recorded.store)[1]) == WHOLE


def test_a_header_too_long_for_an_experiments_name_is_mirrored(project):
    header = "power " + "of the farm's " * 40 + "meter"
    make_farm().rename(columns={"power": header}).to_csv(project.data, index=False)
    tune_inline(table_of(project.data), project.store, {"alpha": [1]}, "linear")
    (study,) = mirrored(project.store)[1]["study"]
    assert study.data.params["target"] == header


def test_a_blend_and_the_intervals_have_their_scores_even_after_a_kill(blended):
    with Ledger(blended.store) as ledger:
        client, (blend,) = Client(ledger), ledger.blends()
        (mixture,), studies = blend.mixtures, {study.id: study for study in ledger.studies()}
        rated = [ledger.intervals(each, ledger.reported(each)["tuned"])["scores"] for each in studies]
        client.create(client.experiment(ledger.study().design.task), blend_run(blend, mixture, studies))
    roles = mirrored(blended.store)[1]
    (run,) = roles["blend"]
    assert (counted(roles)["study"], mirrored(blended.store)[0].runs_created) == (2, 0)
    cost = {"train_seconds": mixture.train_seconds, "search_seconds": mixture.search_seconds}
    assert run.data.metrics.items() >= (mixture.scores | cost).items()
    params = run.data.params
    weights = {params[f"member_{n}.study"]: float(params[f"member_{n}.weight"]) for n in (1, 2)}
    assert weights == {member.study: member.weight for member in mixture.members}
    for role in ("study", "tuned"):
        found = {each.data.metrics["test_pinball"] for each in roles[role]}
        assert found == {each["test_pinball"] for each in rated}


def test_intervals_that_come_later_reach_the_winners_run(recorded):
    (before,) = mirrored(recorded.store)[1]["tuned"]
    with Ledger(recorded.store) as ledger:
        study = ledger.study().id
        winner = ledger.reported(study)["tuned"]
        ledger.add_intervals(study, winner, {}, {"test_coverage": 79})
        ledger.finish_study(study, [winner, replace(ledger.reported(study)["naive"], role="mix")])
    (after,) = mirrored(recorded.store)[1]["tuned"]
    assert after.info.run_id == before.info.run_id
    assert after.data.metrics == before.data.metrics | {"test_coverage": 79}


def test_the_dashboard_has_each_fits_formulation(blended):
    with Ledger(blended.store) as ledger:
        steps = ledger.steps((study := ledger.study()).id)
    trials = optuna_storage(study, steps).get_all_trials(0)
    assert {each.params["formulation"] for each in trials} == {
        each.points[0]["formulation"] for each in steps
    }


def test_a_server_keeps_stores_apart_and_gets_only_the_studies_meant_for_it(project, monkeypatch):
    table, space = table_of(project.data), {"n_estimators": [5], "learning_rate": [0.1]}
    with Ledger(project.folder / "shared", create=True) as ledger:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", Client(ledger).api.tracking_uri)
    monkeypatch.chdir(project.folder)  # where such a database keeps its artifacts
    for store in (project.folder / "mine", project.folder / "yours"):
        tune_inline(table, store, space, name="private")
        study = tune_inline(table, store, space).summary.study
        with Ledger(store) as ledger:
            ledger.set_fact(study.id, connection.server_fact(), {})
        roles = mirrored(store)[1]
    assert counted(roles) == {"study": 2, "fit": 2, "default": 2, "tuned": 2}
    assert {run.data.tags["tuner.study"] for run in roles["study"]} == {study.id}


def test_a_store_named_as_its_own_server_keeps_its_model(recorded, monkeypatch):
    monkeypatch.chdir(recorded.folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{recorded.store.name}/mlflow.db")
    assert counted(mirrored(recorded.store)[1]) == WHOLE
    (model,) = recorded.folder.rglob("MLmodel")
    assert model.is_relative_to(recorded.store / "artifacts")


def test_a_model_takes_no_file_from_the_working_folder(recorded, monkeypatch):
    monkeypatch.chdir(recorded.folder)
    for name in ("pyproject.toml", "uv.lock"):
        (recorded.folder / name).write_text('url = "https://someone:a-token@example.org"')
    mirrored(recorded.store)
    (model,) = recorded.store.rglob("MLmodel")
    assert not any(b"a-token" in path.read_bytes() for path in model.parent.rglob("*") if path.is_file())


def test_a_copied_store_leaves_the_original_alone_and_works_without_it(recorded):
    add_report(recorded.store, "original")
    mirrored(recorded.store)
    original = recorded.store
    recorded.store = shutil.copytree(original, recorded.folder / "50% moved, é #1?")
    add_report(recorded.store, "of the copy")
    # Neither the user's files nor their settings for another server may reach this one.
    (recorded.folder / "uvicorn.py").write_text("raise SystemExit")
    recorded.environment["MLFLOW_ARTIFACTS_ONLY"] = "true"
    with serving(recorded, "ui") as (port, link):
        assert [path.read_text() for path in original.glob("artifacts/**/report.html")] == ["original"]
        shutil.rmtree(original)
        search = {"experiment_ids": [link.split("/")[-2]]}
        runs = json.loads(request(port, "/ajax-api/2.0/mlflow/runs/search", search)[1])["runs"]
        ids = {run["info"]["run_name"]: run["info"]["run_id"] for run in runs}
        assert len(runs) == 6
        report = request(port, f"/get-artifact?path=report/report.html&run_uuid={ids['first']}")
        assert report == (200, "of the copy")
        assert {"val_nrmse", "train_seconds"} <= set(column_headings(link))
    assert len(recorded.trials()) == 6
    model = recorded.mlflow().pyfunc.load_model(f"runs:/{ids['lightgbm tuned']}/model")
    with Ledger(recorded.store) as ledger:
        study = ledger.study()
        expected = ledger.refit(ledger.reported(study.id)["tuned"].refit).forecasts
        table = ledger.table(study.design.table)
    measured = table.series[["target", "wind_speed", "wind_direction"]].reset_index()
    export = measured.rename(columns=table.description["columns"])
    forecasts = model.predict(export).set_index("time")["forecast"]
    assert forecasts[table.frame["time"]].to_numpy() == pytest.approx(expected)


def test_the_dashboard_shows_each_fit_and_only_to_this_machine(recorded):
    best = recorded.trials().groupby("learning_rate")["val_nrmse"].min()
    with serving(recorded, "dashboard") as (port, link):
        assert request(port, link.partition(str(port))[2])[0] == 200
        trials = json.loads(request(port, "/api/studies/0")[1])["trials"]
        assert sorted(trial["values"][0] for trial in trials) == pytest.approx(sorted(best))
        assert [point["step"] for point in trials[0]["intermediate_values"]] == [2, 4]
        assert request(port, "/api/studies/0", Host="another.invalid")[0] == 400
        assert "is not free" in recorded.run("ui", "--store", recorded.store, "--port", port, status=2)[1]
