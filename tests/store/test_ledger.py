"""What the ledger reuses, and what it survives."""

import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from tests.farms import make_farm
from tests.store import killing
from tests.store.inline import table_of, tune_inline
from tuner.errors import InputError
from tuner.families import get_family
from tuner.report.trials import trials_frame
from tuner.store.ledger import Ledger, StoredTable

SPACE = {"n_estimators": [5, 10], "learning_rate": [0.1, 0.2], "num_leaves": [4]}


def results(store):
    """The latest study, without its times."""
    with Ledger(store) as ledger:
        study = ledger.study()
        width = len(study.design.space["parameters"]) + 1
        rows = trials_frame(study.design, ledger.steps(study.id)).iloc[:, :width].to_dict("list")
        return rows, {role: (row.params, row.scores) for role, row in ledger.reported(study.id).items()}


def test_twenty_kills_of_the_search_and_of_the_mirror_change_nothing(project):
    undisturbed = project.folder / "undisturbed"
    recorded_while_dying = subprocess.check_output(
        [sys.executable, "-m", killing.__name__, project.data, project.store, undisturbed],
        cwd=Path(__file__).parents[2],
        env=os.environ
        | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},  # threads do not survive a fork
        timeout=900,
    )
    assert 10 < int(recorded_while_dying) < killing.FITS
    assert results(project.store) == results(undisturbed)
    assert project.count("fits") == project.count("steps") == killing.FITS
    runs = project.runs()
    assert len(runs) == killing.FITS + 3
    assert runs["tags.tuner.position"].nunique() == killing.FITS
    assert set(runs["status"]) == {"FINISHED"}
    assert runs["metrics.val_nrmse"].notna().all()


@pytest.mark.parametrize("change", ["one reading", "space", "seed", "library"])
def test_a_stale_fit_is_never_reused(project, monkeypatch, change):
    table, space, seed = table_of(project.data), SPACE, 0
    assert tune_inline(table, project.store, space).fits_run == 2
    if change == "one reading":  # in a file of the same name
        farm = make_farm()
        farm.loc[100, "power"] += 1
        farm.to_csv(project.data, index=False)
        table = table_of(project.data)
    elif change == "space":
        space = SPACE | {"num_leaves": [5]}
    elif change == "seed":
        seed = 1
    else:
        monkeypatch.setattr(get_family("lightgbm"), "version", "lightgbm 99")
    refits = project.count("refits")
    assert tune_inline(table, project.store, space, seed=seed).fits_run == 2
    assert project.count("refits") == refits + (1 if change == "space" else 2)  # the default has no space


def test_a_widened_space_reuses_every_old_fit_and_gives_what_an_empty_store_would(project):
    table = table_of(project.data)
    tune_inline(table, project.store, SPACE)
    wider = {"n_estimators": [3, 5, 10], "num_leaves": [6, 4], "learning_rate": [0.05, 0.1, 0.2]}
    assert tune_inline(table, project.store, wider).fits_run == 6 - 2
    assert tune_inline(table, project.folder / "empty", wider).fits_run == 6
    assert results(project.store) == results(project.folder / "empty")


def test_a_name_that_is_a_studys_id_is_refused_and_leaves_nothing(recorded):
    with Ledger(recorded.store) as ledger:
        study = ledger.study()
        with pytest.raises(InputError, match="is a study's id"):
            ledger.add_study(study.design, study.id, study.provenance)
        assert ledger.studies() == [study]


def test_a_table_beyond_sqlites_limit_is_refused_with_advice(project):
    table = table_of(project.data)
    with Ledger(project.store, create=True) as ledger:
        ledger._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 10_000)
        with pytest.raises(InputError, match=r"table takes over 10,000 bytes.*fewer inputs"):
            ledger.add_table("large", StoredTable({}, {}, table.frame, table.series))
