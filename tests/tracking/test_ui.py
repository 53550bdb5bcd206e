"""`tuner ui`, in a real browser."""

import json
import shutil

import pytest
from playwright.sync_api import expect

import tuner
from tests.store.inline import study_inline
from tests.tracking.mirrors import mirrored
from tests.tracking.servers import browsing, free_port, request, serving
from tuner.cli.commands.ui import ui
from tuner.report.publishing import publish
from tuner.store.ledger import Ledger

expect.set_options(timeout=300_000)  # only so that a failure ends


def test_a_mistyped_store_is_refused(tmp_path):
    with pytest.raises(tuner.InputError, match="no results in"):
        ui(tmp_path / "mlrun", port=0)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def copied(project):
    """A store with two horizons and their report, away from the folder in which it was mirrored."""
    spaces = {"linear": {"alpha": [1, 10]}, "decision_tree": {"max_depth": [2, 4]}}
    keys = {
        "data": str(project.data),
        "horizon": ["10min", "1h"],
        "models": list(spaces),
        "set": 1,
        "seeds": 1,
    }
    experiment = project.folder / "experiment.yaml"
    experiment.write_text(json.dumps(keys | {"spaces": spaces, "settings": {"none": {}}}))
    study_inline(experiment, original := project.store, name="mine")
    mirrored(original)
    project.store = shutil.copytree(original, project.folder / "50% moved, é #1?")
    with Ledger(project.store) as ledger:
        publish(ledger, ledger.studies())
    yield project
    assert not list(original.rglob("report.html"))


def test_every_experiment_opens_on_its_sorted_runs_and_a_run_on_its_own_report(copied):
    # The user's settings for another server must not reach this one.
    copied.environment["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{free_port()}"
    with serving(copied, "ui") as (port, link), browsing(port) as page:

        def runs_of(horizon):
            experiments = json.loads(request(port, "/api/2.0/mlflow/experiments/search?max_results=9")[1])
            (found,) = (each for each in experiments["experiments"] if horizon in each["name"])
            search = {"experiment_ids": [found["experiment_id"]], "order_by": ["metrics.val_nrmse"]}
            return [
                run["info"]
                for run in json.loads(request(port, "/api/2.0/mlflow/runs/search", search)[1])["runs"]
            ]

        assert f"/experiments/{runs_of('1 h')[0]['experiment_id']}/" in link
        page.goto("/#/experiments")
        page.get_by_text("10 min ahead").click()
        for metric in ("val_nrmse", "test_nrmse", "train_seconds"):
            page.get_by_role("columnheader", name=metric).first.wait_for()
        expect(page.locator("[row-index='0'] a").first).to_have_text(runs_of("10 min")[0]["run_name"])
        page.goto(f"{page.url}&compareRunsMode=CHART")
        page.get_by_text("train_seconds vs. val_nrmse").wait_for()
        page.locator(".scatterlayer .point").first.wait_for()

        (blend,) = (run for run in runs_of("1 h") if run["run_name"] == "blend (mine)")
        page.goto(
            f"/#/experiments/{blend['experiment_id']}/runs/{blend['run_id']}/artifacts/report/report.html"
        )
        report = page.frame_locator("iframe.mlflow-html-iframe")
        expect(report.locator("h1")).to_contain_text("1 h ahead")
        expect(report.locator("a[href]:not([href^='#'])")).to_have_count(0)
        last = report.locator("a[href^='#']").last
        section = report.locator(last.get_attribute("href"))
        last.click()
        expect(section).to_be_in_viewport()
