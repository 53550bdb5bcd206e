"""Workers on this machine, and what can happen to them."""

import json
import signal
import sqlite3
import sys
from contextlib import closing

import psutil
import pytest

from tests.farms import job_on, make_rows, wait_for
from tests.workers.machines import assert_exact, steps_of, worker_of
from tuner.core.fits import Fit
from tuner.core.options import SearchOptions
from tuner.errors import InputError
from tuner.workers import WorkerLost
from tuner.workers.backends import open_workers
from tuner.workers.climbing import Climb, Paused
from tuner.workers.local import WorkerProcess

JOB = job_on("lightgbm", (make_rows(),), 0)
SHORT = Fit({}, (5,))


@pytest.fixture
def worker():
    with closing(WorkerProcess(JOB, limit=600)) as worker:
        yield worker


def running(worker):
    return psutil.Process(worker._process.pid)


def test_a_crash_and_a_hang_each_cost_one_attempt_and_change_no_result(project):
    project.space(
        "lightgbm", n_estimators=[200, 400], learning_rate=[0.01, 0.02, 0.04], num_leaves=[8, 16, 32]
    )
    driver = project.start(
        *project.tune_arguments("--strategy", "grid", "--workers", 1, "--fit-limit", "15s", "--no-mlflow")
    )
    for lost, fault in enumerate([signal.SIGSEGV, signal.SIGSTOP], 1):
        project.reach("fits", project.count("fits") + 1)
        worker_of(driver).send_signal(fault)
        project.reach("lost_attempts", lost)
    assert json.loads(driver.communicate()[0])["fits"] == 9
    with closing(sqlite3.connect(project.store / "ledger.db")) as ledger:
        crash, hang = (reason for (reason,) in ledger.execute("SELECT reason FROM lost_attempts"))
    assert "Segmentation fault" in crash
    assert "--fit-limit of 15 s" in hang
    assert_exact(project)


def test_a_fit_that_never_ends_fails_after_three_attempts(project):
    project.space("lightgbm", n_estimators=[100_000])
    _, notices = project.run(
        *project.tune_arguments("--workers", 1, "--fit-limit", "0.1s", "--no-mlflow"), status=1
    )
    assert "past the --fit-limit of 0.1 s, 3 times" in notices
    assert (project.count("lost_attempts"), project.count("fits"), len(steps_of(project))) == (3, 0, 1)


def test_a_worker_out_of_memory_or_killed_while_idle_is_replaced(worker):
    greedy = Fit({"num_leaves": 100_000, "min_child_samples": 1}, (5,))
    expected = worker.run(SHORT).curve["rmse"].tolist()
    running(worker).rlimit(psutil.RLIMIT_AS, (running(worker).memory_info().vms + 2**24,) * 2)
    assert "GB of memory" in worker.run(greedy).error
    with pytest.raises(WorkerLost, match="out of memory"):  # with a pool, the need is not checked beforehand
        worker.run(Fit(greedy.params | {"histogram_pool_size": -1}, (5,)))
    assert worker.run(SHORT).curve["rmse"].tolist() == expected

    running(worker).kill()
    wait_for(lambda: worker._process.poll() is not None)
    assert worker.run(SHORT).curve["rmse"].tolist() == expected


def test_a_worker_may_be_started_through_a_launcher(worker, tmp_path, monkeypatch):
    """As a virtual environment's Python is on Windows."""
    (launcher := tmp_path / "python").write_text(f'#!/bin/sh\n"{sys.executable}" "$@"; exit')
    launcher.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(launcher))
    assert len(worker.run(SHORT).curve) == 5
    assert running(worker).children()


def test_a_climb_pauses_at_its_rungs_with_the_start_of_the_whole_curve(worker):
    fit = Fit({"subsample": 0.7, "subsample_freq": 1}, (10, 20, 40))
    whole = worker.run(fit).curve[["trees", "rmse"]].tolist()
    first, second = worker.run(Climb(fit, (10, 20))), worker.send(True)
    assert isinstance(second, Paused)
    assert first.outcome.curve[["trees", "rmse"]].tolist() == whole[:10]
    stopped = worker.send(False)
    assert (stopped.error, stopped.curve[["trees", "rmse"]].tolist()) == (None, whole[:20])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "rey"}, "no back end 'rey'"),
        ({"fit_limit": "soon"}, "not a length of time"),
        # Given the first, Ray would start a cluster that is open to the network.
        *[({"ray_address": each}, "HOST:PORT") for each in ("local", "head", "ray://head:10001", "head:0")],
    ],
)
def test_bad_options_are_refused_before_anything_starts(options, message):
    with pytest.raises(InputError, match=message):
        open_workers(JOB, SearchOptions(**options))
