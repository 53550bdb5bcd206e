"""What MLflow's users load and serve."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import tuner
from experiments.make_portfolio import make_portfolio
from tests.farms import make_farm
from tests.store.inline import INLINE
from tests.tracking.mirrors import mirrored
from tuner.store.ledger import Ledger


def export_of(project):
    """The latest study's measurements, under the headers of its file."""
    with Ledger(project.store) as ledger:
        table = ledger.table(ledger.study().design.table)
    measured = table.series[["target", "wind_speed", "wind_direction"]].reset_index()
    return measured.rename(columns=table.description["columns"])


def served(model, rows):
    """The answer of `mlflow models serve`, read as strictly as other languages read JSON."""
    from mlflow.pyfunc.scoring_server import invocations

    body = json.dumps({"dataframe_records": json.loads(rows.to_json(orient="records", date_format="iso"))})
    answer = invocations(body, "application/json", model, model.metadata.get_input_schema())
    return json.loads(answer.response, parse_constant=pytest.fail)["predictions"]


def test_a_schedule_takes_its_sites_and_two_weather_models_in_one_frame(project):
    power, runs = make_portfolio(days=28, capacities={"coast": 24.0, "hill": 12.0})
    weather = [
        runs.drop(columns=["u10", "v10"]),
        runs.drop(columns=["u100", "v100"]).rename(columns={"run": "issued"}),
    ]
    schedule = {"site": "farm", "issue": "10:00", "horizon": "next-day", "known_delay": "6h"}
    tuner.tune(
        "linear", power, known=weather, space={"alpha": [1]}, store=project.store, **schedule, **INLINE
    )
    (run,) = mirrored(project.store)[1]["tuned"]
    model = project.mlflow().pyfunc.load_model(f"runs:/{run.info.run_id}/model")
    power, weather = (
        power[power["time"] < "2024-01-04"],
        [each[each["time"] < "2024-01-06"] for each in weather],
    )
    expected = tuner.load(store=project.store).predict(power, weather)
    rows = pd.concat([power, *(each.add_prefix("known.") for each in weather)], ignore_index=True)
    pd.testing.assert_frame_equal(model.predict(rows), expected)
    assert model.metadata.signature.outputs.input_names() == list(expected)
    assert pd.DataFrame(served(model, rows))["p90"].equals(expected["p90"])


def test_a_blend_is_loaded_from_a_store_that_has_moved_and_served_as_valid_json(blended):
    (run,) = mirrored(blended.store)[1]["blend"]
    original = blended.store
    blended.store = shutil.copytree(original, blended.folder / "moved")
    shutil.rmtree(original)
    model, export = blended.mlflow().pyfunc.load_model(f"runs:/{run.info.run_id}/model"), export_of(blended)
    expected = tuner.load("second", store=blended.store).predict(export)
    for each in (model, blended.mlflow().pyfunc.load_model("models:/second@served")):
        pd.testing.assert_frame_equal(each.predict(export), expected)
    assert model.metadata.signature.outputs.input_names() == list(expected)

    answer = served(model, export)
    assert answer[-1]["measured"] is None
    assert pd.DataFrame(answer)["forecast"].equals(expected["forecast"])


def test_a_models_requirements_install_the_tuner_that_logged_it(recorded):
    mirrored(recorded.store)
    (requirements,) = recorded.store.rglob("model/requirements.txt")
    wanted = requirements.read_text().splitlines()
    assert any(line.startswith("lightgbm==") for line in wanted)
    (own,) = (line for line in wanted if "tuner" in line)
    target = recorded.folder / "installed"
    install = ["install", "--quiet", "--no-index", "--no-deps", "--no-compile", "--target", target, own]
    quiet = os.environ | {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    subprocess.run([sys.executable, "-m", "pip", *install], cwd=requirements.parent, env=quiet, check=True)
    for file in ("serving/pyfunc.py", "store/schema.sql"):
        assert (target / "tuner" / file).read_bytes() == (Path(tuner.__file__).parent / file).read_bytes()


def test_a_name_has_its_versions_and_an_alias_that_follows_the_served_one(project):
    farm, name = make_farm(), "north/1 @ coast"
    options = {"space": {"alpha": [1]}, "name": name, "store": project.store, **INLINE}
    tuner.tune("linear", farm[:1500], **options)
    api, mlflow, registered = mirrored(project.store)[0].api, project.mlflow(), "north_1 _ coast"

    def is_served(version):
        found = api.get_model_version_by_alias(registered, "served")
        model = mlflow.pyfunc.load_model(f"models:/{registered}@served")
        expected = tuner.load(name, store=project.store).predict(farm[-50:])
        pd.testing.assert_frame_equal(model.predict(farm[-50:]), expected)
        return (int(found.version), found.tags["tuner.version"]) == (version, str(version))

    assert is_served(1)
    assert (
        tuner.retrain(name, farm[:2200], store=project.store).version == len(api.search_model_versions()) == 2
    )
    for version in (2, 1):
        tuner.versions(name, serve=version, store=project.store)
        assert is_served(version)
    tuner.tune("linear", farm, **options)
    tuner.versions(name, serve=1, store=project.store)
    tuner.load(name, store=project.store, latest=True).predict(farm[-50:])
    assert is_served(3)
    assert [model.name for model in api.search_registered_models()] == [registered]
    assert len(api.search_model_versions()) == 3
