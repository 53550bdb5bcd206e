import pytest

from tests.farms import make_farm
from tests.report.ledgers import read_table
from tuner.store.ledger import Ledger


@pytest.fixture(scope="session")
def farm(tmp_path_factory):
    path = tmp_path_factory.mktemp("farm") / "farm.csv"
    make_farm(6000).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def table(farm):
    return read_table(farm)


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "store", create=True) as opened:
        yield opened
