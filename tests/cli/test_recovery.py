"""Nothing lost: interruptions, crashes and failing fits."""

import os
import signal
import sqlite3
from contextlib import closing, suppress

import pandas as pd
import psutil

from tests.farms import wait_for

SPACE = {
    "n_estimators": [200, 400],
    "learning_rate": [0.005, 0.01, 0.02, 0.04],
    "num_leaves": [8, 16, 32],
    "min_child_samples": [5, 20, 50],
}
SEARCH = ("--fits", 30, "--parallel", 4, "--workers", 2)


def survivors(process):
    """Whatever still runs of all that a command started."""
    found = []
    for each in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(each.pid) == process.pid and each.status() != psutil.STATUS_ZOMBIE:
                found.append(each)
    return found


def start_and_reach(project, steps):
    process = project.start(*project.tune_arguments(*SEARCH))
    wait_for(lambda: project.count("steps") >= steps)
    return process


def test_a_search_broken_in_every_way_equals_an_unbroken_one(project):
    project.space("lightgbm", **SPACE)
    unbroken, columns = project.tune(*SEARCH), [*SPACE, "val_nrmse"]
    expected = project.trials()[columns]
    project.store = project.folder / "broken"

    process = start_and_reach(project, 3)
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    wait_for(lambda: not survivors(process))

    process = start_and_reach(project, project.count("steps") + 3)
    process.kill()
    process.communicate()
    wait_for(lambda: not survivors(process))

    process = start_and_reach(project, project.count("steps") + 3)
    for each in survivors(process):  # as a power cut would, the mirror too
        each.kill()
    process.communicate()

    recorded = project.count("fits")
    resumed = project.tune(*SEARCH)
    assert (resumed["fits_run"], project.count("fits")) == (30 - recorded, 30)
    assert resumed["tuned"]["params"] == unbroken["tuned"]["params"]
    pd.testing.assert_frame_equal(project.trials()[columns], expected)
    runs = project.runs()
    assert len(runs) == 33
    assert set(runs["status"]) == {"FINISHED"}


def test_a_killed_worker_costs_only_a_retry(project):
    project.space("lightgbm", **SPACE)
    process = start_and_reach(project, 2)
    next(each for each in survivors(process) if "tuner.workers.process" in each.cmdline()).kill()
    process.communicate()
    assert process.returncode == 0
    assert (project.count("lost_attempts"), project.count("fits")) == (1, 30)
    assert project.trials()["error"].isna().all()


def test_a_failing_fit_is_remembered_and_the_search_goes_on(project):
    project.space("xgboost", n_estimators=[200], learning_rate=[0.1, 1000])
    assert "1 of 2 fits failed" in project.run(*project.tune_arguments("--strategy", "grid"))[1]
    trials = project.trials().set_index("learning_rate")
    assert "not finite" in trials.loc[1000, "error"]
    assert trials.loc[0.1, "val_nrmse"] > 0
    assert project.tune("--strategy", "random")["fits_run"] == 0
    assert set(project.runs()["status"]) == {"FINISHED", "FAILED"}


def test_when_all_fits_fail_the_status_and_message_say_so(project):
    project.space("xgboost", n_estimators=[200], learning_rate=[1000, 2000])
    assert "All 2 fits failed" in project.run(*project.tune_arguments(), status=1)[1]
    assert set(project.runs()["status"]) == {"FAILED"}


def test_mlflow_is_rebuilt_from_the_ledger_and_a_half_written_run_is_finished(project):
    project.space("lightgbm", n_estimators=[10], learning_rate=[0.1, 0.2, 0.3])
    project.tune()
    for path in project.store.glob("mlflow.db*"):
        path.unlink()
    project.tune()
    with closing(sqlite3.connect(project.store / "mlflow.db")) as database, database:
        last = "SELECT run_uuid FROM tags WHERE key = 'tuner.position' ORDER BY value DESC LIMIT 1"
        database.execute(f"UPDATE runs SET status = 'RUNNING' WHERE run_uuid = ({last})")
        for table in ("metrics", "latest_metrics"):
            database.execute(f"DELETE FROM {table} WHERE run_uuid = ({last})")
    project.tune()
    runs = project.runs()
    assert len(runs) == 6
    assert set(runs["status"]) == {"FINISHED"}
    assert runs["metrics.val_nrmse"].notna().all()


def test_a_newer_ledger_is_refused_untouched(project):
    project.store.mkdir()
    path = project.store / "ledger.db"
    with closing(sqlite3.connect(path)) as ledger:
        ledger.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    assert "Upgrade tuner" in project.run("trials", "--store", project.store, status=2)[1]
    assert path.read_bytes() == before
