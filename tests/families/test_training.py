"""A trainer shares binned data between fits, and keeps no more of it than a worker has room for."""

import weakref
from dataclasses import replace

import pytest

from tests.farms import job_on, make_rows
from tuner.core.fits import Fit, Refit
from tuner.core.problem import View
from tuner.families import get_family
from tuner.workers import training
from tuner.workers.training import Trainer

ROWS = replace(make_rows(train=300), inputs=tuple("abcde"))


@pytest.fixture
def held(monkeypatch):
    """For each binning, how many earlier ones were still in memory when it began."""
    family, made, counts = get_family("xgboost"), [], []
    prepare = family.prepare

    def watched(*arguments):
        counts.append(sum(each() is not None for each in made))
        prepared = prepare(*arguments)
        made.append(weakref.ref(prepared[1]))
        return prepared

    monkeypatch.setattr(family, "prepare", watched)
    return counts


@pytest.mark.parametrize(("copies", "expected"), [(9, [0, 1, 2]), (2, [0, 1, 1, 1]), (0.5, [0] * 5)])
def test_the_larger_the_table_the_fewer_binnings_are_kept(held, monkeypatch, copies, expected):
    monkeypatch.setattr(training, "MAX_PREPARED_BYTES", int(copies * ROWS.x_train.nbytes))
    trainer = Trainer(job_on("xgboost", (ROWS,), 0))
    for max_bin in (8, 16, 8, 32, 8):
        assert trainer.fit(Fit({"max_bin": max_bin}, (1,))).error is None
    assert held == expected


def test_another_formulation_or_a_refit_frees_the_binnings(held):
    views = {"last": View(ROWS.inputs, "a"), "none": View(ROWS.inputs)}
    trainer = Trainer(job_on("xgboost", (ROWS,), 0, views=views.get))
    last, none = ({"formulation": name} for name in views)
    scores = [trainer.fit(Fit(params, (1,))).curve["rmse"][0] for params in (last, none, none)]
    trainer.refit(Refit(none | {"n_estimators": 1}, 0, x=ROWS.x_validation))
    scores.append(trainer.fit(Fit(none, (1,))).curve["rmse"][0])
    assert held == [0, 0, 0]
    assert scores[0] != scores[1] == scores[2] == scores[3]


def test_a_librarys_warnings_stay_with_the_trainer(recwarn):
    params, trainer = {"max_iter": 1}, Trainer(job_on("svr", (ROWS,), 0))
    recwarn.clear()
    assert trainer.fit(Fit(params, (1,))).error is None
    trainer.refit(Refit(params, 0, x=ROWS.x_validation))
    assert not recwarn
    with pytest.warns(UserWarning, match="terminated early"):
        get_family("svr").estimator(params, 0).fit(ROWS.x_train, ROWS.y_train)


def test_a_linear_model_is_the_same_in_blocks_of_rows(monkeypatch):
    def forecasts():
        estimator = get_family("linear").estimator({"by_level": True}, 0)
        return estimator.fit(ROWS.x_train, ROWS.y_train).predict(ROWS.x_validation)

    whole = forecasts()
    monkeypatch.setattr("tuner.families.linear.BLOCK", 64)
    assert forecasts() == pytest.approx(whole, abs=1e-12)
