import os
import signal

import pytest

from tests.farms import Project
from tuner.store.mirror.tracking import PRIVATE

os.environ.update(PRIVATE)
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
