"""MLFLOW_TRACKING_URI, with a real server that is absent, arrives, dies and returns."""

import json
import subprocess
import sys
from contextlib import contextmanager

from tests.farms import wait_for
from tests.tracking.servers import answers, ending, free_port, request, survivors
from tuner.store.ledger import Ledger
from tuner.tracking import connection, database

SECRETS = "a-password-in-the-address", "a-token-in-the-environment"


@contextmanager
def server(project, port):
    folder = project.folder / "server"
    with Ledger(folder, create=True) as ledger:
        uri = database.open_database(ledger)
    options = ("--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--backend-store-uri", uri)
    with (folder / "log").open("a") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "mlflow", "server", *options],
            cwd=folder,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    with ending(process):
        wait_for(lambda: answers(port))
        yield


def runs(port):
    answer = request(port, "/api/2.0/mlflow/runs/search", {"experiment_ids": ["1"]})[1]
    return json.loads(answer).get("runs", [])


def test_runs_and_the_model_reach_a_server_that_comes_and_goes(project):
    port = free_port()
    project.environment["MLFLOW_TRACKING_URI"] = f"http://someone:{SECRETS[0]}@127.0.0.1:{port}"
    project.environment["MLFLOW_TRACKING_TOKEN"] = SECRETS[1]
    project.space("lightgbm", n_estimators=[100, 200], learning_rate=[n / 100 for n in range(1, 13)])
    arguments = project.tune_arguments("--strategy", "grid", "--workers", 1)

    with ending(project.start(*arguments)) as search:
        wait_for(lambda: project.count("steps"))
        worker = next(each for each in survivors(search) if "tuner.workers.process" in each.cmdline())
        worker.suspend()  # so that the search outlasts the server
        said = next(line for line in search.stderr if "MLflow" in line)
        assert "did not answer. The search goes on" in said
        with server(project, port):
            wait_for(lambda: len(runs(port)) > 1)
        worker.resume()
        said += search.stderr.read() + search.stdout.read()
        assert search.wait() == 0
    assert "MLflow is behind" in said
    assert project.count("fits") == 12

    with server(project, port):
        output, notices = project.run(*arguments)
        assert json.loads(output)["fits_run"] == 0
        assert "behind" not in notices
        found = {run["info"]["run_name"]: run["info"] for run in runs(port)}
        assert len(runs(port)) == len(found) == 12 + 3
        assert {run["status"] for run in found.values()} == {"FINISHED"}
        mlflow = connection.import_mlflow()
        mlflow.set_tracking_uri(f"http://127.0.0.1:{port}")
        assert mlflow.pyfunc.load_model(f"runs:/{found['lightgbm tuned']['run_id']}/model")
        mlflow.set_tracking_uri(None)

    assert len(list((project.folder / "server").rglob("model.bin"))) == 1
    assert not (project.store / "mlflow.db").exists()
    written = b"".join(path.read_bytes() for path in project.folder.rglob("*") if path.is_file())
    for secret in SECRETS:
        assert secret not in said + output + notices
        assert secret.encode() not in written
