"""A forecast is the model's only on data like that which it learned from."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tuner
from tests.farms import make_farm
from tests.serving.exports import tune

FARM = make_farm(2600, seed=5)
EARLIER, LATER = FARM[:2000], FARM[2000:]


def tuned(folder, export=EARLIER, model="lightgbm", settings=""):
    tune(folder, model, export=export, settings=settings, zone="UTC")
    return tuner.load(store=folder / "store")


def weather_for(farm, leads=range(13)):
    """A run every 6 hours, which foresees the wind but for some noise."""
    wind = farm.set_index("time")["wind speed"][::6]
    wind = (wind + np.random.default_rng(0).normal(0, 1, len(wind))).abs()
    rows = [(run, run + pd.Timedelta(hours=lead)) for run in wind.index[::6] for lead in leads]
    runs = pd.DataFrame(rows, columns=["issue_time", "valid_time"])
    return runs.assign(wind=wind.reindex(runs["valid_time"]).to_numpy()).dropna()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tuned(tmp_path_factory.mktemp("likeness"))


@pytest.fixture(scope="module")
def with_weather(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weather")
    weather_for(FARM).to_csv(folder / "weather.csv", index=False)
    return tuned(folder, settings="known: {data: weather.csv}")


def rmse(rows, column):
    return ((rows[column] - rows["measured"]) ** 2).mean() ** 0.5


def test_beyond_its_training_range_a_model_is_no_worse_than_naive(model, caplog):
    extended = LATER.assign(power=1.5 * LATER["power"])
    found = model.predict(extended)
    beyond = found[found["naive"] > 1.05 * EARLIER["power"].max()].dropna(subset="measured")
    assert len(beyond) > 30
    assert set(beyond["status"]) == {"out_of_range"}
    assert rmse(beyond, "forecast") == rmse(beyond, "naive") < 0.7 * rmse(beyond, "model_forecast")
    assert (beyond["p10"] < beyond["forecast"]).all()
    assert (beyond["p90"] > beyond["forecast"]).all()
    assert beyond["measured"].between(beyond["p10"], beyond["p90"]).mean() > 0.6
    assert "outside the model's training range" in " ".join(model.score(extended).drift.inputs)
    model.predict(extended, at=beyond["issue_time"].iloc[-1])
    assert "outside the model's training range" in caplog.text


def test_a_storm_far_beyond_a_calm_training_range_is_no_spike(tmp_path):
    model = tuned(tmp_path, EARLIER.assign(power=EARLIER["power"].where(EARLIER["power"] < 600)))
    spiked = LATER.copy()
    spike = LATER["power"][20:].idxmin()
    spiked.loc[spike : spike + 2, "power"] = 5000
    found = model.predict(spiked)
    storm = found[found["naive"] > 1200]
    assert len(storm) > 0.7 * (LATER["power"] > 1200).sum()
    assert storm["forecast"].equals(storm["naive"])
    assert found["forecast"].max() <= LATER["power"].max()


def test_below_its_training_range_a_model_gives_way_too(tmp_path):
    model = tuned(tmp_path, EARLIER.assign(power=EARLIER["power"] / 2 + 1000))
    found = model.predict(LATER).query("naive < 900")[6:]
    assert set(found["status"]) <= {"out_of_range", "stopped"}
    assert found["forecast"].equals(found["naive"])


def test_a_model_that_has_fallen_far_behind_naive_gives_way(model):
    found = model.predict(LATER.assign(power=LATER["power"] / 4))
    drifted = found[found["status"] == "drifted"]
    assert len(drifted) > 100
    assert rmse(drifted, "forecast") < rmse(drifted, "model_forecast") / 1.5


@pytest.mark.parametrize(
    ("column", "factor"),
    [
        ("power", 1e-3),
        ("power", 1e3),
        ("power", 6),
        ("power", 1 / 167),
        ("wind direction", np.pi / 180),
        ("wind speed", 1.944),
        ("wind speed", 1 / 3.6),
    ],
)
def test_another_unit_is_refused_by_its_column(model, column, factor):
    changed = LATER.assign(**{column: factor * LATER[column]})
    with pytest.raises(tuner.InputError, match=f"'{column}' is not in the unit"):
        model.predict(changed)


def test_a_unit_that_changes_in_a_growing_file_is_refused(model):
    with pytest.raises(tuner.InputError, match="'power' is not in the unit"):
        model.predict(pd.concat([EARLIER, LATER.assign(power=LATER["power"] / 1000)]))


def test_megawatts_are_refused_without_an_anemometer(tmp_path):
    model = tuned(tmp_path, EARLIER[["time", "power"]], "linear")
    with pytest.raises(tuner.InputError, match="'power' is not in the unit"):
        model.predict(LATER.assign(power=LATER["power"] / 1000))


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows.assign(power=0.0),
        lambda rows: rows.assign(power=np.random.default_rng(0).uniform(0, 1, len(rows))),
        lambda rows: rows.assign(power=rows["power"] / 8),
        lambda rows: rows.assign(power=rows["power"].clip(upper=300) + rows.index % 7),
        lambda rows: rows.assign(**{"wind speed": rows["wind speed"] / 9, "power": rows["power"] / 9**3}),
        lambda rows: rows.assign(**{"wind speed": rows["wind speed"] + 18, "power": 1900 + rows.index % 9}),
    ],
    ids=["usual", "stop", "idle noise", "one turbine of eight", "curtailed", "calm", "storm"],
)
@pytest.mark.parametrize("steps", [12, 144, 600])
def test_calms_storms_and_outages_are_not_refused(model, change, steps):
    assert len(model.predict(change(LATER[:steps]), quantiles=[])) == steps + 1


def test_ordinary_data_keeps_the_status_model(model):
    assert (model.predict(LATER)["status"][6:] == "model").mean() > 0.99
    assert not model.score(LATER).drift


def test_weather_in_another_unit_is_refused(with_weather):
    weather = weather_for(FARM)
    with pytest.raises(tuner.InputError, match="'wind' is not in the unit"):
        with_weather.predict(LATER, weather.assign(wind=3.6 * weather["wind"]))


def test_a_run_older_than_any_in_training_is_stale(with_weather, caplog):
    day, weather = LATER[-144:], weather_for(FARM, range(200))
    assert with_weather.predict(day[:-6], weather)["status"].iloc[-1] == "model"
    old = weather[weather["issue_time"] < day["time"].iloc[0] - pd.Timedelta("1D")]
    assert set(with_weather.predict(day[:-6], old)["status"][6:]) == {"stale"}
    assert "its newest weather run is 48 hours old" in caplog.text


def test_late_measurements_show_their_age(model, caplog):
    late = LATER.copy()
    late.iloc[-3:, 1:] = np.nan
    last = model.predict(late).iloc[-1]
    assert (last["status"], last["time"] - last["last_measured"]) == ("stale", pd.Timedelta("40min"))
    assert "40min before it" in caplog.text


def test_a_late_file_still_gives_a_forecast_that_fades_to_the_usual(model):
    windy = LATER.loc[: LATER["power"][50:].idxmax()]
    found = pd.concat(
        model.predict(windy, at=windy["time"].iloc[-1] + pd.Timedelta(hours=hours)) for hours in (1, 4, 200)
    )
    assert set(found["status"]) == {"stale"}
    assert found["forecast"].is_monotonic_decreasing
    assert found["forecast"].iloc[-1] == pytest.approx(EARLIER["power"][:1600].mean(), rel=0.05)
    unmeasured = model.predict(windy.assign(power=np.nan), at="latest").iloc[0]
    assert (unmeasured["status"], unmeasured["forecast"]) == ("stale", found["forecast"].iloc[-1])
    with pytest.raises(tuner.InputError, match="the data runs from"):
        model.predict(windy, at="now")


@pytest.mark.parametrize(
    ("at", "issued"),
    [
        ("2021-10-30T12:04", "2021-10-30T12:00:00+02:00"),
        ("2021-10-31T02:30+01:00", "2021-10-31T02:30:00+01:00"),
        ("latest", "2021-10-31T19:00:00+01:00"),
    ],
)
def test_at_gives_the_one_forecast_issued_then(study, copied, command, export, at, issued):
    shown = command("predict", "live", "--data", "farm.csv", "--at", at, "--timezone", "Europe/Paris").stdout
    ((_, row),) = pd.read_csv(io.StringIO(shown)).iterrows()
    whole = study.model.predict(export).set_index("issue_time").loc[pd.Timestamp(issued)]
    assert (row["issue_time"], row["status"]) == (issued, whole["status"])
    assert list(row[["forecast", "p90"]]) == pytest.approx(list(whole[["forecast", "p90"]]))
    assert np.isnan(row["measured"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": "2021-10-31T02:30"}, "clock change"),
        ({"at": "31/10/2021"}, "write a time such as"),
        ({"at": "2020-01-01"}, "the data runs from"),
        ({"timezone": "Paris"}, "name a time zone"),
    ],
)
def test_a_bad_time_or_zone_is_refused(study, export, options, message):
    with pytest.raises(tuner.InputError, match=message):
        study.model.predict(export, **options)


def test_quantiles_stay_within_a_declared_capacity(tmp_path):
    shares = FARM[["time"]].assign(share=FARM["power"] / 2000)
    model = tuned(tmp_path, shares[:2000], "linear", "capacity: 1\ncolumns: {target: share}")
    found = model.predict(shares[2000:], quantiles=[0.01, 0.99]).dropna(subset="forecast")
    assert (found["p1"].min(), found["p99"].max()) == (0, 1)


def test_an_estimate_needs_no_measured_target(tmp_path):
    settings = "horizon: 0\ncolumns: {wind_speed: none}\nsets: {1: [{column: wind speed}], 2: null}"
    model = tuned(tmp_path, settings=settings)
    found = model.predict(LATER.assign(power=np.nan))
    assert set(found["status"]) == {"model"}
    assert np.corrcoef(found["forecast"], LATER["power"])[0, 1] > 0.95
    assert (found["p10"] <= found["p90"]).all()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_gives_a_message(copied):
    arguments = [sys.executable, "-m", "tuner", "predict", "--data", "farm.csv", "--store", "store"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True, timeout=600)
    assert done.returncode == 1
    assert done.stderr.endswith("No space left on device. Those written are incomplete.\n")
