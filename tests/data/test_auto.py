"""The candidate inputs of the set auto."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tuner.data.formulations import GROUPS, LINEAR, Formulation, groups_of, view_for
from tuner.data.options import DataOptions
from tuner.data.recipe import Recipe, apply_recipe
from tuner.data.table import load_table
from tuner.errors import InputError
from tuner.tuning.plan import table_digest

POWER, SPEED, DIRECTION = "Power (kW)", "Wind speed", "Wind direction"
TIMINGS = ["", "horizon: 30min\ndelay: 15min", "resample: 20min\nstamps: end"]


@pytest.fixture
def turbines(farm):
    rng = np.random.default_rng(0)
    each = [farm.assign(Turbine=name, **{POWER: farm[POWER] * rng.uniform(0.8, 1, 1000)}) for name in "ABC"]
    gaps = [*range(200, 210), *rng.choice(1000, 8)]
    each[1][SPEED] += rng.uniform(0, 1, 1000)
    return pd.concat([each[0].drop(gaps), *each[1:]]).sort_values("Time", ignore_index=True)


@pytest.mark.parametrize("timing", TIMINGS)
def test_no_candidate_depends_on_the_future_or_on_where_a_file_begins(load, turbines, weather, timing):
    weather["wind"] **= 1.1  # so that runs differ by changing amounts
    table = load(turbines, f"set: auto\n{timing}", weather)
    assert set(GROUPS) - groups_of(table.candidates) == {"density", "sites", "fronts", "season", "measured"}
    recipe = Recipe.model_validate_json(table.recipe.model_dump_json())
    rows = table.frame.set_index("time").drop(columns=["split", "target"])
    assert (rows.nunique() > 1).all()
    for slot in rows.index[np.random.default_rng(1).integers(recipe.history, len(rows), 5)]:
        issue = (slot - recipe.horizon).tz_localize(None)
        last = issue - recipe.delay
        known = turbines[turbines["Time"].between(last - (recipe.history + 6) * recipe.table_step, last)]
        inputs = apply_recipe(recipe, [known], [weather[weather["issue_time"] <= issue]]).inputs
        assert_frame_equal(inputs.loc[[slot]], rows.loc[[slot]], check_exact=True)


def test_what_is_learned_comes_from_the_training_range_alone(load, turbines):
    before = load(turbines, input_set="auto")
    later = turbines["Time"] >= before.description["ranges"]["validation"]["start"][:19]
    turbines.loc[later, [POWER, SPEED]] *= 0.9
    after = load(turbines, input_set="auto")
    assert after.recipe.auto.curve
    assert after.recipe == before.recipe
    assert not after.frame.equals(before.frame)


def test_auto_has_the_rows_of_set_1_whatever_its_further_columns_lack(load, farm):
    wide = farm.assign(**{f"T{n} power": farm[POWER] / 2 + n for n in (1, 2)}).drop(range(300, 310))
    wide.loc[500:700, "T2 power"] = np.nan
    plain, auto = (load(wide, target=POWER, input_set=name) for name in ("1", "auto"))
    assert "T2_power_above_fleet(T-1)" in auto.inputs
    assert_frame_equal(auto.frame.iloc[:, :4], plain.frame.iloc[:, :4])
    assert auto.frame.notna().all(axis=None)


@pytest.mark.parametrize("layout", ["a row per turbine", "a column per turbine"])
def test_the_turbines_own_series_add_nothing_to_the_cleaning_counts(load, farm, turbines, layout):
    wide = farm.assign(**{f"T{n} power": farm[POWER] / 2 + n for n in (1, 2)}).drop(301)
    rows = turbines if layout == "a row per turbine" else wide
    plain, auto = (load(rows, target=POWER, resample="20min", input_set=name) for name in ("1", "auto"))
    counts = plain.description["cleaning"]
    assert "turbines" in groups_of(auto.candidates)
    assert min(counts["incomplete_intervals"], counts["carried_forward"]) > 0
    assert auto.description["cleaning"] == counts


def test_auto_is_the_set_where_none_is_declared(load, farm):
    assert load(farm, "sets: {1: null, 2: null}").input_set == "auto"


def test_candidates_are_what_their_names_say(load, farm):
    table = load(farm, input_set="auto")
    row, past = table.frame.iloc[-1], farm.iloc[:-1]
    power, turn = past[POWER], past[DIRECTION].iloc[-1] - past[DIRECTION].iloc[-4]
    expected = {
        "EG(T-6)": power.iloc[-6],
        "EG_diff(T-2)": power.iloc[-2] - power.iloc[-3],
        "EG_above_mean12(T-1)": power.iloc[-1] - power[-12:].mean(),
        "WS_std6(T-1)": past[SPEED][-6:].std(ddof=0),
        "WD_turn3(T-1)": np.degrees(np.angle(np.exp(1j * np.radians(turn)))),
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)
    assert table.frame["EG_above_curve(T-1)"].abs().mean() < 0.05 * power.mean()
    train = table.frame.query("split == 'train'")
    assert (train["target"] - train[LINEAR]).std() < (train["target"] - train["naive"]).std()


def test_each_formulation_exports_a_table_of_its_own(load, farm):
    whole = load(farm, input_set="auto").exported()
    assert list(whole)[:5] == ["time", "split", "target", "baseline", "EG(T-1)"]
    for baseline, column in [("last", "EG(T-1)"), ("linear", LINEAR)]:
        own = load(farm, input_set=f"{baseline}+lags1+clock").exported()
        assert [name for name in own if "(" in name] == [
            *("EG(T-1)", "WS(T-1)", "WD_sin(T-1)", "WD_cos(T-1)", "time_of_day_sin(T)", "time_of_day_cos(T)")
        ]
        assert own["baseline"].equals(whole[column].astype(float))


def test_a_model_needs_only_the_columns_and_the_history_of_its_own_inputs(load, farm):
    wide = farm.assign(**{f"T{n} power": farm[POWER] / 2 + n for n in (1, 2)})
    table = load(wide, target=POWER, input_set="auto")
    recipe = Recipe.model_validate(table.recipe)
    view = view_for(table.inputs, table.candidates, {"formulation": "last+lags6+differences"})
    recipe = recipe.model_copy(update={"auto": recipe.auto.only_for(view)}).trimmed()
    assert recipe.history == 7
    inputs = apply_recipe(recipe, [farm[-8:-1]]).inputs[list(view.inputs)]
    assert inputs.iloc[-1].tolist() == table.frame[list(view.inputs)].iloc[-1].tolist()


def test_every_neighbour_has_a_name_that_reads_back(load, farm):
    candidates = load(farm, input_set="auto").candidates
    neighbours = [each for _, each in Formulation.start(candidates).neighbours(candidates)]
    assert [Formulation.parse(each.name) for each in neighbours] == neighbours


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"input_set": "last+lags4"}, "lags4"),
        ({"input_set": "last+lags3+rollin"}, "rolling"),
        ({"input_set": "last+lags3+weather"}, "no inputs for 'weather'"),
        ({"input_set": "aut"}, "auto"),
        ({"horizon": "10min,1h"}, "tuner study"),
        ({"horizon": "10min,soon"}, "--horizon"),
    ],
)
def test_mistakes_are_named(load, farm, options, cause):
    with pytest.raises(InputError, match=cause):
        load(farm, **options)


def test_a_study_of_the_first_release_keeps_its_identity():
    assert table_digest(load_table(DataOptions())) == "2f8da14c4a83287928e4ae602cb4799a"
