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
from tests.tracking.mirrors import mirrored
from tuner.store.ledger import Ledger


def export_of(project):
    """The latest study's measurements, under the headers of its file."""
    with Ledger(project.store) as ledger:
        table = ledger.table(ledger.study().design.table)
    measured = table.series[["target", "wind_speed", "wind_direction"]].reset_index()
    return measured.rename(columns=table.description["columns"])


def test_a_blend_is_loaded_from_a_store_that_has_moved_and_served_as_valid_json(blended):
    from mlflow.pyfunc.scoring_server import invocations

    (run,) = mirrored(blended.store)[1]["blend"]
    original = blended.store
    blended.store = shutil.copytree(original, blended.folder / "moved")
    shutil.rmtree(original)
    model, export = blended.mlflow().pyfunc.load_model(f"runs:/{run.info.run_id}/model"), export_of(blended)
    expected = tuner.load("second", store=blended.store).predict(export)
    pd.testing.assert_frame_equal(model.predict(export), expected)
    assert model.metadata.signature.outputs.input_names() == list(expected)

    rows = export.to_json(orient="records", date_format="iso")
    body = json.dumps({"dataframe_records": json.loads(rows)})
    answer = invocations(body, "application/json", model, model.metadata.get_input_schema())
    served = json.loads(answer.response, parse_constant=pytest.fail)["predictions"]
    assert served[-1]["measured"] is None
    assert [row["forecast"] for row in served[-9:]] == pytest.approx(expected["forecast"].tail(9).tolist())


def test_a_models_requirements_install_the_tuner_that_logged_it(recorded):
    mirrored(recorded.store)
    (requirements,) = recorded.store.rglob("requirements.txt")
    wanted = requirements.read_text().splitlines()
    assert any(line.startswith("lightgbm==") for line in wanted)
    (own,) = (line for line in wanted if "tuner" in line)
    target = recorded.folder / "installed"
    install = ["install", "--quiet", "--no-index", "--no-deps", "--no-compile", "--target", target, own]
    quiet = os.environ | {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    subprocess.run([sys.executable, "-m", "pip", *install], cwd=requirements.parent, env=quiet, check=True)
    for file in ("serving/pyfunc.py", "store/schema.sql"):
        assert (target / "tuner" / file).read_bytes() == (Path(tuner.__file__).parent / file).read_bytes()
