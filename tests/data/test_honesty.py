"""Nothing at a slot may depend on what was measured or issued after its forecast was."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tuner.data.recipe import Recipe, apply_recipe
from tuner.errors import InputError

POWER, SPEED, DIRECTION = "Power (kW)", "Wind speed", "Wind direction"
VALUES = [POWER, SPEED, DIRECTION, "Temp", "Yaw"]
EVERY_KIND = """
capacity: 4000
status: {column: State, normal: OK}
kinds: {Yaw: direction}
sets:
  1:
    - {series: target, lags: 3}
    - {code: S, series: target, weights: [0.8, 0.2]}
    - {series: target, difference: 2, lags: 2}
    - {series: target, rolling: mean, window: 4}
    - {series: wind_speed, rolling: std, window: 3}
    - {series: wind_speed, rolling: min, window: 3}
    - {column: Temp, rolling: max, window: 3, difference: 1}
    - {series: wind_direction, lags: 2}
    - {column: Yaw}
    - {mean_of: [Wind speed, Temp]}
    - {spread_of: [Wind speed, Temp, Power (kW)], lags: 2}
    - {turbulence: {std: Temp, mean: Wind speed}}
    - {calendar: time_of_day}
    - {calendar: day_of_week}
    - {calendar: day_of_year}
