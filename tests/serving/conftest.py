import shutil
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

import tuner
from tests.serving.exports import make_export, tune
from tuner.cli.main import app


@pytest.fixture(autouse=True)
def no_server(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture
def export():
    return make_export()


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A LightGBM study named live. Tests that write to a store take `copied`."""
    folder = tmp_path_factory.mktemp("study")
    table, summary = tune(folder, name="live")
    model = tuner.load("live", store=folder / "store")
    return SimpleNamespace(folder=folder, table=table, summary=summary, model=model)


@pytest.fixture
def copied(study, tmp_path, monkeypatch):
    """The working folder is a copy of the study's."""
    monkeypatch.chdir(folder := shutil.copytree(study.folder, tmp_path / "50% copied, é #1?"))
    return folder


@pytest.fixture
def command():
    """The real command line, in this process."""

    def run(*arguments):
        arguments = [*map(str, arguments), "--store", "store"]
        outcome = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
        return outcome

    return run
