"""The store's own MLflow database follows the ledger, whatever happens to either."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import partialmethod
from importlib import metadata

import numpy as np
import pytest
from sklearn.svm import SVC

import tuner
from tests.store.inline import table_of, tune_inline
from tests.tracking.mirrors import add_report, counted, mirrored
from tuner.store.ledger import Ledger
from tuner.tracking import connection, database
from tuner.tracking.client import Client
from tuner.tracking.copying import Mirror
from tuner.tracking.runs import blend_run, step_run
from tuner.tracking.views import ALL_RUNS, VIEW_TAG

WHOLE = {"study": 1, "fit": 3, "default": 1, "tuned": 1}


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
        experiment = client.experiment(study)
        (parent,) = client.find(experiment, "tags.`tuner.role` = 'study'")
        client.create(experiment, step_run(study, ledger.steps(study.id)[0]), parent.info.run_id)
    roles = mirrored(recorded.store)[1]
    assert counted(roles) == WHOLE
    assert all("val_nrmse" in run.data.metrics for run in roles["fit"])


def test_a_fit_that_grew_while_its_run_was_half_written_has_one_run(recorded):
    with Ledger(recorded.store) as ledger:
        client, study = Client(ledger), ledger.study()
        Mirror(ledger, client, study, lambda: False).update()
        experiment, step = client.experiment(study), ledger.steps(study.id)[0]
        (parent,) = client.find(experiment)
        client.create(experiment, step_run(study, step), parent.info.run_id)
        same = {name: getattr(step, name) for name in ("number", "points", "counts", "trees", "error")}
        ledger.add_step(study.id, step.key, ledger.fits(step.key)[0][0], **same, search_seconds=1)
    assert counted(mirrored(recorded.store)[1]) == WHOLE


def test_a_study_that_starts_again_while_it_is_followed_has_each_fit_once(project):
    table, space = table_of(project.data), {"alpha": [1, 2, 3]}
    study = tune_inline(table, project.store, space, "linear").study
    with Ledger(project.store) as ledger:
        mirror = Mirror(ledger, Client(ledger), study, lambda: True)
        mirror.update()
        ledger.restart_search(study.id)
        tune_inline(table, project.store, space, "linear", fits=2)
        mirror.update()
    assert counted(mirrored(project.store)[1])["fit"] == 2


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


def test_a_blend_and_the_intervals_have_their_scores_even_after_a_kill(blended):
    with Ledger(blended.store) as ledger:
        client, (blend,) = Client(ledger), ledger.blends()
        (mixture,), studies = blend.mixtures, {study.id: study for study in ledger.studies()}
        rated = [ledger.intervals(each, ledger.reported(each)["tuned"])["scores"] for each in studies]
        client.create(client.experiment(ledger.study()), blend_run(blend, mixture, studies))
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
    other = tune_inline(table_of(recorded.data), recorded.folder / "other", {"alpha": [1]}, "linear")
    with Ledger(recorded.folder / "other") as ledger:
        intervals = ledger.intervals(other.study.id, other.reported["tuned"])["intervals"]
    with Ledger(recorded.store) as ledger:
        study = ledger.study().id
        winner = ledger.reported(study)["tuned"]
        ledger.add_intervals(study, winner, intervals, {"test_coverage": 79})
        ledger.finish_study(study, [winner, replace(ledger.reported(study)["naive"], role="mix")])
    (after,) = mirrored(recorded.store)[1]["tuned"]
    assert after.info.run_id == before.info.run_id
    assert after.data.metrics == before.data.metrics | {"test_coverage": 79}


def test_a_server_keeps_stores_apart_and_gets_only_the_studies_meant_for_it(project, monkeypatch):
    table, space = table_of(project.data), {"n_estimators": [5], "learning_rate": [0.1]}
    with Ledger(project.folder / "shared", create=True) as ledger:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", Client(ledger).api.tracking_uri)
    monkeypatch.chdir(project.folder)  # where such a database keeps its artifacts
    for store in (project.folder / "mine", project.folder / "yours"):
        tune_inline(table, store, space, name="private")
        study = tune_inline(table, store, space).study
        with Ledger(store) as ledger:
            ledger.set_fact(study.id, connection.server_fact(store), {})
        roles = mirrored(store)[1]
    assert counted(roles) == {"study": 2, "fit": 2, "default": 2, "tuned": 2}
    assert {run.data.tags["tuner.study"] for run in roles["study"]} == {study.id}


def test_a_store_named_as_its_own_server_keeps_its_model(recorded, monkeypatch):
    monkeypatch.chdir(recorded.folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{recorded.store.name}/mlflow.db")
    assert counted(mirrored(recorded.store)[1]) == WHOLE
    (model,) = recorded.folder.rglob("model/MLmodel")
    assert model.is_relative_to(recorded.store / "artifacts")


def test_a_model_takes_no_file_from_the_working_folder(recorded, monkeypatch):
    monkeypatch.chdir(recorded.folder)
    for name in ("pyproject.toml", "uv.lock"):
        (recorded.folder / name).write_text('url = "https://someone:a-token@example.org"')
    mirrored(recorded.store)
    (model,) = recorded.store.rglob("model/MLmodel")
    assert not any(b"a-token" in path.read_bytes() for path in model.parent.rglob("*") if path.is_file())


def test_every_run_says_which_study_model_and_set_it_is(blended):
    with Ledger(blended.store) as ledger:
        studies = {study.id: study for study in ledger.studies()}
    roles = mirrored(blended.store)[1]
    (blend,) = roles.pop("blend")
    runs = [run for group in roles.values() for run in group]
    assert len({run.info.run_name for run in runs}) == len(runs)
    for run in runs:
        study = studies[run.data.tags["tuner.study"]]
        assert run.info.run_name.startswith(f"{study.design.model} set {study.design.input_set} ")
        assert run.info.run_name.endswith(f"({study.name})")
    assert all(run.info.run_name in blend.data.tags["mlflow.note.content"] for run in roles["tuned"])


def zero_a_page(content):
    return content[:40960] + bytes(4096) + content[45056:]


@pytest.mark.parametrize(
    "damage",
    [lambda content: b"no database" * 99, lambda content: b"", zero_a_page, lambda content: content[:50_000]],
)
def test_a_damaged_database_or_template_is_replaced(tmp_path, monkeypatch, damage):
    with Ledger(tmp_path / "whole", create=True) as ledger:
        Client(ledger)
    with closing(sqlite3.connect(tmp_path / "whole/mlflow.db")) as whole:
        whole.execute("PRAGMA wal_checkpoint")
    content = (tmp_path / "whole/mlflow.db").read_bytes()

    def build(uri):
        """In place of MLflow's own building of its tables, which takes seconds."""
        connection.sqlite_file(uri).write_bytes(content)

    monkeypatch.setattr(database, "_build_tables", build)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    template = tmp_path / f"tuner/mlflow-{metadata.version('mlflow')}.db"
    template.parent.mkdir()
    notices = []
    with Ledger(tmp_path / "store", create=True) as ledger:
        for path in (template, ledger.store / "mlflow.db"):
            path.write_bytes(damage(content))
        assert Client(ledger, notices.append).api.create_experiment("usable")
    (aside,) = ledger.store.glob("damaged-*")
    assert (aside.read_bytes(), template.read_bytes()) == (damage(content), content)
    assert [aside.name in notice for notice in notices] == [True]


