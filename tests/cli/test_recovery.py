"""Nothing lost: interruptions, crashes, a full disk, rival searches and failing fits."""

import json
import os
import signal
from contextlib import ExitStack, suppress
from subprocess import TimeoutExpired

import pandas as pd
import psutil
import pytest

from tests.farms import Project, wait_for
from tests.store.inline import table_of, tune_inline
from tests.tracking.servers import ending, request, serving, survivors

SPACE = {
    "n_estimators": [100, 200],
    "learning_rate": [0.005, 0.01, 0.02, 0.04],
    "num_leaves": [8, 16, 32],
    "min_child_samples": [5, 20, 50],
}
FITS = 30
SEARCH = ("--strategy", "auto", "--fits", FITS, "--parallel", 4, "--workers", 1)
TIMELESS = [*SPACE, "val_nrmse"]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("undisturbed"))
    tune_inline(table_of(project.data), project.store, SPACE, strategy="auto", fits=FITS, parallel=4)
    return project.trials()[TIMELESS]


def start_and_reach(project, steps):
    process = project.start(*project.tune_arguments(*SEARCH))
    wait_for(lambda: project.count("steps") >= steps)
    return process


def test_a_search_broken_in_every_way_equals_an_unbroken_one(project, undisturbed):
    project.space("lightgbm", **SPACE)
    process = start_and_reach(project, 2)
    os.killpg(process.pid, signal.SIGINT)
    notices = process.communicate()[1]
    assert "Traceback" not in notices
    assert "the same command goes on" in notices
    assert process.returncode == 130
    wait_for(lambda: not survivors(process))

    process = start_and_reach(project, project.count("steps") + 2)
    process.kill()
    process.communicate()
    wait_for(lambda: not survivors(process))

    with ending(start_and_reach(project, project.count("steps") + 2)):
        pass  # as a power cut would, the mirror too

    process = start_and_reach(project, project.count("steps") + 2)
    for each in survivors(process):  # as on a full disk, no write succeeds
        each.rlimit(psutil.RLIMIT_FSIZE, (0, 0))
    notices = process.communicate()[1]
    assert process.returncode == 1
    assert "Make room on the disk" in notices
    assert "Traceback" not in notices

    recorded = project.count("fits")
    assert (project.tune(*SEARCH)["fits_run"], project.count("fits")) == (FITS - recorded, FITS)
    pd.testing.assert_frame_equal(project.trials()[TIMELESS], undisturbed)
    runs = project.runs()
    assert len(runs) == FITS + 3
    assert set(runs["status"]) == {"FINISHED"}


def test_rival_searches_share_a_store_while_the_ui_reads_and_a_twin_trains_nothing(project, undisturbed):
    project.space("lightgbm", **SPACE)
    rival = ("--strategy", "random", "--fits", 10, "--seed", 1, "--workers", 1)
    project.store.mkdir()
    with serving(project, "ui") as (port, _), ExitStack() as stack:
        searches = [
            stack.enter_context(ending(project.start(*project.tune_arguments(*options))))
            for options in (SEARCH, SEARCH, rival)
        ]

        def shown():
            query = {"experiment_ids": ["1"], "order_by": ["metrics.val_nrmse"]}
            status, answer = request(port, "/ajax-api/2.0/mlflow/runs/search", query)
            assert status == 200, answer
            return [run["info"]["status"] for run in json.loads(answer).get("runs", [])]

        for search in searches:
            while search.poll() is None:
                shown()
                with suppress(TimeoutExpired):
                    search.wait(2)
        said = [search.communicate() for search in searches]
        assert [search.returncode for search in searches] == [0, 0, 0], said
        assert shown() == ["FINISHED"] * (FITS + 3 + 10 + 3)
    assert not any("behind" in notices or "has to wait" in notices for _, notices in said)
    first, second, third = (json.loads(output) for output, _ in said)
    assert sorted([first["fits_run"], second["fits_run"], third["fits_run"]]) == [0, 10, FITS]
    pd.testing.assert_frame_equal(project.trials(first["study"])[TIMELESS], undisturbed)


def test_a_killed_worker_costs_only_a_retry(project, undisturbed):
    project.space("lightgbm", **SPACE)
    process = start_and_reach(project, 2)
    next(each for each in survivors(process) if "tuner.workers.process" in each.cmdline()).kill()
    process.communicate()
    assert process.returncode == 0
    assert (project.count("lost_attempts"), project.count("fits")) == (1, FITS)
    pd.testing.assert_frame_equal(project.trials()[TIMELESS], undisturbed)


def test_a_failing_fit_is_recorded_and_the_search_goes_on(project):
    project.space("xgboost", n_estimators=[200], learning_rate=[0.1, 1000])
    assert (
        "1 of 2 fits failed" in project.run(*project.tune_arguments("--strategy", "grid", "--workers", 1))[1]
    )
    trials = project.trials().set_index("learning_rate")
    assert "not finite" in trials.loc[1000, "error"]
    assert trials.loc[0.1, "val_nrmse"] > 0
    assert project.tune("--strategy", "random")["fits_run"] == 1  # another study tries it again
    assert set(project.runs()["status"]) == {"FINISHED", "FAILED"}


def test_when_all_fits_fail_the_status_and_message_say_so(project):
    project.space("xgboost", n_estimators=[200], learning_rate=[1000, 2000])
    assert "All 2 fits failed" in project.run(*project.tune_arguments("--workers", 1), status=1)[1]
    assert set(project.runs()["status"]) == {"FAILED"}
