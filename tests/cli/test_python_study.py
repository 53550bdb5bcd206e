"""`tuner.study`, on a frame."""

import logging

import pytest

import tuner
from tests.farms import make_farm


def test_a_study_of_a_frame_gives_its_searches_and_a_blend_that_forecasts(tmp_path, caplog):
    farm, store = make_farm(), tmp_path / "store"
    options = {"model": "linear", "horizon": "10min,1h", "input_set": 1, "fits": 1, "report": False}
    found = tuner.study(data=farm, store=store, name="farm", **options)
    assert list(found.studies["name"]) == ["farm-linear-1-10min", "farm-linear-1-1h"]
    assert list(found.blend_scores["test_nrmse"]) == pytest.approx(list(found.studies["tuned_test_nrmse"]))
    assert set(tuner.load(found.blend, store=store).predict(farm)["horizon"]) == {"10min", "1h"}
    assert not [each for each in caplog.records if each.name == "tuner" and each.levelno > logging.INFO]


def test_a_study_refuses_a_space_as_a_dict(tmp_path):
    with pytest.raises(tuner.InputError, match="takes a file"):
        tuner.study(space={"alpha": [1]}, store=tmp_path)
