import json
import re

import numpy as np
import pandas as pd
import pytest
import typer
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

from tuner.cli.commands.init import init
from tuner.cli.commands.inspect import inspect
from tuner.data.experiment import load_experiment
from tuner.data.options import DataOptions
from tuner.data.recipe import Recipe
from tuner.data.table import load_table
from tuner.data.template import experiment_text
from tuner.errors import InputError

POWER, SPEED, DIRECTION = "Power (kW)", "Wind speed", "Wind direction"


def by_slot(table):
    slots = (table.frame["time"] - table.series.index[0]) // pd.Timedelta("10min")
    return table.frame.set_axis(slots.to_numpy())


def test_the_bundled_farm_has_both_sets_on_the_same_rows():
    full, short = (load_table(DataOptions(input_set=name)) for name in "12")
    assert len(full.inputs) == 19
    assert short.inputs == (
        *("EG(T-1)", "EG(T-2)", "EG(T-3)", "SEG(T-1)", "WS(T-1)", "WS(T-2)", "WS(T-3)"),
        *("WD_sin(T-1)", "WD_cos(T-1)"),
    )
    assert_frame_equal(full.frame[short.frame.columns], short.frame)
    assert len(full.frame) > 100_000
    assert full.frame.notna().all(axis=None)
    assert set(full.frame[list(full.inputs)].dtypes) == {np.dtype("float32")}
    assert full.normaliser == pytest.approx(4 * 2050 / 6)
    assert Recipe.model_validate_json(full.recipe.model_dump_json()) == full.recipe


def test_another_target_does_not_inherit_the_farms_capacity():
    assert load_table(DataOptions(target="R80711_power_kw")).normaliser == pytest.approx(2050, rel=0.01)


def test_inputs_are_the_papers(load, farm):
    row = by_slot(load(farm)).loc[100]
    assert (row["target"], row["naive"]) == (farm[POWER][100], farm[POWER][99])
    assert row["EG(T-6)"] == pytest.approx(farm[POWER][94])
    assert row["SEG(T-1)"] == pytest.approx(farm[POWER][[99, 98, 97]] @ [0.8, 0.15, 0.05])
    assert row["WS(T-2)"] == pytest.approx(farm[SPEED][98])
    assert row["WD_cos(T-3)"] == pytest.approx(np.cos(np.radians(farm[DIRECTION][97])))


@pytest.mark.parametrize("cut", [303, 850, 950])
def test_changing_the_future_leaves_earlier_inputs_unchanged(load, farm, cut):
    farm.loc[cut - 2 : cut - 1, [POWER, SPEED, DIRECTION]] = np.nan
    before = load(farm)
    farm.loc[cut:, [POWER, SPEED, DIRECTION]] *= 0.9
    columns = ["naive", *before.inputs]
    assert_frame_equal(by_slot(load(farm)).loc[:cut, columns], by_slot(before).loc[:cut, columns])


def test_split_dates_come_from_measured_targets_before_cleaning(load, farm):
    farm.loc[:99, POWER] = np.nan
    farm.loc[200:260, POWER] = 1e7
    rows = by_slot(load(farm))
    assert (rows.query("split == 'validation'").index[0], rows.query("split == 'test'").index[0]) == (
        820,
        910,
    )


def test_inputs_are_carried_three_steps_and_targets_never(load, farm):
    rows = by_slot(load(farm.drop([*range(100, 103), *range(200, 204)])))
    assert set(range(6, 1000)) - set(rows.index) == {*range(100, 103), *range(200, 210)}
    assert rows.loc[103, "naive"] == farm[POWER][99]


def test_a_longer_horizon_moves_the_inputs_and_parts_the_ranges(load, farm):
    rows = by_slot(load(farm, horizon="1h"))
    assert rows.loc[100, "naive"] == farm[POWER][94] == pytest.approx(rows.loc[100, "EG(T-6)"])
    assert rows.query("split == 'validation'").index[0] - rows.query("split == 'train'").index[-1] == 6


def test_late_data_moves_the_inputs_and_the_naive_forecast(load, farm):
    rows = by_slot(load(farm, delay="15min"))
    assert rows.loc[100, "naive"] == farm[POWER][97] == pytest.approx(rows.loc[100, "EG(T-3)"])
    assert rows.query("split == 'test'").index[0] - rows.query("split == 'validation'").index[-1] == 3


