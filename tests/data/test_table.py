import json

import numpy as np
import pandas as pd
import pytest
import typer
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

from tuner.cli.commands.inspect import inspect
from tuner.data.options import DataOptions
from tuner.data.table import Recipe, load_table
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
    assert Recipe.model_validate(json.loads(json.dumps(full.recipe))).model_dump(mode="json") == full.recipe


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


@pytest.mark.parametrize("value", [0, 3500, 1e9, -9999])
def test_nothing_earlier_depends_on_the_test_ranges_values(load, farm, value):
    before = load(farm)
    farm.loc[900:960, POWER] = value
    after = load(farm)
    assert_frame_equal(after.frame.query("split != 'test'"), before.frame.query("split != 'test'"))
    assert after.recipe == before.recipe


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


def test_low_output_goes_as_a_target_and_stays_as_an_input(load, farm):
    farm.loc[50, POWER] = -3
    table = load(farm)
    assert table.description["cleaning"]["low_output"] == 1
    assert 50 not in by_slot(table).index
    assert by_slot(table).loc[51, "EG(T-1)"] == -3


def test_solar_power_keeps_its_windy_nights(load, farm):
    farm[POWER] = np.maximum(0, 500 * np.sin(np.arange(1000) * 2 * np.pi / 144))
    assert load(farm).description["cleaning"]["low_output"] == 0


@pytest.mark.parametrize("value", [9999, 5000, 1e12, -9999, -99.99])
def test_a_spike_or_a_code_does_not_become_the_normaliser(load, farm, value):
    farm.loc[100:130, POWER] = value
    table = load(farm)
    assert table.normaliser == 2000
    assert table.frame[["target", "EG(T-1)"]].stack().between(0, 2000).all()
    assert table.description["cleaning"]["low_output"] == 0


def test_a_longer_horizon_moves_the_inputs_and_parts_the_ranges(load, farm):
    rows = by_slot(load(farm, horizon="1h"))
    assert rows.loc[100, "naive"] == farm[POWER][94] == pytest.approx(rows.loc[100, "EG(T-6)"])
    assert rows.query("split == 'validation'").index[0] - rows.query("split == 'train'").index[-1] == 6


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
        ({"capacity": "2"}, "does not fit"),
        ({"capacity": "12000"}, "does not fit"),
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
