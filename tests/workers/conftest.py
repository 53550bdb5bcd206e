from contextlib import closing

import pytest

from tests.workers.machines import Network, WrappedProject


@pytest.fixture(scope="module")
def network():
    with closing(Network()) as network:
        yield network


@pytest.fixture
def project(tmp_path, network):
    with closing(WrappedProject(tmp_path, network.enter)) as project:
        yield project
