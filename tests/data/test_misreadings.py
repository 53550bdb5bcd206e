"""Files that look as if they could be read one way, and mean another."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tests.data.test_reading import GREENBYTE, POWER, body, in_paris, text
from tuner.data.options import DataOptions
from tuner.data.reading.headers import unit_in
from tuner.data.recipe import Recipe, apply_recipe
from tuner.data.table import load_table
from tuner.errors import InputError


def assert_joined_as(files, clean):
    """Also by its recipe, and a file at a time."""
    table = load_table(DataOptions(data=files))
    assert_frame_equal(table.frame, clean.frame)
    for file in files:
        target = apply_recipe(Recipe.model_validate(table.recipe), [file]).series["target"].dropna()
        assert target.tolist() == clean.series["target"][target.index].tolist()


def test_a_long_stretch_at_another_step_is_refused(load, farm):
    coarse = farm.index % 3 == 0
    with pytest.raises(InputError, match="from 30min to 10min on 2021-03-05"):
        load(farm[coarse | (farm.index >= 450)])
    with pytest.raises(InputError, match="from 10min to 30min on 2021-03-06"):
        load(farm[coarse | (farm.index <= 600)])
    gappy = pd.concat([farm[:500].sample(frac=0.3, random_state=0), farm[500:]])
    assert load(gappy).description["step_seconds"] == 600


def test_a_point_that_may_mark_thousands_is_asked_about(load, farm):
    whole = farm[POWER].round()
    german = farm.iloc[:, :2].assign(**{POWER: whole.map("{:,.0f}".format).str.replace(",", ".")})
    with pytest.raises(InputError, match=r"point in '1\.\d+' may mark decimals or thousands"):
        load(text(german, sep=";"))
    assert load(text(german, sep=";"), decimal=",").series["target"].tolist() == whole.tolist()
    decimals = (1 + whole / 1000).map("{:.3f}".format).mask(farm.index % 99 == 0, "0")
    assert load(german.assign(**{POWER: decimals})).normaliser == 3


def test_a_status_is_matched_in_any_encoding_and_a_slip_is_refused(load, farm):
    farm["State"] = ["Außer Betrieb"] * 20 + ["Curtailed"] * 10 + ["OK"] * 970
    table = load(text(farm).encode("cp1252"), "status: {column: State, abnormal: [Außer Betrieb, Icing]}")
    assert table.description["cleaning"]["abnormal_status"] == 20
    assert "never holds 'Icing'" in " ".join(table.notices)
    for values in ("[Stopped]", "[Außer Betrieb, Curtailment]"):
        with pytest.raises(InputError, match=r"never holds '\w+'. It holds: .*'Curtailed', 'OK'"):
            load(farm, f"status: {{column: State, abnormal: {values}}}")


@pytest.mark.parametrize(
    ("unit", "spellings"),
    [
        ("kWh", ["kW h", "kW·h", "kW-hr", "kWhr", "kW.h", "kWh/10min"]),
        ("kW", ["kW", "kWh/h", "kW hourly", "kW H1"]),
        (None, ["kWh/m2"]),
    ],
)
def test_a_unit_has_many_spellings(unit, spellings):
    assert {unit_in(f"Output ({each})") for each in spellings} == {unit}


@pytest.mark.parametrize("between", ["\n", ",Sum,Avg,Avg\n"])
def test_units_may_stand_further_below_the_header(load, farm, between):
    table = load(f"Time,Production,Speed,Direction\n{between},kWh,km/h,deg\n" + body(farm))
    assert table.recipe.units == {"Production": "kWh", "Speed": "km/h"}


def test_a_total_is_no_turbine(load, farm):
    turbines = [farm.assign(Turbine=name) for name in "AB"]
    total = farm.assign(**{POWER: 2 * farm[POWER]})
    table = load(pd.concat([*turbines, total.assign(Turbine="Total")]))
    assert_frame_equal(table.frame, load(pd.concat(turbines)).frame)
    with pytest.raises(InputError, match="'Hill' is the sum of the other turbines"):
        load(pd.concat([*turbines, total.assign(Turbine="Hill")]))


def test_each_file_has_its_own_time_zone(load, farm, save):
    rows, header = farm.assign(sd=1), GREENBYTE.format("A")
    local = in_paris(rows[500:]).assign(Time=lambda rows: rows["Time"].dt.tz_localize(None))
    files = (
        save(header + body(rows[:500]), "a.csv"),
        save(header.replace("UTC", "CET") + body(local), "b.csv"),
    )
    assert_joined_as(files, load(farm))


def test_each_file_has_its_own_date_format(load, farm, save):
    files = (
        save(text(farm[:300], date_format="%d.%m.%Y %H:%M"), "a.csv"),
        save(text(farm[300:700], date_format="%m/%d/%Y %H:%M"), "b.csv"),
        save(farm[700:], "c.csv"),
    )
    assert_joined_as(files, load(farm))


def test_a_second_header_in_another_order_is_refused(load, farm):
    with pytest.raises(InputError, match="line 502: a second header has 'Wind direction' where"):
        load(text(farm[:500]) + text(farm.iloc[500:, [0, 1, 3, 2]]))


@pytest.mark.parametrize("reset_after", [1000, 24])
def test_a_running_total_is_refused(load, farm, reset_after):
    counter = farm.pop(POWER).groupby(farm.index // reset_after).cumsum()
    with pytest.raises(InputError, match="'kWh' is a running total"):
        load(farm.assign(kWh=counter))


def test_two_levels_of_headers_are_joined(load, farm, tmp_path):
    farm.assign(Mill="A").pivot(index="Time", columns="Mill").to_parquet(file := tmp_path / "farm.parquet")
    assert_frame_equal(load_table(DataOptions(data=(file,))).frame, load(farm).frame)


@pytest.mark.parametrize("stamp", ["9999-12-31 23:59:59", "0001-01-01 00:00:00"])
def test_a_stamp_that_stands_for_no_date_is_left_out(load, farm, stamp):
    table = load(text(farm) + f"{stamp},0,0,0\n", timezone="America/New_York")
    assert table.description["cleaning"]["unreadable_time"] == 1


def test_a_year_and_a_month_make_a_stamp(load, farm):
    months = pd.date_range("2010-01-01", periods=150, freq="MS")
    rows = farm[:150].drop(columns="Time")
    table = load(rows.assign(Year=months.year, Month=months.month), time="Year+Month")
    assert_frame_equal(table.frame, load(rows.assign(Time=months)).frame)


@pytest.mark.parametrize(
    ("date", "start", "end"),
    [
        (None, "%d.%m.%Y %H:%M - ", "%d.%m.%Y %H:%M"),
        (None, "%Y-%m-%d %H:%M-", "%H:%M"),
        ("%Y-%m-%d", "%H:%M-", "%H:%M"),
        ("%d/%m/%Y", "%H:%M \N{EN DASH} ", "%H:%M"),
    ],
)
def test_an_interval_is_stamped_by_its_start(load, farm, date, start, end):
    times = farm["Time"]
    rows = farm.assign(Time=times.dt.strftime(start) + (times + pd.Timedelta("10min")).dt.strftime(end))
    assert_frame_equal(
        load(rows.assign(Date=times.dt.strftime(date)) if date else rows).frame, load(farm).frame
    )


def test_a_negative_offset_is_no_interval(load, farm):
    rows = farm.assign(Time=(farm["Time"] - pd.Timedelta("5h")).dt.strftime("%Y-%m-%d %H:%M-05:00"))
    assert_frame_equal(load(rows).frame, load(farm).frame)


@pytest.mark.parametrize("lost", ["data", "known"])
def test_stamps_that_lost_their_offset_are_not_taken_for_utc(load, farm, weather, lost):
    times = ["issue_time", "valid_time"]
    zoned = weather.assign(**{name: weather[name].dt.tz_localize("+02:00") for name in times})
    bare, given = {"data": [farm], "known": [weather]}, {"data": [in_paris(farm)], "known": [zoned]}
    recipe = Recipe.model_validate(load(in_paris(farm), known=zoned).recipe)
    assert apply_recipe(recipe, **given).inputs.iloc[-1].notna().all()
    with pytest.raises(InputError, match="carry no offset, while the study's did"):
        apply_recipe(recipe, **given | {lost: bare[lost]})


@pytest.mark.parametrize(("offset", "options"), [("Z", {}), ("+01:00", {"timezone": "UTC+1"})])
def test_bare_stamps_do_where_the_zone_is_known(load, farm, offset, options):
    table = load(text(farm, date_format=f"%Y-%m-%dT%H:%M{offset}"), **options)
    assert apply_recipe(Recipe.model_validate(table.recipe), [farm]).series.index[0] == table.series.index[0]


def test_headers_may_state_the_clock_and_unusual_units(load, farm):
    unusual = {
        "Time (UTC+01:00)": farm["Time"] + pd.Timedelta("1h"),
        "Power (kW)": farm["Power (kW)"],
        "Gen speed": 100 * farm["Wind speed"],
        "Wind speed (ft/s)": farm["Wind speed"] / 0.3048,
        "Wind direction (rad)": np.radians(farm["Wind direction"]),
    }
    assert_frame_equal(load(pd.DataFrame(unusual)).frame, load(farm).frame, atol=1e-6)
