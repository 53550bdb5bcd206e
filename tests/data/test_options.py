"""The options that the companion studies need, and their shipped experiments."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tuner.core.bundled import EXPERIMENTS
from tuner.core.options import SearchOptions
from tuner.data.experiment import load_experiment
from tuner.data.options import DataOptions
from tuner.data.recipe import Recipe, apply_recipe
from tuner.data.template import experiment_text
from tuner.tuning.planning import plan_comparison

POWER, SPEED, DIRECTION = "Power (kW)", "Wind speed", "Wind direction"
WIND_ONLY = "sets: {1: null, 2: null, wind: [{code: WS, series: wind_speed}]}\n"


@pytest.fixture
def months():
    rng, season = np.random.default_rng(0), np.sin(np.arange(192) * np.pi / 6)
    weather = {name: 20 + 5 * season + rng.normal(0, 1, 192) for name in ("Tx", "Td", "StnPres", "SeaPres")}
    noise = {name: rng.uniform(1, 9, 192) for name in ("RH", "WS", "WD", "WSGust", "Precp", "SunShine")}
    return pd.DataFrame({"date": pd.date_range("2010", periods=192, freq="MS"), **weather, **noise})


@pytest.fixture
def mast(farm):
    speeds = ("Spd80mN", "Spd60mN", "Spd40mN", "Spd80mNStd", "Spd80mNMax", "T2m", "RH2m")
    columns = dict.fromkeys(speeds, farm[SPEED]) | {"Dir38mS": farm[DIRECTION], "P2m": 950 + farm[SPEED]}
    return farm[["Time"]].assign(**columns)


@pytest.fixture
def turbine(farm):
    return farm.rename(columns={POWER: "LV ActivePower (kW)", DIRECTION: "Wind Direction (°)"})


def test_unused_options_leave_no_trace_in_the_recipe(load, farm):
    recipe = load(farm).recipe.model_dump(mode="json")
    assert not {"scaling", "scalers", "winsorise", "min_correlation", "seasonal_naive", "naive_curve"} & {
        *recipe
    }
    assert "zero_output" not in recipe["cleaning"]
    assert not {"shuffle", "held_out_months"} & {*recipe["split"]}
    assert not {"mean_of", "spread_of", "turbulence"} & {*recipe["inputs"][0]}


def test_an_estimate_loses_only_the_rows_of_exactly_zero_power_in_wind(load, farm):
    farm.loc[[10, 11, 12, 13], [POWER, SPEED]] = [[0, 3.1], [0, 3], [0.1, 9], [-1, 9]]
    rules = "horizon: 0\ncleaning: {zero_output: {speed: 3}, low_output: null}\n"
    table = load(farm := farm.drop(range(500, 520)), WIND_ONLY + rules)
    assert table.frame["target"].tolist() == farm[POWER].drop(10).tolist()
    assert table.frame["WS(T)"].tolist() == pytest.approx(farm[SPEED].drop(10).tolist())
    assert (table.description["cleaning"]["zero_output"], table.description["horizon_seconds"]) == (1, 0)


def test_an_estimate_needs_no_measured_target_and_its_naive_is_the_power_curve(load, farm):
    table = load(farm, WIND_ONLY, horizon="0")
    assert table.description["naive"] == "the training range's power curve"
    day = farm[:3].assign(**{POWER: np.nan, SPEED: [5, 8, 10]})
    inputs = apply_recipe(Recipe.model_validate(table.recipe), [day]).inputs
    assert inputs["WS(T)"].tolist() == [5, 8, 10]
    assert inputs["naive"].tolist() == pytest.approx([150, 614, 1200], rel=0.05)


def test_a_new_experiment_for_an_estimate_keeps_a_set_that_can_run(load, farm, tmp_path):
    table = load(farm, horizon="0")
    assert_frame_equal(load(farm, experiment_text(table, tmp_path)).frame, table.frame)


@pytest.mark.parametrize(
    ("scaling", "origin", "width"), [("minmax", np.min, np.ptp), ("zscore", np.mean, np.std)]
)
def test_inputs_are_winsorised_and_scaled_by_the_training_rows(load, farm, scaling, origin, width):
    plain, table = load(farm), load(farm, f"scaling: {scaling}\nwinsorise: 0.1")
    assert_frame_equal(table.frame.iloc[:, :4], plain.frame.iloc[:, :4], check_exact=True)
    speed, training = plain.frame["WS(T-2)"].to_numpy(float), plain.frame["split"] == "train"
    lower, upper = np.percentile(speed[training], [25, 75])
    clipped = speed.clip(lower - 0.1 * (upper - lower), upper + 0.1 * (upper - lower))
    assert speed.min() < clipped.min() < clipped.max() < speed.max()
    expected = (clipped - origin(clipped[training])) / width(clipped[training])
    assert table.frame["WS(T-2)"].to_numpy() == pytest.approx(expected, abs=1e-6)


def test_an_input_that_is_mostly_or_always_level_survives_scaling(load, farm):
    farm = farm.assign(Rain=2.0 * (farm.index % 10 == 0), Height=80.0)
    table = load(farm, "scaling: minmax\nwinsorise: 1.5\nsets: {1: [{column: Rain}, {column: Height}]}")
    assert ({*table.frame["Rain(T-1)"]}, {*table.frame["Height(T-1)"]}) == ({0, 1}, {0})


def test_columns_combine_into_a_mean_a_spread_and_a_turbulence_intensity(load, farm):
    farm = farm.assign(High=9.0, Low=[4.0, 0.0] * 500, Std=0.5)
    terms = "{mean_of: [High, Low]}, {spread_of: [High, Low]}, {turbulence: {std: Std, mean: Low}, lags: 2}"
    table = load(farm, f"sets: {{1: [{terms}], 2: null}}")
    assert table.frame.iloc[1, 4:].to_dict() == pytest.approx(
        {
            "High_Low_mean(T-1)": 6.5,
            "High_Low_spread(T-1)": 5 / np.sqrt(2),
            "Std_Low_turbulence(T-1)": 0.125,
            "Std_Low_turbulence(T-2)": 5,
        }
    )


def test_selection_keeps_whole_entries_and_a_new_file_needs_no_others(load, farm):
    farm = farm.assign(Calm=-farm[SPEED], Noise=farm[DIRECTION].mask(farm.index % 50 < 10))
    table = load(farm, "min_correlation: 0.7\nsets: {1: [{column: Calm, lags: 2}, {column: Noise}], 2: null}")
    assert (table.inputs, len(table.frame)) == (("Calm(T-1)", "Calm(T-2)"), 998)
    inputs = apply_recipe(Recipe.model_validate(table.recipe), [farm.drop(columns="Noise")]).inputs
    assert list(inputs) == ["naive", *table.inputs]


@pytest.mark.parametrize(("horizon", "age"), [("1mo", 12), ("13mo", 24)])
def test_a_seasonal_naive_repeats_the_latest_season_that_is_known(load, months, horizon, age):
    settings = "seasonal_naive: 12mo\nsplit: {validation_from: 2021, test_from: 2025}"
    table = load(months, settings, target="Tx", horizon=horizon)
    test = table.frame.query("split == 'test'")
    assert test["target"].tolist() == pytest.approx(months["Tx"][-12:].tolist())
    assert test["naive"].tolist() == pytest.approx(months["Tx"].shift(age)[-12:].tolist())
    assert table.description["naive"] == f"the value {age}mo earlier"
    assert Recipe.model_validate(table.recipe).history == 12


def test_held_out_months_are_only_tested(load, months):
    table = load(months, "split: {train: 0.6, validation: 0.2, held_out_months: [6, 7, 8]}", target="Tx")
    in_summer = table.frame["time"].dt.month.isin([6, 7, 8])
    assert table.frame["split"][in_summer].tolist() == ["test"] * 9
    assert table.description["cleaning"]["held_out"] == 3 * 13


def test_a_shuffled_split_has_the_same_rows_and_is_labelled(load, farm):
    plain, table = load(farm), load(farm, "split: {train: 0.6, shuffle: true}")
    rows = table.frame.sort_values("time", ignore_index=True)
    assert_frame_equal(rows.drop(columns="split"), plain.frame.drop(columns="split"))
    assert (table.source, table.uses_future_values) == ("farm.csv (shuffled split)", True)
    [(end, start, stop)] = table.folds
    assert table.frame["split"].tolist() == [
        *["train"] * end,
        *["validation"] * (stop - start),
        *["test"] * (len(rows) - stop),
    ]
    assert (end, stop) == pytest.approx((600, 700), abs=6)
    assert rows["split"][:100].nunique() == rows["split"][-100:].nunique() == 3


@pytest.mark.parametrize(
    ("name", "data", "searches"),
    [
        ("yalova", "turbine", 5),
        ("yalova-shuffled", "turbine", 5),
        ("bandirma", "mast", 4),
        ("tokat", None, 12),
        ("kaohsiung", "months", 2),
    ],
)
def test_each_companion_study_plans_its_published_settings(request, save, name, data, searches):
    files = (save(request.getfixturevalue(data)),) if data else ()
    parts = plan_comparison(
        DataOptions(files, experiment=EXPERIMENTS / f"{name}.yaml"), SearchOptions(), None
    )
    assert [list(part.named_settings or ()) for part in parts] == [["paper"]] * searches
    assert len({tuple(part.table.frame.query("split == 'test'")["time"]) for part in parts}) == 1


def test_the_two_yalova_experiments_differ_only_in_the_shuffle():
    plain, shuffled = (
        load_experiment(DataOptions(experiment=EXPERIMENTS / f"yalova{end}.yaml")).model_dump()
        for end in ("", "-shuffled")
    )
    assert shuffled["split"].pop("shuffle")
    assert shuffled == plain


def test_a_shipped_experiment_is_found_from_any_folder_unless_one_has_its_name(tmp_path, monkeypatch, save):
    monkeypatch.chdir(tmp_path)
    for path in ("yalova.yaml", "experiments/yalova.yaml"):
        assert load_experiment(DataOptions(experiment=Path(path))).is_estimate
    save("horizon: 1h", "yalova.yaml")
    assert not load_experiment(DataOptions(experiment=Path("yalova.yaml"))).is_estimate
