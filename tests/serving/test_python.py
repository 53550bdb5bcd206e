"""The Python calls and the MLflow model, with real workers and the real mirror."""

import asyncio
import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tuner
from tests.farms import make_farm
from tests.serving.exports import DIRECTION, POWER, SPEED, ZONE, make_weather, tune
from tuner.api.arguments import Options
from tuner.core.options import SearchOptions
from tuner.data.options import DataOptions
from tuner.serving.saved import SavedModel
from tuner.store.ledger import Ledger
from tuner.tracking.connection import import_mlflow, sqlite_uri
from tuner.tracking.logged_model import log_model

REGISTER_AND_FORECAST = """
import mlflow, pandas as pd

mlflow.set_tracking_uri("sqlite:///store/mlflow.db")
(run,) = mlflow.search_runs(search_all_experiments=True, filter_string="tags.tuner.role = 'tuned'")["run_id"]
mlflow.register_model(f"runs:/{run}/model", "farm")
model = mlflow.pyfunc.load_model("models:/farm/1")
rows = pd.concat([pd.read_csv("day.csv"), pd.read_csv("weather.csv").add_prefix("known.")])
forecasts = model.predict(rows)
assert set(model.metadata.signature.inputs.input_names()) == set(rows)
assert model.metadata.signature.outputs.input_names() == list(forecasts)
forecasts.to_parquet("forecasts.parquet")
"""


def run_script(code):
    Path("script.py").write_text(code)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_in_a_notebook(call):
    """Inside an event loop, off the main thread, and with streams that are no files."""

    async def cell():
        return call()

    with redirect_stdout(shown := io.StringIO()), redirect_stderr(shown), ThreadPoolExecutor() as kernel:
        return kernel.submit(asyncio.run, cell()).result(), shown.getvalue()


def test_the_example_in_the_docs_runs_as_a_plain_script(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    monkeypatch.chdir(tmp_path)
    farm = make_farm(1200)
    farm[:1000].to_csv("export.csv", index=False)
    farm[1000:].to_csv("today.csv", index=False)
    shown = run_script("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))

    found, trials = tuner.result("live"), tuner.trials("live")
    assert found.scores.loc["tuned", "val_nrmse"] == pytest.approx(trials["val_nrmse"].min())
    assert tuner.studies()["tuned_test_nrmse"].item() == found.scores.loc["tuned", "test_nrmse"]
    assert (found.report / "report.html").is_file()
    assert f"{tuner.load('live').predict('today.csv')['forecast'].iloc[-1]:.2f}"[:-1] in shown
    assert tuner.load("models/live").card.refitted


def test_a_notebooks_study_is_registered_and_served_by_mlflow_in_a_fresh_process(
    tmp_path, monkeypatch, export
):
    monkeypatch.chdir(tmp_path)
    export, weather = export.astype({DIRECTION: int}), make_weather()
    space = {"n_estimators": range(10, 31, 10), "learning_rate": np.array([0.1, 0.2])}
    options = {"timezone": ZONE, "strategy": "grid", "workers": 1, "report": False, "store": "store"}
    found, shown = as_in_a_notebook(
        lambda: tuner.tune("lightgbm", export, space=space, known=weather, **options)
    )
    assert shown == ""
    assert len(tuner.trials(found.study, store="store")) == 6

    export.loc[:143].to_csv("day.csv", index=False)
    weather.to_csv("weather.csv", index=False)
    run_script(REGISTER_AND_FORECAST)
    model = tuner.load(store="store")
    expected = model.predict("day.csv", "weather.csv")
    assert expected["status"].iloc[-1] in ("model", "stopped")
    pd.testing.assert_frame_equal(pd.read_parquet("forecasts.parquet"), expected)
    logged = [path for path in Path("store/artifacts").rglob("*") if path.is_file()]
    assert "model.txt" in [path.name for path in logged]
    assert not any(path.read_bytes().startswith(b"\x80") for path in logged)
    with pytest.raises(tuner.InputError, match="--known: this study needs"):
        model.predict("day.csv")


def test_python_has_every_option_of_the_command():
    named = {"data", "known", "outages", "experiment", "space", "store"}
    assert {*Options.__annotations__, *named} == {
        f.name for f in (*fields(DataOptions), *fields(SearchOptions))
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"horizn": "1h"}, "Did you mean 'horizon'"),
        ({"fits": 0}, "fits: got 0"),
        ({"space": {"learning_rat": [0.1]}}, "Did you mean 'learning_rate'"),
        ({"data": make_farm(50)}, "Too few rows"),
        ({"data": make_farm(300).set_axis(list("abcc"), axis="columns")}, "Several columns are headed 'c'"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, arguments, message):
    with pytest.raises(tuner.InputError, match=message):
        tuner.tune("lightgbm", store=tmp_path / "store", **arguments)
    assert not (tmp_path / "store").exists()


def test_a_model_is_logged_quietly_and_takes_headers_as_they_were_written(tmp_path, export, recwarn, request):
    export = export.query("Turbine == 1").drop(columns="Turbine")
    fleet = {"T1  power": export[POWER] * 0.4, "T2 power": export[POWER].shift(), "T3 power": np.nan}
    export = export.rename(columns={SPEED: " Wind  speed", DIRECTION: "WD "}).assign(**fleet)
    export.loc[1900:, "T3 power"] = export[POWER]
    settings = f"set: last+lags1+turbines\ncolumns: {{target: {POWER}}}"
    summary = tune(tmp_path, export=export, settings=settings)[1]
    mlflow = import_mlflow()
    request.addfinalizer(lambda: mlflow.set_tracking_uri(None))
    mlflow.set_tracking_uri(sqlite_uri(tmp_path / "mlflow.db"))
    experiment = mlflow.create_experiment("logged", (tmp_path / "artifacts").as_uri())
    run = (api := mlflow.MlflowClient()).create_run(experiment)
    with Ledger(tmp_path / "store") as ledger:
        log_model(api, run.info.run_id, SavedModel.of_study(ledger, summary.study, summary.reported["tuned"]))
    assert not [each for each in recwarn if "input example" in str(each.message)]
    model = mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/model")
    assert set(model.metadata.signature.inputs.input_names()) >= {"T1  power", "T2 power"}
    expected = tuner.load(store=tmp_path / "store").predict(tmp_path / "farm.csv")
    pd.testing.assert_frame_equal(model.predict(pd.read_csv(tmp_path / "farm.csv")), expected)