def test_a_store_may_lie_in_a_folder_of_any_name(recorded):
    """SQLAlchemy before 2.1 took the address's escapes for part of the path."""
    store = recorded.store.rename(recorded.folder / "Éole (2024) 50% #1?")
    assert counted(mirrored(store)[1]) == WHOLE
    assert list(recorded.folder.rglob("mlflow.db")) == [store / "mlflow.db"]
    with closing(sqlite3.connect(store / "mlflow.db")) as inside:
        assert inside.execute("SELECT count(*) FROM runs").fetchone() == (6,)


def test_a_store_that_an_earlier_release_mirrored_keeps_its_runs_and_gets_none_twice(recorded):
    """Its children had other names and no tag of their study, and its experiments longer names."""
    client, before = mirrored(recorded.store)
    for run in (*before["fit"], *before["default"], *before["tuned"]):
        client.api.delete_tag(run.info.run_id, "tuner.study")
        client.api.update_run(run.info.run_id, name="lightgbm")
    client.api.set_tag(before["study"][0].info.run_id, "tuner.mirrored", "partly")
    client, after = mirrored(recorded.store)
    assert (counted(after), client.runs_created) == (WHOLE, 0)

    with Ledger(recorded.store) as ledger:
        existing = client.api.create_experiment(long := "name " * 80)
        ledger.set_fact(ledger.study().id, connection.server_fact(ledger.store), {"experiment_name": long})
        assert Client(ledger).experiment(ledger.study()) == existing


@pytest.mark.filterwarnings("ignore")
def test_a_search_without_a_table_has_runs_ranked_by_its_loss_and_no_model(tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 2))
    search = tuner.SearchCV(SVC(), {"C": [0.01, 10, -1]}, cv=2, store=tmp_path).fit(x, x[:, 0] > 0)
    client, roles = mirrored(tmp_path)
    assert sorted(run.info.status for run in roles["fit"]) == ["FAILED", "FINISHED", "FINISHED"]
    losses = [run.data.metrics["val_loss"] for run in roles["fit"] if run.info.status == "FINISHED"]
    assert min(losses) == pytest.approx(1 - search.best_score_)
    view = client.api.get_experiment(roles["study"][0].info.experiment_id).tags[VIEW_TAG + ALL_RUNS]
    assert json.loads(json.loads(view)["state"])["orderByKey"] == "metrics.`val_loss`"
    assert not client.api.search_registered_models()
