import sqlite3
from contextlib import closing
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def no_server(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


def _restored(project, file):
    project.store.mkdir()
    with closing(sqlite3.connect(project.store / "ledger.db")) as ledger:
        ledger.executescript(Path(__file__).with_name(file).read_text())
    return project


@pytest.fixture
def recorded(project):
    """A project whose store holds the format-1 ledger, and nothing else."""
    return _restored(project, "ledger-format-1.sql")


@pytest.fixture
def blended(project):
    """Likewise with the format-2 ledger, which has the blend named second."""
    return _restored(project, "ledger-format-2.sql")
