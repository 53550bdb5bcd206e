"""A network with nothing but loopback, Ray nodes on it, and the processes that they run."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from tests.farms import TUNER, Project, wait_for
from tuner.core.fits import Fit, at_counts
from tuner.data.folds import problem_of
from tuner.data.options import DataOptions
from tuner.data.table import load_table
from tuner.families import get_family
from tuner.store.ledger import Ledger
from tuner.workers import Job
from tuner.workers.on_ray.private import PRIVATE, private_home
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
            env=self.environment | {"PYTHONFAULTHANDLER": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def reach(self, table, rows):
        """Wait for the latest command to write so many rows, or fail with what it said."""
        command = self.started[-1]
        try:
            wait_for(lambda: self.count(table) >= rows or command.poll() is not None)
        except AssertionError:
            command.send_signal(signal.SIGABRT)  # it then prints where each of its threads is stuck
        assert self.count(table) >= rows, command.communicate()[1]

    def close(self):
        for process in self.started:
            if process.poll() is None:
                kill_all(process)
            process.communicate()


class Cluster:
    """With a token, on loopback. The head has no CPU."""

    def __init__(self, network, folder):
        self.environment = PRIVATE | private_home(Path(folder)) | {"RAY_TMPDIR": folder}
        self._head = subprocess.Popen(
            [*network.enter, sys.executable, "-P", Path(__file__).with_name("cluster.py")],
            env=os.environ | self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.address, self.nodes = self._head.stdout.readline().strip(), []

    def add_node(self, name, **variables):
        print(json.dumps([name, variables]), file=self._head.stdin, flush=True)
        pid, host = self._head.stdout.readline().split()
        self.nodes.append(Node(int(pid), host))
        return self.nodes[-1]

    def close(self):
        kill_all(self._head)
        self._head.communicate()


class Node(NamedTuple):
    pid: int
    host: str


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def family_of(process):
    """A process and all that it started."""
    try:
        root = psutil.Process(process.pid)
        return [root, *root.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def kill_all(process):
    """As a power cut would."""
    for each in family_of(process):
        with suppress(psutil.NoSuchProcess):
            each.kill()


def worker_of(process):
    """The process that trains for a driver or a node, if there is one."""
    for each in family_of(process):
        with suppress(psutil.NoSuchProcess):
            if "tuner.workers.process" in each.cmdline():
                return each
    return None


def steps_of(project):
    with Ledger(project.store) as ledger:
        return ledger.steps(ledger.study().id)


def assert_exact(project, model="lightgbm"):
    """Every recorded score is that of an undisturbed fit in this process."""
    trainer = Trainer(Job(get_family(model), problem_of(load_table(DataOptions(data=(project.data,)))), 0))
    for step in steps_of(project):
        assert step.error is None
        reached = tuple(step.scores["trees"].tolist())
        curve = trainer.fit(Fit(step.points[0], reached)).curve
        np.testing.assert_array_equal(step.scores["rmse"], at_counts(curve, reached)["rmse"])
