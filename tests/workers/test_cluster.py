"""A real Ray cluster with token authentication: a head without CPUs, and nodes that come and go."""

import json
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import tuner
from tests.farms import wait_for
from tests.tracking.mirrors import mirrored
from tests.workers.machines import Cluster, assert_exact, kill_all, steps_of, worker_of
from tuner.errors import InputError
from tuner.workers.on_ray.joined import joined_ray
from tuner.workers.on_ray.private import ray_folder

SPACE = {
    "n_estimators": [50, 100, 200],
    "learning_rate": [0.005, 0.01, 0.02, 0.04],
    "num_leaves": [8, 16, 32],
    "min_child_samples": [5, 50],
}
# From Python, in a thread whose event loop is running, and on a Ray that the program has joined itself.
NOTEBOOK = """
import asyncio, sys
import ray, tuner

def tune(**options):
    common = {"space": {"n_estimators": [10]}, "report": False, "mlflow": False, "store": sys.argv[2]}
    return tuner.tune("lightgbm", sys.argv[1], **common, **options).params

async def cell(address):
    ray.init(address, log_to_driver=False)
    print(tune(ray_address=address), tune(backend="ray", seed=1), ray.is_initialized())
    try:
        tune(ray_address="127.0.0.1:1")
    except tuner.InputError as error:
        print(error)

asyncio.run(cell(sys.argv[3]))
"""
IDLE = """
import sys
from tests.farms import job_on, make_rows, wait_for
from tuner.core.fits import Fit
from tuner.workers.on_ray import joined, pool

pool.IDLE_SECONDS = 0
job = job_on("linear", (make_rows(),), 0)
with pool.RayWorkers(job, joined.joined_ray(sys.argv[1]), None, 600, print) as workers:
    for _ in range(2):
        print(workers.submit(Fit({}, (1,))).result().error, file=sys.__stdout__)
        ray = sys.modules["ray"]
        wait_for(lambda: ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"])
"""
JOIN = """
import sys
from tuner.workers.on_ray.joined import joined_ray

with joined_ray(sys.argv[1]) as ray:
    print(ray.get_runtime_context().runtime_env)
"""
JOIN_SOMETHING_ELSE = """
import socket, sys
from tuner.errors import InputError
from tuner.workers.on_ray.joined import joined_ray

with socket.create_server(("127.0.0.1", 0)) as server:
    try:
        joined_ray(f"127.0.0.1:{server.getsockname()[1]}").__enter__()
    except InputError as error:
        print(error)
"""


@pytest.fixture(scope="module")
def cluster(network):
    with ray_folder() as folder, closing(Cluster(network, folder)) as cluster:
        cluster.add_node("first")
        yield cluster


@pytest.fixture
def search(project, cluster):
    """The arguments of a search on the cluster."""
    project.space("lightgbm", **SPACE)
    project.environment |= cluster.environment
    return lambda *arguments: project.tune_arguments(
        "--ray-address", cluster.address, "--no-mlflow", *arguments
    )


@pytest.fixture
def other_lightgbm(tmp_path):
    """Variables under which another version seems to be installed."""
    (package := tmp_path / "packages" / "lightgbm-0.1.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: lightgbm\nVersion: 0.1\n")
    return {"PYTHONPATH": str(package.parent)}


def freeze_after_a_fit(project, node):
    """The node's worker then holds a fit, so the search cannot end."""
    project.reach("fits", project.count("fits") + 1)
    worker = worker_of(node)
    worker.suspend()
    # Ray names an actor's process after the method that it is in.
    wait_for(lambda: worker.parent().cmdline()[0].endswith((".run", ".train")))
    return worker


