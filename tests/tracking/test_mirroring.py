"""One mirror process serves search after search, for as long as it safely can."""

import sqlite3
from contextlib import closing

import psutil

from tests.store.inline import table_of, tune_inline
from tuner.tracking.background import Mirroring


def test_a_process_is_kept_until_its_database_is_deleted(project):
    table, notices = table_of(project.data), []

    def mirror(seed):
        """The processes that are left waiting, and how many runs MLflow has."""
        study = tune_inline(table, project.store, {"alpha": [1]}, "linear", seed=seed).study
        with Mirroring(project.store, study.id, notices.append):
            pass
        with closing(sqlite3.connect(project.store / "mlflow.db")) as database:
            (runs,) = database.execute("SELECT count(*) FROM runs WHERE status = 'FINISHED'").fetchone()
        children = psutil.Process().children()
        return [each for each in children if "tuner.tracking.process" in each.cmdline()], runs

    (first,), runs = mirror(0)
    assert mirror(1) == ([first], 2 * runs)
    (project.store / "mlflow.db").unlink()
    (second,), rebuilt = mirror(1)
    assert (second != first, rebuilt, notices) == (True, 8, [])
