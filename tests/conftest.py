import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.farms import Project
from tuner.tracking.connection import PRIVATE

os.environ.update(PRIVATE)
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(autouse=True)
def no_server(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


def _restored(project, file):
    project.store.mkdir()
    with closing(sqlite3.connect(project.store / "ledger.db")) as ledger:
        ledger.executescript((Path(__file__).parent / "store" / file).read_text())
    return project


@pytest.fixture
def recorded(project):
    """A project whose store holds the format-1 ledger, and nothing else."""
    return _restored(project, "ledger-format-1.sql")


@pytest.fixture
def blended(project):
    """Likewise with the format-2 ledger, which has the blend named second."""
    return _restored(project, "ledger-format-2.sql")
