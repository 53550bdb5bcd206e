import sqlite3
from contextlib import closing
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def no_server(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture
def recorded(project):
    """A project whose store holds the format-1 ledger, and nothing else."""
    project.store.mkdir()
    with closing(sqlite3.connect(project.store / "ledger.db")) as ledger:
        ledger.executescript(Path(__file__).with_name("ledger-format-1.sql").read_text())
    return project