def run(project, *command):
    done = subprocess.run(
        [*project.prefix, *command],
        cwd=project.folder,
        env=project.environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done


def read_until(process, words):
    return next(line for line in process.stderr if words in line)


def test_asha_survives_faults_resumes_and_reuses_fits(project, cluster, search):
    node, asha = cluster.nodes[0], search("--strategy", "asha", "--fits", 14)
    project.environment["AWS_SECRET_ACCESS_KEY"] = "the driver's secret"
    driver = project.start(*asha)
    frozen = freeze_after_a_fit(project, node)
    assert "the driver's secret" not in frozen.environ().values()
    kill_all(frozen.parent())
    project.reach("lost_attempts", 1)
    project.reach("fits", 5)
    kill_all(driver)

    before = {step.key: step.trees for step in steps_of(project)}
    result = json.loads(project.run(*asha)[0])
    steps = steps_of(project)
    assert (result["fits"], result["fits_run"], result["repeatable"]) == (14, 14 - len(before), False)
    assert before.items() <= {step.key: step.trees for step in steps}.items()
    assert sorted(step.number for step in steps) == list(range(14))
    assert {50, 200} <= {step.trees for step in steps} <= {50, 100, 200}
    assert len(mirrored(project.store)[1]["fit"]) == 14
    assert_exact(project)

    # The same seed starts with the same proposals, and the first fit always runs to its end.
    again = json.loads(project.run(*search("--strategy", "asha", "--fits", 1, "--name", "again"))[0])
    assert (again["fits_run"], again["fits_reused"]) == (0, 1)


def test_asha_gets_the_cpus_that_tried_the_formulations(project, search):
    arguments = search("--strategy", "asha", "--set", "auto", "--fits", 14)
    project.space("lightgbm", n_estimators=[2, 4], num_leaves=[2, 3, 4, 5, 6, 7])
    result = json.loads(project.run(*arguments)[0])
    assert project.trials()["num_leaves"].nunique() > 1
    assert result["tuned"]["formulation"]


def test_nodes_join_die_and_are_refused_in_mid_search(project, cluster, search, other_lightgbm):
    first = cluster.nodes[0]
    driver = project.start(*search("--strategy", "grid"))
    frozen = freeze_after_a_fit(project, first)

    odd = cluster.add_node("odd", **other_lightgbm)
    refusal = read_until(driver, "is refused")
    assert f"{odd.host} (odd)" in refusal
    assert "its lightgbm is 0.1" in refusal

    second = cluster.add_node("second")
    freeze_after_a_fit(project, second)
    kill_all(second)
    frozen.kill()
    output, notices = driver.communicate()
    assert driver.returncode == 0, notices
    assert json.loads(output)["fits"] == 24
    assert {step.host for step in steps_of(project)} == {first.host, second.host}
    with closing(sqlite3.connect(project.store / "ledger.db")) as ledger:
        died, killed = sorted(
            (reason for (reason,) in ledger.execute("SELECT reason FROM lost_attempts")), reverse=True
        )
    assert f"node died on {second.host}" in died
    assert "crashed or was killed" in killed
    assert_exact(project)

    _, notices = project.run(*search("--strategy", "asha"), status=2)
    assert "(odd) is refused" in notices
    kill_all(odd)


def test_a_cluster_without_a_usable_node_is_refused(project, search):
    """The search runs from another checkout, which has the same version number."""
    other = shutil.copytree(Path(tuner.__file__).parent, project.folder / "checkout/tuner")
    (other.parent / "experiments").symlink_to(Path(tuner.__file__).parents[1] / "experiments")
    (other / "changed.py").write_text("CHANGED = True")
    project.environment["PYTHONPATH"] = str(other.parent)
    _, notices = project.run(*search(), status=2)
    assert re.search(r"its tuner is (\S+) \(code \w+\) and ours is \1 \(code", notices)
    assert "No other node can train" in notices


def test_a_wrong_token_or_address_gets_one_message(project, search):
    project.environment["RAY_AUTH_TOKEN"] = "not-the-token"
    _, notices = project.run(*search(), status=2)
    assert "wants its token" in notices
    assert "not-the-token" not in notices


def test_a_closed_port_is_refused_with_the_cause():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match=r"Cannot join.*refused"), joined_ray(address):
            pass


def test_a_port_that_is_not_a_heads_gets_one_attempt(project):
    project.environment |= {"RAY_AUTH_TOKEN": "any", "RAY_gcs_rpc_server_connect_timeout_s": "1"}
    done = run(project, sys.executable, "-c", JOIN_SOMETHING_ELSE)
    assert done.stdout.startswith("Cannot join")
    assert done.stderr.count("Failed to get cluster ID") == 1


def test_auto_does_not_start_the_open_cluster_that_the_environment_names(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(InputError, match="'local' is neither"):
        joined_ray("auto")


def test_idle_workers_give_their_cpus_back_and_return_for_the_next_fit(project, cluster):
    project.environment |= cluster.environment | {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert run(project, sys.executable, "-c", IDLE, cluster.address).stdout == "None\nNone\n"


def test_under_uv_run_the_working_folder_is_not_uploaded(project, cluster):
    """Ray looks for a parent process with that command line, which a shell can have."""
    project.environment |= cluster.environment
    (uv := project.folder / "uv").symlink_to(shutil.which("sh"))
    (project.folder / "run").write_text('"$@"; exit')
    assert run(project, uv, "run", sys.executable, "-c", JOIN, cluster.address).stdout == "{}\n"


def test_a_search_inside_an_event_loop_uses_the_programs_own_ray_and_leaves_it_running(project, cluster):
    project.environment |= cluster.environment
    done = run(project, sys.executable, "-c", NOTEBOOK, project.data, project.store, cluster.address)
    results, refusal = done.stdout.splitlines()
    assert results == "{'n_estimators': 10} {'n_estimators': 10} True"
    assert f"already joined the Ray cluster at {cluster.address}" in refusal
