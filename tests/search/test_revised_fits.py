"""A stored fit that was wrong is trained again, and every other one is reused."""

from dataclasses import replace

import numpy as np
import pytest

from tests.farms import job_on, make_farm, make_rows
from tests.store.inline import table_of, tune_inline
from tuner.core.fits import Fit
from tuner.families import get_family
from tuner.store.ledger import Ledger
from tuner.workers.training import Trainer

LIGHTGBM, ROWS = get_family("lightgbm"), make_rows(train=2000, inputs=6)
SAMPLED = {"colsample_bytree": 0.5}


def with_column(values):
    x = ROWS.x_train.copy()
    x[:, 4] = values
    return replace(ROWS, x_train=x)


ONES, ZEROS, POSITIVE = with_column(1), with_column(0), with_column(np.abs(ROWS.x_train[:, 4]))
ONCE_WRONG = [
    (ONES, SAMPLED),
    (ONES, {"extra_trees": True}),
    (ROWS, SAMPLED | {"min_data_in_bin": 1000, "min_child_samples": 100}),
    (POSITIVE, SAMPLED | {"max_bin": 2, "min_child_samples": 0, "path_smooth": 5.0}),
]


@pytest.mark.parametrize(("rows", "params"), ONCE_WRONG)
def test_a_fit_that_kept_a_column_which_lightgbm_drops_is_now_exact_and_revised(rows, params):
    alone = LIGHTGBM.estimator(params | {"n_estimators": 10}, 0).fit(rows.x_train, rows.y_train)
    rmse = np.sqrt(np.mean((alone.predict(rows.x_validation) - rows.y_validation) ** 2))
    curve = Trainer(job_on("lightgbm", (rows,), 0)).fit(Fit(params, (10,))).curve
    assert curve["rmse"][-1] == pytest.approx(rmse)
    assert LIGHTGBM.fit_revision(params, rows) == 1


@pytest.mark.parametrize(
    ("rows", "params"),
    [
        (ROWS, SAMPLED),
        (ROWS, SAMPLED | {"min_child_samples": 1, "path_smooth": 5.0}),
        (ZEROS, SAMPLED),
        (ONES, {}),
        (ONES, SAMPLED | {"min_child_samples": 300}),
        (ONES, SAMPLED | {"boosting_type": "dart", "n_estimators": 10}),
    ],
)
def test_a_sound_fit_keeps_its_key(rows, params):
    assert LIGHTGBM.fit_revision(params, rows) == 0


def test_a_finished_study_replaces_its_revised_fits_and_only_those(tmp_path, monkeypatch):
    make_farm(400).to_csv(tmp_path / "farm.csv", index=False)
    table, store = table_of(tmp_path / "farm.csv"), tmp_path / "store"
    space = {"n_estimators": [5], "num_leaves": [3, 4, 5], "colsample_bytree": [0.5, 1]}

    def tune():
        fits_run = tune_inline(table, store, space).fits_run
        with Ledger(store) as ledger:
            (study,) = ledger.studies()
            assert (study.status, study.repeatable) == ("finished", True)
            return fits_run, {step.key for step in ledger.steps(study.id)}

    _, first = tune()
    monkeypatch.setattr(LIGHTGBM, "fit_revision", lambda params, rows: int("colsample_bytree" in params))
    fits_run, second = tune()
    assert (fits_run, len(second), len(first & second)) == (3, 6, 3)
    assert tune() == (0, second)