def test_each_kind_of_input_is_what_its_name_says(load, farm):
    terms = [f"{{series: target, rolling: {name}, window: 4}}" for name in ("mean", "std", "min", "max")]
    terms += ["{series: target, difference: 2}", "{series: wind_direction}", "{calendar: time_of_day}"]
    row = by_slot(load(farm, f"sets: {{1: [{', '.join(terms)}]}}", timezone="UTC+3")).loc[108]
    window = farm[POWER][104:108]
    expected = {f"target_{name}4(T-1)": window.agg(name) for name in ("mean", "std", "min", "max")}
    expected["target_diff2(T-1)"] = window[107] - window[105]
    expected["wind_direction_sin(T-1)"] = np.sin(np.radians(farm[DIRECTION][107]))
    expected["time_of_day_sin(T)"] = -1  # 18:00 on the local clock
    assert row[list(expected)].to_dict() == pytest.approx(expected)


def test_any_header_becomes_a_name_that_boosters_accept(load, farm):
    headers = ['T, "hub" [°C] <2m>', "温度", "湿度", "Température"]
    terms = json.dumps([{"column": header} for header in headers])
    table = load(farm.assign(**dict.fromkeys(headers, farm[SPEED])), f"sets: {{1: {terms}}}")
    assert len(table.inputs) == 4
    assert all(re.fullmatch(r"\w+\(T-1\)", name, re.ASCII) for name in table.inputs)


def test_a_split_may_be_given_by_local_dates(load, farm):
    settings = "timezone: Europe/Paris\nsplit: {validation_from: 2021-03-06, test_from: 2021-03-07 12:00}"
    ranges = load(farm, settings).description["ranges"]
    assert ranges["validation"]["start"] == "2021-03-05T23:00:00+00:00"
    assert ranges["test"]["start"] == "2021-03-07T11:00:00+00:00"


def test_folds_tile_a_wider_validation_range_and_none_sees_the_next(load, farm):
    table = load(farm, folds=4, horizon="1h")
    rows = by_slot(table)
    assert_frame_equal(
        rows.query("split == 'test'"), by_slot(load(farm, horizon="1h")).query("split == 'test'")
    )
    assert table.folds[0][0] == (rows["split"] == "train").sum()
    tiled = np.concatenate([rows.index[start:stop] for _, start, stop in table.folds])
    assert tiled.tolist() == rows.query("split == 'validation'").index.tolist() == list(range(500, 895))
    assert [rows.index[start] - rows.index[end - 1] for end, start, _ in table.folds] == [6] * 4