"""
TIMINGS = {
    "one step": "",
    "late data": "horizon: 30min\ndelay: 15min",
    "resampled": "resample: 30min\nhorizon: 1h",
    "resampled, stamped at the end": "resample: 30min\nstamps: end\ndelay: 10min",
    "estimated": "horizon: 0\ncleaning: {zero_output: {speed: 3}}",
    "seasonal": "horizon: 30min\nseasonal_naive: 2h",
}
# These are fitted on the training range, so only a future that lies after it leaves the past unchanged.
FITTED = {
    "held out, min-max": "split: {held_out_months: [4]}\nwinsorise: 0.5\nscaling: minmax",
    "selected, z-score": "min_correlation: 0.5\nscaling: zscore\nhorizon: 1h",
    "estimated": TIMINGS["estimated"],
}
# An estimate of wind power fits a power curve.
UNFITTED = TIMINGS | {"estimated": TIMINGS["estimated"] + "\nwind_power: false"}
SETTINGS = TIMINGS | FITTED | {"shuffled": "scaling: zscore\nsplit: {shuffle: true}"}
STUCK_FROM = 300


@pytest.fixture
def messy(farm):
    """Two turbines with gaps, codes, stuck runs and curtailment."""
    rng = np.random.default_rng(1)
    turbines = []
    for name in "AB":
        rows = farm.assign(
            Turbine=name, State="OK", Temp=rng.normal(10, 3, 1000), Yaw=rng.uniform(0, 360, 1000)
        )
        rows.loc[STUCK_FROM : STUCK_FROM + 50, [POWER, SPEED, DIRECTION]] = [700.0, 8.0, 45.0]
        rows.loc[rng.choice(1000, 10), "State"] = "Curtailed"
        rows.loc[rng.choice(1000, 5), SPEED] = -9999
        rows.loc[::97, POWER] = 0
        turbines.append(rows.drop(rng.choice(1000, 8)))
    return pd.concat(turbines).sort_values("Time", ignore_index=True)


def another_future(rows, column, after, values, rng):
    """Values change, freeze or vanish, but stay possible, and the target stays measured."""
    rows, later = rows.copy(), rows[column] > after
    for header in values:
        changed = rows.loc[later, header] * rng.uniform(0.8, 1, later.sum())
        changed.iloc[:20] = rows.loc[~later, header].iloc[-1] if rng.random() < 0.5 else -9999
        rows.loc[later, header] = changed
    return rows


def latest_reading(recipe, time):
    """The stamp of the last row that the forecast for `time` may use, from the settings alone."""
    within_interval = recipe.table_step - recipe.step if recipe.stamps == "start" else timedelta(0)
    return (time - recipe.horizon - recipe.delay + within_interval).tz_localize(None)


def ending_in_april(*frames):
    """So that a month can be held out."""
    return (each.apply(lambda c: c + timedelta(days=24) if c.dtype.kind == "M" else c) for each in frames)


@pytest.mark.parametrize("timing", UNFITTED)
def test_changing_the_future_changes_no_earlier_input_or_cleaning(load, messy, weather, timing):
    settings, rng = EVERY_KIND + UNFITTED[timing], np.random.default_rng(2)
    before = load(messy, settings, weather)
    recipe = Recipe.model_validate(before.recipe)
    assert before.description["cleaning"]["stuck"]
    in_stuck_run = before.series.index[0] + (STUCK_FROM + 3) * recipe.step + recipe.horizon
    for slot in [in_stuck_run, *before.frame["time"].iloc[rng.integers(20, len(before.frame) - 20, 3)]]:
        data = another_future(messy, "Time", latest_reading(recipe, slot), VALUES, rng)
        issue = (slot - recipe.horizon).tz_localize(None)
        after = load(data, settings, another_future(weather, "issue_time", issue, ["wind", "dir"], rng))
        assert not after.frame.equals(before.frame)
        known = slot - recipe.steps_back * recipe.table_step
        assert_frame_equal(after.series[:known], before.series[:known], check_exact=True)
        old, new = (each.frame.set_index("time").drop(columns="target")[:slot] for each in (before, after))
        assert_frame_equal(new[:known], old[:known], check_exact=True)
        # The slots after `known` may lose their targets, so their inputs are asked for directly.
        asked = apply_recipe(recipe, [data], [another_future(weather, "issue_time", issue, ["wind"], rng)])
        assert_frame_equal(asked.inputs.loc[old.index], old.drop(columns="split"), check_exact=True)


@pytest.mark.parametrize("name", FITTED)
def test_what_is_fitted_sees_only_the_training_range(load, messy, weather, name):
    messy, weather = ending_in_april(messy, weather)
    settings, rng = EVERY_KIND + FITTED[name], np.random.default_rng(4)
    before = load(messy, settings, weather)
    end = before.frame.query("split == 'validation'")["time"].iloc[0] - timedelta(minutes=10)
    after = load(another_future(messy, "Time", end.tz_localize(None), VALUES, rng), settings, weather)
    assert not after.frame.equals(before.frame)
    assert after.recipe == before.recipe
    assert_frame_equal(*(each.frame.query("split == 'train'") for each in (after, before)), check_exact=True)


def test_a_shuffled_estimate_fits_nothing_on_its_scored_rows(load, farm):
    settings = (
        "horizon: 0\nscaling: zscore\nsplit: {shuffle: true}\nsets: {1: [{series: wind_speed}], 2: null}"
    )
    before = load(farm, settings)
    scored = before.frame.query("split != 'train'")["time"].dt.tz_localize(None)
    farm.loc[farm["Time"].isin(scored), [POWER, SPEED]] *= 1.1
    after = load(farm, settings)
    assert after.recipe == before.recipe
    assert_frame_equal(*(each.frame.query("split == 'train'") for each in (after, before)), check_exact=True)


@pytest.mark.parametrize("name", ["Power (kW)", "power (KW)"])
def test_an_estimate_never_has_its_target_as_an_input(load, farm, name):
    terms = (
        f"{{series: target}}, {{column: {name}}}, {{mean_of: [Wind speed, {name}]}}, {{series: wind_speed}}"
    )
    table = load(farm, f"horizon: 0\nsets: {{1: [{terms}]}}")
    recipe = Recipe.model_validate(table.recipe)
    before = apply_recipe(recipe, [farm]).inputs
    farm.loc[999, POWER] = 1.5
    assert_frame_equal(apply_recipe(recipe, [farm]).inputs, before, check_exact=True)
    assert before["wind_speed(T)"].iloc[-1] == pytest.approx(farm[SPEED].iloc[-1])


@pytest.mark.parametrize("name", SETTINGS)
def test_a_file_cut_off_at_any_moment_gives_the_backtests_inputs(load, messy, weather, save, name):
    messy, weather = ending_in_april(messy, weather)
    table = load(messy, EVERY_KIND + SETTINGS[name], weather)
    recipe = Recipe.model_validate_json(table.recipe.model_dump_json())
    rows = table.frame.set_index("time").drop(columns=["split", "target"])
    for slot in rows.index[np.random.default_rng(3).integers(0, len(rows), 4)]:
        end = latest_reading(recipe, slot)
        day = save(messy[messy["Time"].between(end - timedelta(days=1), end)], "day.csv")
        issued = weather[weather["issue_time"] <= (slot - recipe.horizon).tz_localize(None)]
        assert_frame_equal(
            apply_recipe(recipe, [day], [issued]).inputs.loc[[slot]], rows.loc[[slot]], check_exact=True
        )


def test_a_cut_inside_the_repeated_hour_gives_the_backtests_inputs(load, farm):
    utc = pd.date_range("2021-10-28", periods=len(farm), freq="10min", tz="UTC")
    farm["Time"] = utc.tz_convert("Europe/Paris").tz_localize(None)
    table = load(farm, timezone="Europe/Paris")
    rows = table.frame.set_index("time").drop(columns=["split", "target"])
    first = utc.get_loc("2021-10-31 00:00")
    for cut in range(first + 1, first + 14, 2):
        inputs = apply_recipe(Recipe.model_validate(table.recipe), [farm[cut - 30 : cut]]).inputs
        assert_frame_equal(inputs[-1:], rows.loc[[utc[cut]]], check_freq=False)


def test_the_recipe_settles_what_one_day_cannot(load, farm, save):
    def export(rows):
        header = "Time;Power;Speed;Direction\n;kW;knots;deg\n"
        return header + rows.to_csv(
            index=False, header=False, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M"
        )

    table = load(export(farm), timezone="Europe/Paris")
    day = farm[144:288].assign(**{POWER: 1.234, SPEED: 10, DIRECTION: 90}).astype({DIRECTION: int})
    file = save(export(day).replace(";kW;knots;deg\n", ""), "day.csv")
    first = apply_recipe(Recipe.model_validate(table.recipe), [file]).series.iloc[0]
    assert first.name == pd.Timestamp("2021-03-02 23:00Z")
    assert (first["target"], first["wind_speed"]) == pytest.approx((1.234, 5.14444))


def test_a_new_file_without_one_turbine_has_no_total(load, farm):
    table = load(pd.concat([farm.assign(Turbine=name) for name in "AB"]))
    prepared = apply_recipe(Recipe.model_validate(table.recipe), [farm[:50].assign(Turbine="A")])
    assert prepared.inputs["naive"].isna().all()
    assert "no turbine 'B'" in " ".join(prepared.log.notices)


def test_a_new_file_needs_only_its_own_sets_columns(load, farm):
    table = load(farm.assign(Temp=farm[SPEED]), "sets: {warm: [{column: Temp}]}\nunits: {Temp: C}")
    recipe = Recipe.model_validate(table.recipe)
    assert list(apply_recipe(recipe, [farm]).inputs) == ["naive", *table.inputs]
    with pytest.raises(InputError, match="no column 'Wind speed'"):
        apply_recipe(recipe, [farm.drop(columns=SPEED)])


@pytest.mark.parametrize("value", [0, 812.5, 3500, 1e9, -9999])
def test_nothing_earlier_depends_on_the_test_ranges_values(load, farm, value):
    before = load(farm)
    farm.loc[900:960, POWER] = value
    after = load(farm)
    assert_frame_equal(after.frame.query("split != 'test'"), before.frame.query("split != 'test'"))
    assert (after.recipe, after.folds) == (before.recipe, before.folds)
