"""Ray's own autoscaler, with the provider that Ray's tests use: its nodes are processes on this machine.

`ray.cluster_utils.AutoscalingCluster` starts the same, but first ends every Ray process of the machine.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.farms import wait_for
from tests.workers.machines import assert_exact, family_of, free_port, kill_all
from tuner.workers.on_ray.private import PRIVATE, private_home, ray_folder

MEMORY = 100 * 2**20
MOST_NODES = 4


def configuration(address):
    node = {"resources": {"CPU": 1, "object_store_memory": MEMORY}, "node_config": {}, "min_workers": 0}
    return {
        "cluster_name": "test",
        "provider": {
            "type": "fake_multinode",
            "gcs_address": address,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": node | {"max_workers": MOST_NODES},
        },
        "head_node_type": "ray.head.default",
        "max_workers": MOST_NODES,
        "upscaling_speed": 10,
        "idle_timeout_minutes": 5,
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{stage}_commands": [] for stage in ("initialization", "setup", "head_setup", "worker_setup")},
        **{f"{node}_start_ray_commands": [] for node in ("head", "worker")},
    }


@pytest.fixture
def head(project):
    """The process of a head without CPUs. The project is set to find it."""
    with ray_folder() as folder:
        port, file = free_port(), Path(folder, "cluster.yaml")
        file.write_text(json.dumps(configuration(f"127.0.0.1:{port}")))
        private = PRIVATE | private_home(Path(folder)) | {"RAY_TMPDIR": folder}
        project.environment |= private | {"RAY_ADDRESS": f"127.0.0.1:{port}"}
        scaling = {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1", "PYTHONUNBUFFERED": "1"}
        options = [f"--port={port}", "--num-cpus=0", f"--object-store-memory={MEMORY}"]
        options += ["--include-dashboard=false", f"--autoscaling-config={file}"]
        with subprocess.Popen(
            [
                *project.prefix,
                sys.executable,
                "-m",
                "ray.scripts.scripts",
                "start",
                "--head",
                "--block",
                *options,
            ],
            env=os.environ | private | scaling,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                assert any("Ray runtime started" in line for line in process.stdout)
                yield process
            finally:
                kill_all(process)


def count(head, program):
    found = 0
    for process in family_of(head):
        with suppress(psutil.NoSuchProcess):
            found += any(word.endswith(program) for word in process.cmdline()[:4])
    return found


def test_a_cluster_grows_to_the_workers_that_the_search_can_use(project, head):
    project.space("lightgbm", n_estimators=[20], learning_rate={"min": 0.01, "max": 0.3})
    options = ("--strategy", "tpe", "--parallel", 2, "--workers", 100, "--fits", 10**5, "--no-mlflow")
    search = project.start(*project.tune_arguments(*options, "--ray-address", "auto"))
    wait_for(lambda: count(head, "tuner.workers.process") == 2 or search.poll() is not None, seconds=600)
    project.reach("fits", project.count("fits") + 10)
    assert count(head, "/raylet") == 1 + 2
    kill_all(search)
    wait_for(lambda: not count(head, "tuner.workers.process"))  # so the autoscaler may end their nodes
    assert_exact(project)