def test_an_experiment_states_only_what_differs(load, farm):
    experiment = "capacity: 2100\nsplit: {train: 0.7}\nsets: {mine: [{code: P, series: target, lags: 2}]}"
    table = load(farm, experiment, input_set="mine")
    assert (table.normaliser, table.inputs) == (2100, ("P(T-1)", "P(T-2)"))
    assert table.description["ranges"]["test"]["rows"] == 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"experiment": "capcity: 3"}, "capcity: unknown key. Did you mean 'capacity'"),
        ({"experiment": "cleaning: {low_output: {sped: 3}}"}, "Did you mean 'speed'"),
        ({"experiment": "split: {train: 0.95}"}, "leave a test range"),
        ({"input_set": "3"}, "Choose from: 1, 2"),
        ({"horizon": "15min"}, "multiple of the data's step"),
        ({"horizon": "10"}, "--horizon.*unit"),
        ({"experiment": "sets: {1: [{series: target, lag: 2}]}"}, "sets.1.0.lag: unknown key.*'lags'"),
        ({"experiment": "sets: {1: [{series: target, rolling: mean}]}"}, "rolling and window together"),
        ({"experiment": "sets: {1: [{column: Temp}]}"}, "no column 'Temp'"),
        ({"experiment": "status: {column: State}"}, "status: list either"),
        ({"experiment": "known: {data: w.csv, led: 1h}"}, "known.led: unknown key.*'lead'"),
        (
            {"experiment": "split: {validation_from: 2021-03-05, test_from: 2022-01-01}"},
            "test range is empty",
        ),
        (
            {"experiment": "split: {validation_from: 2021-03-07, test_from: 2021-03-05}"},
            "validation range is",
        ),
        ({"experiment": "split: {train: 0.8, folds: 11}"}, "too few for 11 folds"),
        ({"experiment": "scenarios: [{sett: 1, horizon: 1h}]"}, "scenarios.0.sett: unknown key.*'set'"),
        ({"experiment": "sets: {1: [{turbulence: {sd: a, mean: b}}]}"}, "Did you mean 'std'"),
        ({"experiment": "sets: {1: [{mean_of: [Wind speed, Wind direction]}]}"}, "is a direction"),
        ({"experiment": "scaling: minmax", "input_set": "auto"}, "cannot be used with scaling"),
        ({"horizon": "0", "input_set": "auto"}, "cannot be used with a horizon of 0"),
        ({"horizon": "0", "delay": "10min"}, "takes no --delay"),
        ({"experiment": "seasonal_naive: 25min"}, "seasonal_naive 25min: give a multiple"),
        ({"experiment": "min_correlation: 0.9\nsets: {1: [{series: wind_direction}]}"}, "no entry of set 1"),
        ({"experiment": "split: {shuffle: true, folds: 2}"}, "takes only the shares"),
        ({"experiment": "split: {held_out_months: [7]}"}, "has none of them"),
        ({"experiment": "split: {held_out_months: [3]}"}, "cover the whole train range"),
        ({"resample": "25min"}, "--resample.*multiple"),
        ({"delay": "1000d"}, "longer than the data"),
        ({"known_lead": "1h"}, "--known FILE"),
        ({"folds": 0}, "--folds"),
        ({"capacity": "nan"}, "--capacity"),
        ({"timezone": "Paris"}, "--timezone"),
        ({"turbine": "T1"}, "row per turbine"),
        ({"target": "Energy"}, "no column 'Energy'"),
        ({"date_format": "%d.%m.%Y"}, "Cannot read"),
    ],
)
def test_a_wrong_setting_is_refused(load, farm, options, message):
    with pytest.raises(InputError, match=message):
        load(farm, **options)


def test_inspect_shows_and_exports_the_table(load, farm, tmp_path):
    table, app = load(farm), typer.Typer()
    app.command()(inspect)
    data = ["--data", str(tmp_path / "farm.csv")]
    result = CliRunner().invoke(app, [*data, "--json", "--table", str(tmp_path / "out.parquet")])
    assert json.loads(result.stdout) == table.description
    assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), table.frame.drop(columns="naive"))
    assert "2021-03-07 13:20 to" in CliRunner().invoke(app, data).stdout
    assert "overwrite" in str(CliRunner().invoke(app, [*data, "--table", data[1]]).exception)


def test_init_writes_an_experiment_that_gives_the_same_table(load, farm, weather, tmp_path):
    farm = farm.rename(columns={POWER: 'no: "kW", #1'})
    options = {"target": 'no: "kW", #1', "horizon": "1h", "resample": "20min", "capacity": "2MW", "folds": 2}
    table, app, out = load(farm, known=weather, **options), typer.Typer(), tmp_path / "plans" / "mine.yaml"
    app.command()(init)
    out.parent.mkdir()
    arguments = [tmp_path / "farm.csv", "--out", out, "--known", tmp_path / "weather.csv"]
    arguments = [*map(str, arguments), *(f"--{name}={value}" for name, value in options.items())]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert load_experiment(DataOptions(experiment=out)).set == "auto"
    again = load_table(DataOptions(experiment=out, input_set="1"))
    assert_frame_equal(again.frame, table.frame)
    assert again.recipe == table.recipe
    assert "File exists" in str(CliRunner().invoke(app, arguments).exception)


def test_every_suggestion_in_a_new_experiment_is_valid(load, farm, weather, save, tmp_path):
    farm = farm.assign(Status="OK", Turbine="A")
    text = experiment_text(load(farm), tmp_path)
    save(
        weather.assign(valid_time=weather["valid_time"].dt.tz_localize("UTC"))
        .iloc[:, 1:]
        .drop_duplicates("valid_time"),
        "weather.csv",
    )
    save(f"start,end\n{farm.iloc[50, 0]},{farm.iloc[55, 0]}\n", "stops.csv")
    table = load(
        farm, re.sub(r"(?m)^# (?=[a-z_]+:| )", "", text), input_set="mine", resample="10min", delay="0"
    )
    assert {"target_std6(T-1)", "known_wind(T)"} <= set(table.inputs)
