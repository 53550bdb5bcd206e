import numpy as np
import pandas as pd
import pytest

from tuner.data.recipe import Recipe, apply_recipe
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
    with pytest.raises(InputError, match=r"No run gives 'wind', 'dir' .* the test range. The file covers"):
        load(farm, known=weather[weather["valid_time"] < pd.Timestamp("2021-03-08 03:00")])


@pytest.mark.parametrize("headers", ["run_date,run_hour", "Issue date,Issue hour", "init_date,cycle"])
def test_an_issue_date_is_joined_with_its_hour(load, farm, weather, headers):
    (date, hour), issued = headers.split(","), weather["issue_time"]
    apart = weather.drop(columns="issue_time").assign(**{date: issued.dt.date, hour: issued.dt.hour})
    pd.testing.assert_frame_equal(
        load(farm, known=apart, known_delay="0").frame, load(farm, known=weather).frame
    )


def test_an_issue_date_without_its_hour_is_not_taken_for_midnight(load, farm, weather):
    noon = weather[weather["issue_time"].dt.hour == 12]
    with pytest.raises(InputError, match="'issue_time' holds dates without the hour"):
        load(farm, known=noon.assign(issue_time=noon["issue_time"].dt.date))


@pytest.mark.parametrize("header", ["init_time", "Run", "forecast_reference_time", "basetime", "model time"])
def test_the_start_of_a_model_is_not_the_arrival_of_its_run(load, farm, weather, header):
    started = weather.rename(columns={"issue_time": header})
    with pytest.raises(InputError, match=f"'{header}' is when the weather model started.*--known-delay"):
        load(farm, known=started)
    assert at(load(farm, known=started, known_delay="1h"), "2021-03-02 12:30")["known_wind(T)"] == 506.5


def test_a_time_of_arrival_is_preferred_to_the_start(load, farm, weather):
    both = weather.assign(init_time=weather["issue_time"] - pd.Timedelta("5h"))
    table = load(farm, "known: {time: valid_time}", both)
    pd.testing.assert_frame_equal(table.frame, load(farm, known=weather).frame)


@pytest.mark.parametrize("header", ["wind_direction_forecast", "Forecast WD", "wind_deg"])
def test_a_direction_turns_the_short_way(load, farm, weather, header):
    weather = weather.drop(columns="dir").assign(**{header: np.where(weather.index % 19 % 2, 359, 1)})
    table = load(farm, known=weather)
    assert table.frame.filter(regex="known.*_cos").min().item() > 0.99
    assert f"Taken as directions: '{header}'" in " ".join(table.notices)


def test_unix_issue_times_and_compass_points_are_read_and_other_text_is_named(load, farm, weather):
    seconds = (weather["issue_time"] - pd.Timestamp(0)) // pd.Timedelta("1s")
    written = weather.drop(columns="issue_time").assign(dir="WSW", Source_time=seconds, sky="clear")
    table = load(farm, known=written)
    pd.testing.assert_frame_equal(table.frame, load(farm, known=weather.assign(dir=247.5)).frame)
    assert "as they hold no numbers: 'sky'" in " ".join(table.notices)


@pytest.mark.parametrize(("stamps", "value"), [("start", 907), ("end", 905)])
def test_a_long_step_gets_the_mean_weather_of_its_interval(load, farm, weather, stamps, value):
    long = pd.concat([farm.assign(Time=farm["Time"] + at * pd.Timedelta("10000min")) for at in range(4)])
    later = [weather[["issue_time", "valid_time"]] + pd.Timedelta(days=10 * at) for at in range(3)]
    weather = pd.concat([weather.assign(**times) for times in later])
    table = load(long, f"stamps: {stamps}", weather, resample="3h")
    assert at(table, "2021-03-03 12:00")["known_wind(T)"] == value


def test_runs_that_are_too_short_are_named_as_the_cause(load, farm, weather):
    with pytest.raises(InputError, match="every 6h and then reaches 18h ahead, so only 12h"):
        load(farm, known=weather, horizon="18h")


def test_a_row_per_farm_is_named_as_the_cause(load, farm, weather):
    farms = pd.concat([weather.assign(park=park, wind=weather["wind"] + park) for park in (1, 2)])
    with pytest.raises(InputError, match="a row for each of 2 values of 'park'"):
        load(farm, known=farms)


def test_files_with_other_columns_are_other_models(load, save, farm, weather):
    other = weather.drop(columns="dir").rename(columns={"wind": "gfs"})[::2]
    table = load(farm, f"known: {{data: [{save(weather, 'a.csv')}, {save(other, 'b.csv')}]}}")
    assert table.inputs[-1] == "known_gfs(T)"
    recipe = Recipe.model_validate(table.recipe)
    both, one = (apply_recipe(recipe, [farm], given) for given in ([other, weather], [weather]))
    assert both.inputs.loc["2021-03-02 12:00", ["known_wind(T)", "known_gfs(T)"]].tolist() == [506, 412]
    assert one.inputs["known_gfs(T)"].isna().all()
    assert one.log.warnings == {"No --known file has the weather model with 'gfs'."}


@pytest.mark.parametrize("window", [5, 25])
@pytest.mark.parametrize("centred", [True, False])
def test_a_column_that_knows_the_future_is_warned_of(load, farm, centred, window):
    farm["Power (kW)"] = (1000 + np.random.default_rng(0).normal(0, 20, len(farm)).cumsum()).round(1)
    farm["Smooth"] = farm["Power (kW)"].rolling(window, center=centred).mean()
    table = load(farm, "sets: {mine: [{series: target}, {column: Smooth}]}\nset: mine")
    assert ["'Smooth'" in each and "leak" in each for each in table.description["warnings"]] == (
        [True] if centred else []
    )


def test_hours_after_the_issue_time_can_stand_for_the_time(load, farm, weather):
    hours = (weather["valid_time"] - weather["issue_time"]) / pd.Timedelta("1h")
    counted = weather.drop(columns="valid_time").assign(lead_time=hours)
    pd.testing.assert_frame_equal(load(farm, known=counted).frame, load(farm, known=weather).frame)


def test_text_among_compass_points_is_reported(load, farm, weather):
    weather["dir"] = np.resize(["N", "sse", "W"], len(weather))
    weather.loc[100, "dir"] = "VRB"
    table = load(farm, known=weather)
    assert table.description["cleaning"]["broken_cells"] == 1
    assert table.frame["known_dir_sin(T)"].min() == pytest.approx(-1)
