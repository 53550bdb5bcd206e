import os

import pytest

from tests.farms import Project
from tuner.store.tracking import PRIVATE

os.environ.update(PRIVATE)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
