"""The example that docs/architecture.md points to is a whole family, with no other file or list."""

import shutil
import sys
from pathlib import Path

import pytest

import tuner
import tuner.families
from tests.families import test_contract as contract
from tests.farms import make_farm
from tests.store.inline import table_of, tune_inline
from tuner.errors import InputError
from tuner.space import load_space


@pytest.fixture(scope="module", autouse=True)
def huber(tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    shutil.copy(Path(__file__).with_name("example_family.py"), folder / "huber.py")
    tuner.families.__path__.append(str(folder))
    yield
    tuner.families.__path__.remove(str(folder))
    sys.modules.pop("tuner.families.huber", None)


def test_it_keeps_the_contract():
    assert [len(values) for _, case in contract.cases("huber") for values in case.values()] == [3, 3]
    for case in contract.cases("huber"):
        contract.test_every_combination_equals_a_fit_on_its_own("huber", *case)
    contract.test_the_cases_cover_every_parameter("huber")
    contract.test_constant_rare_and_mutually_exclusive_columns_are_exact("huber")
    contract.test_a_saved_model_forecasts_as_its_estimator("huber")
    contract.test_folding_reads_only_the_coupled_parameters("huber")
    contract.test_folds_pool_their_validation_rows("huber")


def test_it_is_searched_and_its_winner_forecasts(tmp_path):
    make_farm(400).to_csv(tmp_path / "farm.csv", index=False)
    table, store = table_of(tmp_path / "farm.csv"), tmp_path / "store"
    assert tune_inline(table, store, {"epsilon": [1.1, 2, 5]}, "huber", strategy="auto").fits_run == 3
    assert tuner.load(store=store).predict(tmp_path / "farm.csv")["forecast"].notna().any()


def test_without_a_space_file_the_message_asks_for_one():
    with pytest.raises(InputError, match="--space"):
        load_space("huber")
