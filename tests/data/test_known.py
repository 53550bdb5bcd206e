import numpy as np
import pandas as pd
import pytest

from tuner.errors import InputError


def at(table, time):
    return table.frame.set_index("time").loc[time]


def without_issue_times(weather):
    return weather.drop_duplicates("valid_time", keep="last").drop(columns="issue_time")


@pytest.mark.parametrize(
    ("horizon", "settings", "value"),
    [("10min", "", 600.5), ("1h", "", 506.5), ("7h", "", 412.5), ("10min", "known: {delay: 1h}", 506.5)],
)
def test_a_slot_gets_the_latest_run_issued_before_its_forecast(load, farm, weather, horizon, settings, value):
    table = load(farm, settings, weather, horizon=horizon)
    assert table.inputs[-3:] == ("known_wind(T)", "known_dir_sin(T)", "known_dir_cos(T)")
    assert at(table, "2021-03-02 12:30")["known_wind(T)"] == value


def test_without_issue_times_a_value_is_used_only_within_its_lead(load, farm, weather):
    weather = without_issue_times(weather)
    assert at(load(farm, known=weather, known_lead="1h"), "2021-03-02 13:30")["known_wind(T)"] == 601.5
    late = at(load(farm, known=weather, known_lead="1h", horizon="1h"), "2021-03-02 13:30")
    assert late["known_wind(T)"] == 601
    assert late["known_dir_sin(T)"] == pytest.approx(np.sin(np.radians(10)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no issue times.*--known-lead"),
        ({"known_lead": "12h", "horizon": "1d"}, "horizon of 1d is longer.*12h"),
        ({"known_lead": "1h", "timezone": "Europe/Paris"}, "--known-timezone"),
    ],
)
def test_what_could_leak_is_refused(load, farm, weather, options, message):
    with pytest.raises(InputError, match=message):
        load(farm, known=without_issue_times(weather), **options)


def test_runs_issued_at_local_midnight_keep_their_zone(load, farm, weather):
    daily = weather[weather["issue_time"].dt.hour == 0].to_csv(index=False, date_format="%Y-%m-%d %H:%M")
    table = load(farm, "split: {train: 0.6, validation: 0.2}", daily, known_timezone="UTC-5")
    assert table.frame.set_index("time").loc["2021-03-03 01:00":].index[0] == pd.Timestamp(
        "2021-03-03 05:10Z"
    )


def test_the_data_cannot_be_its_own_forecast(load, farm):
    farm["Schedule"] = farm.index
    with pytest.raises(InputError, match="names the data itself"):
        load(farm, "known: {data: farm.csv, lead: 1d}")
    table = load(farm, "known: {data: farm.csv, lead: 1d, columns: [Schedule]}")
    assert at(table, "2021-03-02 02:00")["known_Schedule(T)"] == 12


def test_runs_whose_issue_time_is_not_recognised_are_not_mixed(load, farm, weather):
    with pytest.raises(InputError, match=r"known\.issued"):
        load(farm, known=weather.drop(columns="issue_time"), known_lead="1h")


def test_a_file_that_ends_early_is_named(load, farm, weather):
    with pytest.raises(InputError, match=r"'known_wind\(T\)' is dead .* the test range"):
        load(farm, known=weather[weather["valid_time"] < pd.Timestamp("2021-03-08 03:00")])


@pytest.mark.parametrize("headers", ["run_date,run_hour", "Issue date,Issue hour", "init_date,cycle"])
def test_an_issue_date_is_joined_with_its_hour(load, farm, weather, headers):
    (date, hour), issued = headers.split(","), weather["issue_time"]
    apart = weather.drop(columns="issue_time").assign(**{date: issued.dt.date, hour: issued.dt.hour})
    pd.testing.assert_frame_equal(load(farm, known=apart).frame, load(farm, known=weather).frame)


def test_an_issue_date_without_its_hour_is_not_taken_for_midnight(load, farm, weather):
    noon = weather[weather["issue_time"].dt.hour == 12]
    with pytest.raises(InputError, match="'issue_time' holds dates without the hour"):
        load(farm, known=noon.assign(issue_time=noon["issue_time"].dt.date))
