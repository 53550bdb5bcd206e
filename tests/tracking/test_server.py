"""MLFLOW_TRACKING_URI, with a real tracking server on PostgreSQL behind a relay that comes and goes."""

import glob
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import pytest
from werkzeug import Request, Response
from werkzeug.middleware.http_proxy import ProxyMiddleware

from tests.farms import make_farm, wait_for
from tests.store.inline import table_of, tune_inline
from tests.tracking.mirrors import counted, mirrored
from tests.tracking.servers import answers, ending, free_port, request, survivors
from tuner.store.ledger import Ledger
from tuner.tracking import connection, loopback

SECRETS = "a-password-in-the-address", "a-token-in-the-environment"


@pytest.fixture(scope="module")
def postgres():
    """Its address. PostgreSQL refuses to run as root, and Debian keeps its programs off the path."""
    path = os.pathsep.join([os.environ["PATH"], *glob.glob("/usr/lib/postgresql/*/bin")])  # noqa: PTH207
    initdb, server = (shutil.which(name, path=path) for name in ("initdb", "postgres"))
    assert initdb, "The tests need PostgreSQL: see `make test-tools`."
    user, port = "nobody" if os.geteuid() == 0 else None, str(free_port())
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "start_new_session": True}
        subprocess.run(
            [initdb, "-D", folder, "-U", "tuner", "-A", "trust", "-E", "UTF8", "-N"], check=True, **options
        )
        command = [server, "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with subprocess.Popen(command, **options) as process:
            try:  # MLflow's server keeps trying until the database is ready
                yield f"postgresql+psycopg2://tuner@127.0.0.1:{port}/postgres"
            finally:
                process.terminate()


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    """Its port."""
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--backend-store-uri", postgres]
    options += [
        "--uvicorn-opts",
        "--lifespan off",
    ]  # or it asks the machine's Docker for containers to remove
    with (folder / "log").open("w") as log:
        command = [sys.executable, "-m", "mlflow", "server", *options]
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, start_new_session=True)
    with ending(process):
        wait_for(lambda: answers(port) or process.poll() is not None, seconds=600)
        assert answers(port), (folder / "log").read_text()
        yield port


@contextmanager
def relay(port, server, refused="logged-models"):
    """The server at another port, less some of its requests. MLflow 2 and Azure ML have no logged models."""
    proxy = ProxyMiddleware(None, {"/api": {"target": f"http://127.0.0.1:{server}"}}, timeout=120)

    @Request.application
    def app(request):
        if refused in request.path:
            return Response(json.dumps({"error_code": "ENDPOINT_NOT_FOUND", "message": "unknown"}), 404)
        return proxy

    with socket.create_server(("127.0.0.1", port)) as listener, loopback.serving(app, listener):
        yield


def runs(port, experiment):
    found = json.loads(
        request(port, f"/api/2.0/mlflow/experiments/get-by-name?experiment_name={experiment}")[1]
    )
    search = {"experiment_ids": [found.get("experiment", {}).get("experiment_id", "0")]}
    return json.loads(request(port, "/api/2.0/mlflow/runs/search", search)[1]).get("runs", [])


def test_runs_and_the_model_reach_a_server_that_comes_and_goes(project, server):
    port = free_port()
    project.environment |= {
        "MLFLOW_TRACKING_URI": f"http://someone:{SECRETS[0]}@127.0.0.1:{port}",
        "MLFLOW_TRACKING_TOKEN": SECRETS[1],
        "MLFLOW_EXPERIMENT_NAME": "/Shared/wind",
    }
    project.space("lightgbm", n_estimators=[100, 200], learning_rate=[n / 100 for n in range(1, 13)])
    arguments = project.tune_arguments("--strategy", "grid", "--workers", 1, "--name", "team")

    with ending(project.start(*arguments)) as search:
        wait_for(lambda: project.count("steps"))
        worker = next(each for each in survivors(search) if "tuner.workers.process" in each.cmdline())
        worker.suspend()  # so that the search outlasts the server
        said = next(line for line in search.stderr if "MLflow has" in line)
        assert "did not answer. The search goes on" in said
        with relay(port, server):
            wait_for(lambda: len(runs(server, "/Shared/wind")) > 1)
        worker.resume()
        said += search.stderr.read() + search.stdout.read()
        assert search.wait() == 0
    assert "MLflow is behind" in said
    assert project.count("fits") == 12

    del project.environment["MLFLOW_EXPERIMENT_NAME"]  # the study keeps its experiment
    with relay(port, server):
        output, notices = project.run(*arguments)
        assert json.loads(output)["fits_run"] == 0
        assert "behind" not in notices
        found = {run["info"]["run_name"]: run["info"] for run in runs(server, "/Shared/wind")}
        assert len(runs(server, "/Shared/wind")) == len(found) == 12 + 3
        assert {run["status"] for run in found.values()} == {"FINISHED"}
        mlflow = connection.import_mlflow()
        mlflow.set_tracking_uri(f"http://127.0.0.1:{port}")
        assert mlflow.pyfunc.load_model(f"runs:/{found['lightgbm set 1 tuned (team)']['run_id']}/model")
        assert mlflow.pyfunc.load_model("models:/team@served")
        mlflow.set_tracking_uri(None)

    assert not (project.store / "mlflow.db").exists()
    written = b"".join(path.read_bytes() for path in project.folder.rglob("*") if path.is_file())
    for secret in SECRETS:
        assert secret not in said + output + notices
        assert secret.encode() not in written


def sent(store, monkeypatch, port):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    with Ledger(store) as ledger:
        for study in ledger.studies():
            ledger.set_fact(study.id, connection.server_fact(store), {})
    return mirrored(store)


@pytest.mark.parametrize("words", [20, 40])
def test_names_too_long_for_its_columns_are_shortened(project, server, monkeypatch, words):
    header = "power " + "of the farm's " * words + "meter"
    make_farm().rename(columns={"power": header}).to_csv(project.data, index=False)
    tune_inline(table_of(project.data), project.store, {"alpha": [1]}, "linear", name=header)
    roles = sent(project.store, monkeypatch, server)[1]
    assert counted(roles) == {"study": 1, "fit": 1, "default": 1, "tuned": 1}
    assert roles["study"][0].data.params["target"] == header


def test_a_server_that_keeps_no_views_still_gets_the_runs(recorded, server, monkeypatch):
    with relay(port := free_port(), server, refused="set-experiment-tag"):
        assert counted(sent(recorded.store, monkeypatch, port)[1])["fit"] == 3


def test_a_server_that_has_no_aliases_gets_the_rest_and_says_so(project, server, monkeypatch):
    tune_inline(table_of(project.data), project.store, {"alpha": [1]}, "linear", name="no-alias")
    with (
        relay(port := free_port(), server, refused="alias"),
        pytest.raises(connection.Refused, match="alias"),
    ):
        sent(project.store, monkeypatch, port)
    assert request(server, "/api/2.0/mlflow/model-versions/get?name=no-alias&version=1")[0] == 200


def test_a_colleagues_model_of_the_same_name_stays_served(project, server, monkeypatch):
    table, starts = table_of(project.data), []
    for store in (project.folder / "theirs", project.folder / "ours"):
        study = tune_inline(table, store, {"alpha": [1]}, "linear", name="farm").study
        api = sent(store, monkeypatch, server)[0].api
        starts.append(int(1000 * study.created))
    versions = sorted(api.search_model_versions("name = 'farm'"), key=lambda version: version.version)
    assert [api.get_run(version.run_id).info.start_time for version in versions] == starts
    assert api.get_model_version_by_alias("farm", "served").version == "1"
