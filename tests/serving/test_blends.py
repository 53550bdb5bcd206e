"""A blend forecasts all its horizons as its study recorded them, from the store or from a folder."""

import io
import json
import shutil
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import tuner
from tests.serving.exports import TIMES, blend, make_export, make_weather, tune
from tuner.serving import preparing
from tuner.store.ledger import Ledger

HORIZONS = ["10min", "1h"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """On the set auto, with per-turbine inputs and a weather model's."""
    folder = tmp_path_factory.mktemp("blend")
    make_weather().to_csv(folder / "weather.csv", index=False)
    made = blend(folder, "set: auto\nhorizon: 10min,1h\nknown: {data: weather.csv}").blend
    assert any(len(each.members) == 2 for each in made.mixtures)
    return SimpleNamespace(folder=folder, blend=made, model=tuner.load(made.id, store=folder / "store"))


def test_one_call_shares_its_reading_and_gives_the_recorded_forecasts_of_every_horizon(study, export):
    with patch.object(preparing, "apply_recipe", wraps=preparing.apply_recipe) as reading:
        found = study.model.predict(export, make_weather())
    assert reading.call_count <= 2  # with the turbines, and without
    latest = found.tail(2)
    assert (list(latest["horizon"]), set(latest["issue_time"])) == (HORIZONS, {TIMES[-1]})
    assert (found["time"] - found["issue_time"]).equals(pd.to_timedelta(found["horizon"]).dt.as_unit("us"))
    with Ledger(study.folder / "store") as ledger:
        for name, mixture in zip(HORIZONS, study.blend.mixtures, strict=True):
            times = ledger.table(ledger.study(mixture.studies[0]).design.table).frame["time"]
            recorded = sum(each.weight * ledger.refit(each.row.refit).forecasts for each in mixture.members)
            made = found[found["horizon"] == name].set_index("time")["model_forecast"][times]
            assert made.to_numpy()[50:] == pytest.approx(recorded[50:], rel=1e-12, abs=1e-9)


def test_a_blend_is_scored_as_its_study_scored_it(study, copied, command):
    arguments = ("score", "farm", "--data", "farm.csv", "--known", "weather.csv")
    scored, shown = json.loads(command(*arguments, "--json").stdout), command(*arguments).stdout
    assert (scored["blend"], [each["horizon"] for each in scored["horizons"]]) == (study.blend.id, HORIZONS)
    for found, mixture in zip(scored["horizons"], study.blend.mixtures, strict=True):
        for name in ("nrmse", "pinball", "coverage"):
            assert found["normal"][name] == pytest.approx(mixture.scores[f"test_{name}"])
        assert f"{mixture.scores['test_pinball']:.4f}" in shown
    score = study.model.score("farm.csv", "weather.csv")
    assert list(score.errors.loc["normal", "horizon"]) == list(score.horizons) == HORIZONS
    assert score.shares.sum() == pytest.approx(100)


def test_an_exported_blend_stands_alone(study, copied, command):
    tuner.export("farm", "refitted", store="store", refit=True)
    Path("model").mkdir()
    command("export", study.blend.id)
    shutil.rmtree("store")
    arguments = ("--data", "farm.csv", "--known", "weather.csv", "--quantiles", "0.05,0.95")
    found = pd.read_csv(io.StringIO(command("predict", "model", *arguments).stdout))
    expected = study.model.predict("farm.csv", "weather.csv", quantiles=[0.05, 0.95])
    columns = ["forecast", "status", "p5", "p95", "horizon"]
    assert_frame_equal(found[columns], expected[columns])

    refitted = tuner.load("refitted")
    assert refitted.card.refitted
    other = refitted.predict("farm.csv", "weather.csv")["model_forecast"]
    assert 0.95 < other.corr(expected["model_forecast"]) < 1 - 1e-9

    shutil.rmtree(Path("model", member := study.blend.mixtures[-1].members[0].study))
    with pytest.raises(tuner.InputError, match=f"{member}/model.*No such file"):
        tuner.load("model")


def test_blends_are_listed_and_offered_first(study, copied, command):
    assert [each["model"] for each in json.loads(command("studies", "--json").stdout)] == [
        "linear",
        "lightgbm",
    ] * 2
    (listed,) = json.loads(command("studies", "--json", "--blends").stdout)
    assert (listed["id"], listed["served"]) == (study.blend.id, False)
    assert command("studies").stdout.count(f"{study.blend.id} farm") == len(HORIZONS)
    with pytest.raises(tuner.InputError, match=r"forecast with: farm \(a blend\), farm-lightgbm"):
        tuner.load(store="store")
    with pytest.raises(tuner.InputError, match="Did you mean 'farm'"):
        tuner.load("farms", store="store")


def test_a_study_of_the_same_name_comes_first(study, copied, caplog):
    assert tune(copied, name="farm")[1].study.id == tuner.load("farm", store="store").card.study
    assert f"write {study.blend.id}" in caplog.text


def test_a_name_keeps_serving_the_blend_of_its_first_forecast(tmp_path, caplog):
    def served(name="farm", **options):
        model = tuner.load(name, store=tmp_path / "store", **options)
        model.predict(make_export().loc[:60])
        return model.card.blend

    first = blend(tmp_path, "set: last+lags1").blend.id
    assert served() == first
    second = blend(tmp_path, "set: none+lags1").blend.id
    assert served(second) == second != first
    assert (
        tuner.load(tuner.export("farm", tmp_path / "new", store=tmp_path / "store", latest=True)).card.blend
        == second
    )
    assert served() == first
    assert "--latest takes the new one" in caplog.text
    with pytest.raises(tuner.InputError, match="serves a blend's forecasts"):
        tune(tmp_path, name="farm")
    assert (served(latest=True), served(), served(first), served()) == (second, second, first, second)
