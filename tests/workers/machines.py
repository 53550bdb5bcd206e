"""A network with nothing but loopback, Ray nodes on it, and the processes that they run."""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from tests.farms import TUNER, Project, wait_for
from tuner.data.options import DataOptions
from tuner.data.table import load_table
from tuner.fits import Fit, Job, at_counts
from tuner.folds import search_folds
from tuner.store.ledger import Ledger
from tuner.workers.private_ray import PRIVATE, private_home
from tuner.workers.training import Trainer


class Network:
    """A namespace of its own where the system allows one, so that a mistake here reaches nobody."""

    def __init__(self):
        hold = "unshare --map-root-user --net sh -c 'ip link set lo up && echo up && exec cat'"
        self._holder = subprocess.Popen(
            f"exec {hold}", shell=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.is_isolated = bool(self._holder.stdout.readline())
        enter = ["nsenter", f"--target={self._holder.pid}", "--user", "--net", "--preserve-credentials"]
        self.enter = enter if self.is_isolated else []

    def close(self):
        self._holder.communicate()


class WrappedProject(Project):
    """Its commands run behind a prefix, such as one that enters a network."""

    def __init__(self, folder, prefix=()):
        super().__init__(folder)
        self.prefix, self.started = prefix, []

    def start(self, *arguments):
        process = subprocess.Popen(
            [*map(str, self.prefix), *TUNER, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def close(self):
        for process in self.started:
            kill_all(process)


class Cluster:
    """Started with `ray start` and a token, as the manual says. The head has no CPU."""

    def __init__(self, network, folder):
        self._network, self._folder, self.nodes = network, Path(folder), []
        self.environment = PRIVATE | private_home(self._folder)
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self._start(
            "head", 0, {}, "--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={folder}"
        )

    def add_node(self, name, **variables):
        return self._start(name, 1, variables, f"--address={self.address}")

    def close(self):
        for node in self.nodes:
            kill_all(node)

    def _start(self, name, cpus, variables, *arguments):
        own_host = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', name]
        command = [
            *([*self._network.enter, *own_host] if self._network.is_isolated else []),
            *(sys.executable, "-u", "-m", "ray.scripts.scripts", "start", "--block", *arguments),
            *(f"--node-name={name}", f"--num-cpus={cpus}", f"--object-store-memory={100 * 2**20}"),
            *("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"),
        ]
        log = self._folder / f"{name}.log"
        with log.open("w") as output:
            node = subprocess.Popen(
                command,
                env=os.environ | self.environment | variables,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        node.host = name if self._network.is_isolated else socket.gethostname()
        self.nodes.append(node)
        wait_for(lambda: node.poll() is not None or "Ray runtime started" in log.read_text())
        assert node.poll() is None, log.read_text()
        return node


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def descendants(process):
    try:
        return psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    except psutil.NoSuchProcess:
        return []


def kill_all(process):
    """As a power cut would."""
    for each in [*descendants(process), process]:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.communicate()


def worker_of(process):
    """The process that trains for a driver or a node, if there is one."""
    for each in descendants(process):
        with suppress(psutil.NoSuchProcess):
            if "tuner.workers.process" in each.cmdline():
                return each
    return None


def steps_of(project):
    with Ledger(project.store) as ledger:
        return ledger.steps(ledger.study().id)


def assert_exact(project, model="lightgbm"):
    """Every recorded score is that of an undisturbed fit in this process."""
    trainer = Trainer(Job(model, search_folds(load_table(DataOptions(data=(project.data,)))), 0))
    for step in steps_of(project):
        assert step.error is None
        reached = tuple(step.scores["trees"].tolist())
        curve = trainer.fit(Fit(step.points[0], reached)).curve
        np.testing.assert_array_equal(step.scores["rmse"], at_counts(curve, reached)["rmse"])
